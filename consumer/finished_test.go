package consumer_test

// Commit only finished work, while owning the partition, before leaving.

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/consumer"
)

// readBoth reads count records from each of two partitions.
func readBoth(m *member, count int) (byPartition [2][]*consumer.Record) {
	m.t.Helper()
	for range 2 * count {
		r := await[*consumer.Record](m)
		byPartition[r.Partition] = append(byPartition[r.Partition], r)
	}
	return byPartition
}

func TestAnOldRecordCannotBeStoredAfterItsPartitionWent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		c.produce(0, 5)
		c.produce(1, 5)
		first := c.join(consumer.Config{})
		records := readBoth(first, 5)

		second := c.join(consumer.Config{AutoStore: true})
		settle(1, first, second)
		moved := second.Assignment()[0].Partition
		old := records[moved][1]
		wantError(t, first.Store(old), consumer.ErrStaleRecord)
		eventually(t, "the second member to read on", func() bool {
			second.step()
			check(t, second.Commit(patient(t)))
			return c.committed(moved) == 5
		})
		second.close()

		settle(2, first)
		wantError(t, first.Store(old), consumer.ErrStaleRecord)
		check(t, first.Store(records[1-moved][4])) // this one never left
		check(t, first.Store(records[1-moved][0]))
		first.close()
		c.wantCommitted(0, 5)
		c.wantCommitted(1, 5)
	})
}

func TestAMemberThatWasDroppedDoesNotMoveTheCommitBack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		first := c.join(consumer.Config{})
		records := first.read(0, 1)
		check(t, first.Store(records[0]))
		first.cable.Cut()
		c.timeOutSessions()

		second := c.join(consumer.Config{AutoStore: true})
		second.read(0, 1, 2, 3, 4)
		second.close()

		first.cable.Mend()
		if first.Commit(patient(t)) == nil {
			t.Error("the commit of a dropped member succeeded")
		}
		// It has been through a new assignment once it reads from the new commit.
		c.produce(0, 1)
		eventually(t, "the first member to be back", func() bool {
			r, ok := first.step().(*consumer.Record)
			return ok && r.Offset == 5 && errors.Is(first.Store(records[1]), consumer.ErrStaleRecord)
		})
		first.close()
		c.wantCommitted(0, 5)
	})
}

// A cooperative member keeps its partitions through a rejoin, but must not if
// it joins again because a commit showed that it had been dropped.
func TestARejoinAfterARefusedCommitCountsAsALoss(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 5)
	m := c.open(consumer.Config{Group: group, AutoCommitInterval: never, SessionTimeout: 4 * time.Minute, HeartbeatInterval: 3 * time.Minute, StatsInterval: 10 * time.Millisecond})
	records := m.read(0, 1, 2, 3, 4)
	check(t, m.Store(records[0]))
	id := await[*consumer.Stats](m).Group.MemberID
	for began := time.Now(); time.Since(began) < 700*time.Millisecond; { // past franz-go's one early heartbeat
		m.step()
	}

	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group, leave.Members = group, []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	_, err := leave.RequestWith(patient(t), c.client)
	check(t, err)
	c.setCommit(4)

	if m.Commit(patient(t)) == nil {
		t.Error("the commit of a dropped member succeeded")
	}
	m.read(4)
	wantError(t, m.Store(records[1]), consumer.ErrStaleRecord)
	m.close()
	c.wantCommitted(0, 4)
}

// wantCommitToWaitForTheFourth runs five records with different keys at once,
// and holds back the fourth.
func wantCommitToWaitForTheFourth(c *cluster, offsets [5]int64) {
	t := c.t
	m := c.join(consumer.Config{Workers: 5, Order: consumer.ByKey, OnEvent: ignoreEvents})
	release, handled := make(chan struct{}), make(chan int64, 5)
	result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
		if r.Offset == offsets[3] {
			<-release
		}
		handled <- r.Offset
		return nil
	})
	for range 4 {
		receive(t, handled)
	}
	eventually(t, "the first three to be committed", func() bool {
		check(t, m.Commit(patient(t)))
		return c.committed(0) > offsets[2]
	})
	c.wantCommitted(0, offsets[2]+1)
	close(release)
	m.close()
	check(t, receive(t, result))
	c.wantCommitted(0, offsets[4]+1)
}

func TestTheCommitStopsAtTheFirstUnfinishedRecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		wantCommitToWaitForTheFourth(c, [5]int64{0, 1, 2, 3, 4})
	})
}

func TestTheCommitCrossesCompactedGaps(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c, fake := startFaulty(t, protocol, 1) // which compacts on demand
		_, err := c.admin.AlterTopicConfigs(patient(t), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, topic)
		check(t, err)
		for _, key := range "abbbcddddee" {
			c.write(&kgo.Record{Key: []byte{byte(key)}, Value: []byte("value")})
		}
		fake.Compact()
		wantCommitToWaitForTheFourth(c, [5]int64{0, 3, 4, 8, 10})
	})
}

