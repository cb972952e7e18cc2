package collect

import (
	"context"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/timeline/offsetslog"
)

// A group's recent history is read when it is first seen. While it commits, it is read again
// at times that double, as a young group has shown little of its cadence.
const (
	recentSoonest = 15 * time.Second
	recentLatest  = 10 * time.Minute
)

// recentMemory is when a group's history was read, and how the group stood then.
type recentMemory struct {
	firstAt, readAt time.Time
	commits         uint64
	epoch           int32
}

func (m *recentMemory) due(g *lag.GroupState) bool {
	since := g.ReadAt.Sub(m.readAt)
	if g.Epoch != m.epoch { // a member may have left and come back unseen, under its old id
		return since >= min(max(m.readAt.Sub(m.firstAt), recentSoonest), time.Minute)
	}
	return since >= min(max(m.readAt.Sub(m.firstAt), recentSoonest), recentLatest) && sumOfCommits(g) != m.commits
}

func sumOfCommits(g *lag.GroupState) (sum uint64) {
	for i := range g.Positions {
		sum += uint64(g.Positions[i].Committed)
	}
	return sum
}

// dueForHistory picks the groups whose history is to be read, and notes that it was.
func (r *round) dueForHistory(groups []lag.GroupState) (due []*lag.GroupState) {
	memories, rested := make(map[string]*recentMemory, len(groups)), r.at.Sub(r.recentAt) >= recentSoonest
	for i := range groups {
		g := &groups[i]
		m := r.recents[g.Name]
		if rested && !g.Share() && g.CommitsErr == nil && len(g.Positions)+len(g.Members) > 0 && (m == nil || m.due(g)) {
			if m == nil {
				m = &recentMemory{firstAt: r.at}
			}
			m.readAt, m.commits, m.epoch = r.at, sumOfCommits(g), g.Epoch
			due, r.recentAt = append(due, g), r.at
		}
		if m != nil {
			memories[g.Name] = m
		}
	}
	r.recents = memories
	return due
}

// readRecent reads the tail of the offsets topic. Most of its budget goes to the groups whose
// verdicts may hang on it. Where it is hidden, watching tells the same in time.
func (r *round) readRecent(ctx context.Context, groups []*lag.GroupState) {
	var waiting, rest []*lag.GroupState
	for _, g := range groups {
		if r.looksLate(g) {
			waiting = append(waiting, g)
		} else {
			rest = append(rest, g)
		}
	}
	r.readTail(ctx, waiting, min(DefaultBudget/16, r.budget(3)))
	r.readTail(ctx, rest, min(DefaultBudget/64, r.budget(1)))
}

func (r *round) looksLate(g *lag.GroupState) bool {
	for i := range g.Positions {
		if b := g.Positions[i].Backlog; b != nil && b.Count > 0 && r.at.Sub(b.Oldest.Time()).Abs() > r.MaxTimeLag/2 {
			return true
		}
	}
	return false
}

func (r *round) readTail(ctx context.Context, groups []*lag.GroupState, budget int64) {
	if len(groups) == 0 || ctx.Err() != nil {
		return
	}
	names, byName := make([]string, len(groups)), make(map[string]*lag.GroupState, len(groups))
	for i, g := range groups {
		names[i], byName[g.Name] = g.Name, g
	}
	tail := offsetslog.Tail{Cluster: r.cluster, Budget: min(budget, r.Budget/16)}
	tail.Members = func(group string) []timeline.Member { return byName[group].Roster() }
	read := tail.Replay(ctx, names, func(record *timeline.Record) {
		g := byName[record.Group]
		if g.Recent == nil {
			g.Recent = lag.NewRecent(g)
		}
		g.Recent.Add(record)
	})
	for name, result := range read {
		if result.Err != nil {
			byName[name].Recent = nil // its latest records may be missing
		}
	}
}
