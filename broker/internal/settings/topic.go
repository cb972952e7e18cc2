package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
)

// Topic is the settings in force for one topic. Times are in milliseconds, and a negative retention is no limit.
type Topic struct {
	Rules batch.Rules

	SegmentBytes, SegmentMillis     int64
	Delete                          bool
	RetentionBytes, RetentionMillis int64

	Compact                            bool
	MinDirtyRatio                      float64
	MinCompactionLag, MaxCompactionLag int64
	TombstoneMillis                    int64
}

const (
	minute = 60_000
	hour   = 60 * minute
	day    = 24 * hour

	// smallSegments is Kafka's undocumented way to get segments under 1 MiB, for tests.
	smallSegments = "internal.segment.bytes"
)

var codecs = map[string]batch.Codec{
	"uncompressed": batch.Uncompressed, "gzip": batch.Gzip, "snappy": batch.Snappy, "lz4": batch.LZ4, "zstd": batch.Zstd,
}

var topicDefs = []def[Topic]{
	list("cleanup.policy", "delete", []string{"compact", "delete"}, func(t *Topic, policies []string) {
		t.Delete, t.Compact = slices.Contains(policies, "delete"), slices.Contains(policies, "compact")
		t.Rules.NeedsKey = t.Compact
	}).from("log.cleanup.policy"),
	number("retention.ms", 7*day, -1, maxLong, func(t *Topic, n int64) { t.RetentionMillis = n }).
		from("log.retention.ms", synonym{"log.retention.minutes", minute}, synonym{"log.retention.hours", hour}),
	number("retention.bytes", -1, -maxLong, maxLong, func(t *Topic, n int64) { t.RetentionBytes = n }).from("log.retention.bytes"),
	number("segment.bytes", 1<<30, 1<<20, maxInt, func(t *Topic, n int64) { t.SegmentBytes = n }).from("log.segment.bytes"),
	number(smallSegments, 0, 0, maxInt, func(t *Topic, n int64) {
		if n > 0 {
			t.SegmentBytes = n
		}
	}),
	number("segment.ms", 7*day, 1, maxLong, func(t *Topic, n int64) { t.SegmentMillis = n }).
		from("log.roll.ms", synonym{"log.roll.hours", hour}),

	parsed("min.cleanable.dirty.ratio", kmsg.ConfigTypeDouble, "0.5", parseRatio, func(t *Topic, ratio float64) { t.MinDirtyRatio = ratio }).
		from("log.cleaner.min.cleanable.ratio"),
	number("min.compaction.lag.ms", 0, 0, maxLong, func(t *Topic, n int64) { t.MinCompactionLag = n }).from("log.cleaner.min.compaction.lag.ms"),
	number("max.compaction.lag.ms", maxLong, 1, maxLong, func(t *Topic, n int64) { t.MaxCompactionLag = n }).from("log.cleaner.max.compaction.lag.ms"),
	number("delete.retention.ms", day, 0, maxLong, func(t *Topic, n int64) { t.TombstoneMillis = n }).from("log.cleaner.delete.retention.ms"),

	number("max.message.bytes", 1048588, 0, maxInt, func(t *Topic, n int64) { t.Rules.MaxBytes = n }).from("message.max.bytes"),
	number("max.decompressed.message.bytes", batch.MaxInflatedBytes, 1, batch.MaxInflatedBytes, func(t *Topic, n int64) { t.Rules.MaxInflatedBytes = n }).
		from("max.decompressed.message.bytes"),
	choice("compression.type", []string{"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}, func(t *Topic, name string) {
		if codec, ok := codecs[name]; ok {
			t.Rules.Codec = &codec
		}
	}).from("compression.type"),
	choice("message.timestamp.type", []string{"CreateTime", "LogAppendTime"}, func(t *Topic, kind string) { t.Rules.AppendTime = kind == "LogAppendTime" }).
		from("log.message.timestamp.type"),
	number("message.timestamp.before.max.ms", maxLong, 0, maxLong, func(t *Topic, n int64) { t.Rules.MaxPastMillis = n }).
		from("log.message.timestamp.before.max.ms"),
	number("message.timestamp.after.max.ms", hour, 0, maxLong, func(t *Topic, n int64) { t.Rules.MaxFutureMillis = n }).
		from("log.message.timestamp.after.max.ms"),

	// Programs set these when they create topics. They are kept and described, and change nothing on this broker.
	number[Topic]("compression.gzip.level", -1, -1, 9, nil),
	number[Topic]("compression.lz4.level", 9, 1, 17, nil),
	number[Topic]("compression.zstd.level", 3, -131072, 22, nil),
	number[Topic]("file.delete.delay.ms", minute, 0, maxLong, nil),
	number[Topic]("flush.messages", maxLong, 1, maxLong, nil),
	number[Topic]("flush.ms", maxLong, 0, maxLong, nil),
	number[Topic]("index.interval.bytes", 4096, 0, maxInt, nil),
	number[Topic]("local.retention.bytes", -2, -2, maxLong, nil),
	number[Topic]("local.retention.ms", -2, -2, maxLong, nil),
	number[Topic]("min.insync.replicas", 1, 1, maxInt, nil),
	number[Topic]("segment.index.bytes", 10<<20, 4, maxInt, nil),
	number[Topic]("segment.jitter.ms", 0, 0, maxLong, nil),
	boolean[Topic]("preallocate", false, nil),
	boolean[Topic]("unclean.leader.election.enable", false, nil),
	list[Topic]("follower.replication.throttled.replicas", "", nil, nil),
	list[Topic]("leader.replication.throttled.replicas", "", nil, nil),
	choice[Topic]("remote.storage.enable", []string{"false"}, nil),
}

