package change

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/journal"
)

// PlanUndo plans to reverse the journal entry with this id. With id 0 it takes
// the group's latest change on this cluster that still stands, so that repeated
// undos walk back through the history.
func (e *Engine) PlanUndo(ctx context.Context, group string, id int) (*Plan, error) {
	history, err := e.Journal.Read()
	if err != nil {
		return nil, err
	}
	clusterID, err := e.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	var entry journal.Entry
	if id == 0 {
		entry, err = latestStanding(history, clusterID, group)
	} else {
		entry, err = chosen(history, clusterID, group, id)
	}
	if err != nil {
		return nil, err
	}
	scope := Scope{Committed: !entry.GroupExisted}
	for _, p := range entry.Partitions {
		scope.Partitions = append(scope.Partitions, Partition{Topic: p.Topic, ID: p.Partition})
	}
	s, err := e.snapshot(ctx, group, scope)
	if err != nil {
		return nil, err
	}
	return planUndo(s, entry), nil
}

func latestStanding(h journal.History, clusterID, group string) (journal.Entry, error) {
	undoneBy := h.UndoneBy()
	var latest, elsewhere journal.Entry
	for _, e := range h.Entries {
		switch {
		case string(e.Group) != group || e.Undoes != 0 || e.Status == journal.Failed || undoneBy[e.ID] != 0:
		case e.ClusterID == clusterID:
			latest = e
		default:
			elsewhere = e
		}
	}
	for _, u := range h.Unreadable {
		if u.ID > latest.ID {
			return latest, fmt.Errorf("the latest change is not known, so choose one by its id: %w", u.Err)
		}
	}
	switch {
	case latest.ID != 0:
		return latest, nil
	case elsewhere.ID != 0:
		return latest, otherCluster(elsewhere, clusterID)
	}
	return latest, fmt.Errorf("%w: the journal holds no change to group %q that still stands", ErrNothingToUndo, group)
}

func chosen(h journal.History, clusterID, group string, id int) (journal.Entry, error) {
	if i := slices.IndexFunc(h.Unreadable, func(u journal.Unreadable) bool { return u.ID == id }); i >= 0 {
		return journal.Entry{}, h.Unreadable[i].Err
	}
	i := slices.IndexFunc(h.Entries, func(e journal.Entry) bool { return e.ID == id })
	if i < 0 {
		return journal.Entry{}, fmt.Errorf("the journal holds no change %d", id)
	}
	e := h.Entries[i]
	switch by := h.UndoneBy()[id]; {
	case string(e.Group) != group:
		return e, fmt.Errorf("change %d was made to group %q, not %q", id, e.Group, group)
	case e.ClusterID != clusterID:
		return e, otherCluster(e, clusterID)
	case e.Status == journal.Failed:
		return e, fmt.Errorf("change %d failed and changed nothing, so there is nothing to undo", id)
	case by != 0:
		return e, fmt.Errorf("change %d has already been undone, by change %d", id, by)
	}
	return e, nil
}

func otherCluster(e journal.Entry, clusterID string) error {
	return fmt.Errorf("change %d to group %q was made on another cluster, %s; this is %s", e.ID, e.Group, e.ClusterID, clusterID)
}

func planUndo(s *snapshot, e journal.Entry) *Plan {
	p := s.newPlan("undo", fmt.Sprintf("change %d (%s %s)", e.ID, e.Action, e.Summary))
	p.Undoes = e.ID
	for _, was := range e.Partitions {
		s.undoPartition(p, was)
	}
	if !e.GroupExisted && s.group.exists && s.leavesNoCommit(p) {
		s.deleteGroup(p)
		p.notef("Change %d created the group.", e.ID)
	}
	switch {
	case len(p.Steps) > 0 || p.DeletesGroup || len(p.Risks) > 0:
	case e.GroupExisted && !s.group.exists:
		p.notef("The group had no offsets, and Kafka cannot create a group without any.")
	default:
		p.notef("The offsets are already as they were before change %d.", e.ID)
	}
	return p.sorted()
}

func (s *snapshot) undoPartition(p *Plan, was journal.Partition) {
	step := s.step(Partition{Topic: was.Topic, ID: was.Partition})
	pending := s.group.pending[step.Partition]
	switch {
	case was.Status == journal.Failed || was.Old.Equal(was.New):
		return // Whatever is there now is not this change's doing.
	case step.Old.Equal(was.Old) && !pending:
		// An unanswered write may still be on its way into the coordinator's log.
		// Writing the old state again puts it after that.
		if was.Status == journal.Unknown && s.group.exists && s.has(step.Partition) {
			step.New = was.Old
			p.Steps = append(p.Steps, step)
		}
		return
	case !s.has(step.Partition):
		p.riskf("%v, so its offsets cannot be put back", s.missing(step.Partition))
		return
	}
	step.New = was.Old
	switch {
	case pending: // The plan is refused until the commit is known.
	case s.recreated(was.Topic, was.TopicID):
		p.riskf(recreatedRisk, was.Topic)
		step.New = withoutEpoch(was.Old)
	case !step.Old.Equal(was.New):
		p.riskf("the group has moved on: %s", difference(step.Partition, was.New, step.Old))
	}
	s.checkRetention(p, step)
	p.Steps = append(p.Steps, step)
}

func withoutEpoch(c *Commit) *Commit {
	if c == nil {
		return nil
	}
	return &Commit{Offset: c.Offset, LeaderEpoch: noEpoch, Metadata: c.Metadata}
}

func (s *snapshot) checkRetention(p *Plan, step Step) {
	switch {
	case step.New == nil:
	case step.Log == nil:
		p.riskf("offset %d of %s may be gone, as the log cannot be read: %v", step.New.Offset, step.Partition, s.logErrors[step.Partition])
	case step.New.Offset < step.Log.Start:
		p.riskf("retention has passed offset %d of %s, whose log now starts at %d", step.New.Offset, step.Partition, step.Log.Start)
	}
}

func (s *snapshot) leavesNoCommit(p *Plan) bool {
	removed := map[Partition]bool{}
	for _, step := range p.Steps {
		removed[step.Partition] = step.New == nil
	}
	return !slices.ContainsFunc(s.group.committed(), func(p Partition) bool { return !removed[p] })
}

// difference describes a commit that is not the one expected.
func difference(p Partition, expected, actual *Commit) string {
	if expected != nil && actual != nil && expected.Offset == actual.Offset {
		return fmt.Sprintf("%s is still at offset %d, but with other metadata or another leader epoch", p, actual.Offset)
	}
	return fmt.Sprintf("%s has %s instead of %s", p, describe(actual), describe(expected))
}

func describe(c *Commit) string {
	if c == nil {
		return "no commit"
	}
	return fmt.Sprintf("offset %d", c.Offset)
}
