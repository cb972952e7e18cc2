package consumer_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/consumer"
)

var churnSeed = flag.Uint64("churn-seed", 1, "seed of the churn test's records and schedule")

const (
	churnPartitions = 8
	churnRecords    = 100_000
	churnEach       = churnRecords / churnPartitions
	churnSession    = 3 * time.Second
)

// tenure is one member's hold on one partition. It ends uncleanly if the member
// is killed, or is told that it lost the partition or its place in the group.
type tenure struct{ unclean bool }

// repeat is a record that was handled twice.
type repeat struct {
	consumer.TopicPartition
	offset        int64
	first, second *tenure
}

// churn is a group under upheaval, with a ledger of what it handled.
type churn struct {
	*cluster
	members   []*churner
	balancers []kgo.GroupBalancer

	mu        sync.Mutex
	handledBy [churnPartitions][churnEach]*tenure
	repeats   []repeat
	tenures   []*tenure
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
	cfg := consumer.Config{
		Workers: 4, Order: order, MaxInFlight: 100, AutoCommitInterval: 100 * time.Millisecond, MaxPollInterval: 2 * time.Second,
		OnAssigned: each(func(p int32) {
			m.tenures[p] = &tenure{unclean: m.dead}
			c.tenures = append(c.tenures, m.tenures[p])
		}),
		OnLost: each(func(p int32) { m.tenures[p].unclean = true }),
		OnEvent: func(event consumer.Event) {
			if warning, ok := event.(*consumer.Warning); ok {
				c.noteEviction(m, warning.Err)
			}
		},
		Balancers: c.balancers,
	}
	if c.protocol == consumer.ClassicProtocol {
		cfg.SessionTimeout = churnSession
	}
	m.member = c.join(cfg, kgo.FetchMaxPartitionBytes(16<<10))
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

// noteEviction reports whether err is a commit that failed because the member
// had been dropped. A stall causes that, and so can a slow machine.
func (c *churn) noteEviction(m *churner, err error) (evicted bool) {
	failure, ok := errors.AsType[*consumer.CommitError](err)
	if !ok {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for tp, cause := range failure.Failed {
		if slices.Contains([]error{consumer.ErrNotAssigned, kerr.UnknownMemberID, kerr.IllegalGeneration}, cause) {
			m.tenures[tp.Partition].unclean, evicted = true, true
		}
	}
	return evicted
}

// handle slows down once the allowance is used up, so that records are in
// flight at every upheaval and some are left for the next.
func (c *churn) handle(m *churner, r *consumer.Record) {
	c.mu.Lock()
	by := &c.handledBy[r.Partition][r.Offset]
	if *by == nil {
		c.distinct++
	} else {
		c.repeats = append(c.repeats, repeat{r.TopicPartition(), r.Offset, *by, m.tenures[r.Partition]})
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
	if err := m.Close(patient(c.t)); !c.noteEviction(m, err) {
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
		playChurn(t, protocol)
	})
	t.Run("eager", func(t *testing.T) {
		t.Parallel()
		playChurn(t, consumer.ClassicProtocol, kgo.RangeBalancer())
	})
}

func playChurn(t *testing.T, protocol consumer.Protocol, balancers ...kgo.GroupBalancer) {
	session := fmt.Sprint(churnSession.Milliseconds())
	c := &churn{balancers: balancers, cluster: start(t, protocol, churnPartitions,
		brokertest.WithSetting("group.min.session.timeout.ms", session), brokertest.WithSetting("group.consumer.session.timeout.ms", session))}
	t.Logf("-churn-seed %d", *churnSeed)
	random := rand.New(rand.NewPCG(*churnSeed, 0))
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
		if !r.first.unclean && !r.second.unclean {
			t.Fatalf("%v offset %d was handled again after a clean handover", r.TopicPartition, r.offset)
		}
	}
	clean := len(slices.DeleteFunc(slices.Clone(c.tenures), func(t *tenure) bool { return t.unclean }))
	t.Logf("%d of %d tenures ended cleanly; the others repeated %d records", clean, len(c.tenures), len(c.repeats))
	if clean <= churnPartitions || clean == len(c.tenures) {
		t.Error("the run did not have enough handovers of both kinds")
	}
}
