package settings

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/txn"
)

// MaxPartitionsLimit is the most that max.partitions may be.
const MaxPartitionsLimit = 1_000_000

// Broker is every setting of the broker, checked.
type Broker struct {
	Store        Store
	Server       Server
	Groups       group.Settings
	Transactions txn.Settings
	Listeners    []Listener

	// DataDir is empty unless log.dirs or log.dir is set.
	DataDir string
	// Topics are those of create.topics.
	Topics []NewTopic
	// OffsetsSegmentBytes and TransactionsSegmentBytes apply when those internal topics are created.
	OffsetsSegmentBytes, TransactionsSegmentBytes int64
	// Notices say what was ignored. They hold no setting's value.
	Notices []string

	given map[string]string
}

// Store is the settings of the logs.
type Store struct {
	TopicDefaults                   TopicDefaults
	RetentionCheck, CompactionCheck time.Duration
	ProducerExpiry                  time.Duration
	MaxPartitions, MaxProducers     int64
}

// Server is the settings of connections and requests.
type Server struct {
	NodeID                         int32
	AutoCreateTopics, DeleteTopics bool
	DefaultPartitions              int32
	MaxRequestBytes, MaxFetchBytes int64
	MaxConnections                 int64
	MaxIdle                        time.Duration
}

const (
	millis = time.Millisecond
	// internalSegmentBytes is below Kafka's 100 MiB. A start replays these topics, and only
	// segments that have rolled are compacted.
	internalSegmentBytes = 4 << 20
)

var groupDefaults = group.DefaultSettings()

