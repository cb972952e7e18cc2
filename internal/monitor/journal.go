package monitor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// journalSkew allows for the clock of the machine that made a change, and for a slow write.
const journalSkew = 10 * time.Minute

// explainer returns a sentence that names the journal's change which moved a group's commits
// to the ends of the ranges after a time, or "" if there is none.
type explainer func(group string, ranges []timeline.Range, since time.Time) string

// explainBy reads the journal at most once, and only if there is a jump to explain.
func explainBy(read func() []journal.Entry) explainer {
	entries := sync.OnceValue(read)
	return func(group string, ranges []timeline.Range, since time.Time) string {
		written := map[cluster.Partition][]int64{}
		var latest *journal.Entry
		for i, e := range entries() {
			if string(e.Group) != group || !e.Changed() || e.Time.Before(since.Add(-journalSkew)) {
				continue
			}
			for _, p := range e.Partitions {
				if name := (cluster.Partition{Topic: p.Topic, ID: p.Partition}); p.New != nil && p.Status != journal.Failed {
					written[name], latest = append(written[name], p.New.Offset), &entries()[i]
				}
			}
		}
		if latest == nil || slices.ContainsFunc(ranges, func(r timeline.Range) bool { return !slices.Contains(written[r.Name()], r.To) }) {
			return ""
		}
		return fmt.Sprintf("The journal has it as a %s by %s.", latest.Action, latest.User)
	}
}
