package web

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/when"
)

// form turns what a visitor filled in into an action.
type form struct {
	url.Values
	now     time.Time
	history timeline.Source

	// notes and warning tell how it was read.
	notes   []string
	warning string
}

func (f *form) field(name string) string { return strings.TrimSpace(f.Get(name)) }

func (f *form) action() (change.Action, error) {
	switch f.Get("action") {
	case "reset":
		return f.reset()
	case "skip":
		partition, err := parsePartition(f.Get("partition"))
		skip := change.Skip{Partition: partition, DeadLetter: f.field("dead-letter")}
		if err == nil && f.field("offset") != "" {
			skip.Offset = new(int64)
			*skip.Offset, err = parseNumber(f.field("offset"))
		}
		return skip, err
	case "delete":
		return change.Delete{}, nil
	case "undo":
		id, err := strconv.Atoi(f.Get("id"))
		if err != nil || id < 1 {
			return nil, badInput("Name the change to undo by its number.")
		}
		return change.Undo{ID: id}, nil
	}
	return nil, badInput("Choose reset, skip, delete or undo.")
}

func (f *form) reset() (change.Action, error) {
	scope, err := parseScope(f.Get("scope"))
	if err != nil {
		return nil, err
	}
	reset := change.Reset{Scope: scope}
	switch mode := f.Get("mode"); mode {
	case "earliest", "latest":
		if f.field("value") != "" {
			return nil, badInput("The " + mode + " offset takes no value. Clear it, or choose a time, an offset or a shift.")
		}
		if reset.Mode = change.ToEarliest(); mode == "latest" {
			reset.Mode = change.ToLatest()
		}
		return reset, nil
	case "as-of":
		at, err := f.time()
		monitor := func(context.Context, *cluster.Cluster) (timeline.Source, error) { return f.history, nil }
		return change.AsOf{Scope: scope, Past: &change.Past{Time: at, Monitor: monitor}}, err
	case "time":
		at, err := f.time()
		if reset.Mode = change.ToTime(at); at.After(f.now) {
			f.warning = "That time is in the future, so the group would skip to the end. Check the date and the zone."
		}
		return reset, err
	case "offset", "shift":
		n, err := parseNumber(f.field("value"))
		if reset.Mode = change.ToOffset(n); mode == "shift" {
			reset.Mode = change.ShiftBy(n)
		}
		return reset, err
	}
	return nil, badInput("Choose where the reset goes.")
}

var localSuffix = regexp.MustCompile(`(?i)\s*local$`)

// time reads the value in the zone that the form showed. "local" means that zone too, and never the server's.
func (f *form) time() (time.Time, error) {
	value := f.field("value")
	zone, known := visitorsZone(f.Get("zone"))
	if !known {
		if zone = time.UTC; localSuffix.MatchString(value) {
			return time.Time{}, badInput("Your browser's time zone is not known. Name a zone, such as Europe/Berlin or +05:30.")
		}
	}
	at, err := when.Parse(localSuffix.ReplaceAllString(value, ""), f.now, zone)
	if err != nil {
		return at, badInput(err.Error())
	}
	f.notes = append(f.notes, fmt.Sprintf("The time is %s, %s.", clock{f.now, zone}.Stamp(at), relative(f.now, at)))
	return at.Truncate(time.Millisecond), nil
}

var withThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+$`)

// parseNumber also takes a number as the pages write it.
func parseNumber(value string) (int64, error) {
	if withThousands.MatchString(value) {
		value = strings.ReplaceAll(value, ",", "")
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0, badInput("An offset is a whole number, such as 4,500, and a shift may be negative, such as -100.")
	}
	return n, nil
}

// parseScope reads topics and partitions, as in "orders:0,2 payments". Nothing means all that the group has commits on.
func parseScope(names string) (change.Scope, error) {
	scope := change.Scope{Committed: strings.TrimSpace(names) == ""}
	for name := range strings.FieldsSeq(names) {
		topic, numbers, some := strings.Cut(name, ":")
		if !some {
			scope.Topics = append(scope.Topics, topic)
			continue
		}
		for number := range strings.SplitSeq(numbers, ",") {
			partition, err := parsePartition(topic + ":" + number)
			if err != nil {
				return scope, err
			}
			scope.Partitions = append(scope.Partitions, partition)
		}
	}
	return scope, nil
}
