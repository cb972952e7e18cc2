package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// Target is a topic that a replay writes to.
type Target struct {
	Topic   string
	Records int64
	// ByKey is set if records are placed by their keys, and not by their partitions' numbers.
	ByKey bool
	// Groups will receive the copies. Unless GroupsComplete is set, so may others.
	Groups         []string
	GroupsComplete bool

	partitions int32
	byKey      kgo.TopicPartitioner
	compacted  bool
	ownClock   bool // timestamps are known to be the producer's
	limit      int  // max.message.bytes; zero if not known
	largest    int
	earlier    copies
}

// target describes a topic when it is first needed, since dead letters name their own.
func (r *Replayer) target(ctx context.Context, p *Plan, name string) (*Target, error) {
	if t := p.targets[name]; t != nil {
		return t, nil
	}
	t, err := r.describe(ctx, p.request, name)
	if err != nil {
		return nil, err
	}
	if p.request.Resume != "" {
		if t.earlier, err = r.findCopies(ctx, p, t); err != nil {
			return nil, fmt.Errorf("cannot tell what was copied before: %w", err)
		}
	}
	p.targets[name] = t
	return t, nil
}

func (r *Replayer) describe(ctx context.Context, request Request, name string) (*Target, error) {
	ctx, cancel := r.bounded(ctx)
	defer cancel()
	topic, err := r.Cluster.FindTopic(ctx, name)
	switch {
	case change.IsInternalTopic(name) || topic.IsInternal || name == journal.TopicName:
		return nil, fmt.Errorf("topic %q is internal to Kafka or Tidemark, and takes no copies", name)
	case err != nil:
		return nil, err
	case topic.ErrorCode != 0:
		return nil, cluster.TopicError(topic)
	}
	t := &Target{Topic: name, partitions: int32(len(topic.Partitions)), byKey: kgo.StickyKeyPartitioner(nil).ForTopic(name)}
	if request.ToTopic != "" {
		source, err := r.Cluster.FindTopic(ctx, request.Topic)
		if err != nil {
			return nil, err
		}
		t.ByKey = len(source.Partitions) != len(topic.Partitions)
	}
	// Producers are often not allowed to read settings. The broker then has the last word.
	const limit, policy, clock = "max.message.bytes", "cleanup.policy", "message.timestamp.type"
	config := r.Cluster.TopicConfigs(ctx, []string{name}, limit, policy, clock)[name].Value
	size, _ := config.Int(limit)
	t.limit, t.compacted, t.ownClock = int(min(size, cluster.LargestBatch)), config.Compacts(), config[clock] == "CreateTime"
	return t, nil
}

// partitionFor hashes a key as the Java client does. Records with no key, which that
// would scatter, stay together and in order.
func (t *Target) partitionFor(origin int32, key []byte) int32 {
	if key != nil && (t.ByKey || origin >= t.partitions) {
		return int32(t.byKey.Partition(&kgo.Record{Key: key}, int(t.partitions)))
	}
	return origin % t.partitions
}

func (t *Target) accepts(r *kgo.Record) error {
	switch size := cluster.BatchBytes(r); {
	case t.compacted && r.Key == nil:
		return errors.New("it has no key, and topic " + t.Topic + " is compacted")
	case size > cluster.LargestBatch:
		return fmt.Errorf("it is larger than %s", text.Bytes(cluster.LargestBatch))
	case t.limit > 0 && size > t.limit:
		return fmt.Errorf("with its new headers it needs %d bytes, and max.message.bytes of topic %s is %d", size, t.Topic, t.limit)
	}
	return nil
}

func (t *Target) batchLimit() int32 {
	limit := cluster.DefaultBatchLimit
	if t.limit > 0 {
		limit = min(t.limit, limit)
	}
	return int32(max(limit, t.largest, cluster.SmallestBatch))
}
