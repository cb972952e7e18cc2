package batch

import "slices"

// Record is one record of a batch. Key and Value are nil when null.
type Record struct {
	Offset     int64
	Timestamp  int64
	Key, Value []byte

	encoded []byte
}

// Each calls visit for every record until it returns an error. A record's bytes are valid only
// during the call, and visit must not read another compressed batch.
func (b Batch) Each(visit func(*Record) error) error {
	return inflate(b.Codec(), b[HeaderSize:], MaxInflatedBytes, func(data []byte) error {
		var record Record
		records := scanner{data: data, claimed: b.Count()}
		for records.next() {
			record = Record{
				Offset: b.BaseOffset() + records.offsetDelta, Timestamp: b.int64At(atBaseTimestamp) + records.timestampDelta,
				Key: records.key.in(data), Value: records.value.in(data), encoded: data[records.start:records.end],
			}
			if b.HasAppendTime() {
				record.Timestamp = b.MaxTimestamp()
			}
			if err := visit(&record); err != nil {
				return err
			}
		}
		return records.err()
	})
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
