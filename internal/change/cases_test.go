package change_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

func TestCases(t *testing.T) {
	t.Parallel()
	for name, run := range changetest.Cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(changetest.New(t, brokertest.Start(t).Addr()), "billing")
		})
	}
}

func TestSharedCases(t *testing.T) {
	t.Parallel()
	for name, run := range changetest.SharedCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := changetest.New(t, brokertest.Start(t).Addr())
			b.ShareJournal()
			run(b, "billing")
		})
	}
}

func TestAChangeWhoseUndoMayHaveExpiredIsNotUndoneAgainUnasked(t *testing.T) {
	t.Parallel()
	addr := brokertest.Start(t, brokertest.WithTopic("orders", 1)).Addr()
	b, colleague := changetest.New(t, addr), changetest.New(t, addr)
	b.ShareJournal()
	b.Fill("orders", 0, 10, time.Now())
	b.Commit("billing", "orders", 0, changetest.At(4))
	b.Do("billing", change.Reset{Scope: orders, Mode: change.ToLatest()})
	colleague.Do("billing", change.Undo{})
	b.Commit("billing", "orders", 0, changetest.At(10)) // It has read on, to where the reset had put it.
	ends, err := b.Admin.ListEndOffsets(t.Context(), journal.TopicName)
	b.Must(err)
	_, err = b.Admin.DeleteRecords(t.Context(), ends.Offsets())
	b.Must(err)
	if err := b.MustPlan("billing", change.Undo{}).Refusal(); err == nil || !strings.Contains(err.Error(), "has expired from the shared journal") {
		t.Errorf("got %v", err)
	}
}

func TestWritesShrinkToWhatTheCoordinatorStores(t *testing.T) {
	fake, b := start(t)
	long := strings.Repeat("n", 249)
	b.CreateTopic(long, 6000)
	want := b.Fleet(long, long, 6000, changetest.At(0))
	fake.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.UnknownServerError, Count: -1,
		When: func(req kmsg.Request) bool { return len(req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions) > 300 },
	})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteGroups}, Err: kerr.UnknownServerError})
	b.Do(long, change.Delete{})
	b.Expect(long, nil)
	b.Do(long, change.Undo{})
	b.Expect(long, want)
}

func TestACoordinatorThatStoresNothingIsGivenUpOn(t *testing.T) {
	fake, b := start(t)
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.UnknownServerError, Count: -1})
	result, err := b.Apply(t.Context(), b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToLatest()}))
	if err == nil || result.Outcomes[0].Status != journal.Unknown || result.Outcomes[1].Status != journal.Failed {
		t.Fatalf("got %+v, %v", result, err)
	}
}

// The fake, like Event Hubs, has no offsets topic.
func TestAGroupThatIsNotListedIsStillAskedAbout(t *testing.T) {
	fake, b := start(t)
	fake.ControlKey(kmsg.ListGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		return req.ResponseKind(), nil, true
	})
	if offsets := b.ThroughAFile("billing").Offsets; len(offsets) != 1 {
		t.Errorf("the backup holds %v", offsets)
	}
	b = changetest.New(t, strings.Join(fake.ListenAddrs(), ",")) // It remembers no coordinator.
	b.Do("billing", change.Reset{Scope: orders, Mode: change.ToLatest()})
	b.Do("billing", change.Undo{})
	fetched, err := b.Admin.FetchOffsets(t.Context(), "billing")
	if got := fetched["orders"]; err != nil || len(got) != 1 || got[0].At != 4 {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestAPlanCannotBeAlteredThroughWhatItReturns(t *testing.T) {
	_, b := start(t)
	plan := b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToOffset(7)})
	plan.Steps()[0].New.Offset = 1
	*plan.Report(nil, nil).Partitions[1].NewOffset = 1
	_, err := b.Apply(t.Context(), plan)
	b.Must(err)
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(7), "orders:1": changetest.At(7)})
}

func TestACommitThatIsNeverAnsweredIsRetriedOnANewConnection(t *testing.T) {
	fake, b := start(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.RequestTimeoutOverhead(3*time.Second))
	b.Must(err)
	defer client.Close()
	plan := b.MustPlan("billing", change.Reset{Scope: orders, Mode: change.ToLatest()})
	b.Cluster = cluster.New(client, cluster.Options{})
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, nil, true })
	if result, err := b.Apply(t.Context(), plan); err != nil || !result.Unanswered {
		t.Fatalf("got %+v, %v", result, err)
	}
}

// The fake has no offsets topic.
func TestAGroupWhoseIdleTimeIsNotKnownIsNotIdle(t *testing.T) {
	_, b := start(t)
	b.Now = func() time.Time { return time.Now().Add(1000 * time.Hour) }
	plans, _, err := b.PlanMatching(t.Context(), change.Selection{IdleFor: time.Hour}, change.Request{Action: change.Delete{}})
	if len(plans) > 0 || !errors.Is(err, change.ErrIdleUnknown) {
		t.Fatalf("got %d plans, %v", len(plans), err)
	}
}
