package monitor_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/pattern"
)

// Whatever the monitor remembers, it must come to what a fresh collector finds.
func TestFiguresAreThoseOfStatus(t *testing.T) {
	t.Parallel()
	for seed := range 4 {
		s := monitortest.Embedded(t)
		s.Options.Window = 0
		fresh, err := s.Options.Connect(t.Context())
		s.Must(err)
		t.Cleanup(fresh.Client().Close)
		writer := s.Client(kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 999), 30, 30).Example(seed) {
			disturb(s, writer, step)
			got := s.Sample()
			readAt := got.At
			collector := collect.Collector{Budget: collect.DefaultBudget, MaxTimeLag: time.Minute, Now: func() time.Time { return readAt }}
			snapshot, err := collector.Collect(t.Context(), fresh, collect.Known{})
			s.Must(err)
			want := (&lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute}}).Evaluate(snapshot)
			if len(got.Groups) != len(want.Groups) {
				t.Fatalf("seed %d: %d groups, want %d", seed, len(got.Groups), len(want.Groups))
			}
			sameTime := cmp.Comparer(func(a, b lag.Seconds) bool { return math.Abs(float64(a-b)) < 5 })
			byWatching := cmpopts.IgnoreFields(lag.Row{}, "Verdict", "Cause", "Waited", "wait", "ProduceRate", "ConsumeRate")
			for _, w := range want.Groups {
				if diff := cmp.Diff(w.Rows, got.Group(w.Name).WithRows().Rows, sameTime, cmp.AllowUnexported(lag.Row{}), byWatching); diff != "" {
					t.Fatalf("seed %d, group %s (-status +monitor):\n%s", seed, w.Name, diff)
				}
			}
		}
	}
}

func disturb(s *scene, writer *kgo.Client, n int) {
	kind, partition, size := n%6, int32(n/6%2), n/12%5+1
	ends, err := s.Admin.ListEndOffsets(s.Context(), orders)
	s.Must(err)
	within := func(p int32) int64 { return ends[orders][p].Offset * int64(size) / 5 }
	switch kind {
	case 0:
		s.Produce(partition, size)
	case 1, 2:
		s.Must(writer.BeginTransaction())
		s.Must(writer.ProduceSync(s.Context(), &kgo.Record{Topic: orders, Partition: partition, Timestamp: s.Now()}).FirstErr())
		s.Must(writer.EndTransaction(s.Context(), kind == 1))
	case 3:
		s.Commit(fmt.Sprint("g", partition), within(0), within(1))
	case 4:
		deleteBefore(s, partition, within(partition)/2)
	case 5:
		s.Advance(90 * time.Second)
	}
}

func deleteBefore(s *scene, partition int32, offset int64) {
	s.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(orders, partition, offset, -1)
	deleted, err := s.Admin.DeleteRecords(s.Context(), offsets)
	s.Must(errors.Join(err, deleted.Error()))
}

func TestAClusterAtRestCostsNoFetch(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 100)
	s.Commit("billing", 40)
	fetches := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	expect(t, s.Group("billing"), "ok [60,60,0]")
	first := fetches.Hits()
	s.Advance(30 * time.Second)
	g := s.Group("billing")
	if first == 0 || fetches.Hits() != first {
		t.Errorf("%d fetches, then %d in all", first, fetches.Hits())
	}
	expectAbout(t, "time lag", g.TimeLag, 35, 5)
}

func TestStuckNeedsAWindowEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Options.Window = time.Minute
	s.Produce(0, 100)
	s.Commit("billing", 42)
	join(s, "billing")
	s.Advance(2 * time.Minute)
	if g := s.Group("billing"); g.Verdict != lag.Behind || !g.Provisional || g.Since != nil {
		t.Fatalf("before a window: %+v", g)
	}
	s.Advance(time.Minute)
	stuck := s.Group("billing")
	expect(t, stuck, "stuck [58,58,0]")

	s.Stop()
	s.Advance(time.Minute)
	again := s.Group("billing")
	if expect(t, again, "stuck [58,58,0]"); !again.Since.Equal(*stuck.Since) {
		t.Errorf("stuck since %v, and after the restart since %v", stuck.Since, again.Since)
	}
	expectTimeline(s, "billing", "stuck")
}

