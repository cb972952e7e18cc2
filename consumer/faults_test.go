package consumer_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/consumer"
)

func refuseCommits(fake *kfake.Cluster, partitions ...int32) *kfake.FaultHandle {
	return fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Topic: topic, Partitions: partitions, Err: kerr.TopicAuthorizationFailed, Count: -1})
}

func TestAPartlyFailedCommitNamesThePartitionAndIsSentAgain(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c, fake := startFaulty(t, protocol, 2)
		c.produce(0, 1)
		c.produce(1, 1)
		m := c.join(consumer.Config{AutoStore: true})
		readBoth(m, 1)
		fault := refuseCommits(fake, 1)
		err := m.Commit(patient(t))
		wantError(t, err, kerr.TopicAuthorizationFailed)
		if failure, _ := errors.AsType[*consumer.CommitError](err); len(failure.Failed) != 1 || failure.Failed[part(1)] == nil {
			t.Errorf("failed = %v, want partition 1 alone", failure.Failed)
		}
		c.wantCommitted(0, 1)
		c.wantCommitted(1, consumer.NoOffset)
		fault.Remove()
		check(t, m.Commit(patient(t)))
		c.wantCommitted(1, 1)
	})
}

func TestFailedAutomaticCommitsReachTheApplication(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c, fake := startFaulty(t, protocol, 2)
		c.produce(0, 1)
		c.produce(1, 1)
		refuseCommits(fake)

		onTheTimer := c.join(consumer.Config{AutoCommitInterval: 10 * time.Millisecond})
		check(t, onTheTimer.Store(readBoth(onTheTimer, 1)[0][0]))
		onTheTimer.awaitWarning(kerr.TopicAuthorizationFailed)
		wantError(t, onTheTimer.Close(patient(t)), kerr.TopicAuthorizationFailed)

		onRevocation := c.join(consumer.Config{AutoStore: true})
		readBoth(onRevocation, 1)
		other := c.join(consumer.Config{})
		other.step()
		onRevocation.awaitWarning(kerr.TopicAuthorizationFailed)

		ctx, cancel := context.WithCancel(patient(t))
		defer cancel()
		wantError(t, other.Run(ctx, func(context.Context, *consumer.Record) error {
			cancel()
			return nil
		}), kerr.TopicAuthorizationFailed)
	})
}

func TestNoneGivesTypedErrorsUntilASeek(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 9)
		c.deleteBelow(5)
		for commit, cause := range map[int64]error{consumer.NoOffset: consumer.ErrNoOffset, 2: consumer.ErrOutOfRange, 10: consumer.ErrOutOfRange} {
			if commit == consumer.NoOffset {
				_, err := c.admin.DeleteGroups(patient(t), group)
				check(t, err)
			} else {
				c.setCommit(commit)
			}
			m := c.join(consumer.Config{OffsetReset: consumer.None})
			err := m.awaitError()
			wantError(t, err, cause)
			if failure, _ := errors.AsType[*consumer.PartitionError](err); failure.TopicPartition != part(0) || failure.Offset != commit {
				t.Errorf("got %v, want partition 0 at %d", err, commit)
			}
			check(t, m.Seek(part(0), 7))
			m.read(7)
			m.close()
		}
		c.setCommit(6)
		c.join(consumer.Config{OffsetReset: consumer.None}).read(6)
	})
}

func TestRetentionOvertakesARunningConsumer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		m := c.join(consumer.Config{})
		first := m.read(0)[0]
		check(t, m.Pause(part(0)))
		c.produce(0, 1)
		c.produce(0, 6)
		c.deleteBelow(8)
		check(t, m.Resume(part(0)))

		// What had been fetched comes first, however much that was.
		next := int64(1)
		for next < 8 {
			switch e := m.step().(type) {
			case *consumer.Record:
				if e.Offset != next {
					t.Fatalf("offset %d follows %d with no reset", e.Offset, next-1)
				}
				next++
			case *consumer.Reset:
				if want := (consumer.Range{Start: next, End: 8}); e.Lost != want || e.To != 8 {
					t.Fatalf("got %v, want %v lost", e, want)
				}
				next = 8
			}
		}
		check(t, m.Store(first))
		m.read(8, 9)
	})
}

func TestALogThatWasCutBackIsReported(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		// With its leader epoch, this commit shows that the log once went further.
		check(t, c.admin.CommitAllOffsets(patient(t), group, kadm.Offsets{topic: {0: {Topic: topic, At: 7}}}))
		strict := c.join(consumer.Config{OffsetReset: consumer.None})
		wantError(t, strict.awaitError(), consumer.ErrOutOfRange)
		strict.close()

		m := c.join(consumer.Config{AutoStore: true})
		if reset := await[*consumer.Reset](m); reset.From != 7 || reset.To != 3 {
			t.Fatalf("got %v, want a move from 7 to 3", reset)
		}
		c.produce(0, 1)
		m.read(3)
		m.close()
		c.wantCommitted(0, 4)
	})
}

