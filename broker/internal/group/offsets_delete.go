package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// subscription returns a test for the topics that the members read.
func (g *Group) subscription() func(topic string) bool {
	if g.consumer == nil {
		return g.classic.subscribes
	}
	topics := g.consumer.subscribed()
	return func(topic string) bool { return topics[topic] }
}

// DeleteOffsets removes commits on topics that no member subscribes to.
func (g *Group) DeleteOffsets(asked []kmsg.OffsetDeleteRequestTopic) ([]kmsg.OffsetDeleteResponseTopic, Change, *kerr.Error) {
	switch {
	case g.id == "":
		return nil, Change{}, kerr.InvalidGroupID
	case !g.Exists():
		return nil, Change{}, kerr.GroupIDNotFound
	case g.state() != stateEmpty && g.protocolType() != consumerProtocolType:
		return nil, Change{}, kerr.NonEmptyGroup
	}
	var change Change
	subscribes := g.subscription()
	topics := make([]kmsg.OffsetDeleteResponseTopic, len(asked))
	for i, t := range asked {
		topics[i].Topic = t.Topic
		topic, found := g.env.Topics.ByName(t.Topic)
		for _, p := range t.Partitions {
			outcome := kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition}
			switch {
			case !found || p.Partition < 0 || p.Partition >= topic.Partitions:
				outcome.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case subscribes(t.Topic):
				outcome.ErrorCode = kerr.GroupSubscribedToTopic.Code
			case g.offsets.committed.has(t.Topic, p.Partition) || g.offsets.unstable(t.Topic, p.Partition):
				change.Records = append(change.Records, record.Record{Key: g.offsetKey(t.Topic, p.Partition)})
			}
			topics[i].Partitions = append(topics[i].Partitions, outcome)
		}
	}
	return topics, change, nil
}

// DropStaleCommits removes the commits on a topic of that name which no longer exists.
func (g *Group) DropStaleCommits(name string) Change {
	topic, found := g.env.Topics.ByName(name)
	var records []record.Record
	for _, t := range g.offsets.tables() {
		for partition, c := range t[name] {
			if !found || topic.ID != c.topicID {
				records = append(records, record.Record{Key: g.offsetKey(name, partition)})
			}
		}
	}
	return Change{Records: sortedTombstones(records)}
}

// Sweep removes expired commits, and then the group if that leaves nothing of it.
func (g *Group) Sweep(now time.Time) Change {
	if !g.Exists() {
		return Change{}
	}
	subscribes, retention := g.subscription(), g.env.Settings.OffsetsRetention.Milliseconds()
	survivors := false
	change := Change{Records: g.offsetTombstones(func(topic string, partition int32, c commit) bool {
		start, running := g.retentionStart(c)
		expired := now.UnixMilli()-start >= retention
		if c.expires != never {
			expired = now.UnixMilli() >= c.expires
		}
		expired = expired && running && !subscribes(topic) && !g.offsets.unstable(topic, partition)
		survivors = survivors || !expired
		return expired
	})}
	if !survivors && g.state() == stateEmpty {
		change.Records, change.roster = append(change.Records, g.rosterTombstones()...), &roster{}
	}
	return change
}

// retentionStart says when c began to age, if commits age at all in the group's state.
func (g *Group) retentionStart(c commit) (unixMillis int64, running bool) {
	switch classic := g.classic; {
	case classic == nil || classic.protocolType == "":
		return c.at, true
	case classic.state == stateEmpty:
		return classic.since.UnixMilli(), true
	default:
		return c.at, classic.state == stateStable && classic.subscribed != nil
	}
}
