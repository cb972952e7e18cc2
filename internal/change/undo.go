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

func (u Undo) entry(e *Engine, group string) (journal.Entry, changes, error) {
	past, err := e.readings.changes()
	switch {
	case err != nil:
		return journal.Entry{}, past, err
	case u.ID == 0:
		entry, err := past.latestStanding(group)
		return entry, past, err
	}
	entry, err := past.chosen(group, u.ID)
	return entry, past, err
}

func scopeOfUndo(entry journal.Entry) Scope {
	scope := Scope{Committed: !entry.GroupExisted}
	for _, p := range entry.Partitions {
		scope.Partitions = append(scope.Partitions, Partition{Topic: p.Topic, ID: p.Partition})
	}
	return scope
}

func (u Undo) reads(_ context.Context, e *Engine, r Request) (Scope, error) {
	entry, _, err := u.entry(e, r.Group)
	return scopeOfUndo(entry), err
}

func (u Undo) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	entry, past, err := u.entry(e, r.Group)
	if err != nil {
		return nil, err
	}
	s, err := e.snapshot(ctx, r.Group, scopeOfUndo(entry))
	if err != nil {
		return nil, err
	}
	p := s.planUndo(r, entry)
	if err := p.takeKind(entry.GroupType == cluster.TypeShare); err != nil {
		return nil, fmt.Errorf("change %d cannot be undone: %w", entry.ID, err)
	}
	if entry.Shared() {
		p.notef("The change was made by %s%s.", entry.Author(), because(entry.Reason))
	}
	if n := len(past.PassedOver); n > 0 {
		p.notef("Not all of the shared journal could be used, as the history shows: %v.", past.PassedOver[0])
	}
	return p, p.placeInHistory(past, entry)
}

func because(reason string) string {
	if reason == "" {
		return ""
	}
	return fmt.Sprintf(", with the reason %q", reason)
}

// PlanUndoBatch plans to take back what still stands of one command's changes. Of the
// request it takes all but the group and the action.
func (e *Engine) PlanUndoBatch(ctx context.Context, batch int, r Request) (plans []*Plan, leftOut []LeftOut, err error) {
	e = e.planning(ctx)
	past, err := e.readings.changes()
	if err != nil {
		return nil, nil, err
	}
	entries, err := past.batch(batch)
	if err != nil {
		return nil, nil, err
	}
	var requests []Request
	for _, entry := range entries {
		r.Group, r.Action = string(entry.Group), Undo{ID: entry.ID}
		switch {
		case !entry.Changed():
			leftOut = append(leftOut, LeftOut{r.Group, "the batch changed nothing there"})
		case past.undoneBy[entry.ID] != 0:
			leftOut = append(leftOut, LeftOut{r.Group, "already undone"})
		default:
			requests = append(requests, r)
		}
	}
	if len(requests) == 0 {
		return nil, nil, fmt.Errorf("no change of batch %d still stands, so there is nothing to undo", batch)
	}
	plans, err = e.PlanAll(ctx, requests...)
	return plans, leftOut, err
}

// placeInHistory applies the rules that depend on the group's other changes.
func (p *Plan) placeInHistory(past changes, undone journal.Entry) error {
	var before, after journal.Entry // the latest that stand, on each side
	p.knownEntries = map[int]bool{}
	for _, e := range past.byGroup[p.found.name] {
		p.knownEntries[e.ID] = true
		switch {
		case !past.stands(e) || e.ID == undone.ID:
		case p.knownEntries[undone.ID]:
			after = e
		default:
			before = e
		}
	}
	if by := past.undoneBy[undone.ID]; by != 0 {
		// A write that had no answer may have arrived after its own undo.
		moves := p.deletesGroup || slices.ContainsFunc(p.steps, func(s Step) bool { return !same(s.Old, s.New) })
		if !undone.InDoubt() || after.ID != 0 || !moves {
			return alreadyUndone(undone.ID, by)
		}
		p.riskf("%v, but one of its writes had no answer and may have arrived since", alreadyUndone(undone.ID, by))
	}
	if past.Expired.Has(undone.ID) && past.undoneBy[undone.ID] == 0 {
		p.riskf("change %d has expired from the shared journal, so it is not known whether someone has undone it, or changed the group since", undone.ID)
	}
	if before.ID != 0 && before.Status != journal.Done {
		p.notef("The earlier change %d was not completed, and what it wrote stays. To take that back too, undo again.", before.ID)
	}
	return nil
}

// checkHistory returns why an undo no longer fits the journal. Equal offsets do
// not prove that it does, as a later change may have brought them back.
func (p *Plan) checkHistory(past changes) error {
	if _, err := past.chosen(p.found.name, p.undoes); err != nil {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	for _, e := range past.byGroup[p.found.name] {
		switch {
		case p.knownEntries[e.ID]:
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

func (s *snapshot) planUndo(r Request, e journal.Entry) *Plan {
	p := s.newPlan(r, journal.ActionUndo, fmt.Sprintf("change %d (%s %s)", e.ID, e.Action, e.Summary))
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
