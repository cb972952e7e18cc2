package consumer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/consumer"
)

const maxPoll = 2 * time.Second

func TestAHungPollLoopGivesUpItsPartitionsAndComesBack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		lost := 0
		hung := c.join(consumer.Config{MaxPollInterval: maxPoll, OnLost: func(_ context.Context, _ *consumer.Consumer, gone []consumer.TopicPartition) {
			lost += len(gone)
		}})
		records := hung.read(0, 1)
		check(t, hung.Store(records[0]))
		eventually(t, "the hung member to leave", func() bool { return c.members() == 0 })
		wantError(t, hung.Store(records[1]), consumer.ErrStaleRecord)
		wantError(t, hung.Commit(patient(t)), consumer.ErrNotAssigned)

		other := c.join(consumer.Config{AutoStore: true})
		other.read(0, 1)
		other.close()

		hung.awaitWarning(consumer.ErrMaxPollExceeded)
		hung.awaitWarning(consumer.ErrNotAssigned) // what it had stored was never committed
		check(t, hung.Store(hung.read(2)[0]))
		if lost != 1 {
			t.Errorf("OnLost was told of %d partitions, want 1", lost)
		}
		hung.close()
		c.wantCommitted(0, 3)
	})
}

func TestWaitingForRecordsIsNotHanging(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		m := c.join(consumer.Config{MaxPollInterval: maxPoll})
		await[*consumer.Reset](m)
		ctx, cancel := context.WithTimeout(t.Context(), 3*maxPoll/2)
		defer cancel()
		if event, err := m.Poll(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an idle Poll returned %v, %v", event, err)
		}
	})
}

func TestAHungHandlerGivesUpItsPartitions(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 2)
		overran := make(chan struct{}, 10)
		hung := c.join(consumer.Config{MaxPollInterval: maxPoll, Workers: 2, OnEvent: func(event consumer.Event) {
			if w, ok := event.(*consumer.Warning); ok && errors.Is(w.Err, consumer.ErrMaxPollExceeded) {
				overran <- struct{}{}
			}
		}})
		release, handled := make(chan struct{}), make(chan int64, 10)
		first := true
		result := hung.run(patient(t), func(ctx context.Context, r *consumer.Record) error {
			if first {
				first = false
				<-ctx.Done()
				<-release
			}
			handled <- r.Offset
			return nil
		})
		receive(t, overran)
		other := c.join(consumer.Config{})
		other.read(0)
		other.close()

		close(release)
		for _, want := range []int64{0, 0, 1} { // its late success does not count
			if got := receive(t, handled); got != want {
				t.Fatalf("handled offset %d, want %d", got, want)
			}
		}
		hung.close()
		check(t, receive(t, result))
		c.wantCommitted(0, 2)
	})
}

func TestAStaticMemberKeepsItsPartitionsAcrossARestart(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		watcher := c.join(consumer.Config{InstanceID: "watcher", StatsInterval: 10 * time.Millisecond})
		static := c.join(consumer.Config{InstanceID: "static"})
		settle(1, watcher, static)
		held, before := static.Assignment()[0], await[*consumer.Stats](watcher).Group.RebalanceCount
		static.close()

		static = c.join(consumer.Config{InstanceID: "static"})
		settle(1, static)
		if after := await[*consumer.Stats](watcher).Group.RebalanceCount; static.Assignment()[0] != held || after != before {
			t.Errorf("it held %v and now %v; the other's rebalances went from %d to %d", held, static.Assignment(), before, after)
		}

		twin := c.join(consumer.Config{InstanceID: "static"})
		if protocol == consumer.ClassicProtocol {
			twin.step()
			wantError(t, static.awaitError(), kerr.FencedInstanceID)
		} else {
			wantError(t, twin.awaitError(), kerr.UnreleasedInstanceID)
		}
	})
}

func TestRunOutlastsARestartOfTheBroker(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 2)
		m := c.join(consumer.Config{AutoCommitInterval: 10 * time.Millisecond, OnEvent: ignoreEvents})
		result := m.run(patient(t), func(context.Context, *consumer.Record) error { return nil })
		c.awaitCommitted(0, 2)
		c.broker.Restart()
		c.produce(0, 2)
		c.awaitCommitted(0, 4)
		m.close()
		check(t, receive(t, result))
	})
}

func TestASlowCommitOnCloseIsNotHanging(t *testing.T) {
	t.Parallel()
	c, fake := startFaulty(t, consumer.ClassicProtocol, 1)
	c.produce(0, 1)
	m := c.join(consumer.Config{AutoStore: true, MaxPollInterval: maxPoll})
	fake.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		fake.DropControl()
		fake.SleepControl(func() { time.Sleep(3 * maxPoll / 2) })
		return nil, nil, false
	})
	m.read(0)
	m.close()
	c.wantCommitted(0, 1)
}
