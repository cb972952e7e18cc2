package translate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// checkpointsBudget is far above a real topic of checkpoints, which is compacted.
const checkpointsBudget = 4 << 30

// MirrorCheckpoint is MirrorMaker's own translation of a commit.
type MirrorCheckpoint struct {
	Topic                string // the topic of checkpoints that it is from
	SourceOffset, Offset int64
	Metadata             string
	At                   time.Time
}

// Checkpoints are by group, and then by the target's partition.
type Checkpoints map[string]map[cluster.Partition]MirrorCheckpoint

// ReadCheckpoints reads the latest checkpoints of the wanted groups from a mirror's target.
// With an alias, it reads only those of the source that has it.
func ReadCheckpoints(ctx context.Context, target *cluster.Cluster, alias string, wanted func(group string) bool) (Checkpoints, error) {
	const suffix = ".checkpoints.internal"
	named := func(topic string) bool {
		return topic == alias+suffix || alias == "" && strings.HasSuffix(topic, suffix)
	}
	all := Checkpoints{}
	var flaw error
	topics, err := readMirrorMakerTopics(ctx, target, named, checkpointsBudget, func(r *kgo.Record) {
		if err := all.add(r, wanted); flaw == nil {
			flaw = err
		}
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading MirrorMaker's checkpoints: %w", err)
	case topics == 0 && alias != "":
		return nil, fmt.Errorf("the target has no topic %s", alias+suffix)
	case topics == 0:
		return nil, errors.New("the target has no topic of MirrorMaker's checkpoints, whose name would end in " + suffix)
	}
	return all, flaw
}

func (c Checkpoints) add(r *kgo.Record, wanted func(string) bool) error {
	key, value := kbin.Reader{Src: r.Key}, kbin.Reader{Src: r.Value}
	group, p := key.String(), cluster.Partition{Topic: key.String(), ID: key.Int32()}
	switch {
	case key.Ok() && !wanted(group):
		return nil
	case key.Ok() && r.Value == nil:
		delete(c[group], p)
		return nil
	}
	version := value.Int16()
	checkpoint := MirrorCheckpoint{Topic: r.Topic, SourceOffset: value.Int64(), Offset: value.Int64(), Metadata: value.String(), At: r.Timestamp}
	if !key.Ok() || !value.Ok() || version != 0 || checkpoint.Offset < 0 {
		return fmt.Errorf("offset %d of %s is not a checkpoint that this Tidemark can read", r.Offset, r.Topic)
	}
	if other, ok := c[group][p]; ok && other.Topic != r.Topic {
		return fmt.Errorf("both %s and %s have a checkpoint for group %q on %s; choose one with --topic-prefix", other.Topic, r.Topic, group, p)
	}
	if c[group] == nil {
		c[group] = map[cluster.Partition]MirrorCheckpoint{}
	}
	c[group][p] = checkpoint
	return nil
}

// readMirrorMakerTopics visits every record of the topics so named, and counts the topics.
func readMirrorMakerTopics(ctx context.Context, c *cluster.Cluster, named func(string) bool, budget int64, visit func(*kgo.Record)) (count int, err error) {
	topics, err := c.DescribeTopics(ctx)
	if err != nil {
		return 0, err
	}
	var partitions []cluster.Partition
	for _, t := range topics {
		if named(*t.Topic) {
			count++
			for _, p := range t.Partitions {
				partitions = append(partitions, cluster.Partition{Topic: *t.Topic, ID: p.Partition})
			}
		}
	}
	read := cluster.Read{Budget: budget, SkipDeleted: true, Visit: func(batch []*kgo.Record) error {
		for _, r := range batch {
			visit(r)
		}
		return nil
	}}
	for p, b := range c.Bounds(ctx, partitions) {
		if b.Err != nil {
			return count, fmt.Errorf("%s: %w", p, b.Err)
		}
		read.Ranges = append(read.Ranges, cluster.Range{Partition: p, From: b.Value.Start, Until: b.Value.LastStable})
	}
	for _, covered := range c.Read(ctx, read) {
		if covered.Err != nil {
			return count, fmt.Errorf("%s: %w", covered.Partition, covered.Err)
		}
	}
	return count, nil
}
