package differential

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// anyGroup is nearly always the script's group. The other never exists.
func (s *script) anyGroup() string { return rarely(s, 12, s.name, s.name+"-missing") }

// flushGroup waits for the records that Kafka writes after it has answered.
func (s *script) flushGroup() {
	send[*kmsg.OffsetFetchResponse](s, &kmsg.OffsetFetchRequest{Version: 7, Group: s.name, RequireStable: true})
}

// anyCommitter is an operator, or a client of either protocol that has been in the group.
func (s *script) anyCommitter() (identity, string) {
	candidates := []identity{{generation: -1}}
	for _, m := range s.members {
		if m.id != "" {
			candidates = append(candidates, m.identity)
		}
	}
	for _, c := range s.consumers {
		if c.generation > 0 {
			candidates = append(candidates, c.identity)
		}
	}
	return s.claim(pick(s, candidates...))
}

// somePartitions picks one partition of each of one or two topics.
func (s *script) somePartitions() []partition {
	first, second := s.anyPartition(), s.anyPartition()
	if first.topic == second.topic {
		return []partition{first}
	}
	return []partition{first, second}
}

func (s *script) anyMetadata() *string {
	return rarely(s, 4, nil, new(""), new("note"), new("note"), new(strings.Repeat("é", 4096)), new(strings.Repeat("x", 4097)))
}

func (s *script) commit() {
	who, described := s.anyCommitter()
	req := &kmsg.OffsetCommitRequest{
		Version: s.versionFrom(kmsg.OffsetCommit, pick(s, int16(0), 9)), Group: s.name,
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation, RetentionTimeMillis: pick(s, int64(-1), 86_400_000),
	}
	var asked, results []string
	for _, p := range s.somePartitions() {
		c := kmsg.OffsetCommitRequestTopicPartition{
			Partition: p.index, Offset: s.rng.Int64N(100) - 2, LeaderEpoch: s.rng.Int32N(4) - 1, Metadata: s.anyMetadata(),
		}
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.name, TopicID: p.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{c}})
		asked = append(asked, fmt.Sprintf("%s@%d %.8s", p, c.Offset, show(c.Metadata)))
	}
	for _, t := range send[*kmsg.OffsetCommitResponse](s, req).Topics {
		for _, p := range t.Partitions {
			results = append(results, fmt.Sprintf("%s:%d %s", s.topicName(t.Topic, t.TopicID), p.Partition, outcome(p.ErrorCode)))
		}
	}
	s.say("OffsetCommit v%d %s %v: %s", req.Version, described, asked, sorted(results))
}

func (s *script) fetchOffsets() {
	req := &kmsg.OffsetFetchRequest{Version: s.version(kmsg.OffsetFetch), Group: s.anyGroup(), RequireStable: s.chance(2)}
	g := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	described := "anybody"
	if s.chance(3) {
		var who identity
		who, described = s.anyCommitter()
		g.MemberID, g.MemberEpoch = &who.id, who.generation
	}
	if req.Version < 2 || s.chance(2) {
		for _, t := range s.topics {
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.name, Partitions: []int32{0, 1, 9}})
			g.Topics = append(g.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, TopicID: t.id, Partitions: []int32{0, 1, 9}})
		}
	}
	req.Groups = []kmsg.OffsetFetchRequestGroup{g, {Group: s.name + "-other", MemberEpoch: -1}}
	resp := send[*kmsg.OffsetFetchResponse](s, req)
	var results []string
	note := func(topic string, p kmsg.OffsetFetchResponseTopicPartition) {
		results = append(results, fmt.Sprintf("%s:%d@%d/%d %.8s %s", topic, p.Partition, p.Offset, p.LeaderEpoch, show(p.Metadata), outcome(p.ErrorCode)))
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			note(t.Topic, p)
		}
	}
	for _, g := range resp.Groups {
		results = append(results, g.Group+" "+outcome(g.ErrorCode))
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				note(s.topicName(t.Topic, t.TopicID), kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	s.say("OffsetFetch v%d %s by %s, stable %t: %s %s", req.Version, req.Group, described, req.RequireStable, outcome(resp.ErrorCode), sorted(results))
}

func (s *script) deleteOffsets() {
	req := &kmsg.OffsetDeleteRequest{Group: rarely(s, 20, s.anyGroup(), "")}
	asked := s.somePartitions()
	for _, p := range asked {
		req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: p.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.index}}})
	}
	resp := send[*kmsg.OffsetDeleteResponse](s, req)
	var results []string
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			results = append(results, fmt.Sprintf("%s:%d %s", t.Topic, p.Partition, outcome(p.ErrorCode)))
		}
	}
	s.say("OffsetDelete %q %v: %s %s", req.Group, asked, outcome(resp.ErrorCode), sorted(results))
}

func (s *script) deleteGroup() {
	req := &kmsg.DeleteGroupsRequest{Version: s.version(kmsg.DeleteGroups), Groups: []string{s.anyGroup(), s.anyGroup()}}
	var results []string
	for _, g := range send[*kmsg.DeleteGroupsResponse](s, req).Groups {
		results = append(results, fmt.Sprint(g.Group, " ", outcome(g.ErrorCode), " ", show(g.ErrorMessage)))
	}
	s.say("DeleteGroups v%d %v: %s", req.Version, req.Groups, sorted(results))
}

func (s *script) listGroups() {
	req := &kmsg.ListGroupsRequest{
		Version:      s.version(kmsg.ListGroups),
		StatesFilter: rarely(s, 2, nil, []string{"stable", " EMPTY "}, []string{"PreparingRebalance", "Reconciling"}, []string{"asleep"}),
		TypesFilter:  rarely(s, 2, nil, []string{"Classic"}, []string{"consumer", "share"}, []string{"odd"}),
	}
	resp := send[*kmsg.ListGroupsResponse](s, req)
	var groups []string
	for _, g := range resp.Groups {
		if g.Group == s.name {
			groups = append(groups, fmt.Sprintf("%q %q %q", g.ProtocolType, g.GroupState, g.GroupType))
		}
	}
	s.say("ListGroups v%d %q %q: %s %v", req.Version, req.StatesFilter, req.TypesFilter, outcome(resp.ErrorCode), groups)
}
