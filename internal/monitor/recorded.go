package monitor

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/history/commits"
	"example.com/tidemark/internal/timeline"
)

var (
	errNoHistory = errors.New("it has not reached its cluster yet")
	// ErrNotWatched says that a group has no history here.
	ErrNotWatched = errors.New("its filters or its shard leave this group out")
)

// Replay implements timeline.Source, with the commits that were recorded.
func (m *Monitor) Replay(ctx context.Context, groups []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	out, store := map[string]cluster.Result[timeline.Coverage]{}, m.store.Load()
	if store != nil {
		out = store.Commits.Replay(ctx, slices.DeleteFunc(slices.Clone(groups), func(g string) bool { return !m.opts.picksGroup(g) }), visit)
	}
	for _, group := range groups {
		if store == nil {
			out[group] = cluster.Result[timeline.Coverage]{Err: errNoHistory}
		} else if !m.opts.picksGroup(group) {
			out[group] = cluster.Result[timeline.Coverage]{Err: ErrNotWatched}
		}
	}
	return out
}

// Events returns a page of events, newest first.
func (m *Monitor) Events(q history.EventQuery) (page history.EventPage, err error) {
	if store := m.store.Load(); store != nil {
		page, err = store.Events(q)
	}
	if err == nil && len(page.Events) == 0 && q.Group != nil && !m.opts.picksGroup(*q.Group) {
		err = ErrNotWatched
	}
	return page, err
}

// record stores a sample. The order matters to a kill: a position is kept before an event
// points to it, and the commits go last, so that an event which is found again after a
// restart still finds the position before it.
func (m *Monitor) record(s *Snapshot, store *history.Store, sample history.Sample, reading *lag.Reading) (leftOut int, err error) {
	var moved []string
	for i := range sample.Events {
		if e := &sample.Events[i]; e.AsOf != nil {
			moved = append(moved, e.Group)
		}
	}
	unkept := store.Commits.Keep(moved)
	sample.Events = append(m.unsaved, sample.Events...)
	if leftOut, err = store.Add(sample); err != nil {
		m.unsaved = sample.Events[max(len(sample.Events)-mostUnsaved, 0):]
		store.Commits.Missed()
		return 0, err
	}
	m.unsaved = nil
	m.tracker.saved(sample)
	if !s.Reachable {
		store.Commits.Missed()
		return leftOut, unkept
	}
	defer func(began time.Time) { s.Recording = time.Since(began) }(time.Now())
	return leftOut, errors.Join(unkept, store.AddCommits(commits.Sample{
		Began: s.At, Ended: s.commitsReadAt, Groups: withoutShareGroups(reading.Groups), MayLackGroups: reading.MayLackGroups,
		Filtered: m.opts.filters(), Watches: m.opts.picksGroup, Gap: m.opts.longestPause(),
	}))
}

// seenAt is the time as of which the recorded commits give a group's last position; zero if they have none.
func (m *Monitor) seenAt(group string) time.Time {
	if store := m.store.Load(); store != nil {
		return store.Commits.SeenAt(group)
	}
	return time.Time{}
}