func TestRecordsFetchedBeforeACutAreStillDelivered(t *testing.T) {
	t.Parallel()
	c, fake := startFaulty(t, "", 1)
	c.produce(0, 5)
	m := c.open(consumer.Config{StatsInterval: 10 * time.Millisecond})
	m.read(0)

	// The leader now says that its predecessor's log ended at 3.
	asked := make(chan struct{})
	fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		close(asked)
		return resp, nil, true
	})
	fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: kerr.FencedLeaderEpoch})
	receive(t, asked)
	check(t, m.Pause(part(0)))
	m.awaitStats(func(p consumer.PartitionStats) bool { return p.FetchState == "offset-query" })
	check(t, m.Resume(part(0)))

	m.read(1, 2, 3, 4)
	eventually(t, "the reset", func() bool {
		reset, ok := m.step().(*consumer.Reset)
		return ok && reset.From == 5 && reset.To == 3
	})
	m.read(3, 4)
}

func TestAForbiddenPartitionIsAnErrorThatSparesTheOthers(t *testing.T) {
	t.Parallel()
	c, fake := startFaulty(t, consumer.ClassicProtocol, 2)
	fault := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	m := c.join(consumer.Config{OnEvent: ignoreEvents})
	wantError(t, m.Run(patient(t), nil), kerr.TopicAuthorizationFailed)
	c.produce(0, 1)
	c.produce(1, 1)
	for _, want := range []int32{0, 1} {
		eventually(t, "a record", func() bool {
			event, _ := m.Poll(patient(t))
			r, ok := event.(*consumer.Record)
			return ok && r.Partition == want
		})
		fault.Remove()
	}
}

func TestOnlyAFetchThatKeepsFailingIsReported(t *testing.T) {
	failing := func(t *testing.T, cause *kerr.Error, times int) *member {
		t.Parallel()
		c, fake := startFaulty(t, consumer.ClassicProtocol, 1)
		c.produce(0, 1)
		fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: topic, Err: cause, Count: times})
		return c.join(consumer.Config{OnEvent: ignoreEvents})
	}
	t.Run("damage is an error", func(t *testing.T) {
		wantError(t, failing(t, kerr.CorruptMessage, -1).Run(patient(t), nil), kerr.CorruptMessage)
	})
	t.Run("a broken disk is a warning", func(t *testing.T) {
		await(failing(t, kerr.KafkaStorageError, -1), func(w *consumer.Warning) bool { return errors.Is(w.Err, kerr.KafkaStorageError) })
	})
	t.Run("a change of leader is nothing", func(t *testing.T) {
		for m := failing(t, kerr.NotLeaderForPartition, 2); ; {
			event, err := m.Poll(patient(t))
			check(t, err)
			switch event.(type) {
			case *consumer.Warning:
				t.Fatal(event)
			case *consumer.Record:
				return
			}
		}
	})
}

func TestAnOutageIsWarnedOfAndItsLagIsUnknown(t *testing.T) {
	t.Parallel()
	c := start(t, "", 1)
	c.produce(0, 1)
	m := c.open(consumer.Config{AutoStore: true, StatsInterval: 10 * time.Millisecond}, kgo.RequestRetries(0))
	m.read(0)
	m.awaitStats(func(p consumer.PartitionStats) bool { return p.ConsumerLagStored == 0 && p.TimeLag == 0 })
	m.cable.Cut()
	await(m, func(w *consumer.Warning) bool { return errors.As(w.Err, new(*net.OpError)) })
	m.awaitStats(func(p consumer.PartitionStats) bool {
		return p.ConsumerLagStored == -1 && p.TimeLag == -1 && p.HiOffset == consumer.NoOffset
	})
	c.produce(0, 1)
	m.cable.Mend()
	m.read(1)
}

func TestReadingFollowsLeadersAndTheCoordinator(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c, fake := startFaulty(t, protocol, 2, kfake.NumBrokers(3))
		m := c.join(consumer.Config{AutoStore: true})
		for round := range int64(4) {
			fresh := c.newClient()
			check(t, fresh.ProduceSync(patient(t), numbered(0, 1)[0], numbered(1, 1)[0]).FirstErr())
			for _, records := range readBoth(m, 1) {
				if records[0].Offset != round {
					t.Fatalf("read offset %d, want %d", records[0].Offset, round)
				}
			}
			check(t, m.Commit(patient(t)))
			fake.ShufflePartitionLeaders()
			fake.RehashCoordinators()
		}
		m.close()
	})
}
