package groupcoord

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
)

// maxFetchReplyBytes is room for about four million commits without metadata.
const maxFetchReplyBytes = 100 << 20

// OffsetCommit stores offsets and returns when they are durable.
func (c *Coordinator) OffsetCommit(_ context.Context, _ Client, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := group.Commit{
		KnowsEpochs: req.Version >= 9, ByID: req.Version >= 10,
		MemberID: req.MemberID, InstanceID: req.InstanceID, Generation: req.Generation, RetentionMillis: req.RetentionTimeMillis,
	}
	count := 0
	for _, t := range req.Topics {
		count += len(t.Partitions)
	}
	commit.Offsets = make([]group.Offset, 0, count)
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			commit.Offsets = append(commit.Offsets, group.Offset{
				Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
	}
	nextCode := c.commitOffsets(req.Group, nil, &commit)
	resp := &kmsg.OffsetCommitResponse{Version: req.Version, Topics: make([]kmsg.OffsetCommitResponseTopic, len(req.Topics))}
	for i, t := range req.Topics {
		partitions := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			partitions[j].Partition, partitions[j].ErrorCode = p.Partition, nextCode()
		}
		resp.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: partitions}
	}
	return resp
}

// TxnOffsetCommit stores offsets that count once EndTxn commits them. The caller
// has checked the producer and its transaction.
func (c *Coordinator) TxnOffsetCommit(_ context.Context, _ Client, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	commit := group.Commit{
		Transactional: true, KnowsEpochs: req.Version >= 6, ByID: req.Version >= 6,
		MemberID: req.MemberID, InstanceID: req.InstanceID, Generation: req.Generation, RetentionMillis: -1,
	}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			commit.Offsets = append(commit.Offsets, group.Offset{
				Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata,
			})
		}
	}
	nextCode := c.commitOffsets(req.Group, &Txn{req.ProducerID, req.ProducerEpoch}, &commit)
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version}
	for _, t := range req.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: nextCode()})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// commitOffsets returns a function that gives the partitions' error codes in turn.
func (c *Coordinator) commitOffsets(id string, txn *Txn, commit *group.Commit) (nextCode func() int16) {
	if err := c.run(id, txn, func(g *group.Group, now time.Time) group.Change { return g.Commit(now, commit) }); err != nil {
		commit.Refuse(err)
	}
	i := -1
	return func() int16 {
		i++
		return group.Code(commit.Offsets[i].Err)
	}
}

// OffsetFetch reads the commits of one group or, from version 8, of several.
func (c *Coordinator) OffsetFetch(_ context.Context, _ Client, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	asked := req.Groups
	if req.Version < 8 {
		asked = []kmsg.OffsetFetchRequestGroup{soleGroup(req)}
	}
	ids := make([]string, len(asked))
	for i, g := range asked {
		ids[i] = g.Group
	}
	groups := make([]kmsg.OffsetFetchResponseGroup, len(asked))
	outcomes := make([]*kerr.Error, len(asked))
	room := maxFetchReplyBytes
	errs := c.runEach(ids, func(i int, g *group.Group) group.Change {
		if room >= 0 {
			fetch := group.Fetch{OffsetFetchRequestGroup: asked[i], ByID: req.Version >= 10, RequireStable: req.RequireStable}
			groups[i].Topics, outcomes[i] = g.Fetch(fetch)
			room -= replyBytes(groups[i].Topics)
		}
		if room < 0 {
			outcomes[i] = kerr.InvalidRequest
		}
		return group.Change{}
	})
	for i, id := range ids {
		groups[i].Group = id
		if err := cmp.Or(errs[i], outcomes[i]); err != nil {
			groups[i].Topics, groups[i].ErrorCode = nil, err.Code
		}
	}
	if req.Version < 8 {
		return soleGroupResponse(req, groups[0])
	}
	return &kmsg.OffsetFetchResponse{Version: req.Version, Groups: groups}
}

// replyBytes is no less than the size of topics on the wire.
func replyBytes(topics []kmsg.OffsetFetchResponseGroupTopic) (n int) {
	const overhead = 24
	for _, t := range topics {
		n += overhead + len(t.Topic)
		for _, p := range t.Partitions {
			n += overhead + len(*p.Metadata)
		}
	}
	return n
}

// soleGroup puts a request from before version 8 into the later form.
func soleGroup(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil {
		g.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		g.Topics[i].Topic, g.Topics[i].Partitions = t.Topic, t.Partitions
	}
	return g
}

func soleGroupResponse(req *kmsg.OffsetFetchRequest, g kmsg.OffsetFetchResponseGroup) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{Version: req.Version, ErrorCode: g.ErrorCode}
	for _, t := range g.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(p)
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: partitions})
	}
	if g.ErrorCode == 0 || req.Version >= 2 {
		return resp
	}
	// Version 1 has no error for the group, so each partition carries it.
	for _, t := range req.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{
				Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: g.ErrorCode,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// OffsetDelete removes commits on topics that the group does not subscribe to.
func (c *Coordinator) OffsetDelete(_ context.Context, _ Client, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	resp := &kmsg.OffsetDeleteResponse{Version: req.Version}
	var outcome *kerr.Error
	err := c.run(req.Group, nil, func(g *group.Group, _ time.Time) (change group.Change) {
		resp.Topics, change, outcome = g.DeleteOffsets(req.Topics)
		return change
	})
	if err = cmp.Or(err, outcome); err != nil {
		resp.Topics, resp.ErrorCode = nil, err.Code
	}
	return resp
}