func parseRatio(text string) (float64, error) {
	if ratio, err := strconv.ParseFloat(text, 64); err == nil && ratio >= 0 && ratio <= 1 {
		return ratio, nil
	}
	return 0, errors.New("a number from 0 to 1")
}

// TopicDefaults holds the broker settings that topics inherit. The zero value gives Kafka's defaults.
type TopicDefaults map[string]string

// Resolve returns the settings of a topic with the given overrides, or what is wrong with those.
func (defaults TopicDefaults) Resolve(overrides map[string]string) (Topic, error) {
	for _, name := range sortedKeys(overrides) {
		if _, known := find(topicDefs, name); !known {
			return Topic{}, fmt.Errorf("there is no topic setting %q", name)
		}
	}
	var topic Topic
	for _, d := range topicDefs {
		if err := d.set(&topic, d.name, defaults.layers(d, overrides)[0].effective); err != nil {
			return Topic{}, err
		}
	}
	if topic.MinCompactionLag > topic.MaxCompactionLag {
		return Topic{}, errors.New("min.compaction.lag.ms is above max.compaction.lag.ms")
	}
	return topic, nil
}

// layers returns the values that a topic setting has been given, strongest first.
func (defaults TopicDefaults) layers(d def[Topic], overrides map[string]string) []Layer {
	var layers []Layer
	if value, ok := overrides[d.name]; ok {
		layers = append(layers, Layer{d.name, value, kmsg.ConfigSourceDynamicTopicConfig, value})
	}
	for _, s := range d.synonyms {
		if value, ok := defaults[s.name]; ok {
			layers = append(layers, Layer{s.name, value, kmsg.ConfigSourceStaticBrokerConfig, s.convert(value)})
		}
	}
	name := d.name
	if len(d.synonyms) > 0 {
		name = d.synonyms[0].name
	}
	return append(layers, Layer{name, d.fallback, kmsg.ConfigSourceDefaultConfig, d.fallback})
}

// convert leaves alone a value that is not a number, for the topic setting to refuse.
func (s synonym) convert(value string) string {
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if s.unit == 1 || err != nil || n < 0 {
		return value
	}
	return strconv.FormatInt(min(n, maxLong/s.unit)*s.unit, 10)
}

// inherited returns the topic setting to which a broker setting gives its default.
func inherited(name string) (def[Topic], synonym, bool) {
	for _, d := range topicDefs {
		for _, s := range d.synonyms {
			if s.name == name {
				return d, s, true
			}
		}
	}
	return def[Topic]{}, synonym{}, false
}

// Described is one setting as DescribeConfigs shows it.
type Described struct {
	Name string
	Type kmsg.ConfigType
	// Layers is never empty, and its first is in force.
	Layers []Layer
}

// Layer is a value from one source, under the name that it has there.
type Layer struct {
	Name, Value string
	Source      kmsg.ConfigSource
	effective   string
}

// Value returns the value in force.
func (d Described) Value() string { return strings.TrimSpace(d.Layers[0].effective) }

// Describe lists the settings of a topic with the given overrides.
func (defaults TopicDefaults) Describe(overrides map[string]string) []Described {
	described := make([]Described, 0, len(topicDefs))
	for _, d := range topicDefs {
		if _, set := overrides[d.name]; set || d.name != smallSegments {
			described = append(described, Described{d.name, d.kind, defaults.layers(d, overrides)})
		}
	}
	return described
}
