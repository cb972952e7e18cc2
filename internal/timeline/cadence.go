package timeline

import (
	"context"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// The most intervals and rebalances that a Cadence remembers.
const (
	keptIntervals  = 31
	keptRebalances = 32
)

// Cadence is how often a group has committed and rebalanced of late. Add its records,
// oldest first; a short tail of them is enough. The zero value is ready.
type Cadence struct {
	// LastCommit is zero if no commit was seen.
	LastCommit time.Time
	// Rebalances are the latest, oldest first.
	Rebalances []Turnover

	committed map[cluster.Partition]time.Time
	intervals []time.Duration
	measured  time.Time // when the last interval ended
	members   []Member
	settled   bool // members is known
}

// Turnover is one rebalance. The first of a tail of history names nobody, as the members
// before it are not known.
type Turnover struct {
	At           time.Time
	Members      int // after it
	Joined, Left []Member
}

// Cadences folds a source's records of some groups.
func Cadences(ctx context.Context, source Source, groups []string) map[string]cluster.Result[*Cadence] {
	cadences := make(map[string]*Cadence, len(groups))
	for _, group := range groups {
		cadences[group] = &Cadence{}
	}
	covered := source.Replay(ctx, groups, func(r *Record) {
		if c := cadences[r.Group]; c != nil {
			c.Add(r)
		}
	})
	out := make(map[string]cluster.Result[*Cadence], len(groups))
	for group, c := range cadences {
		out[group] = cluster.Result[*Cadence]{Value: c, Err: covered[group].Err}
	}
	return out
}

// Add takes the next record.
func (c *Cadence) Add(r *Record) {
	switch r.Fact {
	case Committed:
		c.addCommit(r.Commit.Partition, r.At)
	case Removed:
		delete(c.committed, r.Commit.Partition)
	case Settled:
		turnover := Turnover{At: r.At, Members: len(r.Members)}
		if c.settled {
			turnover.Joined, turnover.Left = without(r.Members, c.members), without(c.members, r.Members)
		}
		if len(r.Members)+len(c.members) > 0 {
			c.Rebalances = keepLast(append(c.Rebalances, turnover), keptRebalances)
		}
		c.members, c.settled = slices.Clone(r.Members), true
	}
}

// addCommit measures each partition against its own last commit, since members commit at
// different moments. A request that names many partitions counts once.
func (c *Cadence) addCommit(p cluster.Partition, at time.Time) {
	if c.committed == nil {
		c.committed = map[cluster.Partition]time.Time{}
	}
	if last, ok := c.committed[p]; ok && at.After(last) && at.Sub(c.measured) > at.Sub(last)/keptIntervals*4 {
		c.intervals, c.measured = keepLast(append(c.intervals, at.Sub(last)), keptIntervals), at
	}
	c.committed[p], c.LastCommit = at, later(c.LastCommit, at)
}

// Interval is the usual time between commits: the median of the latest intervals, of which
// it also gives the number. With none, it is zero.
func (c *Cadence) Interval() (usual time.Duration, measured int) {
	if len(c.intervals) == 0 {
		return 0, 0
	}
	return slices.Sorted(slices.Values(c.intervals))[(len(c.intervals)-1)/2], len(c.intervals)
}

// RebalancesSince returns the remembered rebalances at or after a time.
func (c *Cadence) RebalancesSince(t time.Time) []Turnover {
	first, _ := slices.BinarySearchFunc(c.Rebalances, t, func(r Turnover, t time.Time) int { return r.At.Compare(t) })
	return c.Rebalances[first:]
}

func keepLast[T any](s []T, n int) []T { return slices.Delete(s, 0, max(len(s)-n, 0)) }
