package consumer_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

// zeros writes records that each fill a batch, and that zstd shrinks to a few dozen bytes.
func (c *cluster) zeros(partition int32, count, size int) {
	c.t.Helper()
	client := c.newClient(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	value := make([]byte, size)
	for range count {
		check(c.t, client.ProduceSync(patient(c.t), &kgo.Record{Partition: partition, Value: value}).FirstErr())
	}
}

// unpacked counts the bytes that a client has decompressed.
type unpacked struct{ atomic.Int64 }

func (u *unpacked) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	u.Add(int64(batch.UncompressedBytes))
}

func TestLittleIsDecompressedAheadAndNothingIsLost(t *testing.T) {
	t.Parallel()
	const partitions, each, size = 3, 100, 900_000
	c := start(t, consumer.ClassicProtocol, partitions)
	for p := range int32(partitions) {
		c.zeros(p, each, size)
	}
	var decompressed unpacked
	m := c.open(consumer.Config{}, kgo.WithHooks(&decompressed))
	var next [partitions]int64
	for read := range int64(partitions * each) {
		r := await[*consumer.Record](m)
		if r.Offset != next[r.Partition] || len(r.Value) != size {
			t.Fatalf("read %d bytes at %d:%d, want offset %d", len(r.Value), r.Partition, r.Offset, next[r.Partition])
		}
		next[r.Partition]++
		if ahead := decompressed.Load() - read*size; ahead > 160<<20 {
			t.Fatalf("%d bytes were decompressed ahead of record %d", ahead, read)
		}
	}
}

func TestABatchPastTheLimitStopsItsPartitionAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := start(t, consumer.ClassicProtocol, 1)
	c.produce(0, 2)
	c.zeros(0, 1, 900_000)
	c.produce(0, 1)

	cfg := consumer.Config{AutoStore: true}
	check(t, cfg.Set("receive.message.max.bytes", "500000"))
	m := c.join(cfg)
	m.read(0, 1)
	err := m.awaitError()
	batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	if !ok || batch.NextOffset != 3 || !strings.Contains(err.Error(), "more than 500000 bytes once decompressed: raise receive.message.max.bytes") {
		t.Fatalf("got %v", err)
	}
	m.close()
	c.wantCommitted(0, 2)

	skipping := c.join(cfg)
	wantError(t, skipping.awaitError(), kgo.ErrMaxDecompress)
	check(t, skipping.Seek(part(0), batch.NextOffset))
	skipping.read(3)
	skipping.kill()

	c.open(consumer.Config{}).read(0, 1, 2, 3)
}
