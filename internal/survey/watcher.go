package survey

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// leastBudget is what a Watcher may fetch however soon it is asked again.
const leastBudget = 4 << 20

// Watcher surveys one cluster again and again. It remembers the records that it
// has read, so that a cluster at rest costs no fetch, and it fetches about
// DefaultBudget a minute at most. It is for one goroutine.
type Watcher struct {
	// PickGroup chooses the groups.
	PickGroup func(name string) bool
	// PickTopic, if set, chooses topics, and leaves out groups that read none.
	PickTopic  func(name string) bool
	MaxTimeLag time.Duration
	Now        func() time.Time

	takenAt   time.Time
	round     int
	lastReads int // how many the last round planned
	logs      map[cluster.Partition]*logMemory
	expiries  map[string]*expiryMemory
}

// Sight is one survey by a Watcher.
type Sight struct {
	lag.Snapshot
	// MayLackGroups is set if some broker did not list its groups.
	MayLackGroups bool
	// Capacity is about how many offsets retention.bytes keeps, for each log that
	// has such a limit and something unread.
	Capacity map[*lag.Log]float64
	// Unpicked holds the groups that exist, but read none of the chosen topics.
	Unpicked map[string]bool
}

// Take surveys the groups, in order of name. Known groups are asked for even if
// they are not listed, so one is missing only if its coordinator disowns it.
func (w *Watcher) Take(ctx context.Context, c *cluster.Cluster, known []string) (*Sight, error) {
	s := &survey{
		Request: Request{Budget: w.budget(), MaxTimeLag: w.MaxTimeLag, Now: w.Now, Progress: func(string) {}},
		cluster: c, logs: map[cluster.Partition]*lag.Log{},
	}
	listing, err := c.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	w.readGroups(ctx, s, listing, known)
	sight := &Sight{MayLackGroups: len(listing.Gaps) > 0, Unpicked: w.keepReaders(s)}
	s.readLogs(ctx)
	s.confirmLosses(ctx)
	w.rememberLogs(s)

	reading, cancel := withShareOfTime(ctx, 0.8) // the rest is for estimates
	defer cancel()
	reads := w.planBacklogs(s)
	var wg sync.WaitGroup
	wg.Go(func() { s.readOpenTransactions(reading) })
	wg.Go(func() { w.readExpiry(reading, s) })
	wg.Go(func() { sight.Capacity = w.readCapacity(reading, s) })
	unreached := w.readBacklogs(reading, s, reads)
	wg.Wait()
	w.estimateAges(ctx, s, unreached)
	w.forgetReadings()

	sight.Snapshot = lag.Snapshot{Groups: make([]lag.GroupState, len(s.groups)), Gaps: s.gaps.lines(), Notes: s.notes.lines()}
	for i, g := range s.groups {
		sight.Groups[i] = g.GroupState
	}
	return sight, nil
}

func (w *Watcher) budget() int64 {
	now := w.Now()
	waited := min(now.Sub(w.takenAt), time.Minute)
	w.takenAt = now
	return max(int64(DefaultBudget*waited.Minutes()), leastBudget)
}

func (w *Watcher) readGroups(ctx context.Context, s *survey, listing cluster.Listing, known []string) {
	for _, err := range listing.Gaps {
		s.gaps.add("groups may be missing", "", "", err)
	}
	listed := make(map[string]cluster.ListedGroup, len(listing.Groups))
	for _, name := range known {
		listed[name] = cluster.ListedGroup{}
	}
	for _, g := range listing.Groups {
		if w.PickGroup(g.Name) {
			listed[g.Name] = g
		}
	}
	s.addGroups(ctx, slices.Sorted(maps.Keys(listed)), listed)
}

// keepReaders applies PickTopic, and returns the groups that it leaves out.
func (w *Watcher) keepReaders(s *survey) map[string]bool {
	if w.PickTopic == nil {
		return nil
	}
	picks := map[string]bool{}
	unpicked := map[string]bool{}
	for _, g := range s.groups {
		reads := false
		for _, topic := range s.topicsOf(g) {
			if _, asked := picks[topic]; !asked {
				picks[topic] = w.PickTopic(topic)
			}
			reads = reads || picks[topic]
		}
		g.commits = slices.DeleteFunc(g.commits, func(c cluster.Commit) bool { return !picks[c.Partition.Topic] })
		unpicked[g.Name] = !reads && g.CommitsErr == nil
	}
	maps.DeleteFunc(picks, func(_ string, picked bool) bool { return !picked })
	s.Topics = slices.Collect(maps.Keys(picks))
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool { return unpicked[g.Name] })
	return unpicked
}
