package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

const (
	recordsPerTick = 10
	tick           = time.Millisecond

	p99 measure.Metric = "p99 ms"
)

func BenchmarkLatency(b *testing.B) {
	kafka := newKafka(b).start(b)
	for _, mode := range []struct {
		name     string
		ours     *server
		settings map[*server]map[string]string
	}{
		{"unsynced", newUnsyncedTidemark(b), nil},
		{"synced", newTidemark(b), map[*server]map[string]string{kafka: {"flush.messages": "1"}}},
	} {
		b.Run(mode.name, func(b *testing.B) {
			table := compare(b, each(func(s *server) figures {
				topic := s.newTopic(b, load.Shape{Partitions: 1, RecordBytes: 100}, mode.settings[s])
				syscall.Sync()
				var delays []float64
				cost := spent(b, s.process.PID(), func() { delays = steadyDelays(b, s, topic, 5*time.Second) })
				return figures{
					figure("p50 ms", measure.Quantile(delays, 0.5)), figure(p99, measure.Quantile(delays, 0.99)), figure("p99.9 ms", measure.Quantile(delays, 0.999)),
					millis(cpuMillis, cost.CPU), mebibytes(peakMemory, cost.Peak),
				}
			}, mode.ours.start(b), kafka)...)
			atMost("p99 to Kafka's", table.Ratio(p99, mode.ours.name, apacheKafka), 1)
		})
	}
}

// steadyDelays returns the milliseconds from handing each record to franz-go until it is consumed.
// Producing never waits for the broker, so a stall counts against every record that it holds up.
func steadyDelays(t testing.TB, s *server, topic *load.Topic, length time.Duration) []float64 {
	ctx, cancel := context.WithCancelCause(harness.Context(t))
	defer cancel(nil)
	const settling = int(500*time.Millisecond/tick) * recordsPerTick // while the clients connect
	total := settling + int(length/tick)*recordsPerTick
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.addr), kgo.DefaultProduceTopic(topic.Name), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(total))
	check(t, err)
	defer producer.Close()
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.addr), kgo.ConsumeTopics(topic.Name))
	check(t, err)
	defer reader.Close()

	started := time.Now()
	go func() {
		for i := 0; i < total && ctx.Err() == nil; i++ {
			time.Sleep(time.Duration(i/recordsPerTick)*tick - time.Since(started))
			value := make([]byte, topic.RecordBytes)
			binary.BigEndian.PutUint64(value, uint64(i))
			binary.BigEndian.PutUint64(value[8:], uint64(time.Since(started)))
			producer.Produce(ctx, kgo.SliceRecord(value), func(_ *kgo.Record, err error) {
				if err != nil {
					cancel(err)
				}
			})
		}
	}()
	delays := make([]float64, 0, total)
	for len(delays) < total {
		fetches := reader.PollFetches(ctx)
		now := time.Since(started)
		check(t, context.Cause(ctx))
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if got := binary.BigEndian.Uint64(r.Value); got != uint64(len(delays)) {
				check(t, fmt.Errorf("%s gave record %d where %d is next", s.name, got, len(delays)))
			}
			delays = append(delays, (now-time.Duration(binary.BigEndian.Uint64(r.Value[8:]))).Seconds()*1000)
		})
	}
	return delays[settling:]
}
