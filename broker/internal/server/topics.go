package server

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/store"
)

var errNamedTwice = refuse.With(kerr.InvalidRequest, "the request names this more than once")

func (c call) createTopics(req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	resp := &kmsg.CreateTopicsResponse{Topics: make([]kmsg.CreateTopicsResponseTopic, len(req.Topics))}
	twice := repeated(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	var specs []store.Spec
	var pending []*kmsg.CreateTopicsResponseTopic
	for i, t := range req.Topics {
		result := &resp.Topics[i]
		result.Default()
		result.Topic = t.Topic
		spec, err := c.specFor(t)
		if twice[t.Topic] {
			err = errNamedTwice
		}
		if result.ErrorCode, result.ErrorMessage = refuse.Fields(err); err == nil {
			specs, pending = append(specs, spec), append(pending, result)
		}
	}
	created, errs := c.Topics.Create(specs, req.ValidateOnly)
	for i, result := range pending {
		if result.ErrorCode, result.ErrorMessage = refuse.Fields(errs[i]); errs[i] != nil {
			continue
		}
		result.TopicID, result.NumPartitions, result.ReplicationFactor = created[i].ID, int32(len(created[i].Partitions)), 1
		for _, setting := range c.Settings.Store.TopicDefaults.Describe(created[i].Overrides) {
			result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{
				Name: setting.Name, Value: new(setting.Value()), Source: int8(setting.Layers[0].Source),
			})
		}
	}
	return resp
}

func (c call) specFor(t kmsg.CreateTopicsRequestTopic) (store.Spec, error) {
	spec := store.Spec{Name: t.Topic, Partitions: t.NumPartitions, Overrides: map[string]string{}}
	for _, setting := range t.Configs {
		if setting.Value == nil {
			return spec, refuse.With(kerr.InvalidConfig, "the setting %q has no value", setting.Name)
		}
		spec.Overrides[setting.Name] = *setting.Value
	}
	switch {
	case len(t.ReplicaAssignment) > 0:
		spec.Partitions = int32(len(t.ReplicaAssignment))
		return spec, c.checkAssignment(t)
	case t.ReplicationFactor != -1 && t.ReplicationFactor != 1:
		return spec, refuse.With(kerr.InvalidReplicationFactor, "the replication factor is %d, and this broker is one node: use 1", t.ReplicationFactor)
	case t.NumPartitions == -1:
		spec.Partitions = c.limits.DefaultPartitions
	}
	return spec, nil
}

func (c call) checkAssignment(t kmsg.CreateTopicsRequestTopic) error {
	if t.NumPartitions != -1 || t.ReplicationFactor != -1 {
		return refuse.With(kerr.InvalidRequest, "with a replica assignment, the partitions and the replication factor must be -1")
	}
	seen := make([]bool, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(seen) || seen[a.Partition] {
			return refuse.With(kerr.InvalidReplicaAssignment, "the partitions must be numbered from 0, each once")
		}
		seen[a.Partition] = true
		if err := c.checkReplicas(a.Replicas); err != nil {
			return err
		}
	}
	return nil
}

func (c call) checkReplicas(replicas []int32) error {
	if !slices.Equal(replicas, []int32{c.limits.NodeID}) {
		return refuse.With(kerr.InvalidReplicaAssignment, "the only broker is %d", c.limits.NodeID)
	}
	return nil
}

func (c call) createPartitions(req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	resp := &kmsg.CreatePartitionsResponse{Topics: make([]kmsg.CreatePartitionsResponseTopic, len(req.Topics))}
	twice := repeated(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	for i, t := range req.Topics {
		err := errNamedTwice
		if !twice[t.Topic] {
			err = c.grow(t, req.ValidateOnly)
		}
		resp.Topics[i].Topic = t.Topic
		resp.Topics[i].ErrorCode, resp.Topics[i].ErrorMessage = refuse.Fields(err)
	}
	return resp
}

func (c call) grow(t kmsg.CreatePartitionsRequestTopic, dryRun bool) error {
	if topic := c.Store.Topic(t.Topic); topic != nil && len(t.Assignment) > 0 {
		if added := int(t.Count) - len(topic.Partitions); added > 0 && added != len(t.Assignment) {
			return refuse.With(kerr.InvalidReplicaAssignment, "%d partitions are added, and %d are assigned", added, len(t.Assignment))
		}
		for _, a := range t.Assignment {
			if err := c.checkReplicas(a.Replicas); err != nil {
				return err
			}
		}
	}
	return c.Topics.Grow(t.Topic, t.Count, dryRun)
}

func (c call) deleteTopics(req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	resp := &kmsg.DeleteTopicsResponse{Topics: make([]kmsg.DeleteTopicsResponseTopic, len(req.Topics))}
	for i, t := range req.Topics {
		result := &resp.Topics[i]
		result.Topic, result.TopicID = t.Topic, t.TopicID
		topic, err := c.topicToDelete(t)
		if err == nil {
			result.Topic, result.TopicID = &topic.Name, topic.ID
			err = c.Topics.Delete(topic)
		}
		result.ErrorCode, result.ErrorMessage = refuse.Fields(err)
	}
	return resp
}

func (c call) topicToDelete(t kmsg.DeleteTopicsRequestTopic) (*store.Topic, error) {
	byID := t.TopicID != [16]byte{}
	switch {
	case !c.limits.DeleteTopics:
		return nil, refuse.With(kerr.TopicDeletionDisabled, "the broker's delete.topic.enable is false")
	case byID == (t.Topic != nil):
		return nil, refuse.With(kerr.InvalidRequest, "give either a topic's name or its id")
	case byID:
		return c.findTopic("", t.TopicID, true)
	}
	return c.findTopic(*t.Topic, t.TopicID, false)
}
