package cluster

import (
	"context"
	"errors"
	"math"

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
	// From holds the positions, which must not lie below their logs' starts. Partitions
	// that come early in it are served first.
	From []Position
	// Until is where each partition's reading ends: at most its last stable offset.
	Until map[Partition]int64
	// Budget is the most bytes to read, counted once decompressed. Kafka returns whole
	// batches, so the last fetch from each broker may exceed it by one batch.
	Budget int64
	// AllOrFew ends the scan as soon as the budget is plainly too small for every first record.
	AllOrFew bool
	// OneAtATime asks each broker for one partition at a time, as suits remote storage.
	OneAtATime bool
	// BatchBytes, if set, guesses the size of a topic's batches, or gives 0.
	BatchBytes func(topic string) int64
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
	// OnFetch, if set, sees each stretch that is read. It too may be called for different
	// partitions at the same time.
	OnFetch func(Stretch)
	// Progress, if set, is told the bytes read so far.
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

// Stretch is what one fetch showed of a log.
type Stretch struct {
	// Position is where it starts, and Next where the following fetch would.
	Position
	Next int64
	// Records are all that a consumer receives in between.
	Records []*kgo.Record
	// Transactional is set if the reply shows that the log has transactions.
	Transactional bool
	// BatchBytes is the size of its first batch.
	BatchBytes int64
}

// Scan reads records without joining a group. It ends early, with what it has,
// when ctx does.
func (c *Cluster) Scan(ctx context.Context, scan Scan) map[Position]Backlog {
	s := c.newScanner(ctx, &scan)
	if s.run(ctx) && scan.Count {
		s.counting = true
		s.run(ctx)
	}
	stopped := ErrBudget
	if ctx.Err() != nil {
		stopped = context.Cause(ctx)
	}
	out := make(map[Position]Backlog, len(scan.From))
	for _, log := range s.logs {
		log.report(out, stopped)
	}
	return out
}
