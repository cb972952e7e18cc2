package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

func TestStoreAndCommitSwitches(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		// Five records are read. With auto-store off, three are stored.
		for _, test := range []struct {
			autoStore, autoCommit, commit bool
			want                          int64
		}{
			{true, true, false, 5},
			{false, true, false, 3},
			{true, false, false, consumer.NoOffset},
			{false, false, false, consumer.NoOffset},
			{true, false, true, 5},
			{false, false, true, 3},
		} {
			t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
				c := start(t, protocol, 1)
				c.produce(0, 8)
				m := c.join(consumer.Config{AutoStore: test.autoStore, DisableAutoCommit: !test.autoCommit})
				records := m.read(0, 1, 2, 3, 4)
				if err := m.Store(records[2]); (err != nil) != test.autoStore {
					t.Fatalf("Store: %v", err)
				}
				if test.commit {
					check(t, m.Commit(patient(t)))
				}
				m.close()
				c.wantCommitted(0, test.want)
				if n := c.members(); n != 0 {
					t.Errorf("%d members are left after Close", n)
				}
				c.join(consumer.Config{}).read(max(0, test.want))
			})
		}
	})
}

func TestAutoCommitGoesOnWhileTheApplicationIsAway(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		c.produce(0, 3)
		m := c.join(consumer.Config{AutoCommitInterval: 10 * time.Millisecond})
		if commits, err := m.Committed(patient(t)); err != nil || len(commits) != 0 {
			t.Fatalf("before joining, Committed = %v, %v", commits, err)
		}
		check(t, m.Store(m.read(0, 1, 2)[1]))
		c.awaitCommitted(0, 2)
		if commits, err := m.Committed(patient(t)); err != nil || len(commits) != 1 || commits[part(0)] != 2 {
			t.Fatalf("Committed = %v, %v, want only 2 on partition 0", commits, err)
		}
	})
}

func TestEOFComesOnceForEachCatchUp(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		m := c.join(consumer.Config{PartitionEOF: true, StatsInterval: 10 * time.Millisecond, AutoStore: true})
		m.wantEOF(0)
		for range 5 { // each looks the end up again
			await[*consumer.Stats](m)
		}
		c.begin("first", 2)(kgo.TryCommit)
		m.read(0, 1)
		m.wantEOF(3)
		c.begin("second", 2)(kgo.TryAbort)
		m.wantEOF(6)
		c.produce(0, 1)
		m.read(6)
		m.wantEOF(7)
		m.close()
		c.join(consumer.Config{PartitionEOF: true}).wantEOF(7)
	})
}

func TestEOFWithAnOpenTransaction(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	// The aborted record is the last stable one, and its marker is not stable.
	endFirst := c.begin("first", 1)
	endSecond := c.begin("second", 1)
	endFirst(kgo.TryAbort)

	dirty := c.open(consumer.Config{PartitionEOF: true}, kgo.FetchIsolationLevel(kgo.ReadUncommitted()))
	dirty.read(0, 1)
	eventually(t, "the EOF after the marker", func() bool { return await[*consumer.EOF](dirty).Offset == 3 })

	m := c.open(consumer.Config{PartitionEOF: true})
	m.wantEOF(1)
	endSecond(kgo.TryCommit)
	m.read(1)
	m.wantEOF(4)
}

func TestSeek(t *testing.T) {
	test := func(t *testing.T, c *cluster, m *member) {
		c.produce(0, 5)
		old := m.read(0, 1)
		for _, step := range [][2]int64{{3, 3}, {1, 1}, {1, 1}, {consumer.Beginning, 0}, {99, 0}} {
			check(t, m.Seek(part(0), step[0]))
			m.read(step[1], step[1]+1)
		}
		wantError(t, m.Store(old[1]), consumer.ErrStaleRecord)
		check(t, m.Seek(part(0), consumer.End))
		m.wantEOF(5)
		c.produce(0, 1)
		m.read(5)
		wantError(t, m.Seek(part(1), 0), consumer.ErrNotAssigned)
		if m.Seek(part(0), -3) == nil {
			t.Error("a seek to -3 was accepted")
		}
	}
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		test(t, c, c.join(consumer.Config{PartitionEOF: true}))
	})
	t.Run("no group", func(t *testing.T) {
		c := start(t, "", 1)
		test(t, c, c.open(consumer.Config{PartitionEOF: true}))
	})
}

func TestSeekBackTakesTheStoreWithIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		m := c.join(consumer.Config{})
		check(t, m.Store(m.read(0, 1, 2, 3)[2]))
		check(t, m.Seek(part(0), 3)) // to try one record again
		check(t, m.Commit(patient(t)))
		c.wantCommitted(0, 3)

		check(t, m.Store(m.read(3, 4)[1]))
		check(t, m.Seek(part(0), 0))
		check(t, m.Commit(patient(t)))
		c.wantCommitted(0, 3)
		check(t, m.Store(m.read(0)[0]))
		m.close()
		c.wantCommitted(0, 1)
	})
}

