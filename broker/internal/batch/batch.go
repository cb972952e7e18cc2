// Package batch reads, checks and builds Kafka record batches (magic 2). The log stores them as they
// travel on the wire.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// Byte positions of the header's fields.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atChecksum        = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57

	// HeaderSize is the size of a batch with no records.
	HeaderSize = 61
)

const (
	magic = 2

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// LeaderEpoch is the epoch of every partition: one node is never replaced as leader.
const LeaderEpoch = 0

// NoTimestamp is the timestamp of a record that has none.
const NoTimestamp = -1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is an encoded batch. The accessors need only its first HeaderSize bytes.
type Batch []byte

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b Batch) put16(at int, v int16) { binary.BigEndian.PutUint16(b[at:], uint16(v)) }
func (b Batch) put32(at int, v int32) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }
func (b Batch) put64(at int, v int64) { binary.BigEndian.PutUint64(b[at:], uint64(v)) }

func (b Batch) has(bit int16) bool { return b.int16At(atAttributes)&bit != 0 }

// Size returns the size in bytes that the header claims for the whole batch.
func (b Batch) Size() int64 { return atLeaderEpoch + int64(b.int32At(atLength)) }

// BaseOffset returns the first offset that the batch covers.
func (b Batch) BaseOffset() int64 { return b.int64At(atBaseOffset) }

// NextOffset returns the offset after the last that the batch covers. Compaction does not change it.
func (b Batch) NextOffset() int64 { return b.BaseOffset() + int64(b.int32At(atLastOffsetDelta)) + 1 }

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(atCount) }

// MaxTimestamp returns the largest timestamp among the records.
func (b Batch) MaxTimestamp() int64 { return b.int64At(atMaxTimestamp) }

// ProducerID returns the id of an idempotent producer, or a negative number.
func (b Batch) ProducerID() int64 { return b.int64At(atProducerID) }

// ProducerEpoch returns the epoch of an idempotent producer.
func (b Batch) ProducerEpoch() int16 { return b.int16At(atProducerEpoch) }

// BaseSequence returns the first sequence number, or -1 if the broker wrote the batch.
func (b Batch) BaseSequence() int32 { return b.int32At(atBaseSequence) }

// LastSequence returns the last sequence number. Sequences wrap to 0.
func (b Batch) LastSequence() int32 {
	return (b.BaseSequence() + b.int32At(atLastOffsetDelta)) & math.MaxInt32
}

// Codec returns how the records are compressed.
func (b Batch) Codec() Codec { return Codec(b.int16At(atAttributes) & codecBits) }

// IsTransactional reports whether the batch is part of a transaction, or ends one.
func (b Batch) IsTransactional() bool { return b.has(transactionalBit) }

// IsMarker reports whether the batch ends a transaction.
func (b Batch) IsMarker() bool { return b.has(controlBit) }

// HasAppendTime reports whether the broker's clock, in MaxTimestamp, replaces the records' own times.
func (b Batch) HasAppendTime() bool { return b.has(appendTimeBit) }

// Place gives the batch its position in a log. The checksum does not cover these fields.
func (b Batch) Place(baseOffset int64) {
	b.put64(atBaseOffset, baseOffset)
	b.put32(atLeaderEpoch, LeaderEpoch)
}

// CheckHeader checks what can be checked of a stored batch from its first HeaderSize bytes.
func (b Batch) CheckHeader() error {
	switch {
	case len(b) < HeaderSize:
		return errors.New("a batch header is cut short")
	case b[atMagic] != magic:
		return fmt.Errorf("a batch has format %d, not %d", b[atMagic], magic)
	case b.Size() < HeaderSize:
		return fmt.Errorf("a batch claims a size of %d bytes", b.Size())
	case b.int32At(atLeaderEpoch) != LeaderEpoch:
		return fmt.Errorf("a batch claims leader epoch %d", b.int32At(atLeaderEpoch))
	case b.NextOffset() <= b.BaseOffset():
		return errors.New("a batch ends before it starts")
	}
	return nil
}

// Intact reports whether the whole batch matches its checksum.
func (b Batch) Intact() bool { return b.int32At(atChecksum) == b.checksum() }

func (b Batch) checksum() int32 { return int32(crc32.Checksum(b[atAttributes:], castagnoli)) }

// seal brings the length and the checksum up to date.
func (b Batch) seal() Batch {
	b.put32(atLength, int32(len(b)-atLeaderEpoch))
	b.put32(atChecksum, b.checksum())
	return b
}
