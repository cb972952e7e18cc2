package change

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// PlanDelete plans to delete a group with all its commits.
func (e *Engine) PlanDelete(ctx context.Context, group string) (*Plan, error) {
	s, err := e.snapshot(ctx, group, Scope{Committed: true})
	if err != nil {
		return nil, err
	}
	if err := s.group.mustExist(); err != nil {
		return nil, err
	}
	p := s.newPlan("delete", "with all its offsets")
	s.deleteGroup(p)
	return p.sorted(), nil
}

func (s *snapshot) deleteGroup(p *Plan) {
	p.DeletesGroup, p.Steps = true, nil
	for _, partition := range s.group.committed() {
		p.Steps = append(p.Steps, s.step(partition))
	}
}

// PlanDeleteOffsets plans to remove the group's commits in scope. A partition
// with no commit gets a step too. The group may be active, as long as no member
// uses one of the topics.
func (e *Engine) PlanDeleteOffsets(ctx context.Context, group string, scope Scope) (*Plan, error) {
	s, err := e.snapshot(ctx, group, scope)
	if err != nil {
		return nil, err
	}
	partitions, err := s.resolveExisting(scope)
	if err != nil {
		return nil, err
	}
	return planDeleteOffsets(s, partitions), nil
}

func planDeleteOffsets(s *snapshot, partitions []Partition) *Plan {
	p := s.newPlan("delete-offsets", "")
	for _, partition := range partitions {
		p.Steps = append(p.Steps, s.step(partition))
	}
	topics := topicsOf(partitions)
	p.Summary = "on " + strings.Join(topics, ", ")
	if s.group.active != nil && !slices.ContainsFunc(topics, s.group.inUse) {
		p.WhileActive = true
		p.notef("The group is active on other topics. An undo will have to wait until it is empty.")
	}
	return p.sorted()
}

func (g groupState) mustExist() error {
	if !g.exists {
		return fmt.Errorf("%w: %q", ErrNoGroup, g.name)
	}
	return nil
}

// resolveExisting is resolve for a group that has to exist.
func (s *snapshot) resolveExisting(scope Scope) ([]Partition, error) {
	if err := s.group.mustExist(); err != nil {
		return nil, err
	}
	return s.resolve(scope)
}
