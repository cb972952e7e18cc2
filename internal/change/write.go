package change

import (
	"context"
	"errors"
	"maps"

	"example.com/tidemark/internal/cluster"
)

var errHeldBack = errors.New("not attempted, because a commit reported an error")

// write sends the plan's writes. Only Apply calls it, with the journal synced.
func (e *Engine) write(ctx context.Context, p *Plan) answers {
	err := context.Cause(ctx)
	if err == nil && p.Skipped.wantsKeeping() {
		// Keeping the record may take long enough for the group to move.
		if err = e.keep(ctx, p); err == nil {
			err = e.verify(ctx, p)
		}
	}
	if err != nil {
		return answers{partitions: sameAnswer(p.partitions(), notSent{err}), group: notSent{err}}
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	if p.DeletesGroup {
		err := e.Cluster.DeleteGroup(ctx, p.Group)
		return answers{partitions: sameAnswer(p.partitions(), err), group: err}
	}
	return answers{partitions: e.writeSteps(ctx, p)}
}

func (e *Engine) writeSteps(ctx context.Context, p *Plan) map[Partition]error {
	var commits []cluster.Commit
	var removals []Partition
	topicIDs := map[string][16]byte{}
	for _, s := range p.Steps {
		if s.New == nil {
			removals = append(removals, s.Partition)
			continue
		}
		commits = append(commits, cluster.Commit{Partition: s.Partition, Offset: s.New.Offset, LeaderEpoch: s.New.LeaderEpoch, Metadata: string(s.New.Metadata)})
		topicIDs[s.Topic] = rawTopicID(s.TopicID)
	}
	errs := map[Partition]error{}
	if len(commits) > 0 {
		errs = e.Cluster.Commit(ctx, p.Group, commits, topicIDs)
	}
	// Kafka removes commits even from a group that a member has just joined, so
	// removals wait for the commits, which it would refuse.
	for _, err := range errs {
		if err != nil {
			maps.Copy(errs, sameAnswer(removals, notSent{errHeldBack}))
			return errs
		}
	}
	if len(removals) > 0 {
		maps.Copy(errs, e.Cluster.DeleteCommits(ctx, p.Group, removals))
	}
	return errs
}

func sameAnswer(partitions []Partition, err error) map[Partition]error {
	errs := make(map[Partition]error, len(partitions))
	for _, p := range partitions {
		errs[p] = err
	}
	return errs
}
