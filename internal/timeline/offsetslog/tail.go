package offsetslog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// Tail is the latest history of many groups, for timeline.Cadences. It reads their
// partitions from the end, and stops when it has fetched Budget bytes. It cannot tell
// a position, and its Coverage says so.
type Tail struct {
	Cluster *cluster.Cluster
	Budget  int64
}

// Replay implements timeline.Source. A group with no record in the part that was read has
// the error cluster.ErrBudget, as it may have an earlier one.
func (t Tail) Replay(ctx context.Context, groups []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	kept := make(map[string]*[]*kgo.Record, len(groups))
	for _, name := range groups {
		kept[name] = new([]*kgo.Record)
	}
	tails := t.Cluster.ReadOffsetsTail(ctx, groups, t.Budget, func(group []byte, r *kgo.Record) {
		records := kept[string(group)]
		*records = append(*records, &kgo.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Offset: r.Offset, Timestamp: r.Timestamp})
	})
	out := make(map[string]cluster.Result[timeline.Coverage], len(groups))
	for name, tail := range tails {
		records := slices.DeleteFunc(*kept[name], func(r *kgo.Record) bool { return r.Offset < tail.Value })
		slices.SortFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Offset, b.Offset) })
		g := newGroupLog(name, visit)
		for _, r := range records {
			if decoded, ok := g.decode(r); ok {
				g.apply(&decoded, r.Offset, r.Timestamp)
			}
		}
		g.flushMembers()
		if len(records) > 0 && errors.Is(tail.Err, cluster.ErrBudget) {
			tail.Err = nil
		}
		out[name] = cluster.Result[timeline.Coverage]{
			Value: timeline.Coverage{Source: cluster.OffsetsTopic, From: endOfTime, Until: endOfTime}, Err: cmp.Or(tail.Err, g.err),
		}
	}
	return out
}
