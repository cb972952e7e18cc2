package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

func TestRunKeepsOrderWhileWorkingInParallel(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		for order, lanes := range map[consumer.Order]int{consumer.ByPartition: 3, consumer.ByKey: 8} {
			const each = 1000
			c := start(t, protocol, 3)
			random := rand.New(rand.NewPCG(1, 2))
			for partition := range int32(3) {
				records := numbered(partition, each)
				for _, r := range records {
					r.Key = []byte{byte(random.IntN(10))}
				}
				c.write(records...)
			}
			var (
				mu      sync.Mutex
				next    = make(map[string]int64) // by lane; -1 while a handler is in it
				entered atomic.Int64
				allIn   = make(chan struct{})
				handled atomic.Int64
			)
			m := c.join(consumer.Config{Workers: 8, Order: order, OnEvent: ignoreEvents})
			result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
				lane := fmt.Sprint(r.Partition)
				if order == consumer.ByKey {
					lane += string(r.Key)
				}
				mu.Lock()
				if from := next[lane]; from < 0 || r.Offset < from {
					t.Errorf("by %s: offset %d came out of turn", order, r.Offset)
				}
				next[lane] = -1
				mu.Unlock()
				if entered.Add(1) == int64(lanes) {
					close(allIn)
				}
				<-allIn
				if r.Offset%100 == 0 {
					time.Sleep(time.Millisecond) // a chance to be overtaken
				}
				mu.Lock()
				defer mu.Unlock()
				next[lane] = r.Offset + 1
				handled.Add(1)
				return nil
			})
			eventually(t, "every record", func() bool { return handled.Load() == 3*each })
			m.close()
			check(t, receive(t, result))
			for partition := range int32(3) {
				c.wantCommitted(partition, each)
			}
		}
	})
}

func TestAFailedHandlerHoldsTheCommitAndGetsItsRecordAgain(t *testing.T) {
	errDeclined := errors.New("declined")
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		for want, fail := range map[string]func() error{
			"declined":            func() error { return errDeclined },
			"context canceled":    func() error { return context.Canceled }, // the handler's own, not Run's
			"panicked: boom":      func() error { panic("boom") },
			"ended its goroutine": func() error { runtime.Goexit(); return nil },
		} {
			c := start(t, protocol, 1)
			c.produce(0, 6)
			m := c.join(consumer.Config{Workers: 3, Order: consumer.ByKey, OnEvent: ignoreEvents})
			var others sync.WaitGroup
			others.Add(5)
			err := m.Run(patient(t), func(_ context.Context, r *consumer.Record) error {
				if r.Offset == 3 {
					others.Wait()
					return fail()
				}
				others.Done()
				return nil
			})
			failure, ok := errors.AsType[*consumer.PartitionError](err)
			if !ok || failure.Offset != 3 || !strings.Contains(err.Error(), want) {
				t.Fatalf("Run returned %v, want %q at offset 3", err, want)
			}
			c.wantCommitted(0, 3)
			m.read(3, 4, 5)
		}
	})
}

func TestCancellingRunCommitsWhatIsFinished(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 5)
		m := c.join(consumer.Config{OnEvent: ignoreEvents})
		for _, stopAt := range []int64{2, 4} {
			ctx, cancel := context.WithCancel(patient(t))
			check(t, m.Run(ctx, func(ctx context.Context, r *consumer.Record) error {
				if m.Store(r) == nil {
					t.Error("a handler could store its record")
				}
				if r.Offset == stopAt {
					cancel()
				}
				return ctx.Err()
			}))
			cancel()
			c.wantCommitted(0, stopAt)
		}
		if c.join(consumer.Config{AutoStore: true}).Run(patient(t), nil) == nil {
			t.Error("Run accepted AutoStore")
		}
	})
}

func TestAStuckRecordBoundsItsPartitionAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	const large, limit = 400, 10
	c := start(t, consumer.ClassicProtocol, 2)
	records := numbered(0, large)
	for _, r := range records {
		r.Value = make([]byte, 50<<10)
	}
	check(t, c.newClient(kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(patient(t), records...).FirstErr())

	var handled [2]atomic.Int64
	var queued atomic.Int64
	m := c.join(consumer.Config{Workers: 4, Order: consumer.ByKey, MaxInFlight: limit, StatsInterval: 10 * time.Millisecond, OnEvent: func(event consumer.Event) {
		if s, ok := event.(*consumer.Stats); ok {
			queued.Store(s.Topics[topic].Partitions[0].FetchQSize)
		}
	}})
	release := make(chan struct{})
	result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
		if r.Partition == 0 && r.Offset == 0 {
			<-release
		}
		handled[r.Partition].Add(1)
		return nil
	})
	eventually(t, "a backlog", func() bool { return handled[0].Load() == limit-1 && queued.Load() > 1<<20 })
	for i := range int64(5) {
		c.produce(1, 1)
		eventually(t, "the other partition", func() bool { return handled[1].Load() == i+1 })
	}
	if n, size := handled[0].Load(), queued.Load(); n != limit-1 || size > 5<<20 {
		t.Errorf("behind the stuck record, %d were handled and %d bytes queued", n, size)
	}
	close(release)
	eventually(t, "the rest", func() bool { return handled[0].Load() == large })
	m.close()
	check(t, receive(t, result))
	c.wantCommitted(0, large)
}

func TestUnderRunEOFWaitsForTheHandlers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 20)
		ctx, cancel := context.WithCancel(patient(t))
		defer cancel()
		m := c.join(consumer.Config{Workers: 4, Order: consumer.ByKey, PartitionEOF: true, OnEvent: func(event consumer.Event) {
			if _, ok := event.(*consumer.EOF); ok {
				cancel()
			}
		}})
		check(t, m.Run(ctx, func(ctx context.Context, _ *consumer.Record) error {
			time.Sleep(time.Millisecond)
			return ctx.Err()
		}))
		c.wantCommitted(0, 20)
	})
}

// Offset 2 finishes while 1 still waits for its key. Were 1 dropped on Close,
// the next owner would handle 2 again.
func TestAHandoverFillsTheGapsBelowFinishedRecords(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	for _, key := range "aaba" {
		c.write(&kgo.Record{Key: []byte{byte(key)}})
	}
	m := c.join(consumer.Config{Workers: 3, Order: consumer.ByKey, OnEvent: ignoreEvents})
	overtaken := make(chan struct{})
	result := m.run(patient(t), func(_ context.Context, r *consumer.Record) error {
		switch r.Offset {
		case 0:
			m.awaitClosing()
		case 2:
			close(overtaken)
		case 3:
			t.Error("a record beyond the gap was started after Close")
		}
		return nil
	})
	receive(t, overtaken)
	m.close()
	check(t, receive(t, result))
	c.wantCommitted(0, 3)
}

func TestRunTakesUpWhatPollReturnedAndWasNotStored(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		for stored := range int64(4) {
			c := start(t, protocol, 1)
			c.produce(0, 5)
			m := c.join(consumer.Config{OnEvent: ignoreEvents})
			for _, r := range m.read(0, 1, 2)[:stored] {
				check(t, m.Store(r))
			}
			err := m.Run(patient(t), func(context.Context, *consumer.Record) error { return errors.New("declined") })
			if failure, ok := errors.AsType[*consumer.PartitionError](err); !ok || failure.Offset != stored {
				t.Errorf("with %d stored, Run began with: %v", stored, err)
			}
			m.close()
		}
	})
}
