package cluster

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in a batch's header. Messages from before Kafka 0.11 share the first two.
const (
	lengthAt     = 8
	magicAt      = 16
	attributesAt = 22 // the low byte
	lastDeltaAt  = 23
	producerAt   = 43
	headerBytes  = 61

	transactionalBit = 0x10
	controlBit       = 0x20
)

// rawBatch is one record batch, as it was fetched.
type rawBatch []byte

// batchesIn splits a reply, and leaves out a last batch that the size limit cut short.
func batchesIn(reply []byte) iter.Seq[rawBatch] {
	return func(yield func(rawBatch) bool) {
		for rest := reply; len(rest) > magicAt; {
			size := lengthAt + 4 + int64(binary.BigEndian.Uint32(rest[lengthAt:]))
			if size <= magicAt || size > int64(len(rest)) || !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func endOfBatches(reply []byte) (end int64) {
	for batch := range batchesIn(reply) {
		end = batch.end()
	}
	return end
}

func (b rawBatch) hasHeader() bool { return b[magicAt] == 2 && len(b) >= headerBytes }

func (b rawBatch) has(bit byte) bool { return b.hasHeader() && b[attributesAt]&bit != 0 }

func (b rawBatch) producer() int64 { return int64(binary.BigEndian.Uint64(b[producerAt:])) }

// end is the offset after the batch. An old message starts with its last offset.
func (b rawBatch) end() int64 {
	end := int64(binary.BigEndian.Uint64(b)) + 1
	if b.hasHeader() {
		end += int64(binary.BigEndian.Uint32(b[lastDeltaAt:]))
	}
	return end
}

// records returns those that were not aborted, markers too, from an offset on, and the batch's size once decompressed.
func (b rawBatch) records(p Partition, from int64, aborted *aborts) ([]*kgo.Record, int64, error) {
	control := b.has(controlBit)
	if aborted.includes(b) && !control {
		return nil, int64(len(b)), nil
	}
	opts := kgo.ProcessFetchPartitionOpts{Offset: from, Topic: p.Topic, Partition: p.ID, KeepControlRecords: true}
	got := decodeReply(opts, &kmsg.FetchResponseTopicPartition{Partition: p.ID, RecordBatches: b}, 1)
	switch {
	case got.err != nil:
		return nil, 0, got.err
	case got.next < b.end():
		return nil, 0, fmt.Errorf("the batch that ends at offset %d is damaged", b.end()-1)
	case control:
		aborted.noteMarkers(b, got.records)
	}
	return got.records, got.unpacked, nil
}

// aborts follows a reply's aborted transactions from batch to batch. franz-go does so only
// while it decodes a whole reply, and so holds all of it decompressed.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction // by first offset
	open  map[int64]bool                                       // by producer
}

func newAborts(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) *aborts {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &aborts{ahead: aborted, open: map[int64]bool{}}
}

// includes must be given the batches in order.
func (a *aborts) includes(b rawBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset < b.end() {
		a.open[a.ahead[0].ProducerID], a.ahead = true, a.ahead[1:]
	}
	return b.has(transactionalBit) && a.open[b.producer()]
}

func (a *aborts) noteMarkers(b rawBatch, markers []*kgo.Record) {
	for _, marker := range markers {
		var key kmsg.ControlRecordKey
		if key.ReadFrom(marker.Key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort {
			delete(a.open, b.producer())
		}
	}
}
