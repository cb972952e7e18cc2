package load

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Byte positions in a record batch.
const (
	atLength     = 8
	afterLength  = 12
	atChecksum   = 17
	atAttributes = 21
	atProducerID = 43
	atSequence   = 53
	atRecords    = 61
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is an encoded record batch.
type Batch []byte

// NewBatch returns uncompressed records of random bytes, which the seed fixes.
func NewBatch(records, recordBytes int, seed byte, at time.Time) Batch {
	return NewBatchAt(slices.Repeat([]time.Time{at}, records), recordBytes, seed)
}

// NewBatchAt is NewBatch with a record for each of some times, which must be in order.
func NewBatchAt(times []time.Time, recordBytes int, seed byte) Batch {
	records := len(times)
	header := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, FirstSequence: -1,
		NumRecords: int32(records), LastOffsetDelta: int32(records - 1), FirstTimestamp: times[0].UnixMilli(), MaxTimestamp: times[records-1].UnixMilli(),
	}
	random := rand.NewChaCha8([32]byte{seed})
	for i, at := range times {
		r := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: at.UnixMilli() - header.FirstTimestamp, Value: make([]byte, recordBytes)}
		_, _ = random.Read(r.Value)                // it never fails
		r.Length = int32(len(r.AppendTo(nil)) - 1) // a length of 0 takes one byte
		header.Records = r.AppendTo(header.Records)
	}
	header.Length = int32(atRecords - afterLength + len(header.Records))
	b := Batch(header.AppendTo(nil))
	b.seal()
	return b
}

func (b Batch) baseOffset() int64 { return int64(binary.BigEndian.Uint64(b)) }
func (b Batch) size() int         { return afterLength + int(binary.BigEndian.Uint32(b[atLength:])) }
func (b Batch) producerID() int64 { return int64(binary.BigEndian.Uint64(b[atProducerID:])) }
func (b Batch) sequence() int32   { return int32(binary.BigEndian.Uint32(b[atSequence:])) }
func (b Batch) checksum() uint32  { return crc32.Checksum(b[atAttributes:], castagnoli) }
func (b Batch) seal()             { binary.BigEndian.PutUint32(b[atChecksum:], b.checksum()) }
func (b Batch) intact() bool      { return binary.BigEndian.Uint32(b[atChecksum:]) == b.checksum() }

// stamp makes the batch an idempotent producer's.
func (b Batch) stamp(producerID int64, sequence int32) {
	binary.BigEndian.PutUint64(b[atProducerID:], uint64(producerID))
	binary.BigEndian.PutUint32(b[atSequence:], uint32(sequence))
	b.seal()
}
