package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

const (
	estateTopics, estatePartitions = 100, 50
	rowsInGroup                    = 2 * estatePartitions
	// step is the records in each batch, and how far everything moves in a beat.
	step = 25
	beat = 5 * time.Second
)

// estate is a large Apache Kafka installation, in which each group reads two topics.
type estate struct {
	*server
	// far leads to another listener of the broker.
	far    *load.Relay
	link   *load.Link
	groups []*load.Group
	joined int      // how many of them have a member
	end    int64    // of every partition
	times  sync.Map // of each step
	// slack is how far a moving estate's lags may be seen to exceed that, always by whole steps.
	slack int64
	// halt, if set, stops the moving.
	halt func()
}

func startEstate(b *testing.B) *estate {
	inner := harness.FreeAddr(b)
	far, err := load.StartRelay(inner)
	check(b, err)
	b.Cleanup(func() { far.Close() })
	e := &estate{far: far, server: newServer(b, apacheKafka)}
	controller := harness.FreeAddr(b)
	e.useKafka(b, "4G", map[string]string{
		"listeners":                      fmt.Sprintf("PLAINTEXT://%s,FAR://%s,CONTROLLER://%s", e.addr, inner, controller),
		"advertised.listeners":           fmt.Sprintf("PLAINTEXT://%s,FAR://%s", e.addr, far.Addr()),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.quorum.voters":       "1@" + controller,
	})
	e.launch(b)
	e.link = e.dial(b)
	return e
}

// newEstate has logs that seem to have grown for twenty beats.
func newEstate(b *testing.B) *estate {
	e := startEstate(b)
	for t := range estateTopics {
		check(b, load.Retry(func() error { return load.CreateTopic(e.link, estateTopic(t), estatePartitions, nil) }))
	}
	for i, now := 20, time.Now(); i > 0; i-- {
		check(b, e.appendToAll(now.Add(-time.Duration(i)*beat)))
	}
	b.Cleanup(e.rest)
	return e
}

// lag is how far a group stands from the end, on each of its partitions. A topic's readers are
// groups n and n+1 of each hundred, and no two of them have the same lag.
func (e *estate) lag(group int) int64 {
	reader := group/estateTopics*2 + group%2
	return int64(1 + 23*(reader%20) + reader/20)
}

func estateTopic(i int) string { return fmt.Sprint("topic-", i%estateTopics) }

func (e *estate) rows() int { return len(e.groups) * rowsInGroup }

func (e *estate) appendToAll(now time.Time) error {
	now = now.Truncate(time.Millisecond)
	e.times.Store(e.end/step, now)
	for t := range estateTopics {
		if err := load.Append(e.link, estateTopic(t), estatePartitions, load.NewBatch(step, 100, 0, now)); err != nil {
			return err
		}
	}
	e.end += step
	return nil
}

// timeOf returns the timestamp that an offset has on every partition.
func (e *estate) timeOf(offset int64) time.Time {
	at, _ := e.times.Load(offset / step)
	return at.(time.Time)
}

// growTo adds groups with no members.
func (e *estate) growTo(t testing.TB, groups int) {
	for i := len(e.groups); i < groups; i++ {
		g := &load.Group{Name: fmt.Sprint("group-", i), Topics: []string{estateTopic(i), estateTopic(i + 1)}, Partitions: estatePartitions}
		if i == 0 {
			check(t, load.Retry(func() error { return g.FindCoordinator(e.link) }))
		}
		check(t, load.Retry(func() error { return g.Commit(e.link, e.end-e.lag(i)) }))
		e.groups = append(e.groups, g)
	}
	e.awaitIdle(t)
}

// move gives every group a member. From then on each partition grows, and each group commits,
// once in every period.
func (e *estate) move(b *testing.B, period time.Duration) {
	for _, g := range e.groups[e.joined:] {
		check(b, g.Join(e.link))
	}
	e.slack, e.joined = 2*step, len(e.groups)
	ctx, cancel := context.WithCancel(context.Background())
	var moving errgroup.Group
	moving.Go(func() (err error) {
		for due := time.Now(); err == nil && ctx.Err() == nil; due = due.Add(period) {
			time.Sleep(time.Until(due))
			err = e.appendToAll(time.Now())
			for i := 0; err == nil && i < len(e.groups); i++ {
				err = e.groups[i].Commit(e.link, e.end-e.lag(i))
			}
		}
		return err
	})
	e.halt = func() { cancel(); check(b, moving.Wait()) }
}

func (e *estate) rest() {
	if e.halt != nil {
		e.halt()
		e.halt = nil
	}
}

// checkLags fails unless every group is there, with the right total lag.
func (e *estate) checkLags(t testing.TB, lags map[string]int64) {
	t.Helper()
	for i, g := range e.groups {
		least := e.lag(i) * rowsInGroup
		if got, ok := lags[g.Name]; !ok || got < least || got > least+e.slack*rowsInGroup || (got-least)%step != 0 {
			t.Fatalf("%s has lag %d (found: %t), want %d", g.Name, got, ok, least)
		}
	}
	if len(lags) != len(e.groups) {
		t.Fatalf("got %d groups, want %d", len(lags), len(e.groups))
	}
}
