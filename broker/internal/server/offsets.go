package server

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txn"
)

// The timestamps of ListOffsets that stand for positions.
const (
	latest        = -1
	earliest      = -2
	newestRecord  = -3
	earliestLocal = -4
	latestTiered  = -5
	pendingUpload = -6
)

// firstVersionWith gives the version of ListOffsets that brought each position.
var firstVersionWith = map[int64]int16{latest: 0, earliest: 0, newestRecord: 7, earliestLocal: 8, latestTiered: 9, pendingUpload: 11}

func (c call) listOffsets(req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	var all []txn.Partition
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			all = append(all, txn.Partition{Topic: t.Topic, Index: p.Partition})
		}
	}
	twice := repeated(all, func(p txn.Partition) txn.Partition { return p })
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range req.Topics {
		topic := c.Store.Topic(t.Topic)
		results := make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			result := &results[i]
			result.Default()
			result.Partition = p.Partition
			if twice[txn.Partition{Topic: t.Topic, Index: p.Partition}] {
				result.ErrorCode = kerr.InvalidRequest.Code
				continue
			}
			found, err := findOffset(req, topic, p)
			if result.ErrorCode = refuse.Code(err); found != nil {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, batch.LeaderEpoch
				result.OldStyleOffsets = []int64{found.Offset}
			}
		}
		resp.Topics = append(resp.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: results})
	}
	return resp
}

func findOffset(req *kmsg.ListOffsetsRequest, topic *store.Topic, want kmsg.ListOffsetsRequestTopicPartition) (*segment.Found, error) {
	if first, known := firstVersionWith[want.Timestamp]; want.Timestamp < 0 && (!known || req.Version < first) {
		return nil, kerr.UnsupportedVersion
	}
	p, err := ledPartition(topic, want.Partition, want.CurrentLeaderEpoch)
	if err != nil {
		return nil, err
	}
	committedOnly := req.IsolationLevel == readCommitted
	switch want.Timestamp {
	case latest:
		return &segment.Found{Offset: p.Bounds().End(committedOnly), Timestamp: batch.NoTimestamp}, nil
	case earliest, earliestLocal:
		return &segment.Found{Offset: p.Bounds().Start, Timestamp: batch.NoTimestamp}, nil
	case newestRecord:
		return p.SearchNewest(committedOnly)
	case latestTiered, pendingUpload:
		return nil, nil
	}
	return p.SearchTime(want.Timestamp, committedOnly)
}

func (c call) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := c.Store.Topic(t.Topic)
		results := make([]kmsg.OffsetForLeaderEpochResponseTopicPartition, len(t.Partitions))
		for i, want := range t.Partitions {
			p, err := ledPartition(topic, want.Partition, want.CurrentLeaderEpoch)
			results[i] = kmsg.OffsetForLeaderEpochResponseTopicPartition{ErrorCode: refuse.Code(err), Partition: want.Partition, LeaderEpoch: -1, EndOffset: -1}
			if err == nil && want.LeaderEpoch == batch.LeaderEpoch {
				results[i].LeaderEpoch, results[i].EndOffset = batch.LeaderEpoch, p.Bounds().HighWatermark
			}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: results})
	}
	return resp
}

func (c call) deleteRecords(req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	var deletions []store.Deletion
	var pending []*kmsg.DeleteRecordsResponseTopicPartition
	for _, t := range req.Topics {
		topic := c.Store.Topic(t.Topic)
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(t.Partitions))
		for i, want := range t.Partitions {
			p, err := partitionOf(topic, want.Partition)
			if err == nil {
				err = topics.CheckNotInternal(t.Topic)
			}
			results[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: want.Partition, LowWatermark: -1, ErrorCode: refuse.Code(err)}
			if err == nil {
				deletions, pending = append(deletions, store.Deletion{Partition: p, Offset: want.Offset}), append(pending, &results[i])
			}
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: results})
	}
	for i, err := range c.Store.DeleteRecords(deletions) {
		if pending[i].ErrorCode = refuse.Code(err); err == nil {
			pending[i].LowWatermark = deletions[i].Partition.Bounds().Start
		}
	}
	return resp
}
