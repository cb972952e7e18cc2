package consumer_test

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

var churnSeed = flag.Uint64("churn-seed", 1, "seed of the churn test's records and schedule")

const (
	churnPartitions = 8
	churnRecords    = 100_000
	churnEach       = churnRecords / churnPartitions
)

// tenure is one member's hold on one partition.
type tenure struct{ unclean bool }

// repeat is a record that was handled again after a tenure had handled it.
type repeat struct {
	consumer.TopicPartition
	offset int64
	after  *tenure
}

// churn is a group under upheaval, with a ledger of what it handled.
type churn struct {
	*cluster
	members []*churner

	mu        sync.Mutex
	handledBy [churnPartitions][churnEach]*tenure
	repeats   []repeat
	distinct  int
	allowed   int // how many distinct records the members may handle so far
}

type churner struct {
	*member
	result  <-chan error
	stall   atomic.Bool              // the next handler hangs until its partition is taken
	tenures [churnPartitions]*tenure // guarded by churn.mu
	dead    bool                     // likewise
}

func (c *churn) add(order consumer.Order) {
	m := new(churner)
	each := func(change func(partition int32)) func(context.Context, *consumer.Consumer, []consumer.TopicPartition) {
		return func(_ context.Context, _ *consumer.Consumer, partitions []consumer.TopicPartition) {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, tp := range partitions {
				change(tp.Partition)
			}
		}
	}
	m.member = c.join(consumer.Config{
		Workers: 4, Order: order, MaxInFlight: 100, AutoCommitInterval: 100 * time.Millisecond, MaxPollInterval: 2 * time.Second,
		OnAssigned: each(func(p int32) { m.tenures[p] = &tenure{unclean: m.dead} }),
		OnLost:     each(func(p int32) { m.tenures[p].unclean = true }),
		OnEvent:    ignoreEvents,
	}, kgo.FetchMaxPartitionBytes(16<<10))
	m.result = m.run(context.Background(), func(ctx context.Context, r *consumer.Record) error {
		if m.stall.CompareAndSwap(true, false) {
			<-ctx.Done()
			return ctx.Err()
		}
		c.handle(m, r)
		return nil
	})
	c.members = append(c.members, m)
}

// handle slows down once the allowance is used up, so that records are in
// flight at every upheaval and some are left for the next.
func (c *churn) handle(m *churner, r *consumer.Record) {
	c.mu.Lock()
	by := &c.handledBy[r.Partition][r.Offset]
	if *by == nil {
		c.distinct++
	} else {
		c.repeats = append(c.repeats, repeat{r.TopicPartition(), r.Offset, *by})
	}
	*by = m.tenures[r.Partition]
	slow := c.distinct > c.allowed
	c.mu.Unlock()
	if slow {
		time.Sleep(20 * time.Millisecond)
	}
}

func (c *churn) allow(records int) {
	c.mu.Lock()
	c.allowed = records
	c.mu.Unlock()
	eventually(c.t, "progress", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.distinct >= records
	})
}

// remove takes out a member that is at work.
func (c *churn) remove(random *rand.Rand) *churner {
	first := random.IntN(len(c.members))
	var m *churner
	eventually(c.t, "a member with partitions", func() bool {
		first = (first + 1) % len(c.members)
		m = c.members[first]
		return len(m.Assignment()) > 0
	})
	c.members = slices.Delete(c.members, first, first+1)
	return m
}

func (c *churn) kill(m *churner) {
	c.mu.Lock()
	m.dead = true
	for _, t := range m.tenures { // a revoked one too, whose commit may be on its way
		if t != nil {
			t.unclean = true
		}
	}
	c.mu.Unlock()
	m.kill()
	<-m.result
}

func (c *churn) stop(m *churner) {
	m.stall.Store(false)
	// A stall of its own may have cost it a commit: OnLost has noted that.
	if err := m.Close(patient(c.t)); !errors.Is(err, consumer.ErrNotAssigned) {
		check(c.t, err)
	}
	check(c.t, receive(c.t, m.result))
}

func (c *churn) fill(random *rand.Rand) {
	producer := c.newClient(kgo.ProducerBatchMaxBytes(4 << 10))
	for partition := range int32(churnPartitions) {
		records := make([]*kgo.Record, churnEach)
		for i := range records {
			records[i] = &kgo.Record{Partition: partition, Key: []byte{byte(random.IntN(50))}}
		}
		check(c.t, producer.ProduceSync(patient(c.t), records...).FirstErr())
	}
}

func TestChurnLosesNothingAndRepeatsNothingAfterACleanHandover(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		t.Logf("-churn-seed %d", *churnSeed)
		random := rand.New(rand.NewPCG(*churnSeed, uint64(len(protocol))))
		c := &churn{cluster: start(t, protocol, churnPartitions)}
		c.fill(random)
		add := func() { c.add([]consumer.Order{consumer.ByPartition, consumer.ByKey}[random.IntN(2)]) }
		stop := func() { c.stop(c.remove(random)) }
		kill := func() { c.kill(c.remove(random)) }
		stall := func() {
			m := c.remove(random)
			m.stall.Store(true)
			c.members = append(c.members, m)
		}
		upheavals := []func(){add, add, add, add, add, add, stop, stop, stop, stop, kill, kill, stall, stall}
		random.Shuffle(len(upheavals), func(i, j int) { upheavals[i], upheavals[j] = upheavals[j], upheavals[i] })
		for i, upheaval := range upheavals {
			for len(c.members) < 2 {
				add()
			}
			c.allow((i + 1) * churnRecords / (len(upheavals) + 2))
			upheaval()
			time.Sleep(3 * heartbeat) // for the rebalance to meet records in flight
		}
		c.allow(churnRecords) // every record has been handled
		for partition := range int32(churnPartitions) {
			c.awaitCommitted(partition, churnEach)
		}
		for _, m := range c.members {
			c.stop(m)
		}
		for _, r := range c.repeats {
			if !r.after.unclean {
				t.Fatalf("%v offset %d was handled again after a clean handover", r.TopicPartition, r.offset)
			}
		}
		t.Logf("%d records were repeated, all after a kill or a stall", len(c.repeats))
	})
}

func TestHazardACrashBeforeTheCommitRepeatsARecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		m := c.join(consumer.Config{})
		check(t, m.Store(m.read(0)[0]))
		check(t, m.Commit(patient(t)))
		check(t, m.Store(m.read(1)[0])) // finished, but not committed
		m.kill()
		c.join(consumer.Config{}).read(1, 2)
	})
}

func TestHazardAutoStoreWithACrashLosesARecord(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol consumer.Protocol) {
		c := start(t, protocol, 1)
		c.produce(0, 3)
		m := c.join(consumer.Config{AutoStore: true, AutoCommitInterval: 10 * time.Millisecond})
		m.read(0, 1) // 1 is still being worked on when the timer commits it
		c.awaitCommitted(0, 2)
		m.kill()
		c.join(consumer.Config{}).read(2)
	})
}
