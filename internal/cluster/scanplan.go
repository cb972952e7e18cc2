package cluster

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"sync"
	"time"
)

const (
	// scanRoundBytes is what one round of a scan asks of the whole cluster, unless one batch is more.
	scanRoundBytes = roundBytes / 2
	// shortPause is the longest throttle that a scan with a budget waits out.
	shortPause = 200 * time.Millisecond
)

// scanner is a scan in progress.
type scanner struct {
	*Scan
	cluster *Cluster
	logs    map[Partition]*logScan

	left       int64 // of the budget
	roundLimit int64
	counting   bool

	mu sync.Mutex
	// batches holds the sizes of batches that came whole though they were over their limits, in order.
	batches []int64
}

func (c *Cluster) newScanner(ctx context.Context, scan *Scan) *scanner {
	s := &scanner{Scan: scan, cluster: c, logs: newLogScans(scan), left: scan.Budget, roundLimit: scanRoundBytes}
	for p, leader := range c.leaders(ctx, slices.Collect(maps.Keys(s.logs)), false) {
		s.logs[p].broker = leader.Value
	}
	return s
}

// run reads until nothing more is needed, or can be afforded. It reports false if it stopped short.
func (s *scanner) run(ctx context.Context) bool {
	sought := s.headless()
	for ctx.Err() == nil {
		allowance, spent := min(s.left, s.roundLimit), s.Budget-s.left
		switch missing := s.headless(); {
		case !s.AllOrFew || missing == 0:
		case spent <= s.Budget/16: // too little is known of what a position costs
			allowance = min(allowance, s.Budget/8+1)
		case float64(spent)/float64(max(sought-missing, 1)) > float64(s.left)/float64(missing):
			return false
		}
		round := s.planRound(ctx, allowance)
		if len(round) == 0 {
			return true
		}
		s.left -= s.fetchRound(ctx, round)
		if s.Progress != nil {
			s.Progress(s.Budget - s.left)
		}
	}
	return false
}

// headless counts the positions whose first record is still to be found.
func (s *scanner) headless() (n int64) {
	for _, log := range s.logs {
		for i := range log.spans {
			if log.spans[i].headless() {
				n++
			}
		}
	}
	return n
}

// planRound picks at most one read for each partition, since a fetch names a partition
// once, and shares out the bytes beforehand: evenly over brokers, and in the order that was
// asked for. Much cheaper reads go first, so that a few large batches cannot take the budget
// from many small ones.
func (s *scanner) planRound(ctx context.Context, allowance int64) []Partition {
	wanted, asked := s.wanted(ctx)
	slices.SortFunc(wanted, func(a, b *logScan) int {
		if s.counting {
			return cmp.Or(cmp.Compare(a.expected, b.expected), cmp.Compare(a.rank(), b.rank()))
		}
		return cmp.Or(cmp.Compare(magnitude(a.expected), magnitude(b.expected)), cmp.Compare(a.rank(), b.rank()))
	})
	var round []Partition
	left, share := s.left, allowance/int64(max(len(asked), 1))
	for _, log := range wanted {
		if asked[log.broker] > 0 && (s.OneAtATime || asked[log.broker]+log.limit > share) {
			continue
		}
		if allowance <= 0 || (s.counting && log.expected > left) || (log.limit > allowance && len(round) > 0) {
			break
		}
		left -= log.expected // start only the counts that can all finish
		log.limit = min(log.limit, allowance)
		allowance -= log.limit
		asked[log.broker] += log.limit
		round = append(round, log.partition)
	}
	return round
}

// magnitude is the same for sizes within a factor of about four.
func magnitude(bytes int64) int { return bits.Len64(uint64(bytes)) / 2 }

// wanted returns the logs that need a read, and their brokers with 0 for each. A scan with a
// budget gives up on a broker that throttles it, and any other waits.
func (s *scanner) wanted(ctx context.Context) (logs []*logScan, brokers map[int32]int64) {
	brokers = map[int32]int64{}
	pauses, longest := map[int32]time.Duration{}, time.Duration(0)
	for _, log := range s.logs {
		if !log.plan(s.counting) {
			continue
		}
		pause, known := pauses[log.broker]
		if !known {
			pause = s.cluster.fetchPause(log.broker)
			pauses[log.broker] = pause
		}
		if pause > shortPause && s.Budget != NoBudget {
			log.fail(ErrThrottled, true)
			continue
		}
		logs, brokers[log.broker], longest = append(logs, log), 0, max(longest, pause)
	}
	if longest > 0 {
		select {
		case <-time.After(longest):
		case <-ctx.Done():
			return nil, nil
		}
	}
	return logs, brokers
}

// throttled notes that a broker withheld a reply for its size. It would do so again.
func (s *scanner) throttled() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.roundLimit = max(s.roundLimit/4, firstLimit)
}

// sawBatch notes the size of a batch that was over its limit.
func (s *scanner) sawBatch(size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, known := slices.BinarySearch(s.batches, size); !known {
		s.batches = slices.Insert(s.batches, i, size)
	}
}

// limitAfter is the limit to try after one that was too small. All of a limit is sent, so
// one that just holds a batch saves most of the bytes.
func (s *scanner) limitAfter(limit int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := 4 * limit
	if i, _ := slices.BinarySearch(s.batches, limit+1); i < len(s.batches) {
		next = min(next, max(roomFor(s.batches[i]), limit+limit/4))
	}
	return next
}

// roomFor is a limit that holds a batch of about this size.
func roomFor(batch int64) int64 { return batch + batch/32 }
