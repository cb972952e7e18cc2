package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchWaitMillis is spent only when a broker has nothing at all to return.
const fetchWaitMillis = 250

var errNoRecords = errors.New("the broker returned no records where the log has some")

// usualInflation bounds what is decompressed in a search for a first record, as a multiple of what was asked for.
const usualInflation = 16

// fetchRound makes the planned read of each partition, and returns the bytes that count against the budget.
func (s *scanner) fetchRound(ctx context.Context, round []Partition) int64 {
	var sent, inflated atomic.Int64
	c, logs := s.cluster, s.logs
	results := scatter(ctx, c, round, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, struct{}]) error {
		resp, err := send[*kmsg.FetchResponse](ctx, c, broker, fetchRequest(logs, batch, s.Uncommitted))
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			return err
		}
		size := replySize(resp)
		sent.Add(size)
		if size == 0 && resp.ThrottleMillis > 0 { // Kafka withholds a reply that is over the quota
			s.throttled()
			for _, p := range batch {
				logs[p].broker, out[p] = broker, Result[struct{}]{}
			}
			return nil
		}
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				p := Partition{Topic: t.Topic, ID: t.Partitions[i].Partition}
				if log := logs[p]; log != nil && log.current >= 0 {
					extra, err := s.takeReply(ctx, log, &t.Partitions[i], s.left-inflated.Load(), size == 0)
					inflated.Add(extra)
					out[p] = Result[struct{}]{Err: err}
				}
			}
		}
		return nil
	})
	for p, r := range results {
		if r.Err != nil {
			// Retention may have passed one position and left the later ones.
			logs[p].fail(r.Err, !errors.Is(r.Err, kerr.OffsetOutOfRange))
		}
	}
	return sent.Load() + inflated.Load()
}

func fetchRequest(logs map[Partition]*logScan, batch []Partition, uncommitted bool) kmsg.Request {
	return newFetchRequest(batch, uncommitted, roundBytes, func(p Partition) (offset, limit int64) { return logs[p].offset(), logs[p].limit })
}

func newFetchRequest(batch []Partition, uncommitted bool, maxBytes int64, place func(Partition) (offset, limit int64)) kmsg.Request {
	req := kmsg.NewPtrFetchRequest()
	if !uncommitted {
		req.IsolationLevel = readCommitted
	}
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = fetchWaitMillis, 1, int32(maxBytes)
	req.SessionEpoch = -1 // take no place in the broker's cache of sessions
	for name, ids := range byTopic(batch) {
		topic := kmsg.FetchRequestTopic{Topic: name}
		for _, id := range ids {
			offset, limit := place(Partition{Topic: name, ID: id})
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id, offset, int32(limit)
			topic.Partitions = append(topic.Partitions, p)
		}
		req.Topics = append(req.Topics, topic)
	}
	return upTo{req, 12}
}

func replySize(resp *kmsg.FetchResponse) (size int64) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			size += int64(len(p.RecordBatches))
		}
	}
	return size
}

// takeReply advances a log's scan, and returns the bytes that decompression added.
// Kafka returns a batch larger than the limit only as the first of a reply, so an empty
// partition says nothing about its log unless the whole reply is empty.
func (s *scanner) takeReply(ctx context.Context, log *logScan, reply *kmsg.FetchResponseTopicPartition, left int64, allEmpty bool) (inflated int64, err error) {
	if left <= 0 {
		return 0, nil
	}
	from, until := log.offset(), log.spans[log.current].until
	opts := kgo.ProcessFetchPartitionOpts{
		Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: log.partition.Topic, Partition: log.partition.ID,
	}
	visible := reply.LastStableOffset
	if s.Uncommitted {
		opts.IsolationLevel, visible = kgo.ReadUncommitted(), reply.HighWatermark
	}
	allowance := min(left, scanRoundBytes)
	if !s.counting {
		allowance = min(allowance, usualInflation*log.limit)
	}
	got, size := decodeReply(opts, reply, allowance), int64(len(reply.RecordBatches))
	inflated = max(got.unpacked-got.packed, 0)
	if size > log.limit {
		s.sawBatch(size)
	}
	if got.err != nil && len(got.records) > 0 { // keep what came before the damage; the next read reports it
		got.next, got.err = got.records[len(got.records)-1].Offset+1, nil
	}
	switch {
	case got.err != nil:
		err = got.err
	case got.next > from:
		s.tell(Position{log.partition, from}, got, reply)
		used := cmp.Or(got.packed, size)
		log.sent, log.bytes = log.sent+used, log.bytes+used+inflated
		log.absorb(got.records, got.next, size)
	case !allEmpty && (size == 0 || log.limit < roundBytes):
		log.tooSmall(s.limitAfter(log.limit))
	case allEmpty && visible < until:
		err = kerr.OffsetNotAvailable // a new leader is catching up
	case allEmpty && !s.OneAtATime && s.cluster.compacted(ctx, log.partition.Topic):
		log.absorb(nil, until, 0)
	default:
		err = errNoRecords
	}
	return inflated, err
}

func (s *scanner) tell(from Position, got decoded, reply *kmsg.FetchResponseTopicPartition) {
	const lengthAt, afterLength = 8, 12
	if s.OnFetch == nil {
		return
	}
	s.OnFetch(Stretch{
		Position: from, Next: got.next, Records: got.records,
		BatchBytes: afterLength + int64(binary.BigEndian.Uint32(reply.RecordBatches[lengthAt:])),
		Transactional: len(reply.AbortedTransactions) > 0 ||
			slices.ContainsFunc(got.records, func(r *kgo.Record) bool { return r.Attrs.IsTransactional() }),
	})
}

// compacted tells a log whose last records were removed from a broker that is
// slow to return them, as tiered storage can be.
func (c *Cluster) compacted(ctx context.Context, topic string) bool {
	config := c.TopicConfigs(ctx, []string{topic}, CleanupPolicy)[topic]
	return config.Value.Compacts()
}
