package change

import (
	"context"
	"maps"

	"example.com/tidemark/internal/cluster"
)

// write sends the plan's writes. Only Batch.Apply calls it, with the journal synced.
func (e *Engine) write(ctx context.Context, p *Plan) answers {
	err := context.Cause(ctx)
	if err == nil && p.skipped.wantsKeeping() {
		// Keeping the record may take long enough for the group to move.
		if err = e.keep(ctx, p); err == nil {
			err = e.verify(ctx, []*Plan{p})[0].Err
		}
	}
	if err != nil {
		return answers{partitions: sameAnswer(p.partitions(), notSent{err}), group: notSent{err}}
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	w := e.Cluster.Writer(p.found.name)
	if p.deletesGroup {
		committed := p.partitions()
		if p.found.share() {
			committed = nil
		}
		err := w.DeleteGroup(ctx, committed)
		return answers{partitions: sameAnswer(p.partitions(), err), group: err, unanswered: w.Unanswered()}
	}
	errs := writeSteps(ctx, w, p)
	return answers{partitions: errs, unanswered: w.Unanswered()}
}

func writeSteps(ctx context.Context, w *cluster.GroupWriter, p *Plan) map[Partition]error {
	if p.found.share() {
		return writeStartOffsets(ctx, w, p)
	}
	var commits []cluster.Commit
	var removals []Partition
	topicIDs := map[string][16]byte{}
	for _, s := range p.steps {
		if s.New == nil {
			removals = append(removals, s.Partition)
			continue
		}
		commits = append(commits, *s.New)
		topicIDs[s.Topic] = rawTopicID(s.TopicID)
	}
	errs := w.Commit(ctx, commits, topicIDs)
	// Kafka removes commits even from a group that a member has just joined, so
	// removals wait for the commits, which it would refuse.
	for _, err := range errs {
		if err != nil {
			maps.Copy(errs, sameAnswer(removals, cluster.ErrNotSent))
			return errs
		}
	}
	maps.Copy(errs, w.DeleteCommits(ctx, removals))
	return errs
}

func sameAnswer(partitions []Partition, err error) map[Partition]error {
	errs := make(map[Partition]error, len(partitions))
	for _, p := range partitions {
		errs[p] = err
	}
	return errs
}
