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

// Tail is the latest history of many groups. It reads their partitions from the end, and
// stops when it has fetched Budget bytes. It cannot tell a position, and its Coverage says so.
type Tail struct {
	Cluster *cluster.Cluster
	Budget  int64
	// Members, if set, returns a group's present members. A KIP-848 member has a record only
	// when it joins or leaves, so one that has stayed for long has none in a tail.
	Members func(group string) []timeline.Member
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
		if t.Members != nil {
			g.seatEarlierMembers(records, t.Members(name))
		}
		g.replay(records)
		if len(records) > 0 && errors.Is(tail.Err, cluster.ErrBudget) {
			tail.Err = nil
		}
		out[name] = cluster.Result[timeline.Coverage]{
			Value: timeline.Coverage{Source: cluster.OffsetsTopic, From: endOfTime, Until: endOfTime}, Err: cmp.Or(tail.Err, g.err),
		}
	}
	return out
}

// seatEarlierMembers starts with those who had joined before some records: the present members
// that they do not name, and all whose first record is their leaving.
func (g *groupLog) seatEarlierMembers(records []*kgo.Record, present []timeline.Member) {
	for _, m := range present {
		g.members[m.ID] = &member{Member: m}
	}
	named := map[string]bool{}
	for _, r := range records {
		key, _ := cluster.DecodeGroupRecord(r.Key, nil) // replay deals with a bad one
		id := key.Member.ID
		if key.Kind != cluster.MemberRecord || named[id] {
			continue
		}
		if named[id] = true; r.Value != nil {
			delete(g.members, id)
		} else if g.members[id] == nil {
			g.members[id] = &member{Member: timeline.Member{ID: id}}
		}
	}
}

func (g *groupLog) replay(records []*kgo.Record) {
	for _, r := range records {
		if decoded, ok := g.decode(r); ok {
			g.apply(&decoded, r.Offset, r.Timestamp)
		}
	}
	g.flushMembers()
}
