package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fetch is one group's part of an OffsetFetch request. Nil Topics asks for all.
type Fetch struct {
	kmsg.OffsetFetchRequestGroup
	ByID          bool
	RequireStable bool
}

// Fetch reads commits. A partition without one, in any group, has offset -1 and no error.
func (g *Group) Fetch(f Fetch) ([]kmsg.OffsetFetchResponseGroupTopic, *kerr.Error) {
	if g.consumer != nil && (f.MemberID != nil || f.MemberEpoch >= 0) {
		id := orEmpty(f.MemberID)
		if g.consumer.members[id] == nil {
			return nil, kerr.UnknownMemberID
		}
		if f.MemberEpoch != g.consumer.current(id).Epoch {
			return nil, kerr.StaleMemberEpoch
		}
	}
	asked := f.Topics
	if asked == nil {
		asked = g.committedTopics()
	}
	topics := make([]kmsg.OffsetFetchResponseGroupTopic, len(asked))
	for i, t := range asked {
		topics[i] = g.fetchTopic(f, t)
	}
	return topics, nil
}

func (g *Group) committedTopics() []kmsg.OffsetFetchRequestGroupTopic {
	var topics []kmsg.OffsetFetchRequestGroupTopic
	for _, name := range slices.Sorted(maps.Keys(g.offsets.committed)) {
		if topic, ok := g.env.Topics.ByName(name); ok {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{
				Topic: name, TopicID: topic.ID, Partitions: slices.Sorted(maps.Keys(g.offsets.committed[name])),
			})
		}
	}
	return topics
}

func (g *Group) fetchTopic(f Fetch, asked kmsg.OffsetFetchRequestGroupTopic) kmsg.OffsetFetchResponseGroupTopic {
	var topic Topic
	var found bool
	if f.ByID {
		topic, found = g.env.Topics.ByID(asked.TopicID)
	} else {
		topic, found = g.env.Topics.ByName(asked.Topic)
	}
	commits := g.offsets.committed[topic.Name]
	partitions := make([]kmsg.OffsetFetchResponseGroupTopicPartition, len(asked.Partitions))
	metadata := make([]string, len(asked.Partitions))
	for i, index := range asked.Partitions {
		p := &partitions[i]
		p.Partition, p.Offset, p.LeaderEpoch, p.Metadata = index, -1, -1, &metadata[i]
		switch c, ok := commits[index]; {
		case !found && f.ByID:
			p.ErrorCode = kerr.UnknownTopicID.Code
		case f.RequireStable && g.offsets.unstable(topic.Name, index):
			p.ErrorCode = kerr.UnstableOffsetCommit.Code
		case ok && c.topicID == topic.ID:
			p.Offset, p.LeaderEpoch, metadata[i] = c.offset, c.leaderEpoch, c.metadata
		}
	}
	return kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: partitions}
}
