package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/text"
)

// BrokerDefault leaves a new topic's partitions or replication factor to the broker.
const BrokerDefault = -1

// NewTopic is a topic to create.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Settings          map[string]*string
	// IfNotExists accepts a topic that exists, whatever its layout.
	IfNotExists bool
}

// CreateTopic waits until the partitions have leaders or ctx ends, so that the next command of a
// script can use the topic.
func (c *Cluster) CreateTopic(ctx context.Context, t NewTopic) (layout kmsg.MetadataResponseTopic, created bool, err error) {
	if err := c.Writable(ctx); err != nil {
		return layout, false, err
	}
	if t, err = c.withDefaultLayout(ctx, t); err != nil {
		return layout, false, err
	}
	results, err := kadm.NewClient(c.client).CreateTopics(ctx, t.Partitions, t.ReplicationFactor, t.Settings, t.Name)
	if err != nil {
		return layout, false, fmt.Errorf("topic %q may or may not have been created: %w", t.Name, c.opts.Explain(err))
	}
	result, err := results.On(t.Name, nil)
	if err == nil {
		err = result.Err
	}
	existed := t.IfNotExists && errors.Is(err, kerr.TopicAlreadyExists)
	if err != nil && !existed {
		return layout, false, topicRefusal(t.Name, err, result.ErrMessage)
	}
	layout, err = c.awaitTopic(ctx, t.Name, math.MaxInt64, func(t kmsg.MetadataResponseTopic) bool {
		leaderless := func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }
		return !kerr.IsRetriable(kerr.ErrorForCode(t.ErrorCode)) && (existed || !slices.ContainsFunc(t.Partitions, leaderless))
	})
	if err == nil {
		err = kerr.ErrorForCode(layout.ErrorCode)
	}
	if err != nil {
		err = fmt.Errorf("topic %q exists, but cannot be read yet: %w", t.Name, c.opts.Explain(err))
	}
	return layout, !existed, err
}

// DeleteTopics deletes in order of name. If one of the topics is missing, forbidden or Kafka's
// own, it deletes none and returns err.
func (c *Cluster) DeleteTopics(ctx context.Context, names ...string) (deleted []string, failures []error, err error) {
	if len(names) == 0 { // which would describe all topics
		return nil, nil, nil
	}
	if err := c.Writable(ctx); err != nil {
		return nil, nil, err
	}
	topics, err := c.DescribeTopics(ctx, names...)
	if err != nil {
		return nil, nil, c.opts.Explain(err)
	}
	for _, t := range topics {
		if t.IsInternal {
			return nil, nil, fmt.Errorf("topic %q holds the cluster's own state; nothing was deleted", *t.Topic)
		}
		if t.ErrorCode != 0 && t.ErrorCode != kerr.LeaderNotAvailable.Code {
			return nil, nil, fmt.Errorf("%w; nothing was deleted", TopicError(t))
		}
	}
	for _, t := range topics {
		if err := c.deleteTopic(ctx, *t.Topic, t.TopicID); err != nil {
			failures = append(failures, err)
		} else {
			deleted = append(deleted, *t.Topic)
		}
	}
	return deleted, failures, nil
}

func (c *Cluster) deleteTopic(ctx context.Context, name string, id [16]byte) error {
	results, err := kadm.NewClient(c.client).DeleteTopics(ctx, name)
	if err != nil {
		return fmt.Errorf("topic %q may or may not have been deleted: %w", name, c.opts.Explain(err))
	}
	result, err := results.On(name, nil)
	if err == nil {
		err = result.Err
	}
	if err != nil {
		return topicRefusal(name, err, result.ErrMessage)
	}
	// The deletion stands whatever comes of this wait, which only keeps the next command of a
	// script from still seeing the topic.
	_, _ = c.awaitTopic(ctx, name, 2*time.Second, func(t kmsg.MetadataResponseTopic) bool { return TopicIsMissing(t) || t.TopicID != id })
	return nil
}

// FindTopic describes one topic, and allows half a second for one that was only just created.
func (c *Cluster) FindTopic(ctx context.Context, name string) (kmsg.MetadataResponseTopic, error) {
	return c.awaitTopic(ctx, name, 500*time.Millisecond, func(t kmsg.MetadataResponseTopic) bool { return !TopicIsMissing(t) })
}

// awaitTopic describes a topic until settled accepts the answer or the limit passes, and returns
// the last answer. Brokers learn of a change to a topic a moment after it is confirmed.
func (c *Cluster) awaitTopic(ctx context.Context, name string, limit time.Duration, settled func(kmsg.MetadataResponseTopic) bool) (kmsg.MetadataResponseTopic, error) {
	for start := time.Now(); ; {
		topics, err := c.DescribeTopics(ctx, name)
		if err != nil {
			return kmsg.MetadataResponseTopic{}, err
		}
		if settled(topics[0]) || time.Since(start) > limit {
			return topics[0], nil
		}
		select {
		case <-ctx.Done():
			return topics[0], nil
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// TopicIsMissing reports whether a topic was described as not existing.
func TopicIsMissing(t kmsg.MetadataResponseTopic) bool {
	return t.ErrorCode == kerr.UnknownTopicOrPartition.Code
}

// TopicError says why a topic could not be described, or is nil.
func TopicError(t kmsg.MetadataResponseTopic) error {
	return topicRefusal(*t.Topic, kerr.ErrorForCode(t.ErrorCode), "")
}

// topicRefusal words an error, with the broker's own message where it gave one.
func topicRefusal(name string, err error, message string) error {
	var refusal *kerr.Error
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %q does not exist", name)
	case errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("topic %q already exists", name)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("topic %q: not authorized (%s)", name, kerr.TopicAuthorizationFailed.Message)
	case message != "" && errors.As(err, &refusal):
		return fmt.Errorf("topic %q: %s (%s)", name, text.Safe(message), refusal.Message)
	}
	return fmt.Errorf("topic %q: %w", name, err)
}
