package consumer

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/inflate"
)

// memoryLimit bounds what franz-go decompresses between two polls. Batches past the limit
// stay on the broker, and are fetched again. So that this is rare, the fetches shrink to
// what the limit holds.
type memoryLimit struct {
	ready        sync.WaitGroup // franz-go may fetch before its options can be read
	decompressor *inflate.Decompressor
	allowance    *inflate.Allowance
	bytes        int64

	// These are for fetchLoop alone.
	fetchBytes, mostFetchBytes, partitionBytes int32
}

func newMemoryLimit() *memoryLimit {
	m := new(memoryLimit)
	m.ready.Add(1)
	return m
}

// follow takes the limits from the client's options.
func (m *memoryLimit) follow(client *kgo.Client) {
	batchLimit := client.OptValue(kgo.MaxDecompressBatchBytes).(int)
	m.decompressor, m.bytes = inflate.New(batchLimit), max(int64(batchLimit), inflate.BatchLimit)/2
	m.allowance = m.decompressor.Allow(m.bytes)
	m.mostFetchBytes = client.OptValue(kgo.FetchMaxBytes).(int32)
	m.fetchBytes, m.partitionBytes = m.mostFetchBytes, client.OptValue(kgo.FetchMaxPartitionBytes).(int32)
	m.ready.Done()
}

// Decompress makes it franz-go's decompressor.
func (m *memoryLimit) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	m.ready.Wait()
	return m.allowance.Decompress(src, codec)
}

// polled notes that franz-go has handed over all that it held.
func (m *memoryLimit) polled(client *kgo.Client, fetches kgo.Fetches) {
	switch use := m.allowance.Renew(); {
	case use.Refused:
		m.fetchBytes = int32(max(min(int64(m.fetchBytes), use.Packed)/2, 1))
	case m.fetchBytes < m.mostFetchBytes && use.Weight < m.bytes/4 && !fetches.Empty():
		m.fetchBytes = int32(min(2*int64(m.fetchBytes), int64(m.mostFetchBytes)))
	default:
		return
	}
	client.UpdateFetchMaxBytes(m.fetchBytes, min(m.partitionBytes, m.fetchBytes))
}

// explain says what to do about a batch past the limit.
func (m *memoryLimit) explain(err error) error {
	return m.decompressor.Explain(err, ": raise receive.message.max.bytes to read it")
}
