package cluster

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rawFetchBytes is small, since records as short as commits take far more memory decoded.
const rawFetchBytes = 1 << 20

// ReadRaw passes every record of a partition from one offset up to another to visit, in
// order and a fetch at a time: those of open and aborted transactions and the markers
// too. An offset that is missing was therefore removed from the log.
func (c *Cluster) ReadRaw(ctx context.Context, p Partition, from, until int64, visit func([]*kgo.Record)) error {
	// The next fetch is made while the last is visited.
	fetches := make(chan []*kgo.Record)
	var err error
	go func() {
		defer close(fetches)
		for from < until && err == nil {
			var records []*kgo.Record
			records, from, err = c.fetchRaw(ctx, p, from)
			for len(records) > 0 && records[len(records)-1].Offset >= until {
				records = records[:len(records)-1]
			}
			fetches <- records
		}
	}()
	for records := range fetches {
		visit(records)
	}
	return err
}

func (c *Cluster) fetchRaw(ctx context.Context, p Partition, from int64) (records []*kgo.Record, next int64, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.ID, from, rawFetchBytes
	results := scatter(ctx, c, []Partition{p}, c.leaders, func(ctx context.Context, broker int32, _ []Partition, out answers[Partition, []*kgo.Record]) error {
		req := kmsg.NewPtrFetchRequest()
		req.MaxWaitMillis, req.MinBytes, req.MaxBytes, req.SessionEpoch = fetchWaitMillis, 1, rawFetchBytes, -1
		req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
		resp, err := send[*kmsg.FetchResponse](ctx, c, broker, upTo{req, 12})
		if err != nil {
			return err
		}
		if resp.ErrorCode != 0 || len(resp.Topics) == 0 || len(resp.Topics[0].Partitions) == 0 {
			return kerr.ErrorForCode(resp.ErrorCode)
		}
		opts := kgo.ProcessFetchPartitionOpts{Offset: from, KeepControlRecords: true, Topic: p.Topic, Partition: p.ID}
		var got kgo.FetchPartition
		if got, next = kgo.ProcessFetchPartition(opts, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil); got.Err == nil && next <= from {
			got.Err = errNoRecords
		}
		out[p] = Result[[]*kgo.Record]{Value: got.Records, Err: got.Err}
		return nil
	})
	if ctx.Err() != nil {
		return nil, from, context.Cause(ctx)
	}
	return results[p].Value, next, results[p].Err
}
