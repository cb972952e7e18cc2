package batch

import (
	"encoding/binary"
	"slices"
)

// Builder makes a batch of the broker's own records, which all have one timestamp.
type Builder struct{ batch Batch }

// NewBuilder starts a batch that belongs to no producer.
func NewBuilder(timestamp int64) *Builder {
	b := make(Batch, HeaderSize)
	b[atMagic] = magic
	b.put64(atBaseTimestamp, timestamp)
	b.put64(atMaxTimestamp, timestamp)
	b.put64(atProducerID, -1)
	b.put16(atProducerEpoch, -1)
	b.put32(atBaseSequence, -1)
	return &Builder{b}
}

// InTransaction makes the batch part of a producer's open transaction.
func (w *Builder) InTransaction(producerID int64, epoch int16) *Builder {
	w.batch.put16(atAttributes, transactionalBit)
	w.batch.put64(atProducerID, producerID)
	w.batch.put16(atProducerEpoch, epoch)
	return w
}

// Reserve makes room for records whose keys and values have that many bytes in all.
func (w *Builder) Reserve(records, bytes int) {
	const usualOverhead = 8
	w.batch = slices.Grow(w.batch, bytes+records*usualOverhead)
}

// Add appends a record. A nil key or value is null.
func (w *Builder) Add(key, value []byte) *Builder {
	delta := w.batch.Count()
	// The three single bytes are the attributes, the timestamp delta and the header count.
	size := 3 + varintSize(int64(delta)) + fieldSize(key) + fieldSize(value)
	b := append(binary.AppendVarint(w.batch, int64(size)), 0, 0)
	b = binary.AppendVarint(b, int64(delta))
	w.batch = append(appendField(appendField(b, key), value), 0)
	w.batch.put32(atLastOffsetDelta, delta)
	w.batch.put32(atCount, delta+1)
	return w
}

// Batch returns the finished batch.
func (w *Builder) Batch() Batch { return w.batch.seal() }

func appendField(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

func fieldSize(field []byte) int { return varintSize(int64(len(field))) + len(field) }

func varintSize(v int64) int {
	var scratch [binary.MaxVarintLen64]byte
	return binary.PutVarint(scratch[:], v)
}

// NewMarker returns the batch that commits or aborts a producer's transaction.
func NewMarker(producerID int64, epoch int16, commit bool, timestamp int64) Batch {
	key := []byte{0, 0, 0, 0}         // version, type
	value := []byte{0, 0, 0, 0, 0, 0} // version, coordinator epoch
	if commit {
		key[3] = 1
	}
	w := NewBuilder(timestamp).InTransaction(producerID, epoch).Add(key, value)
	w.batch.put16(atAttributes, transactionalBit|controlBit)
	return w.Batch()
}

// Commits reports whether a marker commits its transaction.
func (b Batch) Commits() bool {
	marker := scanner{data: b[HeaderSize:], claimed: 1}
	return marker.next() && marker.key.size == 4 && marker.key.in(marker.data)[3] == 1
}
