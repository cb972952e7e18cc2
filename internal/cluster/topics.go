package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// OffsetsTopic is where coordinators keep commits.
const OffsetsTopic = "__consumer_offsets"

// Topic is a topic's identity and layout.
type Topic struct {
	Name    string
	ID      [16]byte // zero before Kafka 2.8
	Leaders []int32  // by partition; -1 where there is none
}

// Partitions lists the topic's partitions in order.
func (t Topic) Partitions() []Partition {
	out := make([]Partition, len(t.Leaders))
	for i := range out {
		out[i] = Partition{Topic: t.Name, ID: int32(i)}
	}
	return out
}

// Metadata is one broker's account of the cluster.
type Metadata struct {
	ClusterID string
	Brokers   []Broker
	// A missing topic has the error kerr.UnknownTopicOrPartition.
	Topics map[string]Result[Topic]
}

// Metadata reads the cluster's id, its brokers and the named topics, if any.
func (c *Cluster) Metadata(ctx context.Context, topics ...string) (Metadata, error) {
	topics = distinct(topics)
	resp, err := sendAny[*kmsg.MetadataResponse](ctx, c, func() kmsg.Request {
		req := kmsg.NewPtrMetadataRequest()
		req.AllowAutoTopicCreation = false
		req.Topics = make([]kmsg.MetadataRequestTopic, len(topics))
		for i := range topics {
			req.Topics[i].Topic = &topics[i]
		}
		return req
	})
	if err != nil {
		return Metadata{}, err
	}
	if err := c.checkID(deref(resp.ClusterID)); err != nil {
		return Metadata{}, err
	}
	m := Metadata{ClusterID: deref(resp.ClusterID), Topics: make(answers[string, Topic], len(topics))}
	for _, b := range resp.Brokers {
		m.Brokers = append(m.Brokers, Broker{ID: b.NodeID, Host: b.Host, Port: b.Port, Rack: deref(b.Rack)})
	}
	slices.SortFunc(m.Brokers, func(a, b Broker) int { return int(a.ID - b.ID) })
	for _, t := range resp.Topics {
		m.Topics[deref(t.Topic)] = Result[Topic]{Value: topicFrom(t), Err: kerr.ErrorForCode(t.ErrorCode)}
	}
	fillGaps(m.Topics, topics, nil)
	c.remember(m)
	return m, nil
}

func topicFrom(t kmsg.MetadataResponseTopic) Topic {
	topic := Topic{Name: deref(t.Topic), ID: t.TopicID, Leaders: slices.Repeat([]int32{-1}, len(t.Partitions))}
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(topic.Leaders) {
			topic.Leaders[p.Partition] = p.Leader
		}
	}
	return topic
}

func (c *Cluster) remember(m Metadata) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.id = m.ClusterID
	for _, b := range m.Brokers {
		c.brokers[b.ID] = b
	}
	for name, t := range m.Topics {
		if t.Err == nil {
			c.topics[name] = t.Value
		} else {
			delete(c.topics, name)
		}
	}
}

// leaders routes partitions to their leaders.
func (c *Cluster) leaders(ctx context.Context, partitions []Partition, afresh bool) answers[Partition, int32] {
	out := make(answers[Partition, int32], len(partitions))
	unknown := map[string]bool{}
	c.mu.Lock()
	for _, p := range partitions {
		if leader := leaderOf(c.topics[p.Topic], p.ID); leader.Err == nil && !afresh {
			out[p] = leader
		} else {
			unknown[p.Topic] = true
		}
	}
	c.mu.Unlock()
	if len(unknown) == 0 {
		return out
	}
	m, err := c.Metadata(ctx, slices.Collect(maps.Keys(unknown))...)
	for _, p := range partitions {
		switch topic, ok := m.Topics[p.Topic]; {
		case topic.Err != nil:
			out[p] = Result[int32]{Err: topic.Err}
		case ok:
			out[p] = leaderOf(topic.Value, p.ID)
		}
	}
	return fillGaps(out, partitions, err)
}

func leaderOf(t Topic, partition int32) Result[int32] {
	switch {
	case partition < 0 || int(partition) >= len(t.Leaders):
		return Result[int32]{Err: kerr.UnknownTopicOrPartition}
	case t.Leaders[partition] < 0:
		return Result[int32]{Err: kerr.LeaderNotAvailable}
	}
	return Result[int32]{Value: t.Leaders[partition]}
}

// Config holds settings by their Kafka names.
type Config map[string]string

// Int returns a numeric setting, if the broker gave it.
func (c Config) Int(name string) (int64, bool) {
	n, err := strconv.ParseInt(c[name], 10, 64)
	return n, err == nil
}

// CleanupPolicy is the setting that says whether a topic is compacted.
const CleanupPolicy = "cleanup.policy"

// Compacts reports whether a topic's CleanupPolicy includes compaction.
func (c Config) Compacts() bool { return strings.Contains(c[CleanupPolicy], "compact") }

// OnlyCompacts reports whether a topic loses records by compaction alone, and never by retention.
func (c Config) OnlyCompacts() bool {
	return c.Compacts() && !strings.Contains(c[CleanupPolicy], "delete")
}

// TopicConfigs reads the named settings of each topic, defaults included.
func (c *Cluster) TopicConfigs(ctx context.Context, topics []string, names ...string) map[string]Result[Config] {
	out := make(answers[string, Config], len(topics))
	if len(topics) == 0 {
		return out
	}
	resp, err := sendAny[*kmsg.DescribeConfigsResponse](ctx, c, func() kmsg.Request {
		return configRequest(kmsg.ConfigResourceTypeTopic, distinct(topics), names)
	})
	if err == nil {
		for _, r := range resp.Resources {
			out[r.ResourceName] = configFrom(r)
		}
	}
	return fillGaps(out, topics, err)
}

// BrokerConfigs reads the named settings of each broker.
func (c *Cluster) BrokerConfigs(ctx context.Context, brokers []int32, names ...string) map[int32]Result[Config] {
	return scatter(ctx, c, brokers, themselves, func(ctx context.Context, broker int32, _ []int32, out answers[int32, Config]) error {
		req := configRequest(kmsg.ConfigResourceTypeBroker, []string{strconv.Itoa(int(broker))}, names)
		resp, err := send[*kmsg.DescribeConfigsResponse](ctx, c, broker, req)
		if err == nil && len(resp.Resources) == 1 {
			out[broker] = configFrom(resp.Resources[0])
		}
		return err
	})
}

func configRequest(kind kmsg.ConfigResourceType, resources, names []string) kmsg.Request {
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, resource := range resources {
		req.Resources = append(req.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kind, ResourceName: resource, ConfigNames: names})
	}
	return req
}

func configFrom(r kmsg.DescribeConfigsResponseResource) Result[Config] {
	config := make(Config, len(r.Configs))
	for _, entry := range r.Configs {
		if entry.Value != nil {
			config[entry.Name] = *entry.Value
		}
	}
	return Result[Config]{Value: config, Err: kerr.ErrorForCode(r.ErrorCode)}
}
