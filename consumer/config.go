package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Config says what to read and how to keep offsets. Only Topics is required.
// [Config.Set] fills it from librdkafka's property names.
type Config struct {
	// Topics are the names of the topics to read.
	Topics []string
	// Group is the consumer group to join. Without one the consumer reads
	// every partition, starts where OffsetReset says and commits nothing.
	Group string

	// AutoStore stores each record as Poll returns it, as librdkafka does by
	// default. A crash can then lose the record in progress.
	AutoStore bool
	// DisableAutoCommit leaves every commit to [Consumer.Commit]: none is sent
	// on the interval, on revocation or on Close.
	DisableAutoCommit bool
	// AutoCommitInterval is the time between commits. The default is 5 s.
	AutoCommitInterval time.Duration
	// OffsetReset says where to read when there is no commit or the position
	// is out of range. The default is [Earliest].
	OffsetReset ResetPolicy

	// PartitionEOF turns on [EOF] events.
	PartitionEOF bool
	// StatsInterval is the time between [Stats] events. Zero turns them off.
	StatsInterval time.Duration

	// Protocol is the group protocol. The default is [ClassicProtocol].
	Protocol Protocol
	// Balancers are the ways to share partitions, best first. The default,
	// cooperative-sticky then range then roundrobin, can join a group of
	// librdkafka or Java consumers. Under [ConsumerProtocol] the first picks
	// the broker's assignor: a sticky one for uniform, or range.
	Balancers []kgo.GroupBalancer
	// InstanceID makes this a static member: it keeps its partitions across a
	// restart that is shorter than the session timeout.
	InstanceID string
	// SessionTimeout is how long the group waits for a silent member, 45 s by
	// default, and HeartbeatInterval how often the member is heard, 3 s or a
	// third of the session if that is less. Under [ConsumerProtocol] the broker
	// sets both, and they must be zero.
	SessionTimeout, HeartbeatInterval time.Duration
	// MaxPollInterval is the longest time between calls to Poll, or in one
	// handler or callback. Past it the member gives up its partitions, and
	// joins again once the application is back. The default is 5 minutes.
	MaxPollInterval time.Duration

	// OnAssigned runs before the first record of new partitions, and OnRevoked
	// while partitions that are about to go can still be stored and committed.
	// OnLost runs instead when they have already gone. All three run one at a
	// time, inside Poll, Run or Close, and must not call any of those.
	OnAssigned, OnRevoked, OnLost func(context.Context, *Consumer, []TopicPartition)

	// Workers is how many handlers Run calls at once. The default is 1.
	Workers int
	// Order says which records Run handles one after the other. The default is
	// [ByPartition].
	Order Order
	// MaxInFlight is how many records of a partition Run takes on under
	// [ByKey], counted from its first unfinished one. The default is 1,000.
	MaxInFlight int
	// OnEvent receives every event but records during Run, one at a time. If
	// it is nil, warnings and resets that pass over records go to slog.
	OnEvent func(Event)

	fetchOptions []kgo.Opt // from Set
}

// Protocol is a way for the members of a group to share partitions.
type Protocol string

const (
	// ClassicProtocol works with every broker.
	ClassicProtocol Protocol = "classic"
	// ConsumerProtocol is the protocol of KIP-848, in Kafka 4.0 and later. On
	// a broker that lacks it the consumer uses the classic one.
	ConsumerProtocol Protocol = "consumer"
)

// Order says which records [Consumer.Run] never handles at the same time.
type Order string

const (
	// ByPartition handles the records of a partition one at a time, in order.
	ByPartition Order = "partition"
	// ByKey does so only for the records of a partition that have the same
	// key. Records with no key count as having the same one.
	ByKey Order = "key"
)

// withDefaults returns a copy that shares nothing with cfg and has no gaps.
func (cfg Config) withDefaults() Config {
	cfg.Topics = slices.Compact(slices.Sorted(slices.Values(cfg.Topics)))
	cfg.AutoCommitInterval = cmp.Or(cfg.AutoCommitInterval, 5*time.Second)
	cfg.OffsetReset = cmp.Or(cfg.OffsetReset, Earliest)
	cfg.Protocol = cmp.Or(cfg.Protocol, ClassicProtocol)
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, 45*time.Second)
	cfg.HeartbeatInterval = cmp.Or(cfg.HeartbeatInterval, min(3*time.Second, cfg.SessionTimeout/3))
	cfg.MaxPollInterval = cmp.Or(cfg.MaxPollInterval, 5*time.Minute)
	cfg.Workers = cmp.Or(cfg.Workers, 1)
	cfg.Order = cmp.Or(cfg.Order, ByPartition)
	cfg.MaxInFlight = cmp.Or(cfg.MaxInFlight, 1000)
	cfg.Balancers = slices.Clone(cfg.Balancers)
	if len(cfg.Balancers) == 0 {
		cfg.Balancers = []kgo.GroupBalancer{kgo.CooperativeStickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()}
	}
	return cfg
}

// minPollInterval is the least that franz-go accepts as a rebalance timeout.
const minPollInterval = 100 * time.Millisecond

func (cfg Config) validate() error {
	full := cfg.withDefaults()
	switch {
	case len(cfg.Topics) == 0:
		return errors.New("no topics to read")
	case slices.Contains(cfg.Topics, ""):
		return errors.New("a topic name is empty")
	case min(cfg.AutoCommitInterval, cfg.StatsInterval, cfg.SessionTimeout, cfg.HeartbeatInterval) < 0:
		return errors.New("an interval or a timeout is negative")
	case full.MaxPollInterval < minPollInterval:
		return fmt.Errorf("the max poll interval (%v) must be at least %v", full.MaxPollInterval, minPollInterval)
	case min(cfg.Workers, cfg.MaxInFlight) < 0:
		return errors.New("the number of workers or of records in flight is negative")
	case full.Order != ByPartition && full.Order != ByKey:
		return fmt.Errorf("unknown order %q: use ByPartition or ByKey", cfg.Order)
	}
	if _, err := full.OffsetReset.rule(); err != nil {
		return err
	}
	return cfg.validateGroup(full)
}

func (cfg Config) validateGroup(full Config) error {
	if cfg.InstanceID != "" && cfg.Group == "" {
		return errors.New("an instance id needs a group")
	}
	switch full.Protocol {
	case ClassicProtocol:
		if full.HeartbeatInterval >= full.SessionTimeout {
			return fmt.Errorf("the heartbeat interval (%v) must be less than the session timeout (%v)", full.HeartbeatInterval, full.SessionTimeout)
		}
	case ConsumerProtocol:
		if cfg.SessionTimeout != 0 || cfg.HeartbeatInterval != 0 {
			return errors.New("under the consumer protocol the broker sets the session timeout and the heartbeat interval")
		}
		// franz-go would quietly use the classic protocol instead.
		if name := full.Balancers[0].ProtocolName(); !slices.Contains([]string{"cooperative-sticky", "sticky", "range"}, name) {
			return fmt.Errorf("the consumer protocol has no assignor like %q: use a sticky balancer or range", name)
		}
	default:
		return fmt.Errorf("unknown group protocol %q: use classic or consumer", cfg.Protocol)
	}
	return nil
}