func TestRatesAndTimeToCatchUp(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 9000)
	s.Commit("billing", 0)
	if g := s.Group("billing"); g.ProduceRate != nil || g.ConsumeRate != nil || g.CatchUp != nil {
		t.Fatalf("one sample gave rates: %+v", g)
	}
	var g monitor.Group
	for i := range int64(4) {
		s.Advance(100 * time.Second)
		s.Produce(0, 1000)
		s.Commit("billing", 2000*(i+1))
		g = s.Group("billing")
	}
	expect(t, g, "behind [5000,5000,0]")
	expectAbout(t, "produce rate", g.ProduceRate, 10, 1)
	expectAbout(t, "consume rate", g.ConsumeRate, 20, 2)
	expectAbout(t, "time to catch up", g.CatchUp, 500, 50)

	s.Advance(100 * time.Second)
	s.Produce(0, 1000)
	s.Commit("billing", 8100)
	if g = s.Group("billing"); g.Verdict != lag.FallingBehind || g.CatchUp != nil {
		t.Errorf("a group that loses ground: %+v", g)
	}
}

func TestSeriesAndSparklineSurviveARestart(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Commit("billing", 0)
	start := s.Now()
	for range 3 {
		s.Produce(0, 10)
		s.Advance(time.Second)
		s.Sample()
	}
	s.Stop()
	s.Advance(time.Second)
	if g := s.Group("billing"); len(g.Spark) != 4 || !slices.IsSorted(g.Spark) {
		t.Errorf("sparkline %v", g.Spark)
	}
	points, err := s.Monitor.Series("billing", start, s.Now(), 100)
	s.Must(err)
	var lags []int64
	for _, p := range points {
		lags = append(lags, *p.Lag)
	}
	if !slices.Equal(lags, []int64{10, 20, 30, 30}) {
		t.Errorf("lags %v", lags)
	}
}

func TestAnotherClusterAtTheAddressHasItsOwnHistory(t *testing.T) {
	t.Parallel()
	first, second := monitortest.Fake(t, kfake.ClusterID("first")), monitortest.Fake(t, kfake.ClusterID("second"))
	first.Produce(0, 100)
	first.Commit("billing", 90)
	first.Commit("only-here", 1)
	first.Sample()
	first.Stop()

	second.Options.DataDir = first.Options.DataDir
	second.Commit("billing", 0)
	if got := second.Sample(); got.ClusterID != "second" || len(got.Groups) != 1 || len(got.Expired) != 0 {
		t.Fatalf("got %+v", got)
	}
	expectTimeline(second, "billing", "ok")
	second.Stop()

	first.Commit("billing", 80)
	first.Sample()
	expectTimeline(first, "billing", "ok rewind:10")
}

func TestFiltersAndShards(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.CreateTopic("audit")
	var all []string
	for i := range 12 {
		all = append(all, fmt.Sprint("app-", i))
		s.Commit(all[i], 0)
	}
	s.Commit("console-1", 0)
	s.CommitTo("auditor", "audit", 0)
	s.CommitTo("app-0", "audit", 0)
	s.Sample()
	s.Stop()

	only := func(text string) []pattern.Pattern {
		p, err := pattern.Parse(text)
		s.Must(err)
		return []pattern.Pattern{p}
	}
	s.Options.Groups.Exclude, s.Options.Topics.Exclude = only("console-*"), only("audit")
	var seen []string
	for _, part := range []string{"1/2", "2/2"} {
		var err error
		s.Options.Shard, err = pattern.ParseShard(part)
		s.Must(err)
		got := s.Sample()
		if len(got.Groups) == 0 || len(got.Expired) > 0 || len(got.Readers("audit")) > 0 || !got.Complete {
			t.Fatalf("shard %s: %+v", part, got)
		}
		for _, g := range got.Readers(orders) {
			seen = append(seen, g.Name)
		}
		expectTimeline(s, "auditor", "ok") // left out, which is not deleted
		s.Stop()
	}
	if slices.Sort(seen); !slices.Equal(seen, slices.Sorted(slices.Values(all))) {
		t.Errorf("the shards saw %v", seen)
	}
}

func TestJSONAddsToTheShapeOfStatus(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Commit("billing", 0)
	data, err := json.Marshal(s.Group("billing"))
	s.Must(err)
	expectText(t, string(data), `"group":"billing"`, `"partitions":[{"topic":"orders"`, `"produce_rate":null`, `"consume_rate":null`,
		`"catch_up_seconds":0`, `"lost_total":0`, `"offsets_expire_exact":false`, `"size_loss_forecast":null`, `"verdict_since":"`)
}

func TestWaitersLearnThatTheMonitorHasStopped(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Sample()
	m := s.Monitor
	if _, err := monitor.New(s.Options); err == nil {
		t.Error("a second monitor opened the same history")
	}
	s.Stop()
	if _, err := m.SampleNow(t.Context()); !errors.Is(err, monitor.ErrStopped) {
		t.Errorf("got %v", err)
	}
}
