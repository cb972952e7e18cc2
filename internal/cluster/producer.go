package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// DefaultBatchLimit is Kafka's default max.message.bytes.
	DefaultBatchLimit = 1048588
	// SmallestBatch is the least limit that franz-go accepts.
	SmallestBatch = 512
	// LargestBatch is well within a broker's limit on a request.
	LargestBatch = 64 << 20
	// MaxWrite is the most records of one Write.
	MaxWrite = 20_000

	recordFraming = 100
	headerFraming = 10
)

// ErrUnconfirmed says that a record may or may not have been written.
var ErrUnconfirmed = errors.New("the write was not acknowledged in time")

// BatchBytes bounds the size of a batch that holds one record, uncompressed.
func BatchBytes(r *kgo.Record) int {
	size := recordFraming + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// Producer writes records to the partitions that they name, in order. It is not safe for concurrent use.
type Producer struct {
	client  *kgo.Client
	explain func(error) error
	queue   *queueing
	// Idempotent is set if no retry can write a record twice.
	Idempotent bool
}

// NewProducer returns a producer whose batches stay within each topic's limit. It is idempotent
// unless the cluster cannot do that, or enable.idempotence is false. The caller closes it.
func (c *Cluster) NewProducer(ctx context.Context, batchLimit func(topic string) int32, idempotent bool) (*Producer, error) {
	queue := &queueing{}
	options := slices.Concat(c.client.Opts(), []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.StopProducerOnDataLossDetected(),
		kgo.ProducerBatchMaxBytesFn(batchLimit), kgo.ManualFlushing(), kgo.MaxBufferedRecords(MaxWrite), kgo.WithHooks(queue),
	})
	if !idempotent {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	p := &Producer{client: client, explain: c.opts.Explain, queue: queue}
	if idempotent {
		id, _, err := client.ProducerID(ctx)
		if err != nil {
			client.Close()
			return nil, fmt.Errorf("cannot get a producer id (-X enable.idempotence=false does without): %w", p.explain(err))
		}
		p.Idempotent = id >= 0
	}
	return p, nil
}

// Write returns each record's error, or nil once all in-sync replicas have it. Nothing is sent
// until all are queued, so a failure takes the rest of its partition with it and leaves no hole.
// After any error the producer must not be used again.
func (p *Producer) Write(ctx context.Context, records []*kgo.Record) []error {
	errs := make([]error, len(records))
	var pending sync.WaitGroup
	pending.Add(len(records))
	queued := p.queue.expect(records)
	for i, r := range records {
		p.client.Produce(context.WithoutCancel(ctx), r, func(_ *kgo.Record, err error) {
			errs[i] = err
			p.queue.settle(r)
			pending.Done()
		})
	}
	select {
	case <-queued:
	case <-ctx.Done():
	}
	if ctx.Err() != nil || p.client.Flush(ctx) != nil {
		p.client.Close() // Only this gives up on a write in flight.
	}
	pending.Wait()
	for i, err := range errs {
		if errors.Is(err, kgo.ErrClientClosed) {
			errs[i] = ErrUnconfirmed
		} else if err != nil {
			errs[i] = p.explain(err)
		}
	}
	return errs
}

// Close frees the producer's connections.
func (p *Producer) Close() { p.client.Close() }

// queueing tells when every record of a write is in its partition's queue, or has failed. franz-go holds records
// aside until it knows their topic, and a flush begun before that would send some while others are still to be queued.
type queueing struct {
	mu      sync.Mutex
	waiting map[*kgo.Record]bool
	done    chan struct{}
}

func (q *queueing) expect(records []*kgo.Record) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.done = make(map[*kgo.Record]bool, len(records)), make(chan struct{})
	for _, r := range records {
		q.waiting[r] = true
	}
	if len(records) == 0 {
		close(q.done)
	}
	return q.done
}

func (q *queueing) OnProduceRecordPartitioned(r *kgo.Record, _ int32) { q.settle(r) }

func (q *queueing) settle(r *kgo.Record) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting[r] {
		if delete(q.waiting, r); len(q.waiting) == 0 {
			close(q.done)
		}
	}
}
