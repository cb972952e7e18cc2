package group

import (
	"math"
	"time"
)

// Settings are the broker's settings for groups and their offsets.
type Settings struct {
	OffsetsPartitions             int32         // offsets.topic.num.partitions
	OffsetsRetention              time.Duration // offsets.retention.minutes
	OffsetsRetentionCheckInterval time.Duration // offsets.retention.check.interval.ms
	OffsetMetadataMaxBytes        int           // offset.metadata.max.bytes

	MinSessionTimeout     time.Duration // group.min.session.timeout.ms
	MaxSessionTimeout     time.Duration // group.max.session.timeout.ms
	InitialRebalanceDelay time.Duration // group.initial.rebalance.delay.ms
	MaxSize               int           // group.max.size

	ConsumerSessionTimeout     time.Duration // group.consumer.session.timeout.ms
	ConsumerHeartbeatInterval  time.Duration // group.consumer.heartbeat.interval.ms
	ConsumerAssignmentInterval time.Duration // group.consumer.assignment.interval.ms
	ConsumerMaxSize            int           // group.consumer.max.size

	MaxGroups    int // max.groups, which Kafka lacks
	MaxUnusedIDs int // member ids that one group has handed out and not seen again; it has no setting
}

// DefaultSettings returns Kafka's defaults.
func DefaultSettings() Settings {
	return Settings{
		OffsetsPartitions:             50,
		OffsetsRetention:              7 * 24 * time.Hour,
		OffsetsRetentionCheckInterval: 10 * time.Minute,
		OffsetMetadataMaxBytes:        4096,
		MinSessionTimeout:             6 * time.Second,
		MaxSessionTimeout:             30 * time.Minute,
		InitialRebalanceDelay:         3 * time.Second,
		MaxSize:                       math.MaxInt32,
		ConsumerSessionTimeout:        45 * time.Second,
		ConsumerHeartbeatInterval:     5 * time.Second,
		ConsumerAssignmentInterval:    time.Second,
		ConsumerMaxSize:               math.MaxInt32,
		MaxGroups:                     100_000,
		MaxUnusedIDs:                  10_000,
	}
}
