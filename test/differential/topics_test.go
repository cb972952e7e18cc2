package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topic is what the script knows of a topic. A deleted one keeps its last id.
type topic struct {
	name       string
	id         [16]byte
	partitions int32
	starts     map[int32]int64 // as DeleteRecords has left them
}

type partition struct {
	*topic
	index int32
}

func (p partition) String() string { return fmt.Sprintf("%s:%d", p.name, p.index) }

// anyPartition usually picks one that exists, and favours few so that steps meet.
func (s *script) anyPartition() partition {
	t := rarely(s, 3, s.topics[0], s.topics[1])
	return partition{t, rarely(s, 4, 0, 1, 1, 1, t.partitions-1, t.partitions)}
}

func (s *script) topicName(name string, id [16]byte) string {
	if i := slices.IndexFunc(s.topics, func(t *topic) bool { return t.id == id }); name == "" && i >= 0 {
		return s.topics[i].name
	}
	return name
}

func (s *script) setUpTopics() {
	s.topics = []*topic{{name: s.name + "-a"}, {name: s.name + "-b"}}
	barrier := &topic{name: s.name + "-barrier"}
	for _, t := range append([]*topic{barrier}, s.topics...) {
		s.createTopic(t, 2)
		s.awaitTopic(t)
	}
	s.barrier()
}

func (s *script) changeTopic() {
	t := pick(s, s.topics...)
	switch {
	case t.partitions == 0 && !s.chance(4), s.chance(6):
		s.createTopic(t, rarely(s, 6, 1+s.rng.Int32N(4), 0, -2))
	case s.chance(2):
		s.growTopic(t, t.partitions+rarely(s, 4, int32(1), 0, -1))
	default:
		s.deleteTopic(t)
	}
	s.awaitTopic(t)
	s.barrier()
}

func (s *script) createTopic(t *topic, partitions int32) {
	req := &kmsg.CreateTopicsRequest{
		Version: s.version(kmsg.CreateTopics), TimeoutMillis: 30_000,
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: t.name, NumPartitions: partitions, ReplicationFactor: 1}},
	}
	code := send[*kmsg.CreateTopicsResponse](s, req).Topics[0].ErrorCode
	s.say("CreateTopics v%d %s with %d: %s", req.Version, t.name, partitions, outcome(code))
	if code == 0 {
		t.partitions, t.starts = partitions, map[int32]int64{}
	}
}

func (s *script) growTopic(t *topic, partitions int32) {
	req := &kmsg.CreatePartitionsRequest{
		Version: s.version(kmsg.CreatePartitions), TimeoutMillis: 30_000,
		Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.name, Count: partitions}},
	}
	code := send[*kmsg.CreatePartitionsResponse](s, req).Topics[0].ErrorCode
	s.say("CreatePartitions v%d %s to %d: %s", req.Version, t.name, partitions, outcome(code))
	if code == 0 {
		t.partitions = partitions
	}
}

func (s *script) deleteTopic(t *topic) {
	req := &kmsg.DeleteTopicsRequest{
		Version: s.version(kmsg.DeleteTopics), TimeoutMillis: 30_000, TopicNames: []string{t.name},
		Topics: []kmsg.DeleteTopicsRequestTopic{pick(s, kmsg.DeleteTopicsRequestTopic{Topic: &t.name}, kmsg.DeleteTopicsRequestTopic{TopicID: t.id})},
	}
	code := send[*kmsg.DeleteTopicsResponse](s, req).Topics[0].ErrorCode
	s.say("DeleteTopics v%d %s: %s", req.Version, t.name, outcome(code))
	if code == 0 {
		t.partitions = 0
	}
}

func (s *script) awaitTopic(t *topic) {
	s.until("the metadata of "+t.name, func() bool {
		req := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}}
		got := send[*kmsg.MetadataResponse](s, req).Topics[0]
		if got.ErrorCode != 0 {
			return t.partitions == 0 && got.ErrorCode == kerr.UnknownTopicOrPartition.Code
		}
		t.id = got.TopicID
		return len(got.Partitions) == int(t.partitions)
	})
}

// barrier waits until the logs and the coordinators have caught up with the metadata
// seen so far. Kafka applies changes in order, so it is enough to see a later one.
func (s *script) barrier() {
	s.barriers++
	name, value := s.name+"-barrier", fmt.Sprint(1_000_000+s.barriers)
	send[*kmsg.IncrementalAlterConfigsResponse](s, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: &value}},
		}},
	})
	s.until("a change of settings", func() bool {
		configs := send[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{
			Version: 1,
			Resources: []kmsg.DescribeConfigsRequestResource{
				{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{"retention.ms"}},
			},
		}).Resources[0].Configs
		return len(configs) == 1 && *configs[0].Value == value
	})
	s.flushGroup()
}
