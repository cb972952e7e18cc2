package change

import (
	"context"
	"slices"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/timeline"
)

// longestApply is how long after its entry's time a change may still write.
const longestApply = 5 * time.Minute

// Explainer traces the events of one cluster to the journal. The zero value explains nothing.
type Explainer struct {
	History   journal.History
	ClusterID string
}

// Explainer reads the journal.
func (e *Engine) Explainer(ctx context.Context) (x Explainer, err error) {
	if x.ClusterID, err = e.ClusterID(ctx); err == nil {
		x.History, err = e.History(ctx)
	}
	return x, err
}

// Find returns the journal's entry that made a rewind, jump or deletion, or nil. It
// goes by the offsets, and by the time as far as the clocks of two machines allow.
func (x Explainer) Find(event timeline.Event) *journal.Entry {
	removal := event.Kind == timeline.Deleted || event.Kind == timeline.Expired
	if !removal && event.Kind != timeline.Rewind && event.Kind != timeline.Jump || len(event.Partitions) == 0 {
		return nil
	}
	began := event.Time
	if event.AsOf != nil {
		began = *event.AsOf
	}
	var nearest *journal.Entry
	for i := range x.History.Entries {
		e := &x.History.Entries[i]
		if e.ClusterID != x.ClusterID || string(e.Group) != event.Group {
			continue
		}
		if e.Changed() && e.Time.Before(began) {
			nearest = nil // Changes take turns, so the earlier ones were over.
		}
		timely := e.Time.After(began.Add(-longestApply)) && e.Time.Before(event.Time.Add(clockSkew))
		if timely && made(e, event.Partitions, removal) && (nearest == nil || e.Time.Before(event.Time)) {
			nearest = e
		}
	}
	return nearest
}

func made(e *journal.Entry, ranges []timeline.Range, removal bool) bool {
	written := make(map[Partition]journal.Partition, len(e.Partitions))
	for _, p := range e.Partitions {
		if p.Status != journal.Failed && p.Old != nil {
			written[Partition{Topic: p.Topic, ID: p.Partition}] = p
		}
	}
	return !slices.ContainsFunc(ranges, func(r timeline.Range) bool {
		p, ok := written[r.Name()]
		if removal {
			return !ok || p.New != nil
		}
		return !ok || p.New == nil || p.New.Offset != r.To
	})
}
