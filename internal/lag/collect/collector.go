// Package collect reads from a cluster all that package lag needs to judge its
// groups, and no more: commits, then log bounds, then a few records.
package collect

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Collector reads one cluster, once or again and again. It remembers the records
// that it has read, so that a cluster at rest costs no fetch. It is for one goroutine.
type Collector struct {
	// Groups and Topics name what to read, and a name that yields nothing is a gap.
	// None means all. Groups that read none of the topics are left out.
	Groups, Topics []string
	// PickGroup and PickTopic, if set, choose among all.
	PickGroup, PickTopic func(name string) bool
	// PicksSome says that PickGroup may leave groups out.
	PicksSome bool

	// Budget is the most bytes of records to read at first, and in each minute after
	// that, or cluster.NoBudget. Compressed records count at their full size. A quarter is
	// set aside for the offsets topic, and a sixteenth for open transactions.
	Budget int64
	// MaxTimeLag is the age at which estimates of time lag must be most accurate.
	MaxTimeLag time.Duration
	Now        func() time.Time
	// Progress, if set, is told what is being read.
	Progress func(doing string)

	lastAt   time.Time // when the last round began
	rounds   int
	logs     map[cluster.Partition]*logMemory
	topics   map[string]*topicMemory
	costs    costs
	expiries map[string]*expiryMemory
	evidenceMemory
}

// Known names what was there before. Such groups are asked for even if they are not
// listed, so one is missing only if its coordinator disowns it. The reading says
// what has become of the topics.
type Known struct{ Groups, Topics []string }

// Collect reads the groups, in order of name. It fails only when they cannot even be
// listed. When ctx ends, what is not yet read is marked unknown.
func (c *Collector) Collect(ctx context.Context, from *cluster.Cluster, known Known) (*lag.Reading, error) {
	r := c.newRound(from, c.Groups)
	listed, err := r.listGroups(ctx, known.Groups)
	if err != nil {
		return nil, err
	}
	r.forgetTheFuture()
	r.share = min(max(r.at.Sub(c.lastAt).Minutes(), leastShare), 1)
	return r.addEvidence(ctx, r.read(ctx, listed, known.Topics), true), nil
}

// Refresh reads some groups of a reading again, with the whole budget. It leaves out
// a group that can be read less well than before.
func (c *Collector) Refresh(ctx context.Context, from *cluster.Cluster, before *lag.Reading, groups []string) *lag.Reading {
	r := c.newRound(from, groups)
	listed, _ := r.listGroups(ctx, nil) // named groups need no request
	unreadable := make(map[string]int, len(before.Groups))
	for i := range before.Groups {
		unreadable[before.Groups[i].Name] = unreadableParts(&before.Groups[i])
	}
	again := &lag.Reading{Groups: slices.DeleteFunc(r.addEvidence(ctx, r.read(ctx, listed, nil), false).Groups, func(g lag.GroupState) bool {
		return g.CommitsErr != nil || unreadableParts(&g) > unreadable[g.Name]
	})}
	if missed := len(groups) - len(again.Groups); missed > 0 {
		again.Notes = []string{text.Plural(missed, "late group") + " could not be read again after the window"}
	}
	return again
}

func unreadableParts(g *lag.GroupState) int {
	n := 0
	if g.MembersErr != nil {
		n++
	}
	for _, p := range g.Positions {
		if p.Unreadable() {
			n++
		}
	}
	return n
}

// round is one reading in progress.
type round struct {
	*Collector
	cluster  *cluster.Cluster
	named    []string      // the groups, unless they are to be listed
	at       time.Time     // just before the commits are read
	share    float64       // of a minute's budgets
	interval time.Duration // since the last round; 0 in the first

	reading     lag.Reading
	groups      []*group
	picked      map[string]bool // by topic
	current     map[cluster.Partition]*lag.Log
	sizeLimits  map[string]int64                          // retention.bytes, by topic
	configs     map[string]cluster.Result[cluster.Config] // by topic
	gaps, notes errorSet
	sawPurge    bool // records were deleted between the reading of a log's bounds and a fetch
}

type group struct {
	lag.GroupState
	coordinator int32
	commits     []cluster.Commit
	lags        map[cluster.Partition]int64 // Kafka's own, of a share group
}

func (c *Collector) newRound(from *cluster.Cluster, named []string) *round {
	return &round{
		Collector: c, cluster: from, named: named, share: 1,
		picked: map[string]bool{}, current: map[cluster.Partition]*lag.Log{}, sizeLimits: map[string]int64{},
	}
}

func (r *round) read(ctx context.Context, listed map[string]cluster.ListedGroup, knownTopics []string) *lag.Reading {
	if !r.lastAt.IsZero() {
		r.interval = r.at.Sub(r.lastAt)
	}
	r.lastAt = r.at
	throttled := r.cluster.Throttled()
	r.readGroups(ctx, listed)
	r.keepReaders()
	r.readLogs(ctx, knownTopics)
	r.placeShareGroups()
	r.confirmLosses(ctx)
	r.rememberLogs()

	fetching, cancel := withShareOfTime(ctx, 0.8)
	defer cancel()
	backlogs := r.planBacklogs()
	var wg sync.WaitGroup
	wg.Go(func() { r.readOpenTransactions(fetching) })
	wg.Go(func() { r.readExpiry(fetching) })
	wg.Go(func() { r.readCapacity(fetching) })
	backlogs.complete(ctx)
	wg.Wait()
	r.heedThrottle(r.cluster.Throttled() - throttled)

	s := new(r.reading)
	s.Groups, s.Gaps, s.Notes = make([]lag.GroupState, len(r.groups)), r.gaps.lines(), r.notes.lines()
	for i, g := range r.groups {
		s.Groups[i] = g.GroupState
	}
	return s
}

func (r *round) report(doing string) {
	if r.Progress != nil {
		r.Progress(doing)
	}
}

var errOutOfTime = errors.New("the time for reading records ran out")

// withShareOfTime ends a context after a share of the time that ctx has left.
func withShareOfTime(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(share*float64(time.Until(deadline))), errOutOfTime)
}
