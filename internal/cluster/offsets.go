package cluster

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ListOffsets' special times and isolation levels.
const (
	earliest        = -2
	latest          = -1
	readUncommitted = 0
	readCommitted   = 1
)

// Bounds are the limits of a partition's log.
type Bounds struct {
	Start, LastStable, HighWatermark int64
}

// Mark is a record's place in its log, and its time.
type Mark struct {
	Offset int64
	Time   time.Time // zero if the record has none
}

// Bounds reads the limits of each log. They are read from low to high, so they
// are in order even on a log that is moving.
func (c *Cluster) Bounds(ctx context.Context, partitions []Partition) map[Partition]Result[Bounds] {
	return scatter(ctx, c, partitions, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, Bounds]) error {
		var got [3]answers[Partition, Mark]
		for i, query := range []offsetQuery{{earliest, readUncommitted}, {latest, readCommitted}, {latest, readUncommitted}} {
			var err error
			if got[i], err = c.listOffsets(ctx, broker, batch, query); err != nil {
				return err
			}
		}
		for _, p := range batch {
			out[p] = boundsFrom(got[0][p], got[1][p], got[2][p])
		}
		return nil
	})
}

func boundsFrom(start, stable, high Result[Mark]) Result[Bounds] {
	for _, r := range []Result[Mark]{start, stable, high} {
		if r.Err != nil {
			return Result[Bounds]{Err: r.Err}
		}
		if r.Value.Offset < 0 {
			return Result[Bounds]{Err: kerr.OffsetNotAvailable}
		}
	}
	return Result[Bounds]{Value: Bounds{Start: start.Value.Offset, LastStable: stable.Value.Offset, HighWatermark: high.Value.Offset}}
}

// OffsetsAt finds each partition's first record at or after t, below the high
// watermark. The Value is nil where no record is that late.
func (c *Cluster) OffsetsAt(ctx context.Context, partitions []Partition, t time.Time) map[Partition]Result[*Mark] {
	query := offsetQuery{time: max(t.UnixMilli(), 0), isolation: readUncommitted}
	return scatter(ctx, c, partitions, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, *Mark]) error {
		marks, err := c.listOffsets(ctx, broker, batch, query)
		for p, r := range marks {
			if r.Err != nil || r.Value.Offset < 0 {
				out[p] = Result[*Mark]{Err: r.Err}
			} else {
				out[p] = Result[*Mark]{Value: &r.Value}
			}
		}
		return err
	})
}

type offsetQuery struct {
	time      int64
	isolation int8
}

func (c *Cluster) listOffsets(ctx context.Context, broker int32, partitions []Partition, query offsetQuery) (answers[Partition, Mark], error) {
	req := offsetsRequest(partitions, query.isolation, func(Partition) int64 { return query.time })
	limited := upTo{req, 7}
	if query.time == earliestLocal {
		limited = upTo{req, 8}
	}
	resp, err := send[*kmsg.ListOffsetsResponse](ctx, c, broker, limited)
	if err != nil {
		return nil, err
	}
	return marksFrom(resp, partitions), nil
}

func offsetsRequest(partitions []Partition, isolation int8, timeOf func(Partition) int64) kmsg.Request {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = isolation
	for name, ids := range byTopic(partitions) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: make([]kmsg.ListOffsetsRequestTopicPartition, len(ids))}
		for i, id := range ids {
			topic.Partitions[i] = kmsg.ListOffsetsRequestTopicPartition{Partition: id, CurrentLeaderEpoch: -1, Timestamp: timeOf(Partition{name, id})}
		}
		req.Topics = append(req.Topics, topic)
	}
	return req
}

func marksFrom(resp *kmsg.ListOffsetsResponse, partitions []Partition) answers[Partition, Mark] {
	out := make(answers[Partition, Mark], len(partitions))
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			out[Partition{Topic: t.Topic, ID: p.Partition}] = Result[Mark]{
				Value: Mark{Offset: p.Offset, Time: RecordTime(time.UnixMilli(p.Timestamp))},
				Err:   kerr.ErrorForCode(p.ErrorCode),
			}
		}
	}
	return fillGaps(out, partitions, nil)
}

// RecordTime returns a record's timestamp, or the zero time if it has none that can be used.
// Kafka writes -1 for none, and clients that never set the field leave 0.
func RecordTime(t time.Time) time.Time {
	if t.UnixMilli() <= 0 || TimeOverflowed(t) {
		return time.Time{}
	}
	return t
}

// TimeOverflowed reports whether a record's timestamp is too large to be in milliseconds, as one in
// microseconds is. The client's conversion then wraps around, and leaves a part of a millisecond.
func TimeOverflowed(t time.Time) bool {
	return t.Nanosecond()%int(time.Millisecond) != 0 || t.After(time.Unix(0, math.MaxInt64))
}
