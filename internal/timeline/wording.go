package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/text"
)

// Moment is the group and time of an event. Its methods build the events, so that they
// read alike whatever found them. Each keeps the ranges that it is given, and sorts them.
type Moment struct {
	Group string
	At    time.Time
	// Before is the last time at which the group certainly stood where it did before.
	// It is zero if no history holds that position.
	Before time.Time
	// Share is set for a share group.
	Share bool
}

func (m Moment) commits() string {
	if m.Share {
		return "start offsets"
	}
	return "commits"
}

// How a jump came about.
const (
	WithNoMember   = "with no member in the group"
	WhileUnwatched = "while it was not watched"
)

// What became of commits that are gone.
const (
	DidExpire          = "expired"
	WereDeleted        = "were deleted"
	ExpiredOrDeleted   = "expired or were deleted"
	RemovedWhileActive = "were removed while it was active"
)

// Event builds an event that cannot be taken back.
func (m Moment) Event(kind Kind, ranges []Range, summary string) Event {
	if ranges == nil {
		ranges = []Range{}
	}
	slices.SortFunc(ranges, func(a, b Range) int { return a.Name().Compare(b.Name()) })
	return Event{Time: m.At.UTC(), Group: m.Group, Kind: kind, Summary: summary, Partitions: ranges}
}

func (m Moment) reversible(kind Kind, ranges []Range, summary string) Event {
	e := m.Event(kind, ranges, summary)
	if !m.Before.IsZero() {
		e.AsOf = new(m.Before.UTC())
	}
	return e
}

// Rewind takes each partition's old and new commit.
func (m Moment) Rewind(ranges []Range) Event {
	return m.reversible(Rewind, ranges, fmt.Sprintf("Its %s went back by %s: %s.", m.commits(), amount(ranges), Where(ranges)))
}

// Jump takes each partition's old and new commit, and WithNoMember or WhileUnwatched.
func (m Moment) Jump(ranges []Range, how string) Event {
	return m.reversible(Jump, ranges, fmt.Sprintf("Its %s went forward by %s %s: %s.", m.commits(), amount(ranges), how, Where(ranges)))
}

// Dropped is an expiry or a deletion. Each range runs from the last commit to the end of
// the log, and is empty if that is not known. How is DidExpire or one of its like.
func (m Moment) Dropped(kind Kind, ranges []Range, how string, backlog *int64) Event {
	e := m.reversible(kind, ranges, "")
	e.Summary = fmt.Sprintf("Its %s on %s %s", m.commits(), strings.Join(Topics(e.Partitions), ", "), how)
	if backlog != nil {
		e.Summary += ", with a backlog of " + text.Plural(*backlog, "offset")
	}
	e.Summary += "."
	return e
}

// TopicDeleted takes the last commits on one topic, as empty ranges.
func (m Moment) TopicDeleted(topic string, ranges []Range) Event {
	return m.Event(Deleted, ranges, fmt.Sprintf("Topic %s was deleted, and its %s with it.", topic, m.commits()))
}

// Lost takes the offsets that were deleted unread.
func (m Moment) Lost(ranges []Range) Event {
	return m.Event(Lost, ranges, fmt.Sprintf("Retention deleted %s before the group read them: %s.", amount(ranges), Where(ranges)))
}

// MaybeLost takes the offsets that both the log start and the commit passed.
func (m Moment) MaybeLost(ranges []Range) Event {
	return m.Event(MaybeLost, ranges, fmt.Sprintf(
		"Between two samples both the log start and the commit passed %s, which may not have been read: %s.", amount(ranges), Where(ranges)))
}

// Skipped takes the offsets that the group passed over.
func (m Moment) Skipped(ranges []Range) Event {
	return m.Event(Skipped, ranges, fmt.Sprintf("It passed over %s without reading them: %s.", amount(ranges), Where(ranges)))
}

// MaybeSkipped takes the offsets that the group passed over, unless it read them quickly.
func (m Moment) MaybeSkipped(ranges []Range) Event {
	return m.Event(MaybeSkipped, ranges, fmt.Sprintf("It passed over %s, or read them very quickly: %s.", amount(ranges), Where(ranges)))
}

// Rebalance takes the members before and after. Repeats runs from the commit to the end of
// the log on each partition whose owner left, and is nil if that is not known.
func (m Moment) Rebalance(before, after []Member, repeats []Range) Event {
	e := m.Event(Rebalance, nil, "")
	switch {
	case len(after) == 0:
		e.Summary = "Its last member left."
	case len(after) == len(before):
		e.Summary = fmt.Sprintf("It rebalanced, and still has %s.", text.Plural(len(after), "member"))
	default:
		e.Summary = fmt.Sprintf("It rebalanced from %d to %s.", len(before), text.Plural(len(after), "member"))
	}
	e.Joined, e.Left = without(after, before), without(before, after)
	if len(e.Joined) > 0 {
		e.Summary += " Joined: " + Names(e.Joined) + "."
	}
	if len(e.Left) > 0 {
		e.Summary += " Left: " + Names(e.Left) + "."
	}
	if len(e.Left) > 0 && repeats != nil {
		e.setRepeats(repeats)
	}
	return e
}

func (e *Event) setRepeats(repeats []Range) {
	e.Partitions = slices.DeleteFunc(repeats, func(r Range) bool { return r.To <= r.From })
	slices.SortFunc(e.Partitions, func(a, b Range) int { return a.Name().Compare(b.Name()) })
	if n := Offsets(e.Partitions); n > 0 {
		e.Summary += " At most " + text.Plural(n, "record") + " may be read again."
	} else {
		e.Summary += " No record is read again."
	}
}

// without returns the members of a that are not in b, in order of id.
func without(a, b []Member) (rest []Member) {
	ids := make(map[string]bool, len(b))
	for _, m := range b {
		ids[m.ID] = true
	}
	for _, m := range a {
		if !ids[m.ID] {
			rest = append(rest, m)
		}
	}
	slices.SortFunc(rest, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return rest
}

// String names a member as people know it: "billing-1 on 10.0.0.7".
func (m Member) String() string {
	name := cmp.Or(m.ClientID, m.ID)
	if host := strings.TrimPrefix(m.Host, "/"); host != "" {
		return name + " on " + host
	}
	return name
}

// Names lists the first few of some members.
func Names(members []Member) string {
	const most = 3
	var names []string
	for _, m := range members[:min(len(members), most)] {
		names = append(names, m.String())
	}
	if len(members) > most {
		names = append(names, "and "+text.Count(int64(len(members)-most))+" more")
	}
	return strings.Join(names, ", ")
}

// Topics lists the topics of sorted ranges.
func Topics(ranges []Range) (topics []string) {
	for _, r := range ranges {
		if len(topics) == 0 || topics[len(topics)-1] != r.Topic {
			topics = append(topics, r.Topic)
		}
	}
	return topics
}

func amount(ranges []Range) string { return text.Plural(Offsets(ranges), "offset") }

// Where names the largest of some ranges, as in "orders:0 from 7 to 2, and 3 more partitions".
func Where(ranges []Range) string {
	if len(ranges) == 0 {
		return "no partition"
	}
	r := slices.MaxFunc(ranges, func(a, b Range) int { return cmp.Or(cmp.Compare(a.Size(), b.Size()), b.Name().Compare(a.Name())) })
	s := fmt.Sprintf("%s from %d to %d", r.Name(), r.From, r.To)
	if len(ranges) > 1 {
		s += ", and " + text.Plural(len(ranges)-1, "more partition")
	}
	return s
}
