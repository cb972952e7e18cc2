package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"example.com/tidemark/consumer"
	"example.com/tidemark/test/harness"
)

const (
	membersInGroup = 3
	memberLife     = 15 * time.Second
)

var soakGroups = map[string]consumer.Protocol{"classic": consumer.ClassicProtocol, "kip-848": consumer.ConsumerProtocol}

// soakWork is the clients of the soak. The first to fail stops them all.
type soakWork struct {
	*errgroup.Group
	ctx  context.Context
	addr string

	committers []*committer
	// handled holds each group's records by their numbers, which are their keys.
	handled map[string]*numberSet

	records, commits, members, pages atomic.Int64
}

func startSoakWork(ctx context.Context, b *testing.B, s *server, url string) *soakWork {
	w := &soakWork{addr: s.addr, committers: newCommitters(b, s, 16), handled: map[string]*numberSet{}}
	for group := range soakGroups {
		w.handled[group] = &numberSet{}
	}
	w.Group, w.ctx = errgroup.WithContext(ctx)
	w.produce(b, func(_ *kgo.Client, send func() error) error { return send() })
	w.produce(b, func(client *kgo.Client, send func() error) error {
		return errors.Join(client.BeginTransaction(), send(), client.EndTransaction(b.Context(), kgo.TryCommit))
	}, kgo.TransactionalID("soak"))
	for _, c := range w.committers {
		w.every(15*time.Millisecond, func() error {
			c.offset = w.commits.Add(1)
			return c.Commit(c.link, c.offset)
		})
	}
	for group := range soakGroups {
		for i := range membersInGroup {
			// Lives of different lengths keep the members from leaving together.
			w.every(time.Millisecond, func() error { return w.beMember(w.ctx, group, memberLife+time.Duration(i)*2*time.Second) })
		}
	}
	var page bytes.Buffer
	w.every(time.Second, func() error {
		w.pages.Add(3)
		return errors.Join(get(url+"/readyz", &page), get(url+"/metrics", &page), get(url+"/", &page))
	})
	return w
}

func (w *soakWork) every(interval time.Duration, do func() error) {
	w.Go(func() (err error) {
		for ticks := time.Tick(interval); err == nil && w.ctx.Err() == nil; <-ticks {
			err = do()
		}
		return err
	})
}

// produce sends 2,000 records a second.
func (w *soakWork) produce(b *testing.B, wrap func(client *kgo.Client, send func() error) error, options ...kgo.Opt) {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(w.addr), kgo.DefaultProduceTopic(soakTopic), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	check(b, err)
	b.Cleanup(client.Close)
	w.every(50*time.Millisecond, func() error {
		records := make([]*kgo.Record, 100)
		for i := range records {
			records[i] = kgo.KeySliceRecord(binary.BigEndian.AppendUint64(nil, uint64(w.records.Add(1))), make([]byte, 500))
		}
		return wrap(client, func() error { return client.ProduceSync(b.Context(), records...).FirstErr() })
	})
}

func (w *soakWork) beMember(ctx context.Context, group string, life time.Duration) error {
	w.members.Add(1)
	c, err := consumer.New(consumer.Config{
		Topics: []string{soakTopic}, Group: group, Protocol: soakGroups[group], AutoCommitInterval: time.Second, OnEvent: func(consumer.Event) {},
	}, kgo.SeedBrokers(w.addr))
	if err != nil {
		return err
	}
	living, end := context.WithTimeout(ctx, life)
	defer end()
	err = c.Run(living, func(_ context.Context, r *consumer.Record) error {
		w.handled[group].add(binary.BigEndian.Uint64(r.Key))
		return nil
	})
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), harness.Patience)
	defer cancel()
	return errors.Join(unlessRebalancing(err), unlessRebalancing(c.Close(closing)))
}

// unlessRebalancing excuses a commit that met a rebalance. The next owner reads those records again.
func unlessRebalancing(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var rest error
		for _, part := range joined.Unwrap() {
			rest = errors.Join(rest, unlessRebalancing(part))
		}
		return rest
	}
	if errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.StaleMemberEpoch) {
		return nil
	}
	return err
}

// finish requires that every commit is stored, and that each group gets every record.
func (w *soakWork) finish(b *testing.B) {
	check(b, w.Wait())
	fmt.Printf("\n%s: %d records, %d commits, %d members, %d pages\n", b.Name(), w.records.Load(), w.commits.Load(), w.members.Load(), w.pages.Load())
	for _, c := range w.committers {
		check(b, c.CheckCommits(c.link, c.offset))
	}
	for group, handled := range w.handled {
		harness.Eventually(b, group+" to catch up", func() error {
			check(b, w.beMember(b.Context(), group, memberLife/2))
			if handled.size != w.records.Load() {
				return fmt.Errorf("it has handled %d records", handled.size)
			}
			return nil
		})
	}
}

type numberSet struct {
	mu   sync.Mutex
	has  []bool
	size int64
}

func (s *numberSet) add(n uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uint64(len(s.has)) <= n {
		s.has = append(s.has, false)
	}
	if !s.has[n] {
		s.has[n], s.size = true, s.size+1
	}
}
