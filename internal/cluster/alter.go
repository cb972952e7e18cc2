package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicChange alters a topic. What it does not name stays as it is.
type TopicChange struct {
	Name       string
	Settings   map[string]*string // nil goes back to the broker's default
	Partitions int32              // the new total, or zero
}

// TopicState is what a TopicChange can alter. Its Settings are the topic's own.
type TopicState struct {
	Partitions int32
	Settings   Config
}

// AlterTopic has the broker check the whole change before any of it is made, and waits until it shows.
// If err is set, after still says what is known to have been changed.
func (c *Cluster) AlterTopic(ctx context.Context, change TopicChange) (before, after TopicState, err error) {
	if err := c.Writable(ctx); err != nil {
		return before, after, err
	}
	if before, err = c.alterableState(ctx, change); err != nil {
		return before, before, err
	}
	after = TopicState{Partitions: before.Partitions, Settings: maps.Clone(before.Settings)}
	grows := change.Partitions > before.Partitions
	for _, onlyCheck := range []bool{true, false} {
		if err := c.alterSettings(ctx, change, onlyCheck); err != nil {
			return before, after, err
		}
		if !onlyCheck {
			after.Settings = change.appliedTo(before.Settings)
		}
		if grows {
			if err := c.addPartitions(ctx, change, onlyCheck); err != nil {
				return before, after, err
			}
		}
	}
	after.Partitions = max(before.Partitions, change.Partitions)
	c.awaitState(ctx, change, after)
	return before, after, nil
}

func (t TopicChange) appliedTo(settings Config) Config {
	out := Config{}
	maps.Copy(out, settings)
	for key, value := range t.Settings {
		if delete(out, key); value != nil {
			out[key] = *value
		}
	}
	return out
}

func (c *Cluster) alterableState(ctx context.Context, change TopicChange) (state TopicState, err error) {
	topic, err := c.FindTopic(ctx, change.Name)
	if err == nil {
		err = TopicError(topic)
	}
	if err != nil {
		return state, err
	}
	switch state.Partitions = int32(len(topic.Partitions)); {
	case change.Partitions > 0 && change.Partitions < state.Partitions:
		return state, fmt.Errorf("topic %q has %d partitions, and Kafka cannot take any away", change.Name, state.Partitions)
	case change.Partitions > state.Partitions && topic.IsInternal:
		return state, fmt.Errorf("topic %q holds the cluster's own state, which more partitions would misplace", change.Name)
	case len(change.Settings) == 0:
		return state, nil
	}
	own := c.TopicOverrides(ctx, []string{change.Name})[change.Name]
	state.Settings = own.Value
	return state, topicRefusal(change.Name, own.Err, "")
}

func (c *Cluster) alterSettings(ctx context.Context, change TopicChange, onlyCheck bool) error {
	var configs []kadm.AlterConfig
	for _, key := range slices.Sorted(maps.Keys(change.Settings)) {
		config := kadm.AlterConfig{Op: kadm.SetConfig, Name: key, Value: change.Settings[key]}
		if config.Value == nil {
			config.Op = kadm.DeleteConfig
		}
		configs = append(configs, config)
	}
	if len(configs) == 0 {
		return nil
	}
	alter := kadm.NewClient(c.client).AlterTopicConfigs
	if onlyCheck {
		alter = kadm.NewClient(c.client).ValidateAlterTopicConfigs
	}
	results, err := alter(ctx, configs, change.Name)
	if err != nil {
		return c.unanswered("settings", change.Name, onlyCheck, err)
	}
	result, err := results.On(change.Name, nil)
	if err == nil {
		err = result.Err
	}
	return topicRefusal(change.Name, err, result.ErrMessage)
}

func (c *Cluster) addPartitions(ctx context.Context, change TopicChange, onlyCheck bool) error {
	grow := kadm.NewClient(c.client).UpdatePartitions
	if onlyCheck {
		grow = kadm.NewClient(c.client).ValidateUpdatePartitions
	}
	results, err := grow(ctx, int(change.Partitions), change.Name)
	if err != nil {
		return c.unanswered("partitions", change.Name, onlyCheck, err)
	}
	result, err := results.On(change.Name, nil)
	if err == nil {
		err = result.Err
	}
	return topicRefusal(change.Name, err, result.ErrMessage)
}

func (c *Cluster) unanswered(what, topic string, onlyCheck bool, err error) error {
	if onlyCheck {
		return fmt.Errorf("topic %q was not changed: %w", topic, c.opts.Explain(err))
	}
	return fmt.Errorf("the %s of topic %q may or may not have been changed: %w", what, topic, c.opts.Explain(err))
}

// awaitState keeps the next command of a script from seeing the old state. The change stands whatever comes of it.
func (c *Cluster) awaitState(ctx context.Context, change TopicChange, want TopicState) {
	_, _ = c.awaitTopic(ctx, change.Name, 2*time.Second, func(t kmsg.MetadataResponseTopic) bool {
		leaderless := func(p kmsg.MetadataResponseTopicPartition) bool { return p.ErrorCode == kerr.LeaderNotAvailable.Code }
		return len(t.Partitions) >= int(want.Partitions) && !slices.ContainsFunc(t.Partitions, leaderless) &&
			(len(change.Settings) == 0 || maps.Equal(c.TopicOverrides(ctx, []string{change.Name})[change.Name].Value, want.Settings))
	})
}
