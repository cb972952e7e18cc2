package server

import (
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
)

func (c call) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: c.limits.NodeID, Host: c.advertised.Host, Port: c.advertised.Port}}
	resp.ClusterID, resp.ControllerID = new(c.Store.ClusterID()), c.limits.NodeID
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = allClusterOperations
	}
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		all := c.Store.Topics()
		resp.Topics = make([]kmsg.MetadataResponseTopic, 0, len(all))
		for _, topic := range all {
			resp.Topics = append(resp.Topics, c.describeTopic(req, topic))
		}
		return resp
	}
	mayCreate := c.limits.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation)
	described := map[*store.Topic]bool{}
	for _, want := range req.Topics {
		topic, err := c.topicForMetadata(want, mayCreate)
		if err != nil {
			missing := kmsg.NewMetadataResponseTopic()
			missing.ErrorCode, missing.Topic, missing.TopicID = refuse.Code(err), want.Topic, want.TopicID
			resp.Topics = append(resp.Topics, missing)
		} else if !described[topic] {
			described[topic], resp.Topics = true, append(resp.Topics, c.describeTopic(req, topic))
		}
	}
	return resp
}

func (c call) topicForMetadata(want kmsg.MetadataRequestTopic, mayCreate bool) (*store.Topic, error) {
	if want.TopicID != [16]byte{} || want.Topic == nil {
		return c.findTopic("", want.TopicID, true)
	}
	name := *want.Topic
	topic, err := c.findTopic(name, [16]byte{}, false)
	if err == nil {
		return topic, nil
	}
	if invalid := store.CheckName(name); invalid != nil {
		return nil, invalid
	}
	if !mayCreate {
		return nil, err
	}
	if topic, err = c.Topics.Ensure(store.Spec{Name: name, Partitions: c.limits.DefaultPartitions}); err != nil {
		c.warn("A topic cannot be created for a client", "topic", name, "error", err)
	}
	if errors.Is(err, kerr.KafkaStorageError) {
		return nil, kerr.LeaderNotAvailable // clients retry this one
	}
	return topic, err
}

func (c call) describeTopic(req *kmsg.MetadataRequest, topic *store.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = &topic.Name, topic.ID, topics.IsInternal(topic.Name)
	if req.IncludeTopicAuthorizedOperations {
		described.AuthorizedOperations = allTopicOperations
	}
	described.Partitions = c.describePartitions(len(topic.Partitions))
	return described
}

// describePartitions returns a list that is not to be changed. On one node, partitions differ only
// in their numbers, so all replies share one list.
func (s *Server) describePartitions(count int) []kmsg.MetadataResponseTopicPartition {
	s.partitionsMu.Lock()
	defer s.partitionsMu.Unlock()
	if len(s.partitions) < count {
		self := []int32{s.limits.NodeID}
		s.partitions = slices.Grow(s.partitions, count-len(s.partitions))
		for i := len(s.partitions); i < count; i++ {
			s.partitions = append(s.partitions, kmsg.MetadataResponseTopicPartition{
				Partition: int32(i), Leader: s.limits.NodeID, LeaderEpoch: batch.LeaderEpoch, Replicas: self, ISR: self,
			})
		}
	}
	return s.partitions[:count:count]
}

func (c call) findCoordinator(req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	found := kmsg.FindCoordinatorResponseCoordinator{NodeID: c.limits.NodeID, Host: c.advertised.Host, Port: c.advertised.Port}
	if err := c.prepareCoordinator(req.CoordinatorType); err != nil {
		found = kmsg.FindCoordinatorResponseCoordinator{NodeID: -1, Port: -1}
		found.ErrorCode, found.ErrorMessage = refuse.Fields(err)
	}
	resp := &kmsg.FindCoordinatorResponse{
		ErrorCode: found.ErrorCode, ErrorMessage: found.ErrorMessage, NodeID: found.NodeID, Host: found.Host, Port: found.Port,
	}
	for _, found.Key = range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, found)
	}
	return resp
}

// prepareCoordinator creates a coordinator's topic at the moment that Kafka does.
func (c call) prepareCoordinator(kind int8) error {
	logs := []string{topics.ConsumerOffsets, topics.TransactionState}
	if kind < 0 || int(kind) >= len(logs) {
		return refuse.With(kerr.InvalidRequest, "only consumer groups and transactions have a coordinator: share groups are not supported")
	}
	if _, err := c.Topics.Ensure(store.Spec{Name: logs[kind]}); err != nil {
		return refuse.With(kerr.CoordinatorNotAvailable, "%v", err)
	}
	return nil
}

func (c call) describeCluster(req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	const brokerEndpoints = 1
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != brokerEndpoints {
		resp.ErrorCode, resp.ErrorMessage = refuse.Fields(refuse.With(kerr.MismatchedEndpointType, "this is a broker, and there are no controllers"))
		return resp
	}
	resp.ClusterID, resp.ControllerID = c.Store.ClusterID(), c.limits.NodeID
	resp.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: c.limits.NodeID, Host: c.advertised.Host, Port: c.advertised.Port}}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = allClusterOperations
	}
	return resp
}

func (c call) describeLogDirs(req *kmsg.DescribeLogDirsRequest) *kmsg.DescribeLogDirsResponse {
	wanted := map[string][]int32{}
	for _, t := range req.Topics {
		wanted[t.Topic] = append(wanted[t.Topic], t.Partitions...)
	}
	dir := kmsg.DescribeLogDirsResponseDir{Dir: c.Store.Dir.Path(".")}
	add := func(p *store.Partition) bool {
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != p.Topic() {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: p.Topic()})
		}
		sizes := &dir.Topics[len(dir.Topics)-1]
		sizes.Partitions = append(sizes.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: p.Index(), Size: p.Size()})
		return true
	}
	if req.Topics == nil {
		c.Store.Partitions(add)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		topic := c.Store.Topic(name)
		slices.Sort(wanted[name])
		for _, index := range slices.Compact(wanted[name]) {
			if p := topic.Partition(index); p != nil {
				add(p)
			}
		}
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{dir}}
}
