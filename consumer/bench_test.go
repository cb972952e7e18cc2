package consumer_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

// BenchmarkRead times one record of 100 bytes. The broker answers every fetch
// from one ready batch, so nearly all the work is the client's, and the cost of
// this package shows at its largest. Run it with -benchtime 20000000x.
func BenchmarkRead(b *testing.B) {
	b.Run("franz-go", func(b *testing.B) {
		client := startEndless(b).newClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.AutoCommitInterval(time.Second))
		client.PollFetches(b.Context())
		b.ResetTimer()
		for read, size := 0, 0; read < b.N; {
			fetches := client.PollFetches(b.Context())
			check(b, fetches.Err())
			fetches.EachRecord(func(r *kgo.Record) { read, size = read+1, size+len(r.Value) })
		}
	})
	b.Run("Poll", func(b *testing.B) {
		m, ctx := joinEndless(b, consumer.Config{}), b.Context()
		for read := 0; read < b.N; {
			event, err := m.Poll(ctx)
			if r, ok := event.(*consumer.Record); ok {
				read++
				err = m.Store(r)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	})
	for name, cfg := range map[string]consumer.Config{
		"Run":                {},
		"Run by key":         {Order: consumer.ByKey},
		"Run with 4 workers": {Workers: 4},
	} {
		b.Run(name, func(b *testing.B) {
			m := joinEndless(b, cfg)
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			var read atomic.Int64
			check(b, m.Run(ctx, func(context.Context, *consumer.Record) error {
				if read.Add(1) == int64(b.N) {
					cancel()
				}
				return nil
			}))
		})
	}
}

func startEndless(b *testing.B) *cluster {
	c, _ := startFaulty(b, consumer.ClassicProtocol, 4, kfake.SyntheticFetch(kfake.SyntheticBatch{}))
	b.ReportAllocs()
	return c
}

// joinEndless returns a member that commits and reports each second, and has
// begun to read.
func joinEndless(b *testing.B, cfg consumer.Config) *member {
	cfg.AutoCommitInterval, cfg.StatsInterval, cfg.OnEvent = time.Second, time.Second, ignoreEvents
	m := startEndless(b).join(cfg)
	await[*consumer.Record](m)
	b.ResetTimer()
	return m
}
