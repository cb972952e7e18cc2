package load

import (
	"bytes"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are the Java consumer's defaults.
const (
	partitionFetchBytes = 1 << 20
	fetchBytes          = 50 << 20
)

// ReadBack fetches the whole topic. It fails unless that holds exactly the acknowledged records,
// unchanged and in each producer's order.
func (t *Topic) ReadBack(addr string) error {
	l, err := Dial(addr)
	if err != nil {
		return err
	}
	defer l.Close()
	offsets, audits := make([]int64, t.Partitions), make([]audit, t.Partitions)
	for p := range audits {
		audits[p] = audit{sent: t.batches[p], records: int32(t.recordsInBatch), seen: map[int64]int32{}}
	}
	for moved := true; moved; {
		replies, err := t.fetch(l, offsets)
		if err != nil {
			return err
		}
		moved = false
		for _, reply := range replies {
			a := &audits[reply.Partition]
			if err := a.take(reply.RecordBatches); err != nil {
				return fmt.Errorf("%s:%d: %w", t.Name, reply.Partition, err)
			}
			moved, offsets[reply.Partition] = moved || a.next > offsets[reply.Partition], a.next
		}
	}
	for p, a := range audits {
		if !maps.Equal(a.seen, t.acknowledged) {
			return fmt.Errorf("%s:%d holds %v records by producer, and %v were acknowledged", t.Name, p, a.seen, t.acknowledged)
		}
	}
	return nil
}

// ReadLast fetches the last batch of every partition.
func (t *Topic) ReadLast(addr string) error {
	l, err := Dial(addr)
	if err != nil {
		return err
	}
	defer l.Close()
	offsets := make([]int64, t.Partitions)
	for p := range offsets {
		offsets[p] = t.End() - 1
	}
	replies, err := t.fetch(l, offsets)
	for _, reply := range replies {
		if b := Batch(reply.RecordBatches); reply.HighWatermark != t.End() || len(b) != len(t.batches[reply.Partition]) || !b.intact() {
			return fmt.Errorf("%s:%d does not end with its last batch, at %d", t.Name, reply.Partition, t.End())
		}
	}
	return err
}

func (t *Topic) fetch(l *Link, offsets []int64) ([]kmsg.FetchResponseTopicPartition, error) {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxBytes, req.Topics = 12, fetchBytes, []kmsg.FetchRequestTopic{{Topic: t.Name}}
	for p, offset := range offsets {
		want := kmsg.NewFetchRequestTopicPartition()
		want.Partition, want.FetchOffset, want.PartitionMaxBytes = int32(p), offset, partitionFetchBytes
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, want)
	}
	resp, err := Ask[*kmsg.FetchResponse](l, req)
	if err = errors.Join(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != len(offsets) {
		return nil, errors.New("the reply to a fetch leaves out partitions")
	}
	for _, reply := range resp.Topics[0].Partitions {
		if err := kerr.ErrorForCode(reply.ErrorCode); err != nil {
			return nil, fmt.Errorf("fetch from %s:%d: %w", t.Name, reply.Partition, err)
		}
	}
	return resp.Topics[0].Partitions, nil
}

// audit follows one partition from its start.
type audit struct {
	sent    Batch
	records int32 // in a batch
	next    int64
	seen    map[int64]int32 // records, by producer
}

// take checks the batches of one reply. Kafka cuts the last one short at the size limit.
func (a *audit) take(b Batch) error {
	for ; len(b) >= atRecords && len(b) >= b.size(); b = b[b.size():] {
		switch producer := b.producerID(); {
		case b.baseOffset() != a.next:
			return fmt.Errorf("offset %d comes where %d is next", b.baseOffset(), a.next)
		case b.size() != len(a.sent) || !bytes.Equal(b[atRecords:b.size()], a.sent[atRecords:]):
			return fmt.Errorf("the records at offset %d are not those that were sent", a.next)
		case b.sequence() != a.seen[producer]:
			return fmt.Errorf("offset %d has sequence %d of producer %d, where %d is next", a.next, b.sequence(), producer, a.seen[producer])
		default:
			a.next, a.seen[producer] = a.next+int64(a.records), a.seen[producer]+a.records
		}
	}
	return nil
}
