package change

import (
	"testing"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

func TestIdleByAMonitor(t *testing.T) {
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	then, commit := now.Add(-2*time.Hour), cluster.Commit{Partition: Partition{Topic: "orders"}, Offset: 4}
	committed := timeline.Record{Fact: timeline.Committed, Commit: commit, Since: then.Add(-time.Second), At: then}
	for name, c := range map[string]struct {
		records   []timeline.Record
		sampledAt time.Time
		offsetNow int64
		idle      bool
	}{
		"quiet for two hours":        {[]timeline.Record{committed}, now, 4, true},
		"moved since the sample":     {[]timeline.Record{committed}, now, 5, false},
		"the monitor has been blind": {[]timeline.Record{committed}, then, 4, false},
		"never seen":                 {nil, now, 4, false},
	} {
		w := &watched{offsets: map[Partition]int64{}}
		for _, r := range c.records {
			w.add(&r)
		}
		got := w.activity(cluster.Result[timeline.Coverage]{Value: timeline.Coverage{Until: c.sampledAt}},
			cluster.Result[[]cluster.Commit]{Value: []cluster.Commit{{Partition: commit.Partition, Offset: c.offsetNow}}}, time.Hour, now)
		if got.IdleFor(time.Hour, now) != c.idle || c.idle && !got.LastCommit.Equal(then) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAMonitorsDowntimeIsNoSignOfIdleness(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		ended, length time.Duration
		idle          bool
	}{
		"down until lately":        {time.Minute, 4 * day, false},
		"down for half a day":      {day, day / 2, false},
		"down before those days":   {4 * day, 2 * day, true},
		"a restart":                {time.Hour, time.Minute, true},
		"samples that are thinned": {2 * day, 10 * time.Minute, true},
	} {
		gap := timeline.Span{From: now.Add(-c.ended - c.length), Until: now.Add(-c.ended)}
		w := &watched{latest: now.Add(-7 * day)}
		got := w.activity(cluster.Result[timeline.Coverage]{Value: timeline.Coverage{Until: now, Gaps: []timeline.Span{gap}}}, cluster.Result[[]cluster.Commit]{}, 3*day, now)
		if got.IdleFor(3*day, now) != c.idle || (got.Unknown == nil) != c.idle {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
