package bench

import (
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
	end    int64    // of every partition
	times  sync.Map // of each step
	// lag is how far a group stands from the end, on each of its partitions.
	lag func(group int) int64
	// slack is how far a moving estate's lags may be seen to exceed that, always by whole steps.
	slack int64
}

func newEstate(b *testing.B, batches int) *estate {
	inner := harness.FreeAddr(b)
	far, err := load.StartRelay(inner)
	check(b, err)
	b.Cleanup(func() { far.Close() })
	e := &estate{far: far, server: newServer(b, apacheKafka), lag: func(int) int64 { return 6 }}
	controller := harness.FreeAddr(b)
	e.useKafka(b, "4G", map[string]string{
		"listeners":                      fmt.Sprintf("PLAINTEXT://%s,FAR://%s,CONTROLLER://%s", e.addr, inner, controller),
		"advertised.listeners":           fmt.Sprintf("PLAINTEXT://%s,FAR://%s", e.addr, far.Addr()),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,FAR:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.quorum.voters":       "1@" + controller,
	})
	e.launch(b)
	e.link = e.dial(b)
	for t := range estateTopics {
		check(b, load.Retry(func() error { return load.CreateTopic(e.link, estateTopic(t), estatePartitions, nil) }))
	}
	for range batches {
		check(b, e.appendToAll())
	}
	return e
}

func estateTopic(i int) string { return fmt.Sprint("topic-", i%estateTopics) }

func (e *estate) rows() int { return len(e.groups) * rowsInGroup }

func (e *estate) appendToAll() error {
	now := time.Now()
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

// setMoving gives every group a member. From then on each partition grows, and each group commits,
// once a beat.
func (e *estate) setMoving(b *testing.B) {
	for _, g := range e.groups {
		check(b, g.Join(e.link))
	}
	e.slack = 2 * step
	ctx := b.Context()
	var moving errgroup.Group
	moving.Go(func() (err error) {
		for due := time.Now(); err == nil && ctx.Err() == nil; due = due.Add(beat) {
			time.Sleep(time.Until(due))
			err = e.appendToAll()
			for i := 0; err == nil && i < len(e.groups); i++ {
				err = e.groups[i].Commit(e.link, e.end-e.lag(i))
			}
		}
		return err
	})
	b.Cleanup(func() { check(b, moving.Wait()) })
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
