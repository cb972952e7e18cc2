package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/tidemark/internal/cluster"
)

// ErrShareGroup marks what cannot be done to a share group.
var ErrShareGroup = errors.New("is a share group")

func (g groupState) share() bool { return g.groupType == cluster.TypeShare }

// storedType is the type that a journal entry names. Consumer groups of every protocol have none.
func (g groupState) storedType() string {
	if g.share() {
		return cluster.TypeShare
	}
	return ""
}

func kindOfGroup(share bool) string {
	if share {
		return "share group"
	}
	return "consumer group"
}

// hidesShares reports whether the request is of kafka-consumer-groups.sh, which can delete a share
// group, but otherwise takes it for one that does not exist.
func (r Request) hidesShares() bool {
	_, deletes := r.Action.(Delete)
	return r.KafkaTool && !deletes
}

func (g groupState) unlessShare(hidden bool) groupState {
	if hidden && g.share() {
		return groupState{name: g.name}
	}
	return g
}

// takeKind keeps offsets to the kind of group that they came from, and makes a new group one of that kind.
func (p *Plan) takeKind(share bool) error {
	switch {
	case p.found.exists && p.found.share() != share:
		return fmt.Errorf("the offsets are those of a %s, but %q is a %s", kindOfGroup(share), p.found.name, kindOfGroup(!share))
	case share:
		p.found.groupType = cluster.TypeShare
	}
	return nil
}

// fitToShareGroup drops what a share group cannot store, and says what is lost for good.
func (p *Plan) fitToShareGroup() {
	if !p.found.share() || len(p.steps) == 0 {
		return
	}
	for i, s := range p.steps {
		if s.New != nil {
			p.steps[i].New = &cluster.Commit{Partition: s.Partition, Offset: s.New.Offset, LeaderEpoch: noEpoch}
		}
	}
	p.notef("This is a share group, of which only the start offsets can be written. Which later records were acknowledged, and how often " +
		"each was delivered, cannot be restored, even by an undo: every record from a start offset on is delivered afresh. " +
		"Kafka's start offset trails by the last acknowledgement, so going back to it repeats those records.")
}

// wholeTopics refuses a deletion that leaves a share group on some partitions of a topic.
func (g groupState) wholeTopics(partitions []Partition) error {
	topics := topicsOf(partitions)
	for _, p := range g.committed() {
		if _, named := slices.BinarySearchFunc(partitions, p, Partition.Compare); !named && slices.Contains(topics, p.Topic) {
			return fmt.Errorf("%q %w, whose offsets Kafka deletes by whole topics: name %s with no partitions", g.name, ErrShareGroup, p.Topic)
		}
	}
	return nil
}

func errNoSharePast(group string) error {
	return fmt.Errorf("%q %w, whose past start offsets are not in %s: reset it to a time, or restore a backup", group, ErrShareGroup, cluster.OffsetsTopic)
}

// refuseSharePast returns an error if one of the groups is a share group.
func (e *Engine) refuseSharePast(ctx context.Context, groups ...string) error {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	described := e.Cluster.DescribeGroups(ctx, groups)
	for _, name := range groups {
		if described[name].Value.Type == cluster.TypeShare {
			return errNoSharePast(name)
		}
	}
	return nil
}

// writeStartOffsets writes a share group's steps, and deletes the topics on which they leave nothing.
func writeStartOffsets(ctx context.Context, w *cluster.GroupWriter, p *Plan) map[Partition]error {
	left := maps.Clone(p.found.commits)
	kept := map[string]bool{}
	for _, s := range p.steps {
		delete(left, s.Partition)
		kept[s.Topic] = kept[s.Topic] || s.New != nil
	}
	for partition := range left {
		kept[partition.Topic] = true
	}
	var starts []cluster.Commit
	removals := map[string][]Partition{}
	for _, s := range p.steps {
		switch {
		case s.New != nil:
			starts = append(starts, *s.New)
		case kept[s.Topic]:
			starts = append(starts, cluster.Commit{Partition: s.Partition, Offset: -1})
		default:
			removals[s.Topic] = append(removals[s.Topic], s.Partition)
		}
	}
	errs := w.SetStartOffsets(ctx, starts)
	for topic, partitions := range removals {
		maps.Copy(errs, sameAnswer(partitions, w.DeleteStartOffsets(ctx, topic)))
	}
	return errs
}
