package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Append writes one record, and returns nil once all in-sync replicas have it.
// The record then has its partition and offset. A retry may write it twice.
func (c *Cluster) Append(ctx context.Context, record *kgo.Record) error {
	// The broker alone limits the size.
	return c.produce(ctx, []*kgo.Record{record}, kgo.ProducerBatchMaxBytes(100<<20), kgo.BrokerMaxWriteBytes(101<<20))
}

// AppendInOrder is Append for records of one partition, in batches that a topic of the usual
// max.message.bytes accepts. After an error, any of them may have been written.
func (c *Cluster) AppendInOrder(ctx context.Context, p Partition, records []*kgo.Record) error {
	for _, r := range records {
		r.Topic, r.Partition = p.Topic, p.ID
	}
	// With a limit on the retries, the broker's own error is what comes back.
	return c.produce(ctx, records, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(1_000_000),
		kgo.MaxProduceRequestsInflightPerBroker(1), kgo.RecordRetries(5), kgo.MetadataMinAge(500*time.Millisecond))
}

func (c *Cluster) produce(ctx context.Context, records []*kgo.Record, opts ...kgo.Opt) error {
	if err := c.Writable(ctx); err != nil {
		return err
	}
	// A client of its own, so that no setting can weaken the acknowledgement, and a write in flight can be abandoned.
	producer, err := kgo.NewClient(slices.Concat(c.client.Opts(), opts, []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
	})...)
	if err != nil {
		return err
	}
	defer producer.Close()
	done := make(chan error, len(records))
	for _, r := range records {
		producer.Produce(ctx, r, func(_ *kgo.Record, err error) { done <- err })
	}
	for left := len(records); left > 0 && err == nil; left-- {
		select {
		case err = <-done:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the write was not acknowledged in time")
	}
	return c.opts.Explain(err)
}
