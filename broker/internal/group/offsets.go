package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// commit is one committed offset. Times are Unix milliseconds.
type commit struct {
	offset      int64
	leaderEpoch int32
	metadata    string
	at          int64
	expires     int64    // set by old clients in place of the broker's retention, else never
	topicID     [16]byte // tells a topic from a later one of the same name
	position    int64    // in the log
}

const never = -1

// table holds commits by topic and partition.
type table map[string]map[int32]commit

func (t table) put(topic string, partition int32, c commit) {
	partitions := t[topic]
	if partitions == nil {
		partitions = map[int32]commit{}
		t[topic] = partitions
	}
	partitions[partition] = c
}

func (t table) has(topic string, partition int32) bool {
	_, ok := t[topic][partition]
	return ok
}

func (t table) remove(topic string, partition int32) {
	if delete(t[topic], partition); len(t[topic]) == 0 {
		delete(t, topic)
	}
}

// offsets is a group's commits, and those that wait for their transactions to end.
type offsets struct {
	committed table
	pending   map[int64]table // by producer id; none is empty
}

func (o *offsets) empty() bool { return len(o.committed) == 0 && len(o.pending) == 0 }

func (o *offsets) tables() []table {
	return append(slices.Collect(maps.Values(o.pending)), o.committed)
}

// unstable reports whether an open transaction has committed to the partition.
func (o *offsets) unstable(topic string, partition int32) bool {
	for _, t := range o.pending {
		if t.has(topic, partition) {
			return true
		}
	}
	return false
}

func (o *offsets) apply(r record.Record, position, producer int64) {
	topic, partition := r.Key.Name, r.Key.Partition
	v, ok := r.Value.(*kmsg.OffsetCommitValue)
	if !ok {
		o.committed.remove(topic, partition)
		for producer, t := range o.pending {
			if t.remove(topic, partition); len(t) == 0 {
				delete(o.pending, producer)
			}
		}
		return
	}
	c := commit{v.Offset, -1, v.Metadata, v.CommitTimestamp, never, v.TopicID, position}
	if v.Version >= 3 {
		c.leaderEpoch = v.LeaderEpoch
	}
	if v.Version == 1 {
		c.expires = v.ExpireTimestamp
	}
	o.tableOf(producer).put(topic, partition, c)
}

func (o *offsets) tableOf(producer int64) table {
	if producer == NoProducer {
		if o.committed == nil {
			o.committed = table{}
		}
		return o.committed
	}
	if o.pending == nil {
		o.pending = map[int64]table{}
	}
	if o.pending[producer] == nil {
		o.pending[producer] = table{}
	}
	return o.pending[producer]
}

// learnTopicIDs fills in the ids that the records lack: only version 4 holds
// one, and Burrow cannot read that.
func (o *offsets) learnTopicIDs(topics Topics) {
	for _, t := range o.tables() {
		for name, partitions := range t {
			topic, _ := topics.ByName(name)
			for partition, c := range partitions {
				c.topicID = cmp.Or(c.topicID, topic.ID)
				partitions[partition] = c
			}
		}
	}
}

// HasCommitsOn reports whether the group has a commit on the topic, pending or not.
func (g *Group) HasCommitsOn(topic string) bool {
	if g.offsets.committed[topic] != nil {
		return true
	}
	for _, t := range g.offsets.pending {
		if t[topic] != nil {
			return true
		}
	}
	return false
}

// TopicsWithCommits lists the topics on which the group has a commit, pending or not. It may repeat one.
func (g *Group) TopicsWithCommits() (topics []string) {
	for _, t := range g.offsets.tables() {
		topics = slices.AppendSeq(topics, maps.Keys(t))
	}
	return topics
}

// PendingTopics lists the topics on which a producer's open transaction has committed.
func (g *Group) PendingTopics(producer int64) []string {
	return slices.Collect(maps.Keys(g.offsets.pending[producer]))
}

// EndTxn applies a transaction's marker. Its commits never replace later ones.
func (g *Group) EndTxn(producer int64, committed bool) {
	pending := g.offsets.pending[producer]
	delete(g.offsets.pending, producer)
	if !committed {
		return
	}
	for topic, partitions := range pending {
		for partition, c := range partitions {
			if old, ok := g.offsets.committed[topic][partition]; !ok || old.position < c.position {
				g.offsets.tableOf(NoProducer).put(topic, partition, c)
			}
		}
	}
}

func (g *Group) offsetKey(topic string, partition int32) record.Key {
	return record.Key{Kind: record.KindOffset, Group: g.id, Name: topic, Partition: partition}
}

// offsetTombstones returns a tombstone for each partition whose commit, pending or not, is doomed.
func (g *Group) offsetTombstones(doomed func(topic string, partition int32, c commit) bool) []record.Record {
	var records []record.Record
	for _, t := range g.offsets.tables() {
		for topic, partitions := range t {
			for partition, c := range partitions {
				if doomed(topic, partition, c) {
					records = append(records, record.Record{Key: g.offsetKey(topic, partition)})
				}
			}
		}
	}
	return sortedTombstones(records)
}

func sortedTombstones(records []record.Record) []record.Record {
	slices.SortFunc(records, func(a, b record.Record) int {
		return cmp.Or(cmp.Compare(a.Key.Name, b.Key.Name), cmp.Compare(a.Key.Partition, b.Key.Partition))
	})
	return slices.Compact(records)
}
