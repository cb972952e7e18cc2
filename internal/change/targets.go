package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// targets are commits that come from somewhere else: a file, or another group.
type targets struct {
	action, summary string
	clusterID       string // where they were taken, if that is known
	commits         []target
	unclamped       bool // keep offsets that lie outside the log
	// share says whether they are a share group's; nil if they may go to either kind of group.
	share *bool
}

// target is a commit to make. Its leader epoch is used only with the topic's present id.
type target struct {
	cluster.Commit
	topicID string
	origin  string // starts a message about it, as in "line 7: "
}

// Restore commits offsets from a file, clamped to the log. It is a risk if they
// come from another cluster or an earlier topic of the same name, or name a
// partition that does not exist, which the plan then leaves out.
type Restore struct {
	File    *offsetfile.File
	Source  string              // the file's name
	Offsets []offsetfile.Offset // those of the file that the group is to get
	AsReset bool                // it was asked for as a mode of reset
}

func (a Restore) reads(context.Context, *Engine, Request) (Scope, error) {
	return a.targets().scope(), nil
}

func (a Restore) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	t := a.targets()
	// Only a backup tells the kind of its groups, and a CSV file names no cluster.
	if share := a.File.ShareGroups[r.Group]; share || a.File.ClusterID != "" {
		t.share = &share
	}
	return e.planTargets(ctx, r, t)
}

func (a Restore) targets() targets {
	t := targets{action: "restore", summary: "from " + a.Source, clusterID: a.File.ClusterID}
	if a.AsReset {
		t.action = "reset"
	}
	if !a.File.CreatedAt.IsZero() {
		t.summary += ", taken " + a.File.CreatedAt.UTC().Format(time.RFC3339)
	}
	for _, o := range a.Offsets {
		c := cluster.Commit{Partition: Partition{Topic: o.Topic, ID: o.Partition}, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata}
		t.commits = append(t.commits, target{c, o.TopicID, fmt.Sprintf("line %d: ", o.Line)})
	}
	return t
}

// Copy gives a group the very commits that another has in scope.
type Copy struct {
	From  string
	Scope Scope
	// Final refuses while From has members, so that the copy is of where it ends up.
	Final bool
}

func (c Copy) validate(r Request) error {
	if c.From == r.Group {
		return invalidf("FROM and TO are the same group")
	}
	return nil
}

func (c Copy) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	source, err := e.snapshotWithoutLogs(ctx, c.From, c.Scope)
	if err != nil {
		return nil, err
	}
	if c.Final && source.group.active != nil {
		return nil, source.group.active
	}
	partitions, err := source.resolveExisting(c.Scope)
	if err != nil {
		return nil, err
	}
	if err := source.group.unsettled(partitions); err != nil {
		return nil, err
	}
	t := targets{action: "copy", summary: fmt.Sprintf("from group %q", c.From), unclamped: true}
	if source.group.share() {
		t.share = new(true)
	}
	for _, p := range partitions {
		if commit := source.group.commits[p]; commit != nil {
			t.commits = append(t.commits, target{Commit: *commit, topicID: source.topics[p.Topic].id})
		}
	}
	if len(t.commits) == 0 {
		return nil, fmt.Errorf("group %q %w to copy", c.From, ErrNoCommit)
	}
	p, err := e.planTargets(ctx, r, t)
	if err == nil && source.group.active != nil {
		p.notef("Group %q is active, so it will move on from the offsets copied.", c.From)
	}
	return p, err
}

func (t targets) scope() (scope Scope) {
	for _, c := range t.commits {
		scope.Partitions = append(scope.Partitions, c.Partition)
	}
	return scope
}

func (e *Engine) planTargets(ctx context.Context, r Request, t targets) (*Plan, error) {
	s, err := e.snapshot(ctx, r.Group, t.scope())
	if err != nil {
		return nil, err
	}
	return s.planTargets(r, t)
}

const recreatedRisk = "topic %q has been deleted and created again, so the offsets now mean other records"

func (s *snapshot) planTargets(r Request, t targets) (*Plan, error) {
	p := s.newPlan(r, t.action, t.summary)
	if t.share != nil {
		if err := p.takeKind(*t.share); err != nil {
			return nil, err
		}
	}
	foreign := t.clusterID != "" && t.clusterID != s.clusterID
	if foreign {
		p.riskf("the offsets were taken on cluster %s and this is %s, where the same numbers may mean other records", t.clusterID, s.clusterID)
	}
	untouched := len(s.group.commits)
	p.steps = slices.Grow(p.steps, len(t.commits))
	for _, c := range t.commits {
		if !s.has(c.Partition) {
			p.riskf("%s%v, so its offset is left out", c.origin, s.missing(c.Partition))
			continue
		}
		if !foreign && s.recreated(c.Partition.Topic, c.topicID) {
			p.riskf(recreatedRisk, c.Partition.Topic)
		}
		step, err := s.targetStep(c, t)
		if err != nil {
			return nil, err
		}
		if step.Old != nil {
			untouched--
		}
		p.steps = append(p.steps, step)
	}
	if clamped := countClamped(p.steps); clamped > 0 {
		p.notef("The group will not stand exactly as it did: on %s the offset lies outside the log, so it gets the nearest one inside. "+
			"Outside, its consumers' auto.offset.reset would decide.", text.Plural(clamped, "partition"))
	}
	if untouched > 0 {
		p.notef("The group keeps its commits on %s.", text.Plural(untouched, "other partition"))
	}
	return p, nil
}

func countClamped(steps []Step) (n int) {
	for _, s := range steps {
		if s.Adjusted != AsAsked {
			n++
		}
	}
	return n
}

func (s *snapshot) targetStep(c target, t targets) (step Step, err error) {
	step = s.step(c.Partition)
	switch {
	case t.clusterID == s.clusterID && c.topicID == step.TopicID && same(step.Old, &c.Commit):
		step.New = step.Old // Restoring a fresh backup changes nothing, even outside the log.
		return step, nil
	case t.unclamped:
		step.moveTo(c.Offset, AsAsked)
	default:
		if step, err = s.boundedStep(c.Partition); err != nil {
			return Step{}, err
		}
		step.moveWithinLog(c.Offset)
	}
	step.New.Metadata = c.Metadata
	// An epoch from another log or offset would look like truncation to a consumer.
	if step.Adjusted == AsAsked && c.topicID != "" && c.topicID == step.TopicID {
		step.New.LeaderEpoch = c.LeaderEpoch
	}
	return step, nil
}
