package batch

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/refuse"
)

// Rules are what a topic asks of the batches that clients send it.
type Rules struct {
	MaxBytes, MaxInflatedBytes int64
	NeedsKey                   bool
	// AppendTime replaces the records' timestamps with the broker's clock.
	AppendTime bool
	// MaxPastMillis and MaxFutureMillis bound a record's distance from the broker's clock.
	MaxPastMillis, MaxFutureMillis int64
	// Codec is the compression to store, or nil to keep the producer's.
	Codec *Codec
}

// Admit checks a client's batch and every record in it, and returns the batch to store, which may
// be data itself, changed in place. Its errors have the codes that Kafka gives.
func Admit(data []byte, rules Rules, nowMillis int64) (Batch, error) {
	b := Batch(data)
	if err := b.checkFraming(); err != nil {
		return nil, err
	}
	if err := rules.checkSize(b); err != nil {
		return nil, err
	}
	if err := b.checkClientHeader(); err != nil {
		return nil, err
	}
	attributes := b.int16At(atAttributes)
	b.put16(atAttributes, attributes&(codecBits|transactionalBit)) // the other bits are the broker's to set
	maxTimestamp, err := rules.checkRecords(b, nowMillis)
	if err != nil {
		return nil, err
	}
	if rules.AppendTime {
		maxTimestamp = nowMillis
		b.put16(atAttributes, b.int16At(atAttributes)|appendTimeBit)
	}
	// Searches and retention trust this field, and some clients leave it unset.
	if maxTimestamp != b.MaxTimestamp() || attributes != b.int16At(atAttributes) {
		b.put64(atMaxTimestamp, maxTimestamp)
		b.seal()
	}
	if rules.Codec == nil || *rules.Codec == b.Codec() {
		return b, nil
	}
	if b, err = b.rewrite(*rules.Codec, func(*Record) bool { return true }); err != nil {
		return nil, err
	}
	return b, rules.checkSize(b)
}

func (b Batch) checkFraming() error {
	switch {
	case len(b) > atMagic && b[atMagic] < magic:
		return refuse.With(kerr.InvalidRecord, "record format %d is too old: only format %d is accepted", b[atMagic], magic)
	case len(b) < atLeaderEpoch || b.Size() > int64(len(b)):
		return refuse.With(kerr.InvalidRecord, "the request holds no whole record batch for this partition")
	case b.Size() < HeaderSize || b[atMagic] != magic:
		return refuse.With(kerr.CorruptMessage, "the record batch has an impossible size or format")
	case b.Size() < int64(len(b)):
		return refuse.With(kerr.InvalidRecord, "the request holds more than one record batch for this partition")
	}
	return nil
}

func (r *Rules) checkSize(b Batch) error {
	if int64(len(b)) > r.MaxBytes {
		return refuse.With(kerr.MessageTooLarge, "the record batch has %d bytes, and the topic's max.message.bytes is %d", len(b), r.MaxBytes)
	}
	return nil
}

func (b Batch) checkClientHeader() error {
	switch {
	case b.BaseOffset() != 0:
		return refuse.With(kerr.InvalidRecord, "the record batch starts at offset %d, and a producer's must start at 0", b.BaseOffset())
	case !b.Intact():
		return refuse.With(kerr.CorruptMessage, "the record batch does not match its checksum")
	case b.Count() <= 0 || int64(b.Count()) != b.NextOffset():
		return refuse.With(kerr.InvalidRecord, "the record batch claims %d records over %d offsets", b.Count(), b.NextOffset())
	case b.IsMarker():
		return refuse.With(kerr.InvalidRecord, "only the broker may write transaction markers")
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return refuse.With(kerr.InvalidRecord, "the record batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	case b.ProducerID() < 0 && b.IsTransactional():
		return refuse.With(kerr.InvalidRecord, "the transactional record batch has no producer id")
	}
	return nil
}

func (r *Rules) checkRecords(b Batch, nowMillis int64) (maxTimestamp int64, err error) {
	err = inflate(b.Codec(), b[HeaderSize:], int(r.MaxInflatedBytes), func(data []byte) (err error) {
		maxTimestamp, err = r.checkAll(scanner{data: data, claimed: b.Count()}, b.int64At(atBaseTimestamp), nowMillis)
		return err
	})
	if _, coded := errors.AsType[*kerr.Error](err); err == nil || coded {
		return maxTimestamp, err
	}
	if errors.Is(err, errTooLarge) {
		return 0, refuse.With(kerr.MessageTooLarge, "the record batch decompresses to more than the topic's max.decompressed.message.bytes, %d", r.MaxInflatedBytes)
	}
	return 0, refuse.With(kerr.InvalidRecord, "the record batch cannot be read: %w", err)
}

// checkAll gives the result of checkEach, but skims as many records as it can.
func (r *Rules) checkAll(records scanner, baseTimestamp, nowMillis int64) (maxTimestamp int64, err error) {
	rest := records
	earliest, latest := rest.skim(r.NeedsKey)
	earliest, latest = baseTimestamp+earliest, baseTimestamp+latest
	// Above NoTimestamp, whatever lies between two allowed times is allowed too.
	if earliest <= NoTimestamp || earliest > latest || !r.allowsTime(earliest, nowMillis) || !r.allowsTime(latest, nowMillis) {
		return r.checkEach(records, baseTimestamp, nowMillis)
	}
	if maxTimestamp, err = r.checkEach(rest, baseTimestamp, nowMillis); err != nil {
		return 0, err
	}
	return max(maxTimestamp, latest), nil
}

func (r *Rules) checkEach(records scanner, baseTimestamp, nowMillis int64) (maxTimestamp int64, err error) {
	maxTimestamp = NoTimestamp
	for index := int64(records.found); records.next(); index++ {
		timestamp := baseTimestamp + records.timestampDelta
		switch {
		case records.offsetDelta != index:
			return 0, refuse.With(kerr.InvalidRecord, "record %d of the batch claims to be record %d", index, records.offsetDelta)
		case r.NeedsKey && records.key.size == null:
			return 0, refuse.With(kerr.InvalidRecord, "record %d of the batch has no key, which a compacted topic needs", index)
		case !r.AppendTime && !r.allowsTime(timestamp, nowMillis):
			return 0, refuse.With(kerr.InvalidTimestamp, "record %d of the batch has the timestamp %d, further from the broker's %d than "+
				"the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms allows", index, timestamp, nowMillis)
		}
		maxTimestamp = max(maxTimestamp, timestamp)
	}
	return maxTimestamp, records.err()
}

func (r *Rules) allowsTime(timestamp, nowMillis int64) bool {
	return timestamp == NoTimestamp || nowMillis-timestamp <= r.MaxPastMillis && timestamp-nowMillis <= r.MaxFutureMillis
}
