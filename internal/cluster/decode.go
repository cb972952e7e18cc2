package cluster

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster/inflate"
)

// ErrBatchTooLarge is wrapped by the error for a batch past inflate.BatchLimit.
var ErrBatchTooLarge = kgo.ErrMaxDecompress

var decompressor = inflate.New(inflate.BatchLimit)

// decoded is the first part of one partition's reply to a fetch.
type decoded struct {
	records []*kgo.Record
	// next is the offset to fetch from for the rest.
	next int64
	// packed is the bytes of the reply that were decoded, and unpacked their size once decompressed.
	packed, unpacked int64
	// err is what stopped the decoding, other than the allowance. The records before it are good.
	err error
}

// decodeReply decodes a reply until its compressed batches have taken an allowance of
// memory. With any allowance above 0 it decodes at least one batch, of at most
// inflate.BatchLimit. Every reader of records in this package goes through it.
func decodeReply(opts kgo.ProcessFetchPartitionOpts, reply *kmsg.FetchResponseTopicPartition, allowance int64) decoded {
	const batchHeader = 61
	var d decoded
	allowed := decompressor.Allow(allowance)
	got, next := kgo.ProcessFetchPartition(opts, reply, allowed, func(batch kgo.FetchBatchMetrics) {
		if batch.NumRecords > 0 {
			d.packed += batchHeader + int64(batch.CompressedBytes)
			d.unpacked += batchHeader + int64(batch.UncompressedBytes)
		}
	})
	d.records, d.next = got.Records, next
	if errors.Is(got.Err, kgo.ErrMaxDecompress) {
		d.unpacked += inflate.BatchLimit
	}
	if !errors.Is(got.Err, inflate.ErrSpent) {
		d.err = decompressor.Explain(got.Err, "")
	}
	return d
}
