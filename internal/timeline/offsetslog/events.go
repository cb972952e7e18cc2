package offsetslog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// ErrNoRecord marks a group that the offsets topic has no trace of.
var ErrNoRecord = errors.New(cluster.OffsetsTopic + " has no record")

// Timeline is the events that the offsets topic shows.
type Timeline struct {
	Events []timeline.Event // newest first
	Notes  []string         // what the topic cannot tell
	Gaps   []error          // what could not be read
}

// Events finds the events of some groups since a time, or with no names those of all groups.
// It fails if it could read nothing.
func (s Source) Events(ctx context.Context, groups []string, since, now time.Time) (Timeline, error) {
	finder, seen := timeline.EventFinder{Since: since}, false
	visit := func(r *timeline.Record) {
		seen = true
		finder.Add(r)
	}
	s.topicNames = sync.OnceValue(func() map[[16]byte]string { return topicNames(ctx, s.Cluster) })
	var covered map[string]cluster.Result[timeline.Coverage]
	var found Timeline
	var err error
	if len(groups) > 0 {
		covered = s.Replay(ctx, groups, visit)
	} else if covered, err = s.ReplayAll(ctx, visit); err != nil {
		found.Gaps = append(found.Gaps, err)
	}
	var from time.Time
	read := 0
	for _, name := range slices.Sorted(maps.Keys(covered)) {
		if c := covered[name]; c.Err != nil {
			found.Gaps = append(found.Gaps, c.Err)
		} else if read++; c.Value.From.After(from) {
			from = c.Value.From
		}
	}
	switch {
	case read == 0 && len(found.Gaps) > 0:
		return found, errors.Join(found.Gaps...)
	case !seen && len(groups) > 0 && from.IsZero():
		return found, fmt.Errorf("%w of group %q: check its name", ErrNoRecord, groups[0])
	case !seen && len(groups) > 0:
		return found, fmt.Errorf("%w of group %q: check its name, or ask a monitor if it was gone before %s", ErrNoRecord, groups[0], timeline.Stamp(from))
	}
	events, leftOut := finder.Events(facts(ctx, s.Cluster, now))
	found.Events = slices.DeleteFunc(events, func(e timeline.Event) bool {
		c, answered := covered[e.Group]
		// Where nothing was compacted, a tombstone with no commit before it removed none.
		vacuous := e.Kind == timeline.Deleted && len(e.Partitions) == 0 && e.Time.After(c.Value.From)
		return !answered || c.Err != nil || vacuous
	})
	if leftOut > 0 {
		found.Notes = append(found.Notes, fmt.Sprintf("It leaves out %s before these.", text.Plural(leftOut, "event")))
	}
	if from.After(since) {
		found.Notes = append(found.Notes, fmt.Sprintf("The topic has been compacted, so events before %s may be missing.", timeline.Stamp(from)))
	}
	found.Notes = append(found.Notes, "That topic does not say who made a commit. Only a monitor knows verdicts, and the records that a running consumer lost or skipped.")
	return found, nil
}