func TestCloseLetsAHandlerFinish(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		m := c.join(consumer.Config{OnEvent: ignoreEvents})
		running := make(chan struct{})
		result := m.run(patient(t), func(ctx context.Context, r *consumer.Record) error {
			if r.Offset == 2 {
				close(running)
				m.awaitClosing()
			}
			return ctx.Err()
		})
		receive(t, running)
		m.close()
		check(t, receive(t, result))
		c.wantCommitted(0, 3)
		if n := c.members(); n != 0 {
			t.Errorf("%d members are left after Close", n)
		}
	})
}

func TestCloseCancelsASlowHandlerInTimeToCommit(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		m := c.join(consumer.Config{OnEvent: ignoreEvents})
		running := make(chan struct{})
		result := m.run(patient(t), func(ctx context.Context, r *consumer.Record) error {
			if r.Offset == 2 {
				close(running)
				<-ctx.Done()
			}
			return ctx.Err()
		})
		receive(t, running)
		check(t, m.Close(hurried{patient(t)}))
		check(t, receive(t, result))
		c.wantCommitted(0, 2)
		if n := c.members(); n != 0 {
			t.Errorf("%d members are left after Close", n)
		}
	})
}

// hurried always claims a near deadline but does not keep it, so that a test of
// what Close does when time is short passes on a slow machine too.
type hurried struct{ context.Context }

func (hurried) Deadline() (time.Time, bool) { return time.Now().Add(time.Second), true }

func TestCloseGivesUpOnAHandlerThatIgnoresCancellation(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 5)
	m := c.join(consumer.Config{OnEvent: ignoreEvents})
	running, release := make(chan struct{}), make(chan struct{})
	result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
		if r.Offset == 2 {
			close(running)
			<-release
		}
		return nil
	})
	receive(t, running)
	wantError(t, m.Close(hurried{patient(t)}), context.DeadlineExceeded)
	close(release)
	check(t, receive(t, result))
	c.wantCommitted(0, 2)
}

func TestCloseWithNoBrokerReturnsTheErrorByItsDeadline(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		for _, outage := range []string{"refusing", "silent"} {
			c, fake := startFaulty(t, protocol, 1)
			c.produce(0, 1)
			m := c.join(consumer.Config{}, kgo.RetryTimeout(never), kgo.RequestTimeoutOverhead(15*time.Minute))
			check(t, m.Store(m.read(0)[0]))
			if outage == "refusing" {
				m.cable.Cut()
			} else {
				fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
					fake.KeepControl()
					return nil, nil, true
				})
			}
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			closed := make(chan error)
			go func() { closed <- m.Close(ctx) }()
			failure, ok := errors.AsType[*consumer.CommitError](receive(t, closed))
			if !ok || failure.Failed[part(0)] == nil {
				t.Errorf("with a %s broker, Close reported %v, want a failed commit", outage, failure)
			}
			cancel()
		}
	})
}

func TestWithAutoCommitOffNoCommitIsSent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c, fake := startFaulty(t, protocol, 2)
		commits := fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Observe: true, Count: -1})
		c.produce(0, 1)
		c.produce(1, 1)
		cfg := consumer.Config{DisableAutoCommit: true, AutoCommitInterval: time.Millisecond}
		m := c.join(cfg)
		for _, records := range readBoth(m, 1) {
			check(t, m.Store(records[0]))
		}
		settle(1, m, c.join(cfg))
		m.close()
		if n := commits.Hits(); n != 0 {
			t.Errorf("%d commits were sent", n)
		}
	})
}

func TestRevocationWaitsForTheRecordInHandAndCommitsIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		c.produce(0, 1)
		c.produce(1, 1)
		first := c.join(consumer.Config{})
		records := readBoth(first, 1)

		second := c.join(consumer.Config{PartitionEOF: true})
		eventually(t, "the second member to join", func() bool { return second.step() == nil && c.members() == 2 })
		for range 50 { // many heartbeats, in which a partition could be taken
			if event := second.step(); event != nil {
				t.Fatalf("the second member got %v while the first was busy", event)
			}
		}
		check(t, first.Store(records[0][0]))
		check(t, first.Store(records[1][0]))
		settle(1, first)
		second.wantEOF(1)
	})
}

func TestTheCommitPassesTrailingMarkersButNoUnstoredRecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		m := c.join(consumer.Config{PartitionEOF: true, StatsInterval: 10 * time.Millisecond})
		commit := func(want int64) {
			t.Helper()
			check(t, m.Commit(patient(t)))
			c.wantCommitted(0, want)
		}
		m.wantEOF(0)
		commit(consumer.NoOffset)

		c.begin("first", 2)(kgo.TryCommit)
		records := m.read(0, 1)
		m.wantEOF(3)
		check(t, m.Store(records[0]))
		c.begin("second", 1)(kgo.TryAbort)
		m.wantEOF(5)
		commit(1)

		check(t, m.Store(records[1]))
		commit(5)
		c.begin("third", 1)(kgo.TryAbort)
		m.wantEOF(7)
		commit(7)
		m.awaitStats(func(p consumer.PartitionStats) bool { return p.ConsumerLag == 0 && p.HiOffset == 7 })
	})
}

