package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// NoBudget lets a scan read all that it needs.
const NoBudget = math.MaxInt64

// roundBytes bounds what one round of fetches asks of the whole cluster.
const roundBytes = 16 << 20

// ErrBudget says that a scan stopped reading before it got there.
var ErrBudget = errors.New("the budget for reading records was used up")

// Position is a place in a log.
type Position struct {
	Partition Partition
	Offset    int64
}

// Scan asks what a read_committed consumer would receive from some positions.
// Each part of a log is read once, however many positions lie before it.
type Scan struct {
	// From holds the positions, which must not lie below their logs' starts.
	From []Position
	// Until is where each partition's reading ends: at most its last stable offset.
	Until map[Partition]int64
	// Budget is the most bytes to fetch. Kafka returns whole batches, so the last
	// fetch from each broker may exceed it by one batch.
	Budget int64
	// Count spends what is left of the budget, once every first record is found,
	// on counting. A backlog that is plainly too large for it is not read.
	Count bool
	// Uncommitted reads as a read_uncommitted consumer would, up to the high
	// watermark at most.
	Uncommitted bool
	// KeepRecords fills Backlog.Record.
	KeepRecords bool
	// Visit, if set, sees each record that is read, once and in no set order. The
	// records of different partitions may be visited at the same time.
	Visit func(*kgo.Record)
	// Progress, if set, is told the bytes fetched so far.
	Progress func(bytes int64)
}

// Backlog is what lies between a position and the end of a scan.
type Backlog struct {
	// First is the first record. It is nil if there is none, or Err is set.
	First  *Mark
	Record *kgo.Record
	// Count is the number of records if Exact, and else an upper bound.
	Count int64
	Exact bool
	// Err says why it is not known which record is first. Count is still a bound.
	Err error
}

// Scan reads records without joining a group. It ends early, with what it has,
// when ctx does.
func (c *Cluster) Scan(ctx context.Context, scan Scan) map[Position]Backlog {
	logs := newLogScans(&scan)
	order := slices.SortedFunc(maps.Values(logs), func(a, b *logScan) int { return a.partition.Compare(b.partition) })
	left := scan.Budget
	for _, counting := range []bool{false, true} {
		for ctx.Err() == nil && (scan.Count || !counting) {
			round := planRound(order, left, counting)
			if len(round) == 0 {
				break
			}
			left -= c.fetchRound(ctx, logs, round, scan.Uncommitted)
			if scan.Progress != nil {
				scan.Progress(scan.Budget - left)
			}
		}
	}
	stopped := ErrBudget
	if ctx.Err() != nil {
		stopped = context.Cause(ctx)
	}
	out := make(map[Position]Backlog, len(scan.From))
	for _, log := range logs {
		log.report(out, stopped)
	}
	return out
}

// planRound picks at most one read for each partition, since a fetch names a
// partition once, and shares out the bytes beforehand. Cheap reads go first, so
// that a few large batches cannot take the budget from many small ones.
func planRound(logs []*logScan, left int64, counting bool) []Partition {
	var wanted []*logScan
	for _, log := range logs {
		if log.plan(counting) {
			wanted = append(wanted, log)
		}
	}
	slices.SortStableFunc(wanted, func(a, b *logScan) int { return cmp.Compare(a.expected, b.expected) })
	var round []Partition
	allowance := min(left, roundBytes)
	for _, log := range wanted {
		if allowance <= 0 || (counting && log.expected > left) || (log.limit > allowance && len(round) > 0) {
			break
		}
		left -= log.expected // start only the counts that can all finish
		log.limit = min(log.limit, allowance)
		allowance -= log.limit
		round = append(round, log.partition)
	}
	return round
}