func TestSeekOnAssignmentBeatsCommitAndPolicy(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 9)
		cfg := consumer.Config{OnAssigned: func(_ context.Context, c *consumer.Consumer, added []consumer.TopicPartition) {
			check(t, c.Seek(added[0], 4))
		}}
		for range 2 { // without a commit, then with one
			m := c.join(cfg)
			check(t, m.Store(m.read(4, 5, 6)[2]))
			m.close()
			c.wantCommitted(0, 7)
		}
	})
}

func TestPauseAndResume(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		c.produce(0, 3)
		m := c.join(consumer.Config{})
		m.read(0)
		wantError(t, m.Pause(part(1), part(2)), consumer.ErrNotAssigned)
		check(t, m.Pause(part(0)))
		c.produce(0, 2)
		c.produce(1, 1)
		if r := await[*consumer.Record](m); r.Partition != 1 {
			t.Fatalf("read offset %d of the paused partition", r.Offset)
		}
		check(t, m.Resume(part(0)))
		m.read(1, 2, 3, 4)
	})
}

func TestCallbacksRunInOrderInsidePoll(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 2)
		var calls []string // unguarded, so the race detector would see another goroutine
		note := func(what string) func(context.Context, *consumer.Consumer, []consumer.TopicPartition) {
			return func(ctx context.Context, c *consumer.Consumer, partitions []consumer.TopicPartition) {
				calls = append(calls, fmt.Sprint(what, " ", len(partitions), " of ", len(c.Assignment())))
				if _, err := c.Poll(ctx); err == nil {
					t.Error("Poll worked inside a callback")
				}
			}
		}
		first := c.join(consumer.Config{OnAssigned: note("assigned"), OnRevoked: note("revoked"), OnLost: note("lost")})
		settle(2, first)
		settle(1, first, c.join(consumer.Config{}))
		first.close()
		if want := []string{"assigned 2 of 2", "revoked 1 of 2", "revoked 1 of 1"}; !slices.Equal(calls, want) {
			t.Errorf("calls = %q, want %q", calls, want)
		}
	})
}

func TestWithoutAGroupEveryPartitionIsReadAsItAppears(t *testing.T) {
	t.Parallel()
	c := start(t, "", 1)
	c.produce(0, 1)
	m := c.open(consumer.Config{}, kgo.MetadataMaxAge(50*time.Millisecond))
	m.read(0)
	grown, err := c.admin.CreatePartitions(patient(t), 1, topic)
	check(t, errors.Join(err, grown.Error()))
	check(t, c.newClient().ProduceSync(patient(t), numbered(1, 1)...).FirstErr())
	if r := await[*consumer.Record](m); r.Partition != 1 {
		t.Errorf("read %v, want the new partition", r.TopicPartition())
	}
	if m.Commit(patient(t)) == nil {
		t.Error("Commit succeeded without a group")
	}
	m.close()
}

func TestAMissingTopicIsReportedAndAwaited(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		m := c.join(consumer.Config{Topics: []string{"later"}})
		m.awaitWarning(kerr.UnknownTopicOrPartition)
		_, err := c.admin.CreateTopic(patient(t), 1, 1, nil, "later")
		check(t, err)
		c.write(&kgo.Record{Topic: "later"})
		m.read(0)
	})
}

func TestAfterClose(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 1)
	m := c.join(consumer.Config{})
	r := m.read(0)[0]
	wantError(t, c.join(consumer.Config{}).Store(r), consumer.ErrStaleRecord)
	wantError(t, m.Store(&consumer.Record{Record: r.Record}), consumer.ErrStaleRecord)

	polled := make(chan error)
	go func() { polled <- m.awaitError() }()
	m.close()
	m.close()
	wantError(t, receive(t, polled), consumer.ErrClosed)
	wantError(t, m.Store(r), consumer.ErrStaleRecord)
	wantError(t, m.Commit(patient(t)), consumer.ErrClosed)
	wantError(t, m.Run(patient(t), nil), consumer.ErrClosed)
	c.join(consumer.Config{}).close() // one that never started
}

func TestRecordAge(t *testing.T) {
	for name, test := range map[string]struct {
		timestamp   time.Time
		least, most time.Duration
		known       bool
	}{
		"past":         {time.Now().Add(-time.Hour), time.Hour, time.Hour + patience, true},
		"future":       {time.Now().Add(time.Hour), 0, 0, true},
		"no timestamp": {time.UnixMilli(-1), 0, 0, false},
		"zero":         {time.Time{}, 0, 0, false},
	} {
		r := consumer.Record{Record: &kgo.Record{Timestamp: test.timestamp}}
		if age, known := r.Age(); known != test.known || age < test.least || age > test.most {
			t.Errorf("%s: Age = %v, %v", name, age, known)
		}
	}
}
