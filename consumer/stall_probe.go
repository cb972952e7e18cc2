package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster/inflate"
)

// stallProbe holds what a separate fetch found just ahead of a partition that has
// stopped short of its end. If the partition is paused, the next record gives its
// time lag. Otherwise the remaining offsets may hold no record: only aborted ones
// whose marker lies beyond the last stable offset, or a batch that compaction has
// emptied. franz-go skips those without reporting it, so EOF would never come.
type stallProbe struct {
	lastPosition int64 // the position at the last round
	recordAt     int64 // the position from which a probe found a record
	timestamp    time.Time
}

func newStallProbe() stallProbe { return stallProbe{lastPosition: NoOffset, recordAt: NoOffset} }

// stall is a stopped partition, with its lease and position at that moment.
type stall struct {
	part   *partition
	lease  int
	offset int64
}

func (s *session) stallProbeLoop() {
	every(s.ctx, time.Second, func() {
		for _, st := range s.stalls() {
			if first, next, ok := s.peek(st.part.TopicPartition, st.offset); ok {
				s.peeked(st, first, next)
			}
		}
	})
}

func (s *session) stalls() []stall {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	var stalls []stall
	for _, p := range s.c.partitions {
		unmoved := p.stallProbe.lastPosition == p.fetched
		p.stallProbe.lastPosition = p.fetched
		short := p.phase == fetching && p.queue.len() == 0 && p.fetched < p.bounds.end
		if unmoved && short && p.stallProbe.recordAt != p.fetched && !p.released && (p.paused || !s.backlogged) {
			stalls = append(stalls, stall{p, p.lease, p.fetched})
		}
	}
	return stalls
}

func (s *session) peeked(st stall, first *kgo.Record, next int64) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	switch p := st.part; {
	case p.lease != st.lease || p.phase != fetching || p.fetched != st.offset:
	case first != nil:
		p.stallProbe.recordAt, p.stallProbe.timestamp = st.offset, first.Timestamp
	case next > st.offset:
		p.enqueue(&batch{end: mark{Epoch: -1, Offset: next}})
		p.enqueueEOF(p.bounds)
		p.moveTo(next)
	}
}

// peek reads a little of a partition, apart from franz-go's own fetching. It
// returns the first record, or if there is none, the offset that it came to.
// A failure is left to the regular fetch to report.
func (s *session) peek(tp TopicPartition, offset int64) (first *kgo.Record, next int64, ok bool) {
	ctx, cancel := context.WithTimeout(s.ctx, lookupTimeout)
	defer cancel()
	meta, err := s.client.RequestCachedMetadata(ctx, metadataRequest(tp.Topic), 0)
	if err != nil || len(meta.Topics) != 1 {
		return nil, 0, false
	}
	leader, _, err := s.client.PartitionLeader(tp.Topic, tp.Partition)
	if err != nil || leader < 0 {
		return nil, 0, false
	}
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = tp.Partition, offset, 256<<10
	req := kmsg.NewPtrFetchRequest()
	req.IsolationLevel = s.isolationLevel()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: tp.Topic, TopicID: meta.Topics[0].TopicID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	resp, err := req.RequestWith(ctx, s.client.Broker(int(leader)))
	if err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return nil, 0, false
	}
	how := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: tp.Topic, Partition: tp.Partition}
	if req.IsolationLevel == readCommitted {
		how.IsolationLevel = kgo.ReadCommitted()
	}
	read, next := kgo.ProcessFetchPartition(how, &resp.Topics[0].Partitions[0], s.memory.decompressor.Allow(backlogLimit), nil)
	if len(read.Records) > 0 {
		first = read.Records[0]
	}
	return first, next, read.Err == nil || errors.Is(read.Err, inflate.ErrSpent)
}
