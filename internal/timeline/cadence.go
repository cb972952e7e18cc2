package timeline

import (
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// keptIntervals is the most that a Cadence remembers.
const keptIntervals = 31

// Cadence is how often a group has committed of late. Add its records, oldest first; a
// short tail of them is enough. The zero value is ready.
type Cadence struct {
	committed map[cluster.Partition]time.Time
	intervals []time.Duration
	measured  time.Time // when the last interval ended
}

// Add takes the next record.
func (c *Cadence) Add(r *Record) {
	if r.Fact == Committed {
		c.addCommit(r.Commit.Partition, r.At)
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
	c.committed[p] = at
}

// Interval is the usual time between commits: the median of the latest intervals, of which
// it also gives the number. With none, it is zero.
func (c *Cadence) Interval() (usual time.Duration, measured int) {
	if len(c.intervals) == 0 {
		return 0, 0
	}
	return slices.Sorted(slices.Values(c.intervals))[(len(c.intervals)-1)/2], len(c.intervals)
}

// Steady reports whether most intervals are within a fifth of the usual one, as they are
// when commits go by a timer.
func (c *Cadence) Steady() bool {
	usual, measured := c.Interval()
	near := 0
	for _, interval := range c.intervals {
		if (interval - usual).Abs() <= usual/5 {
			near++
		}
	}
	return measured > 0 && 3*near >= 2*measured
}

func keepLast[T any](s []T, n int) []T { return slices.Delete(s, 0, max(len(s)-n, 0)) }
