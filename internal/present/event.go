package present

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// A command names at most so many partitions, and beyond that whole topics, and then all.
const (
	mostNamedPartitions = 100
	mostNamedTopics     = 20
)

// Event is an event with what can be done about it, as JSON shows it.
type Event struct {
	timeline.Event
	Partitions []EventRange `json:"partitions"`
	// TakeBack is the command that plans to take it back, or nil.
	TakeBack *string `json:"take_back"`
	// Replay holds the commands that plan to copy the skipped records to the end of their topics.
	Replay []string `json:"replay,omitempty"`
	// ChangeID is the change in the undo journal that made it, or nil.
	ChangeID *int `json:"change_id"`
}

// EventRange is one partition of an Event.
type EventRange struct {
	timeline.Range
	// StillInLog is set for offsets that were passed over, if the log could be read.
	StillInLog *OffsetRange `json:"still_in_log,omitempty"`
}

// OffsetRange includes From and excludes To.
type OffsetRange struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// PassesOver reports whether an event's ranges are records that the group may never read.
func PassesOver(e timeline.Event) bool {
	switch e.Kind {
	case timeline.Jump, timeline.Skipped, timeline.MaybeSkipped:
		return true
	case timeline.Expired, timeline.Deleted:
		return e.AsOf != nil
	}
	return false
}

// Event describes an event. Logs has the present bounds of its partitions, where they are
// known, and flags are added to the command.
func (t Target) Event(e timeline.Event, logs map[cluster.Partition]cluster.Result[cluster.Bounds], flags ...string) Event {
	view := Event{Event: e, Partitions: make([]EventRange, len(e.Partitions))}
	for i, r := range e.Partitions {
		view.Partitions[i].Range = r
		if log, read := logs[r.Name()]; read && log.Err == nil && PassesOver(e) {
			from := min(max(r.From, log.Value.Start), r.To)
			view.Partitions[i].StillInLog = &OffsetRange{From: from, To: max(from, min(r.To, log.Value.HighWatermark))}
		}
	}
	if command := t.TakeBack(e, flags...); command != "" {
		view.TakeBack = &command
	}
	view.Replay = t.replaySkipped(view)
	return view
}

// TakeBack returns the command that plans to put the event's partitions back where they
// were just before it, or "" if there is none. The flags are added, such as --monitor.
func (t Target) TakeBack(e timeline.Event, flags ...string) string {
	if e.AsOf == nil {
		return ""
	}
	return t.Command("group reset", []string{e.Group}, slices.Concat(scopeFlags(e.Partitions), []string{"--as-of", timeline.Stamp(*e.AsOf)}, flags)...)
}

func scopeFlags(ranges []timeline.Range) (flags []string) {
	for _, topic := range Scope(ranges) {
		flags = append(flags, "--topic", topic)
	}
	if flags == nil {
		return []string{"--all-topics"}
	}
	return flags
}

// Scope names the ranges' partitions as --topic takes them. Nothing stands for all topics.
func Scope(ranges []timeline.Range) (names []string) {
	topics := timeline.Topics(ranges)
	if len(topics) > mostNamedTopics {
		return nil
	}
	numbers := map[string][]string{}
	for _, r := range ranges {
		numbers[r.Topic] = append(numbers[r.Topic], strconv.Itoa(int(r.Partition)))
	}
	for _, topic := range topics {
		if len(ranges) <= mostNamedPartitions {
			topic += ":" + strings.Join(numbers[topic], ",")
		}
		names = append(names, topic)
	}
	return names
}

// InLog says which part of the range can still be read.
func (r EventRange) InLog() string {
	switch left := r.StillInLog; {
	case left == nil:
		return text.Unknown
	case left.From == left.To:
		return "none"
	case left.From == r.From && left.To == r.To:
		return "all"
	default:
		return fmt.Sprintf("%d to %d", left.From, left.To)
	}
}

// CommitAge says how old a commit was at a time.
func CommitAge(at time.Time, committed *time.Time) string {
	if committed == nil {
		return text.Unknown
	}
	return text.Duration(at.Sub(*committed)) + " before"
}
