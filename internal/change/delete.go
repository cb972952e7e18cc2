package change

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const actionDelete = "delete"

// Delete deletes a group with all its commits.
type Delete struct{}

func (Delete) reads(context.Context, *Engine, Request) (Scope, error) {
	return Scope{Committed: true}, nil
}

func (Delete) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	s, err := e.snapshot(ctx, r.Group, Scope{Committed: true})
	if err != nil {
		return nil, err
	}
	if err := s.group.mustExist(); err != nil {
		return nil, err
	}
	p := s.newPlan(r, actionDelete, "with all its offsets")
	s.deleteGroup(p)
	return p, nil
}

func (s *snapshot) deleteGroup(p *Plan) {
	p.deletesGroup, p.steps = true, nil
	for _, partition := range s.group.committed() {
		p.steps = append(p.steps, s.step(partition))
	}
}

// DeleteOffsets removes a group's commits in scope. The group may be active, as
// long as no member uses one of the topics.
type DeleteOffsets struct{ Scope Scope }

func (d DeleteOffsets) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	s, err := e.snapshot(ctx, r.Group, d.Scope)
	if err != nil {
		return nil, err
	}
	partitions, err := s.resolveExisting(d.Scope)
	if err != nil {
		return nil, err
	}
	if s.group.share() {
		if err := s.group.wholeTopics(partitions); err != nil {
			return nil, err
		}
	}
	return s.planDeleteOffsets(r, partitions)
}

func (s *snapshot) planDeleteOffsets(r Request, partitions []Partition) (*Plan, error) {
	topics := topicsOf(partitions)
	p := s.newPlan(r, "delete-offsets", "on "+strings.Join(topics, ", "))
	for _, partition := range partitions {
		p.steps = append(p.steps, s.step(partition))
	}
	if s.group.active != nil && (r.KafkaTool || !slices.ContainsFunc(topics, s.group.inUse)) {
		p.whileActive = true
		p.notef("The group is active on other topics. An undo will have to wait until it is empty.")
	}
	// A refused plan keeps all its steps, since a pending commit looks like none.
	if r.KafkaTool || p.refused() {
		return p, nil
	}
	if p.steps = slices.DeleteFunc(p.steps, func(s Step) bool { return s.Old == nil }); len(p.steps) == 0 {
		return nil, fmt.Errorf("group %q %w there to remove", r.Group, ErrNoCommit)
	}
	return p, nil
}

func (g groupState) mustExist() error {
	switch {
	case g.exists:
		return nil
	case g.name == "":
		return errNameless
	}
	return fmt.Errorf("%w: %q", ErrNoGroup, g.name)
}

// resolveExisting is resolve for a group that has to exist.
func (s *snapshot) resolveExisting(scope Scope) ([]Partition, error) {
	if err := s.group.mustExist(); err != nil {
		return nil, err
	}
	return s.resolve(scope)
}