var brokerDefs = []def[Broker]{
	number("broker.id", 1, -1, maxInt, func(b *Broker, n int64) { b.Server.NodeID = int32(n) }),
	number("node.id", -1, -1, maxInt, func(b *Broker, n int64) {
		if n >= 0 {
			b.Server.NodeID = int32(n)
		} else if b.Server.NodeID < 0 {
			b.Server.NodeID = 1
		}
	}),
	boolean("auto.create.topics.enable", true, func(b *Broker, on bool) { b.Server.AutoCreateTopics = on }),
	boolean("delete.topic.enable", true, func(b *Broker, on bool) { b.Server.DeleteTopics = on }),
	number("num.partitions", 1, 1, MaxPartitionsLimit, func(b *Broker, n int64) { b.Server.DefaultPartitions = int32(n) }),
	parsed("create.topics", kmsg.ConfigTypeList, "", parseNewTopics, func(b *Broker, topics []NewTopic) { b.Topics = topics }),
	parsed("log.dir", kmsg.ConfigTypeString, "", parseOneDir, (*Broker).setDataDir),
	parsed("log.dirs", kmsg.ConfigTypeString, "", parseOneDir, (*Broker).setDataDir),

	number("socket.request.max.bytes", 100<<20, 1, maxInt, func(b *Broker, n int64) { b.Server.MaxRequestBytes = n }),
	number("fetch.max.bytes", 55<<20, 1024, 1<<30, func(b *Broker, n int64) { b.Server.MaxFetchBytes = n }),
	number("max.connections", 10_000, 1, maxInt, func(b *Broker, n int64) { b.Server.MaxConnections = n }),
	number("max.partitions", 100_000, 1, MaxPartitionsLimit, func(b *Broker, n int64) { b.Store.MaxPartitions = n }),
	number("max.producer.ids", 1_000_000, 1, maxInt, func(b *Broker, n int64) { b.Store.MaxProducers = n }),
	number("max.transactional.ids", 100_000, 1, maxInt, func(b *Broker, n int64) { b.Transactions.MaxIDs = int(n) }),
	number("max.groups", int64(groupDefaults.MaxGroups), 1, maxInt, func(b *Broker, n int64) { b.Groups.MaxGroups = int(n) }),
	period("connections.max.idle.ms", 10*time.Minute, millis, -1, func(b *Broker) *time.Duration { return &b.Server.MaxIdle }),

	period("log.retention.check.interval.ms", 5*time.Minute, millis, 1, func(b *Broker) *time.Duration { return &b.Store.RetentionCheck }),
	period("log.cleaner.backoff.ms", 15*time.Second, millis, 0, func(b *Broker) *time.Duration { return &b.Store.CompactionCheck }),
	period("producer.id.expiration.ms", 24*time.Hour, millis, 1, func(b *Broker) *time.Duration { return &b.Store.ProducerExpiry }),

	number("offsets.topic.num.partitions", int64(groupDefaults.OffsetsPartitions), 1, 10_000, func(b *Broker, n int64) { b.Groups.OffsetsPartitions = int32(n) }),
	number("offsets.topic.segment.bytes", internalSegmentBytes, 1, maxInt, func(b *Broker, n int64) { b.OffsetsSegmentBytes = n }),
	number("offset.metadata.max.bytes", int64(groupDefaults.OffsetMetadataMaxBytes), 0, 1<<15-1, func(b *Broker, n int64) { b.Groups.OffsetMetadataMaxBytes = int(n) }),
	period("offsets.retention.minutes", groupDefaults.OffsetsRetention, time.Minute, 1, func(b *Broker) *time.Duration { return &b.Groups.OffsetsRetention }),
	period("offsets.retention.check.interval.ms", groupDefaults.OffsetsRetentionCheckInterval, millis, 1,
		func(b *Broker) *time.Duration { return &b.Groups.OffsetsRetentionCheckInterval }),

	period("group.initial.rebalance.delay.ms", groupDefaults.InitialRebalanceDelay, millis, 0, func(b *Broker) *time.Duration { return &b.Groups.InitialRebalanceDelay }),
	period("group.min.session.timeout.ms", groupDefaults.MinSessionTimeout, millis, 0, func(b *Broker) *time.Duration { return &b.Groups.MinSessionTimeout }),
	period("group.max.session.timeout.ms", groupDefaults.MaxSessionTimeout, millis, 1, func(b *Broker) *time.Duration { return &b.Groups.MaxSessionTimeout }),
	number("group.max.size", int64(groupDefaults.MaxSize), 1, maxInt, func(b *Broker, n int64) { b.Groups.MaxSize = int(n) }),
	period("group.consumer.session.timeout.ms", groupDefaults.ConsumerSessionTimeout, millis, 1, func(b *Broker) *time.Duration { return &b.Groups.ConsumerSessionTimeout }),
	period("group.consumer.heartbeat.interval.ms", groupDefaults.ConsumerHeartbeatInterval, millis, 1,
		func(b *Broker) *time.Duration { return &b.Groups.ConsumerHeartbeatInterval }),
	period("group.consumer.assignment.interval.ms", groupDefaults.ConsumerAssignmentInterval, millis, 0,
		func(b *Broker) *time.Duration { return &b.Groups.ConsumerAssignmentInterval }),
	number("group.consumer.max.size", int64(groupDefaults.ConsumerMaxSize), 1, maxInt, func(b *Broker, n int64) { b.Groups.ConsumerMaxSize = int(n) }),
	choice[Broker]("group.consumer.migration.policy", []string{"disabled"}, nil),

	number("transaction.state.log.num.partitions", 50, 1, 10_000, func(b *Broker, n int64) { b.Transactions.Partitions = int32(n) }),
	number("transaction.state.log.segment.bytes", internalSegmentBytes, 1, maxInt, func(b *Broker, n int64) { b.TransactionsSegmentBytes = n }),
	period("transaction.max.timeout.ms", 15*time.Minute, millis, 1, func(b *Broker) *time.Duration { return &b.Transactions.MaxTimeout }),
	period("transaction.abort.timed.out.transaction.cleanup.interval.ms", 10*time.Second, millis, 1,
		func(b *Broker) *time.Duration { return &b.Transactions.TimeoutCheck }),
	period("transactional.id.expiration.ms", 7*24*time.Hour, millis, 1, func(b *Broker) *time.Duration { return &b.Transactions.IDExpiry }),

	// parseListeners reads these together.
	text[Broker]("listeners", nil),
	text[Broker]("advertised.listeners", nil),
	text[Broker]("listener.security.protocol.map", nil),
	text[Broker]("controller.listener.names", nil),
	text[Broker]("host.name", nil),
	text[Broker]("port", nil),
	text[Broker]("advertised.host.name", nil),
	text[Broker]("advertised.port", nil),
}

func (b *Broker) setDataDir(dir string) {
	if dir != "" {
		b.DataDir = dir
	}
}

// Describe lists the broker's settings, without those of TLS and login.
func (b *Broker) Describe() []Described {
	var described []Described
	for _, d := range brokerDefs {
		layers := []Layer{{d.name, d.fallback, kmsg.ConfigSourceDefaultConfig, d.fallback}}
		if value, ok := b.given[d.name]; ok {
			layers = slices.Insert(layers, 0, Layer{d.name, value, kmsg.ConfigSourceStaticBrokerConfig, value})
		}
		described = append(described, Described{d.name, d.kind, layers})
	}
	for _, d := range topicDefs {
		if len(d.synonyms) > 0 {
			described = append(described, Described{d.synonyms[0].name, d.kind, b.Store.TopicDefaults.layers(d, nil)})
		}
	}
	return described
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
