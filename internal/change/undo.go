package change

import (
	"context"
	"fmt"
	"slices"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

// Undo reverses the journal entry with this ID. With 0 it takes the group's latest
// change on this cluster that still stands, so that repeated undos walk back
// through the history.
type Undo struct{ ID int }

func (u Undo) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	h, err := e.Journal.Read()
	if err != nil {
		return nil, err
	}
	clusterID, err := e.ClusterID(ctx)
	if err != nil {
		return nil, err
	}
	var entry journal.Entry
	if u.ID == 0 {
		entry, err = latestStanding(h, clusterID, r.Group)
	} else {
		entry, err = chosen(h, clusterID, r.Group, u.ID)
	}
	if err != nil {
		return nil, err
	}
	scope := Scope{Committed: !entry.GroupExisted}
	for _, p := range entry.Partitions {
		scope.Partitions = append(scope.Partitions, Partition{Topic: p.Topic, ID: p.Partition})
	}
	s, err := e.snapshot(ctx, r.Group, scope)
	if err != nil {
		return nil, err
	}
	p := s.planUndo(r, entry)
	return p, p.placeInHistory(h, entry)
}

// placeInHistory applies the rules that depend on the group's other changes.
func (p *Plan) placeInHistory(h journal.History, undone journal.Entry) error {
	undoneBy := h.UndoneBy()
	var before, after journal.Entry // the latest that stand, on each side
	for _, e := range changesTo(h, p.clusterID, p.found.name) {
		p.lastEntry = e.ID
		switch {
		case !stands(e, undoneBy):
		case e.ID < undone.ID:
			before = e
		case e.ID > undone.ID:
			after = e
		}
	}
	if by := undoneBy[undone.ID]; by != 0 {
		// A write that had no answer may have arrived after its own undo.
		moves := p.deletesGroup || slices.ContainsFunc(p.steps, func(s Step) bool { return !same(s.Old, s.New) })
		if !undone.InDoubt() || after.ID != 0 || !moves {
			return alreadyUndone(undone.ID, by)
		}
		p.riskf("%v, but one of its writes had no answer and may have arrived since", alreadyUndone(undone.ID, by))
	}
	if before.ID != 0 && before.Status != journal.Done {
		p.notef("The earlier change %d was not completed, and what it wrote stays. To take that back too, undo again.", before.ID)
	}
	return nil
}

