package change_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/timeline"
)

var seeds = flag.Uint64("seeds", 12, "how many random histories to run")

var orders = change.Scope{Topics: []string{"orders"}}

func start(t *testing.T) (*kfake.Cluster, *changetest.Bench) {
	t.Helper()
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(2, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	b := changetest.New(t, strings.Join(fake.ListenAddrs(), ","))
	b.Fill("orders", 0, 10, time.Now())
	b.Fill("orders", 1, 10, time.Now())
	b.Commit("billing", "orders", 0, changetest.At(4))
	return fake, b
}

func TestUndoRestoresEverything(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t, brokertest.WithTopic("random", changetest.Partitions)).Addr()
	changetest.New(t, addr).UndoRestoresEverything("random", *seeds)
}

func TestUndoRestoresEverythingFromAnyMachine(t *testing.T) {
	t.Parallel()
	b := changetest.New(t, brokertest.Start(t, brokertest.WithTopic("random", changetest.Partitions)).Addr())
	b.ShareJournal()
	b.UndoRestoresEverything("random", max(8, *seeds/2))
}

// quietMonitor has seen one commit of the group billing, a day ago.
type quietMonitor struct{ rebalanced map[string]time.Time }

func (quietMonitor) Replay(_ context.Context, _ []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	commit := cluster.Commit{Partition: change.Partition{Topic: "orders"}, Offset: 4}
	visit(&timeline.Record{Group: "billing", Fact: timeline.Committed, Commit: commit, At: time.Now().Add(-24 * time.Hour)})
	return map[string]cluster.Result[timeline.Coverage]{"billing": {Value: timeline.Coverage{From: time.Now().Add(-24 * time.Hour), Until: time.Now()}}}
}

func (m quietMonitor) LastRebalances(context.Context) (map[string]time.Time, error) {
	return m.rebalanced, nil
}

func TestAGroupThatAMonitorSawAMemberLeaveIsNotIdle(t *testing.T) {
	_, b := start(t) // kfake has no offsets topic.
	for ago, idle := range map[time.Duration]int{time.Minute: 0, 2 * time.Hour: 1} {
		s := change.Selection{IdleFor: time.Hour, Monitor: func(context.Context, *cluster.Cluster) (change.Watcher, error) {
			return quietMonitor{map[string]time.Time{"billing": time.Now().Add(-ago)}}, nil
		}}
		if plans, leftOut, err := b.PlanMatching(t.Context(), s, change.Request{Action: change.Delete{}}); err != nil || len(plans) != idle {
			t.Errorf("%s after it left: got %d plans, %v, %v", ago, len(plans), leftOut, err)
		}
	}
}

func TestOutcomesCarryKafkasCodes(t *testing.T) {
	fake, b := start(t)
	plan := b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToLatest()})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: "orders", Partitions: []int32{0}, Err: kerr.TopicAuthorizationFailed})
	result, err := b.Apply(t.Context(), plan)
	if err == nil || result.Status != journal.Partial || !errors.Is(result.Outcomes[0].Err, kerr.TopicAuthorizationFailed) || result.Outcomes[1].Err != nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4), "orders:1": changetest.At(10)})
	b.Do("billing", change.Undo{})
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestAcknowledgedButNotStoredIsNotDone(t *testing.T) {
	fake, b := start(t)
	fake.ControlKey(kmsg.DeleteGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.DeleteGroupsResponse)
		resp.Groups = []kmsg.DeleteGroupsResponseGroup{{Group: "billing"}}
		return resp, nil, true
	})
	plan := b.MustPlan("billing", change.Delete{})
	if result, err := b.Apply(t.Context(), plan); err == nil || result.Status != journal.Unknown {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestNothingIsWrittenWithoutTheJournal(t *testing.T) {
	_, b := start(t)
	// The entry's file name is free, but the lock that guards it cannot be made.
	b.Must(os.MkdirAll(filepath.Join(b.Journal.Dir(), "locks"), 0o700))
	b.Must(os.Symlink("missing/append", filepath.Join(b.Journal.Dir(), "locks", "append")))
	plan := b.MustPlan("billing", change.Delete{})
	if result, err := b.Apply(t.Context(), plan); result != nil || !strings.Contains(err.Error(), "cannot write the undo journal") {
		t.Fatalf("got %+v, %v", result, err)
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestInterruptStillReadsBack(t *testing.T) {
	_, b := start(t)
	plan := b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToLatest()})
	ctx, interrupt := context.WithCancel(t.Context())
	b.Wire.OnWrite(func() changetest.Fate {
		b.Commit("billing", "orders", 1, changetest.At(10)) // as if this part had arrived
		interrupt()
		return changetest.LoseRequest
	})
	if result, err := b.Apply(ctx, plan); err == nil || result.Outcomes[0].Status != journal.Unknown || result.Outcomes[1].Status != journal.Done {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestOfRacingPlansOneIsApplied(t *testing.T) {
	_, b := start(t)
	var plans []*change.Plan
	for offset := range int64(4) {
		plan := b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToOffset(offset)})
		plans = append(plans, plan)
	}
	var wg sync.WaitGroup
	for _, plan := range plans {
		wg.Go(func() {
			if _, err := b.Apply(t.Context(), plan); err != nil && !errors.Is(err, change.ErrStale) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if n := len(b.History()); n != 1 {
		t.Fatalf("%d plans were applied", n)
	}
	b.Do("billing", change.Undo{})
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestAPatternWithOnlyAMonitorsHistorySaysWhatItCannotMatch(t *testing.T) {
	_, b := start(t) // kfake has no offsets topic.
	for match, fails := range map[string]bool{"bill*": false, "deleted-*": true} {
		past := &change.Past{Time: time.Now().Add(-time.Hour), Monitor: func(context.Context, *cluster.Cluster) (timeline.Source, error) { return quietMonitor{}, nil }}
		p, err := pattern.Parse(match)
		b.Must(err)
		plans, _, err := b.PlanMatching(t.Context(), change.Selection{Match: []pattern.Pattern{p}}, change.Request{Action: change.AsOf{Past: past, Scope: change.Scope{Committed: true}}})
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(plans[0].Report(nil, nil).Notes)
		}
		if (err != nil) != fails || !strings.Contains(said, "Only groups that exist now could match") {
			t.Errorf("%s: got %s", match, said)
		}
	}
}
