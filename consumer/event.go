package consumer

import (
	"cmp"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Offsets with a special meaning. The values are librdkafka's.
const (
	// Beginning asks [Consumer.Seek] for the oldest record.
	Beginning int64 = -2
	// End asks [Consumer.Seek] for the next record to be written.
	End int64 = -1
	// NoOffset stands for an offset that is not known or does not exist.
	NoOffset int64 = -1001
)

// TopicPartition names one partition.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// String returns the form "topic:0".
func (tp TopicPartition) String() string { return fmt.Sprintf("%s:%d", tp.Topic, tp.Partition) }

func comparePartitions(a, b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Event is a [*Record], [*EOF], [*Reset], [*Stats] or [*Warning]. More kinds
// may be added, so a type switch should ignore those it does not know.
type Event interface{ event() }

func (*Record) event()  {}
func (*EOF) event()     {}
func (*Reset) event()   {}
func (*Stats) event()   {}
func (*Warning) event() {}

// Record is one record of a topic. It stays valid for as long as it is kept.
// Do not change its Offset or LeaderEpoch: Store reads them.
type Record struct {
	*kgo.Record
	batch *batch
}

// TopicPartition returns the partition that the record came from.
func (r *Record) TopicPartition() TopicPartition { return TopicPartition{r.Topic, r.Partition} }

// Age returns the time since the record's timestamp, or zero if that lies in
// the future. It reports false for a record with no timestamp.
func (r *Record) Age() (time.Duration, bool) { return age(r.Timestamp, time.Now()) }

func age(timestamp, now time.Time) (time.Duration, bool) {
	if timestamp.UnixMilli() <= 0 {
		return 0, false
	}
	return max(0, now.Sub(timestamp)), true
}

// EOF says that every record a partition held has been delivered, or under
// Run, handled. It comes once each time the consumer catches up.
type EOF struct {
	TopicPartition
	// Offset is the end that was reached: the last stable offset, or under
	// read_uncommitted the high watermark.
	Offset int64
}

// String describes the event in one line.
func (e *EOF) String() string {
	return fmt.Sprintf("%v: reached the end at offset %d", e.TopicPartition, e.Offset)
}

// Reset says that the consumer had to choose where to read a partition: there
// was no commit, the position was out of range, or the log was cut back under
// it. A commit that expired looks like one that never was. The event comes
// before any record from the new position.
type Reset struct {
	TopicPartition
	// From is the position that could not be used, or NoOffset with no commit.
	From int64
	// To is where reading goes on.
	To int64
	// Lost holds the offsets that were deleted before they were read.
	Lost Range
	// Skipped holds the offsets that are still in the log but were passed over.
	Skipped Range
}

// String describes the event in one line.
func (r *Reset) String() string {
	s := fmt.Sprintf("%v: offset %d is out of range, so reading from %d", r.TopicPartition, r.From, r.To)
	if r.From == NoOffset {
		s = fmt.Sprintf("%v: no committed offset, so reading from %d", r.TopicPartition, r.To)
	}
	if r.Lost.Len() > 0 {
		s += fmt.Sprintf("; offsets %d to %d were deleted before they were read", r.Lost.Start, r.Lost.End-1)
	}
	if r.Skipped.Len() > 0 {
		s += fmt.Sprintf("; offsets %d to %d are skipped", r.Skipped.Start, r.Skipped.End-1)
	}
	return s
}

// Range is the offsets from Start up to but not including End.
type Range struct{ Start, End int64 }

// Len returns the number of offsets in the range.
func (r Range) Len() int64 { return r.End - r.Start }

// Warning reports trouble that the consumer works through by itself: an
// automatic commit that failed ([*CommitError]), [ErrMaxPollExceeded], a broker
// that cannot be reached, or a topic that does not exist yet.
type Warning struct{ Err error }

// String describes the event in one line.
func (w *Warning) String() string { return w.Err.Error() }