func TestRunPassesTrailingMarkersOnlyAfterTheRecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.begin("first", 2)(kgo.TryCommit)
		var fetchedTo atomic.Int64
		m := c.join(consumer.Config{Workers: 2, Order: consumer.ByKey, StatsInterval: 10 * time.Millisecond, OnEvent: func(event consumer.Event) {
			if s, ok := event.(*consumer.Stats); ok && s.Topics[topic].Partitions[0].StoredOffset > 0 {
				fetchedTo.Store(s.Topics[topic].Partitions[0].AppOffset)
			}
		}})
		release := make(chan struct{})
		result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
			if r.Offset == 1 {
				<-release
			}
			return nil
		})
		c.begin("second", 1)(kgo.TryAbort)
		eventually(t, "the markers to be read", func() bool { return fetchedTo.Load() == 5 })
		check(t, m.Commit(patient(t)))
		c.wantCommitted(0, 1)
		close(release)
		m.close()
		check(t, receive(t, result))
		c.wantCommitted(0, 5)
	})
}

func TestAPartitionThatMovesLeavesTheStatistics(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		m := c.join(consumer.Config{StatsInterval: 10 * time.Millisecond})
		await(m, func(s *consumer.Stats) bool { return len(s.Topics[topic].Partitions) == 2 })
		settle(1, m, c.join(consumer.Config{}))
		kept, stats := m.Assignment()[0].Partition, await[*consumer.Stats](m)
		partitions := stats.Topics[topic].Partitions
		if _, ok := partitions[kept]; !ok || len(partitions) != 1 {
			t.Errorf("the statistics hold %v, want only partition %d", partitions, kept)
		}
		if stats.Group.AssignmentSize != 1 || !slices.Equal(stats.Group.Assignment[topic], []int32{kept}) {
			t.Errorf("cgrp = %+v, want only partition %d", stats.Group, kept)
		}
	})
}

func TestTheApplicationIsToldWhatAResetPassedOver(t *testing.T) {
	type span = consumer.Range
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		// The log holds 6 to 9. 8 and 9 are new, and the rest two hours old.
		for name, test := range map[string]struct {
			policy consumer.ResetPolicy
			want   consumer.Reset
		}{
			"no commit, earliest":    {consumer.Earliest, consumer.Reset{From: consumer.NoOffset, To: 6}},
			"no commit, latest":      {consumer.Latest, consumer.Reset{From: consumer.NoOffset, To: 10, Skipped: span{Start: 6, End: 10}}},
			"no commit, an hour":     {consumer.ByDuration(time.Hour), consumer.Reset{From: consumer.NoOffset, To: 8, Skipped: span{Start: 6, End: 8}}},
			"no commit, no time":     {consumer.ByDuration(0), consumer.Reset{From: consumer.NoOffset, To: 10, Skipped: span{Start: 6, End: 10}}},
			"overtaken, earliest":    {consumer.Earliest, consumer.Reset{From: 2, To: 6, Lost: span{Start: 2, End: 6}}},
			"overtaken from 0":       {consumer.Earliest, consumer.Reset{From: 0, To: 6, Lost: span{Start: 0, End: 6}}},
			"overtaken, latest":      {consumer.Latest, consumer.Reset{From: 2, To: 10, Lost: span{Start: 2, End: 6}, Skipped: span{Start: 6, End: 10}}},
			"overtaken, a day":       {"by_duration:P1D", consumer.Reset{From: 2, To: 6, Lost: span{Start: 2, End: 6}}},
			"past the end, earliest": {consumer.Earliest, consumer.Reset{From: 500, To: 6}},
		} {
			t.Run(name, func(t *testing.T) {
				c := start(t, protocol, 1)
				for i, r := range numbered(0, 10) {
					r.Timestamp = time.Now().Add(-time.Second)
					if i < 8 {
						r.Timestamp = time.Now().Add(-2 * time.Hour)
					}
					c.write(r)
				}
				c.deleteBelow(6)
				if test.want.From != consumer.NoOffset {
					c.setCommit(test.want.From)
				}
				m := c.join(consumer.Config{OffsetReset: test.policy})
				test.want.TopicPartition = part(0)
				if got := await[*consumer.Reset](m); *got != test.want {
					t.Fatalf("got %#v\nwant %#v", *got, test.want)
				}
				c.produce(0, 1)
				check(t, m.Store(m.read(test.want.To)[0]))
				m.close()
				c.wantCommitted(0, test.want.To+1)
			})
		}
	})
}

func TestACommitThatExpiredIsReportedWithWhatIsSkipped(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		_, err := c.admin.AlterTopicConfigs(patient(t), []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, topic)
		check(t, err)
		c.produce(0, 5)
		m := c.join(consumer.Config{AutoStore: true})
		m.read(0, 1)
		m.close()
		c.wantCommitted(0, 2)

		c.broker.Advance(8 * 24 * time.Hour)
		want := consumer.Reset{TopicPartition: part(0), From: consumer.NoOffset, To: 5, Skipped: consumer.Range{End: 5}}
		if got := await[*consumer.Reset](c.join(consumer.Config{OffsetReset: consumer.Latest})); *got != want {
			t.Errorf("got %#v\nwant %#v", *got, want)
		}
	})
}
