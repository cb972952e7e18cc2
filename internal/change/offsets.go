package change

import (
	"context"
	"fmt"

	"example.com/tidemark/internal/offsetfile"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/verbatim"
)

// Targets are explicit offsets for a group, one for each partition at most.
type Targets struct {
	Action, Summary string
	ClusterID       string // where they were taken, if that is known
	// Offsets need only Topic, Partition and Offset. LeaderEpoch is used only
	// with the topic's present TopicID.
	Offsets []offsetfile.Offset
	// Unclamped keeps offsets that lie outside the log.
	Unclamped bool
}

// PlanOffsets plans to commit the targets. It is a risk if they come from
// another cluster or an earlier topic of the same name, or name a partition
// that does not exist, which the plan then leaves out.
func (e *Engine) PlanOffsets(ctx context.Context, group string, targets Targets) (*Plan, error) {
	var scope Scope
	for _, o := range targets.Offsets {
		scope.Partitions = append(scope.Partitions, Partition{Topic: o.Topic, ID: o.Partition})
	}
	s, err := e.snapshot(ctx, group, scope)
	if err != nil {
		return nil, err
	}
	return planOffsets(s, targets)
}

func planOffsets(s *snapshot, targets Targets) (*Plan, error) {
	p := s.newPlan(targets.Action, targets.Summary)
	foreign := targets.ClusterID != "" && targets.ClusterID != s.clusterID
	if foreign {
		p.riskf("the offsets were taken on cluster %s and this is %s, where the same numbers may mean other records", targets.ClusterID, s.clusterID)
	}
	untouched := len(s.group.commits)
	for _, o := range targets.Offsets {
		partition := Partition{Topic: o.Topic, ID: o.Partition}
		if !s.has(partition) {
			p.riskf("%s%v, so its offset is left out", linePrefix(o.Line), s.missing(partition))
			continue
		}
		if !foreign && s.recreated(o.Topic, o.TopicID) {
			p.riskf(recreatedRisk, o.Topic)
		}
		step, err := s.targetStep(partition, o, targets.Unclamped)
		if err != nil {
			return nil, err
		}
		if step.Old != nil {
			untouched--
		}
		p.Steps = append(p.Steps, step)
	}
	if untouched > 0 {
		p.notef("The group keeps its commits on %s.", text.Plural(untouched, "other partition"))
	}
	return p.sorted(), nil
}

const recreatedRisk = "topic %q has been deleted and created again, so the offsets now mean other records"

func linePrefix(line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("line %d: ", line)
}

func (s *snapshot) targetStep(p Partition, o offsetfile.Offset, unclamped bool) (Step, error) {
	step := s.step(p)
	if unclamped {
		step.moveTo(o.Offset, AsAsked)
	} else {
		var err error
		if step, err = s.boundedStep(p); err != nil {
			return Step{}, err
		}
		step.moveWithinLog(o.Offset)
	}
	step.New.Metadata = verbatim.String(o.Metadata)
	// An epoch from another log or offset would look like truncation to a consumer.
	if step.Adjusted == AsAsked && o.TopicID != "" && o.TopicID == step.TopicID {
		step.New.LeaderEpoch = o.LeaderEpoch
	}
	return step, nil
}

// PlanCopy plans to give one group the very commits that another has in scope.
func (e *Engine) PlanCopy(ctx context.Context, from, to string, scope Scope) (*Plan, error) {
	source, err := e.snapshotWithoutLogs(ctx, from, scope)
	if err != nil {
		return nil, err
	}
	offsets, err := source.offsets(scope)
	if err != nil {
		return nil, err
	}
	if len(offsets) == 0 {
		return nil, fmt.Errorf("group %q %w to copy", from, ErrNoCommit)
	}
	p, err := e.PlanOffsets(ctx, to, Targets{Action: "copy", Summary: fmt.Sprintf("from group %q", from), Offsets: offsets, Unclamped: true})
	if err == nil && source.group.active != nil {
		p.notef("Group %q is active, so it will move on from the offsets copied.", from)
	}
	return p, err
}

// offsets returns the group's commits in scope.
func (s *snapshot) offsets(scope Scope) ([]offsetfile.Offset, error) {
	partitions, err := s.resolveExisting(scope)
	if err != nil {
		return nil, err
	}
	if err := s.group.unsettled(partitions); err != nil {
		return nil, err
	}
	var offsets []offsetfile.Offset
	for _, p := range partitions {
		if c := s.group.commits[p]; c != nil {
			offsets = append(offsets, fileOffset(p, s.topics[p.Topic].id, c))
		}
	}
	return offsets, nil
}

func fileOffset(p Partition, topicID string, c *Commit) offsetfile.Offset {
	return offsetfile.Offset{
		Topic: p.Topic, TopicID: topicID, Partition: p.ID,
		Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: string(c.Metadata),
	}
}

// Idle returns an *ActiveError if the group has members.
func (e *Engine) Idle(ctx context.Context, group string) error {
	g, err := e.group(ctx, group, nil)
	if err != nil {
		return err
	}
	return g.busy(nil)
}
