package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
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

	records, commits, members, pages atomic.Int64
}

func startSoakWork(ctx context.Context, b *testing.B, s *server, url string) *soakWork {
	w := &soakWork{addr: s.addr}
	w.Group, w.ctx = errgroup.WithContext(ctx)
	w.produce(b, func(_ *kgo.Client, send func() error) error { return send() })
	w.produce(b, func(client *kgo.Client, send func() error) error {
		return errors.Join(client.BeginTransaction(), send(), client.EndTransaction(b.Context(), kgo.TryCommit))
	}, kgo.TransactionalID("soak"))
	for _, c := range newCommitters(b, s, 16) {
		w.every(15*time.Millisecond, func() error { return c.Commit(c.link, w.commits.Add(1)) })
	}
	for group := range soakGroups {
		for i := range membersInGroup {
			// Lives of different lengths keep the members from leaving together.
			w.every(time.Millisecond, func() error { return w.beMember(w.ctx, group, memberLife+time.Duration(i)*2*time.Second) })
		}
	}
	var page bytes.Buffer
	w.every(time.Second, func() error {
		w.pages.Add(2)
		return errors.Join(get(url+"/metrics", &page), get(url+"/", &page))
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
			records[i] = kgo.KeySliceRecord(fmt.Append(nil, w.records.Add(1)), make([]byte, 500))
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
	err = c.Run(living, func(context.Context, *consumer.Record) error { return nil })
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), harness.Patience)
	defer cancel()
	return errors.Join(unlessRebalancing(err), unlessRebalancing(c.Close(closing)))
}

// unlessRebalancing excuses a commit that met a rebalance. The next owner reads those records again.
func unlessRebalancing(err error) error {
	for _, cause := range []error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.StaleMemberEpoch} {
		if errors.Is(err, cause) {
			return nil
		}
	}
	return err
}

// finish requires that the groups can still read to the end.
func (w *soakWork) finish(b *testing.B, admin *kadm.Client) {
	check(b, w.Wait())
	fmt.Printf("\n%s: %d records, %d commits, %d members, %d pages\n", b.Name(), w.records.Load(), w.commits.Load(), w.members.Load(), w.pages.Load())
	for group := range soakGroups {
		harness.Eventually(b, group+" to catch up", func() error {
			check(b, w.beMember(b.Context(), group, memberLife/2))
			commits, err := admin.FetchOffsets(b.Context(), group)
			check(b, err)
			ends, err := admin.ListEndOffsets(b.Context(), soakTopic)
			ends.Each(func(end kadm.ListedOffset) {
				if at := commits[soakTopic][end.Partition].At; at != end.Offset {
					err = fmt.Errorf("partition %d is at %d of %d", end.Partition, at, end.Offset)
				}
			})
			return err
		})
	}
}
