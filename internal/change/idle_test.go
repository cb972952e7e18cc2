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
			cluster.Result[[]cluster.Commit]{Value: []cluster.Commit{{Partition: commit.Partition, Offset: c.offsetNow}}}, now)
		if got.IdleFor(time.Hour, now) != c.idle || c.idle && !got.LastCommit.Equal(then) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
