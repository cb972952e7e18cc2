package cluster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fetchWaitMillis is spent only when a broker has nothing at all to return.
const fetchWaitMillis = 250

var errNoRecords = errors.New("the broker returned no records where the log has some")

// fetchRound makes the planned read of each partition, and returns the bytes
// that it fetched.
func (c *Cluster) fetchRound(ctx context.Context, logs map[Partition]*logScan, round []Partition, uncommitted bool) int64 {
	var fetched atomic.Int64
	results := scatter(ctx, c, round, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, struct{}]) error {
		resp, err := send[*kmsg.FetchResponse](ctx, c, broker, fetchRequest(logs, batch, uncommitted))
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			return err
		}
		size := replySize(resp)
		fetched.Add(size)
		for _, t := range resp.Topics {
			for i := range t.Partitions {
				p := Partition{Topic: t.Topic, ID: t.Partitions[i].Partition}
				if log := logs[p]; log != nil && log.current >= 0 {
					out[p] = Result[struct{}]{Err: c.takeReply(ctx, log, &t.Partitions[i], size == 0)}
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
	return fetched.Load()
}

func fetchRequest(logs map[Partition]*logScan, batch []Partition, uncommitted bool) kmsg.Request {
	req := kmsg.NewPtrFetchRequest()
	if !uncommitted {
		req.IsolationLevel = readCommitted
	}
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = fetchWaitMillis, 1, roundBytes
	req.SessionEpoch = -1 // take no place in the broker's cache of sessions
	for name, ids := range byTopic(batch) {
		topic := kmsg.FetchRequestTopic{Topic: name}
		for _, id := range ids {
			log := logs[Partition{Topic: name, ID: id}]
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id, log.offset(), int32(log.limit)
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

// takeReply advances a log's scan. Kafka returns a batch larger than the limit
// only as the first of a reply, so an empty partition says nothing about its log
// unless the whole reply is empty.
func (c *Cluster) takeReply(ctx context.Context, log *logScan, reply *kmsg.FetchResponseTopicPartition, allEmpty bool) error {
	from, until := log.offset(), log.spans[log.current].until
	opts := kgo.ProcessFetchPartitionOpts{
		Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: log.partition.Topic, Partition: log.partition.ID,
	}
	visible := reply.LastStableOffset
	if log.scan.Uncommitted {
		opts.IsolationLevel, visible = kgo.ReadUncommitted(), reply.HighWatermark
	}
	got := decodeReply(opts, reply, roundBytes)
	size := int64(len(reply.RecordBatches))
	switch {
	case got.err != nil && len(got.records) == 0:
		return got.err
	case got.err != nil: // keep what came before the damage; the next read reports it
		log.absorb(got.records, got.records[len(got.records)-1].Offset+1, size)
	case got.next > from:
		log.absorb(got.records, got.next, size)
	case !allEmpty && (size == 0 || log.limit < roundBytes):
		log.tooSmall()
	case allEmpty && visible < until:
		return kerr.OffsetNotAvailable // a new leader is catching up
	case allEmpty && c.compacted(ctx, log.partition.Topic):
		log.absorb(nil, until, 0)
	default:
		return errNoRecords
	}
	return nil
}

// compacted tells a log whose last records were removed from a broker that is
// slow to return them, as tiered storage can be.
func (c *Cluster) compacted(ctx context.Context, topic string) bool {
	config := c.TopicConfigs(ctx, []string{topic}, "cleanup.policy")[topic]
	return strings.Contains(config.Value["cleanup.policy"], "compact")
}
