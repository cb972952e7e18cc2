package differential

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstTimestamp is recent, so that nothing expires. Records lie within a second of it, in any order.
var firstTimestamp = time.Now().Add(-time.Minute).UnixMilli()

const (
	transactionalBatch = 0x10
	controlBatch       = 0x20
)

// anyBatch makes a batch of one to three records from no producer.
func (s *script) anyBatch() kmsg.RecordBatch {
	b := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: pick(s, int32(-1), 0), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1 + s.rng.Int32N(3), FirstTimestamp: firstTimestamp + s.rng.Int64N(900),
	}
	b.LastOffsetDelta, b.MaxTimestamp = b.NumRecords-1, b.FirstTimestamp
	for i := range b.NumRecords {
		r := kmsg.Record{OffsetDelta: i, TimestampDelta64: s.rng.Int64N(100) * int64(min(i, 1)), Value: []byte("v")}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records, b.MaxTimestamp = r.AppendTo(b.Records), max(b.MaxTimestamp, b.FirstTimestamp+r.TimestampDelta64)
	}
	return b
}

func seal(b kmsg.RecordBatch) []byte {
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func (s *script) sendBatch(version int16, txnID *string, p partition, raw []byte, described string) (code int16) {
	req := &kmsg.ProduceRequest{
		Version: version, TransactionID: txnID, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: p.name, TopicID: p.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.index, Records: raw}}}},
	}
	got := send[*kmsg.ProduceResponse](s, req).Topics[0].Partitions[0]
	s.say("Produce v%d %s, %s: %s at %d", version, p, described, outcome(got.ErrorCode), got.BaseOffset)
	if got.ErrorCode == 0 {
		s.say("  log start %d", got.LogStartOffset)
	}
	return got.ErrorCode
}

func (s *script) produce() {
	b := s.anyBatch()
	raw, described := seal(b), fmt.Sprint(b.NumRecords, " records")
	if s.chance(8) {
		raw[len(raw)-2]++
		described += " with a wrong checksum"
	}
	s.sendBatch(s.version(kmsg.Produce), nil, s.anyPartition(), raw, described)
}

// anyOffset favours the short logs that a sequence makes.
func (s *script) anyOffset() int64 { return s.rng.Int64N(pick(s, int64(1), 4, 16, 64)) }

func (s *script) fetch() {
	p, part := s.anyPartition(), kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.index, s.anyOffset(), rarely(s, 5, int32(1<<20), 1)
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.IsolationLevel, req.MaxBytes, req.SessionEpoch = s.version(kmsg.Fetch), pick(s, int8(0), 1), 1<<20, -1
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.name, TopicID: p.id, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	got := send[*kmsg.FetchResponse](s, req).Topics[0].Partitions[0]
	asked := fmt.Sprintf("Fetch v%d %s from %d, isolation %d, %d bytes", req.Version, p, part.FetchOffset, req.IsolationLevel, part.PartitionMaxBytes)
	if got.ErrorCode != 0 {
		s.say("%s: %s", asked, outcome(got.ErrorCode))
		return
	}
	s.say("%s: start %d, stable %d, end %d %v", asked, got.LogStartOffset, p.notBelowStart(got.LastStableOffset), got.HighWatermark, showBatches(got))
}

// notBelowStart corrects a last stable offset. When the log start is inside a batch of
// an open transaction, Kafka gives that batch's first offset, which is out of range.
func (p partition) notBelowStart(offset int64) int64 { return max(offset, p.starts[p.index]) }

// showBatches marks the batches that a client would drop as aborted. The list that
// tells it so may name more transactions than it needs to.
func showBatches(p kmsg.FetchResponseTopicPartition) (batches []string) {
	lastMarker := map[int64]int64{}
	for raw := p.RecordBatches; ; {
		var b kmsg.RecordBatch
		if b.ReadFrom(raw) != nil {
			return batches
		}
		raw = raw[12+b.Length:]
		shown := fmt.Sprintf("%d+%d", b.FirstOffset, b.NumRecords)
		switch {
		case b.Attributes&controlBatch != 0:
			var marker kmsg.Record
			_ = marker.ReadFrom(b.Records) // a key that is missing shows as a difference
			shown += fmt.Sprintf("(marker %x, epoch %d)", marker.Key, b.ProducerEpoch)
			lastMarker[b.ProducerID] = b.FirstOffset + 1
		case b.Attributes&transactionalBatch != 0:
			for _, aborted := range p.AbortedTransactions {
				if aborted.ProducerID == b.ProducerID && aborted.FirstOffset <= b.FirstOffset && aborted.FirstOffset >= lastMarker[b.ProducerID] {
					shown += "(aborted)"
				}
			}
		}
		batches = append(batches, shown)
	}
}

func (s *script) listOffsets() {
	const latest, earliest, newestRecord = -1, -2, -3
	p, part := s.anyPartition(), kmsg.NewListOffsetsRequestTopicPartition()
	req := &kmsg.ListOffsetsRequest{Version: s.version(kmsg.ListOffsets), ReplicaID: -1, IsolationLevel: pick(s, int8(0), 1), TimeoutMillis: 30_000}
	part.Partition, part.Timestamp = p.index, pick(s, latest, latest, earliest, newestRecord, firstTimestamp+s.rng.Int64N(1100))
	if p.starts[p.index] > 0 && part.Timestamp == newestRecord {
		part.Timestamp = earliest // Kafka may name a record that has been deleted
	}
	req.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{part}}}
	got := send[*kmsg.ListOffsetsResponse](s, req).Topics[0].Partitions[0]
	if part.Timestamp == latest && got.ErrorCode == 0 {
		got.Offset = p.notBelowStart(got.Offset)
	}
	found := fmt.Sprint(got.Offset, " at ", got.Timestamp)
	// A marker bears the broker's own time, which it may share with the one before.
	if isMarker := got.Timestamp > firstTimestamp+1000; isMarker && part.Timestamp == newestRecord {
		found = "a marker"
	} else if isMarker {
		found = fmt.Sprint(got.Offset, ", a marker")
	}
	s.say("ListOffsets v%d %s at %d, isolation %d: %s %s", req.Version, p, part.Timestamp, req.IsolationLevel, outcome(got.ErrorCode), found)
}

func (s *script) deleteRecords() {
	p, offset := s.anyPartition(), rarely(s, 6, s.anyOffset(), -1, -2)
	req := &kmsg.DeleteRecordsRequest{
		Version: s.version(kmsg.DeleteRecords), TimeoutMillis: 30_000,
		Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: p.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.index, Offset: offset}}}},
	}
	got := send[*kmsg.DeleteRecordsResponse](s, req).Topics[0].Partitions[0]
	if got.ErrorCode == 0 {
		p.starts[p.index] = got.LowWatermark
	}
	s.say("DeleteRecords v%d %s below %d: %s, start %d", req.Version, p, offset, outcome(got.ErrorCode), got.LowWatermark)
}
