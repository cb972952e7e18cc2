package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1

	// lookupTimeout bounds one round of ListOffsets requests, so that a silent broker
	// does not hold up the partitions of the others.
	lookupTimeout = 5 * time.Second
)

// bounds are the ends of a partition's log.
type bounds struct {
	start int64
	end   int64 // the end for this consumer's isolation level
	high  int64
}

var unknownBounds = bounds{NoOffset, NoOffset, NoOffset}

func newBounds(start, lastStable, high int64, level int8) bounds {
	if level == readUncommitted || lastStable < 0 {
		lastStable = high
	}
	if start < 0 { // an old broker does not say
		start = NoOffset
	}
	return bounds{start, lastStable, max(high, lastStable)}
}

// widen merges two readings of the bounds, of which either may be the later one.
func (b bounds) widen(o bounds) bounds {
	return bounds{max(b.start, o.start), max(b.end, o.end), max(b.high, o.high)}
}

// reachedBy reports whether a reader at offset has nothing left to read.
func (b bounds) reachedBy(offset int64) bool {
	return b.end != NoOffset && b.end <= offset && offset <= b.high
}

// listedOffset is the broker's answer about one offset of one partition.
type listedOffset struct {
	offset int64
	err    error
}

// boundsResult is the broker's answer about one partition's log.
type boundsResult struct {
	bounds
	atTime int64 // of the first record at or after the time asked for, else negative
	err    error
}

// lookUpBounds asks for the bounds of the partitions, and for an offset by time
// unless at is zero.
func (s *session) lookUpBounds(partitions []TopicPartition, at time.Time) map[TopicPartition]boundsResult {
	level := s.isolationLevel()
	var starts, ends, highs, times map[TopicPartition]listedOffset
	var asking sync.WaitGroup
	asking.Go(func() { starts = s.listOffsets(partitions, Beginning, level) })
	asking.Go(func() { ends = s.listOffsets(partitions, End, level) })
	asking.Go(func() { highs = s.listOffsets(partitions, End, readUncommitted) })
	asking.Wait()
	if !at.IsZero() {
		// After the ends, or a record written in between would be skipped.
		times = s.listOffsets(partitions, max(0, at.UnixMilli()), level)
	}
	seen := make(map[TopicPartition]boundsResult)
	for _, tp := range partitions {
		errs := []error{starts[tp].err, ends[tp].err, highs[tp].err, times[tp].err}
		if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
			seen[tp] = boundsResult{err: errs[i]}
			continue
		}
		seen[tp] = boundsResult{bounds: newBounds(starts[tp].offset, ends[tp].offset, highs[tp].offset, level), atTime: times[tp].offset}
	}
	return seen
}

// listOffsets has an answer or an error for each of the partitions.
func (s *session) listOffsets(partitions []TopicPartition, timestamp int64, level int8) map[TopicPartition]listedOffset {
	ctx, cancel := context.WithTimeout(s.ctx, lookupTimeout)
	defer cancel()
	answers := make(map[TopicPartition]listedOffset)
	topics := make(map[string]kmsg.ListOffsetsRequestTopic)
	for _, tp := range partitions {
		answers[tp] = listedOffset{err: kerr.LeaderNotAvailable}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition, asked.Timestamp = tp.Partition, timestamp
		topics[tp.Topic] = kmsg.ListOffsetsRequestTopic{Topic: tp.Topic, Partitions: append(topics[tp.Topic].Partitions, asked)}
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel, req.Topics = level, slices.Collect(maps.Values(topics))
	for _, shard := range s.client.RequestSharded(ctx, req) {
		noteOffsets(answers, shard.Req, shard.Resp, shard.Err)
	}
	return answers
}

func noteOffsets(answers map[TopicPartition]listedOffset, req kmsg.Request, resp kmsg.Response, err error) {
	if resp, ok := resp.(*kmsg.ListOffsetsResponse); ok && err == nil {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				answers[TopicPartition{t.Topic, p.Partition}] = listedOffset{p.Offset, kerr.ErrorForCode(p.ErrorCode)}
			}
		}
		return
	}
	if req, ok := req.(*kmsg.ListOffsetsRequest); ok && !errors.Is(err, context.Canceled) {
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				answers[TopicPartition{t.Topic, p.Partition}] = listedOffset{err: err}
			}
		}
	}
}
