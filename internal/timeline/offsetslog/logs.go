package offsetslog

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// facts asks a cluster for what a timeline.EventFinder needs beside a group's records.
func facts(ctx context.Context, c *cluster.Cluster, now time.Time) timeline.Facts {
	topics := map[string]cluster.Result[cluster.Topic]{}
	return timeline.Facts{
		OffsetRetention: sync.OnceValue(func() time.Duration { return offsetRetention(ctx, c) }),
		Ends: func(partitions []cluster.Partition, at time.Time) map[cluster.Partition]int64 {
			return endsAt(ctx, c, partitions, at, now)
		},
		TopicGone: func(name string, id [16]byte) bool {
			topic, asked := topics[name]
			if !asked {
				m, _ := c.Metadata(ctx, name) // With no answer, it is not known to be gone.
				topic = m.Topics[name]
				topics[name] = topic
			}
			none := [16]byte{}
			return errors.Is(topic.Err, kerr.UnknownTopicOrPartition) || id != none && topic.Value.ID != none && topic.Value.ID != id
		},
	}
}

func offsetRetention(ctx context.Context, c *cluster.Cluster) time.Duration {
	const setting = "offsets.retention.minutes"
	m, err := c.Metadata(ctx)
	if err != nil || len(m.Brokers) == 0 {
		return 0
	}
	broker := m.Brokers[0].ID
	minutes, _ := c.BrokerConfigs(ctx, []int32{broker}, setting)[broker].Value.Int(setting)
	return time.Duration(min(minutes, math.MaxInt64/int64(time.Minute))) * time.Minute
}

// endsAt takes the first record dated after a time for the end that the log had then. With
// none, or one dated in the future, the present end is still a bound.
func endsAt(ctx context.Context, c *cluster.Cluster, partitions []cluster.Partition, at, now time.Time) map[cluster.Partition]int64 {
	ends := make(map[cluster.Partition]int64, len(partitions))
	var rest []cluster.Partition
	for p, r := range c.OffsetsAt(ctx, partitions, at.Add(time.Millisecond)) {
		if r.Err == nil && r.Value != nil && !r.Value.Time.After(now) {
			ends[p] = r.Value.Offset
		} else {
			rest = append(rest, p)
		}
	}
	for p, r := range c.HighWatermarks(ctx, rest) {
		if r.Err == nil {
			ends[p] = r.Value
		}
	}
	return ends
}

func topicNames(ctx context.Context, c *cluster.Cluster) map[[16]byte]string {
	topics, _ := c.DescribeTopics(ctx) // Without them, a bound on repeats is only looser.
	names := make(map[[16]byte]string, len(topics))
	for _, t := range topics {
		names[t.TopicID] = *t.Topic
	}
	return names
}
