package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Record is one record of a batch. Key and Value are nil when null.
type Record struct {
	Offset     int64
	Timestamp  int64
	Key, Value []byte

	encoded []byte
}

var errMalformed = errors.New("a record is malformed")

// Each calls visit for every record until it returns an error. A record's bytes are valid only
// during the call, and visit must not read another compressed batch.
func (b Batch) Each(visit func(*Record) error) error { return b.each(MaxInflatedBytes, visit) }

func (b Batch) each(limit int, visit func(*Record) error) error {
	return inflate(b.Codec(), b[HeaderSize:], limit, func(data []byte) error {
		var record Record
		for i := range b.Count() {
			if len(data) == 0 {
				return fmt.Errorf("it claims %d records and holds %d", b.Count(), i)
			}
			if !b.parseRecord(data, &record) {
				return errMalformed
			}
			data = data[len(record.encoded):]
			if err := visit(&record); err != nil {
				return err
			}
		}
		if len(data) > 0 {
			return fmt.Errorf("it holds more than the %d records that it claims", b.Count())
		}
		return nil
	})
}

func (b Batch) parseRecord(data []byte, record *Record) (ok bool) {
	outer := cursor{rest: data}
	body := cursor{rest: outer.bytes()}
	if len(body.rest) == 0 {
		return false
	}
	record.encoded = data[:len(data)-len(outer.rest)]
	body.rest = body.rest[1:] // attributes, all unused
	record.Timestamp = b.int64At(atBaseTimestamp) + body.varint()
	if b.HasAppendTime() {
		record.Timestamp = b.MaxTimestamp()
	}
	record.Offset = b.BaseOffset() + body.varint()
	record.Key, record.Value = body.bytes(), body.bytes()
	headers := body.varint()
	for ; headers > 0; headers-- {
		if name := body.bytes(); name == nil {
			return false
		}
		body.bytes()
	}
	return headers == 0 && !body.failed && len(body.rest) == 0
}

// cursor reads the zigzag fields of a record. After a failure it yields nothing.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) varint() int64 {
	v, n := binary.Varint(c.rest)
	if n <= 0 {
		*c = cursor{failed: true}
		return -1
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) bytes() []byte {
	size := c.varint()
	if size < -1 || size > int64(len(c.rest)) {
		*c = cursor{failed: true}
	}
	if size == -1 || c.failed {
		return nil
	}
	field := c.rest[:size:size]
	c.rest = c.rest[size:]
	return field
}

// Filter returns the batch with only the records that keep accepts, at their original offsets.
// It returns b itself if that is all of them.
func (b Batch) Filter(keep func(*Record) bool) (Batch, error) {
	return b.rewrite(b.Codec(), keep)
}

func (b Batch) rewrite(codec Codec, keep func(*Record) bool) (Batch, error) {
	var records []byte
	count, maxTimestamp := int32(0), int64(NoTimestamp)
	err := b.Each(func(r *Record) error {
		if keep(r) {
			records = append(records, r.encoded...)
			count, maxTimestamp = count+1, max(maxTimestamp, r.Timestamp)
		}
		return nil
	})
	if err != nil || count == b.Count() && codec == b.Codec() {
		return b, err
	}
	if count == 0 {
		codec, maxTimestamp = Uncompressed, b.MaxTimestamp()
	}
	header := slices.Clone(b[:HeaderSize])
	header.put16(atAttributes, b.int16At(atAttributes)&^codecBits|int16(codec))
	header.put32(atCount, count)
	header.put64(atMaxTimestamp, maxTimestamp)
	rewritten, err := deflate(header, codec, records)
	if err != nil {
		return nil, err
	}
	return Batch(rewritten).seal(), nil
}