// checkHistory returns why an undo no longer fits the journal. Equal offsets do
// not prove that it does, as a later change may have brought them back.
func (p *Plan) checkHistory(h journal.History) error {
	if _, err := chosen(h, p.clusterID, p.found.name, p.undoes); err != nil {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	for _, e := range changesTo(h, p.clusterID, p.found.name) {
		switch {
		case e.ID <= p.lastEntry:
		case e.Undoes == p.undoes && e.Status == journal.Done:
			return fmt.Errorf("%w: %w", ErrStale, alreadyUndone(p.undoes, e.ID))
		case e.Changed():
			return fmt.Errorf("%w: change %d has been made to the group since", ErrStale, e.ID)
		}
	}
	return nil
}

func alreadyUndone(id, by int) error {
	return fmt.Errorf("change %d has already been undone, by change %d", id, by)
}

func changesTo(h journal.History, clusterID, group string) []journal.Entry {
	return slices.DeleteFunc(slices.Clone(h.Entries), func(e journal.Entry) bool { return e.ClusterID != clusterID || string(e.Group) != group })
}

// stands reports whether an undo with no id would come to the entry. One that
// changed nothing is passed over, or a rerun would hide the change that it repeats.
func stands(e journal.Entry, undoneBy map[int]int) bool {
	return e.Undoes == 0 && e.Changed() && undoneBy[e.ID] == 0
}

func latestStanding(h journal.History, clusterID, group string) (journal.Entry, error) {
	undoneBy := h.UndoneBy()
	var latest, elsewhere journal.Entry
	for _, e := range h.Entries {
		switch {
		case string(e.Group) != group || !stands(e, undoneBy):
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
	switch {
	case string(e.Group) != group:
		return e, fmt.Errorf("change %d was made to group %q, not %q", id, e.Group, group)
	case e.ClusterID != clusterID:
		return e, otherCluster(e, clusterID)
	case e.Status == journal.Failed:
		return e, fmt.Errorf("change %d failed and changed nothing, so there is nothing to undo", id)
	case !e.Changed():
		return e, fmt.Errorf("change %d found the offsets as it wanted them and changed nothing: undo an earlier change", id)
	}
	return e, nil
}

func otherCluster(e journal.Entry, clusterID string) error {
	return fmt.Errorf("change %d to group %q was made on another cluster, %s; this is %s", e.ID, e.Group, e.ClusterID, clusterID)
}

func (s *snapshot) planUndo(r Request, e journal.Entry) *Plan {
	p := s.newPlan(r, "undo", fmt.Sprintf("change %d (%s %s)", e.ID, e.Action, e.Summary))
	p.undoes = e.ID
	for _, was := range e.Partitions {
		s.undoPartition(p, was)
	}
	if !e.GroupExisted && s.group.exists && s.leavesNoCommit(p) {
		s.deleteGroup(p)
		p.notef("Change %d created the group.", e.ID)
	}
	switch {
	case len(p.steps) > 0 || p.deletesGroup || len(p.risks) > 0:
	case e.GroupExisted && !s.group.exists:
		p.notef("The group had no offsets, and Kafka cannot create a group without any.")
	default:
		p.notef("The offsets are already as they were before change %d.", e.ID)
	}
	if e.Unanswered {
		p.notef("A write of change %d had no answer. If it arrives after this undo, undo that change again, by its id and with force.", e.ID)
	}
	return p
}

func (s *snapshot) undoPartition(p *Plan, was journal.Partition) {
	step := s.step(Partition{Topic: was.Topic, ID: was.Partition})
	before, written := commitsOf(was)
	pending := s.group.pending[step.Partition]
	switch {
	case was.Status == journal.Failed || same(before, written):
		return // Whatever is there now is not this change's doing.
	case same(step.Old, before) && !pending:
		// An unanswered write may still be on its way into the coordinator's log.
		// Writing the old state again puts it after that.
		if was.Status == journal.Unknown && s.group.exists && s.has(step.Partition) {
			step.New = before
			p.steps = append(p.steps, step)
		}
		return
	case !s.has(step.Partition):
		p.riskf("%v, so its offsets cannot be put back", s.missing(step.Partition))
		return
	}
	step.New = before
	switch {
	case pending: // The plan is refused until the commit is known.
	case s.recreated(was.Topic, was.TopicID):
		p.riskf(recreatedRisk, was.Topic)
		step.New = withoutEpoch(before)
	case !same(step.Old, written):
		p.riskf("the group has moved on: %s", difference(step.Partition, written, step.Old))
	}
	s.checkRetention(p, step)
	p.steps = append(p.steps, step)
}

func withoutEpoch(c *cluster.Commit) *cluster.Commit {
	if c == nil {
		return nil
	}
	return &cluster.Commit{Partition: c.Partition, Offset: c.Offset, LeaderEpoch: noEpoch, Metadata: c.Metadata}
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
	for _, step := range p.steps {
		removed[step.Partition] = step.New == nil
	}
	return !slices.ContainsFunc(s.group.committed(), func(p Partition) bool { return !removed[p] })
}

// difference describes a commit that is not the one expected.
func difference(p Partition, expected, actual *cluster.Commit) string {
	if expected != nil && actual != nil && expected.Offset == actual.Offset {
		return fmt.Sprintf("%s is still at offset %d, but with other metadata or another leader epoch", p, actual.Offset)
	}
	return fmt.Sprintf("%s has %s instead of %s", p, describe(actual), describe(expected))
}

func describe(c *cluster.Commit) string {
	if c == nil {
		return "no commit"
	}
	return fmt.Sprintf("offset %d", c.Offset)
}
