package change

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

// Result is what became of a plan that reached the journal.
type Result struct {
	ID       int // of the journal entry
	Batch    int // the id of the first entry of the same command
	Status   journal.Status
	Outcomes []Outcome // one for each of the plan's steps, in their order
	// Changed is false if the group was certainly left as it was, so that there
	// is nothing to undo.
	Changed bool
	// Unanswered says that an attempt to write had no answer.
	Unanswered bool
	// Unrecorded is why the journal still lists the outcome as unknown, if it
	// does. An undo works all the same.
	Unrecorded error
}

// Warnings returns what the user should know of a result, whatever its status.
func (r *Result) Warnings() (warnings []string) {
	if r.Unanswered {
		warnings = append(warnings, fmt.Sprintf("an attempt to write change %d had no answer and may still arrive, even after a later change or an undo: "+
			"check the group's offsets again before its consumers start", r.ID))
	}
	if r.Unrecorded != nil {
		warnings = append(warnings, fmt.Sprintf("the history will show change %d as unknown, though undo still works: %v", r.ID, r.Unrecorded))
	}
	return warnings
}

// Outcome is what became of one step.
type Outcome struct {
	Partition
	Status journal.Status // Done, Failed or Unknown
	// Err is nil when done. It wraps a *kerr.Error if the broker sent a code.
	Err error
}

// check returns why the plan must not be applied to the cluster as it is now.
func (s *snapshot) check(p *Plan) error {
	if s.clusterID != p.clusterID {
		return fmt.Errorf("%w: it was made for cluster %s, and this is %s", ErrStale, p.clusterID, s.clusterID)
	}
	partitions := p.partitions()
	if p.deletesGroup {
		partitions = sortedSet(append(partitions, s.group.committed()...))
	}
	if err := p.obstacle(s.group, partitions); err != nil {
		return err
	}
	if p.skipped != nil {
		if _, err := s.resolve(p.skipped.scope()); err != nil {
			return fmt.Errorf("%w: %w", ErrStale, err)
		}
	}
	for _, step := range p.steps {
		if why := s.outdates(step); why != "" {
			return fmt.Errorf("%w: %s", ErrStale, why)
		}
	}
	switch {
	case len(partitions) != len(p.steps):
		return fmt.Errorf("%w: group %q has new commits", ErrStale, p.found.name)
	case !s.group.exists && len(p.found.commits) == 0 && !p.found.share():
		// The broker drops an empty group that has no commits when it likes, which changes nothing.
	case s.group.exists != p.found.exists, s.group.exists && s.group.share() != p.found.share():
		return fmt.Errorf("%w: group %q has been created or deleted", ErrStale, p.found.name)
	}
	return nil
}

func (s *snapshot) outdates(planned Step) string {
	now := s.step(planned.Partition)
	switch {
	case now.TopicID != planned.TopicID || planned.New != nil && !s.has(planned.Partition):
		return fmt.Sprintf("topic %q has been deleted or created again", planned.Topic)
	case !same(now.Old, planned.Old):
		return "the group has moved: " + difference(planned.Partition, planned.Old, now.Old)
	case planned.New == nil || planned.Log == nil || now.Log == nil:
	case planned.Log.holds(planned.New.Offset) && !now.Log.holds(planned.New.Offset):
		return fmt.Sprintf("offset %d of %s is no longer in the log", planned.New.Offset, planned.Partition)
	}
	return ""
}

// answers are the broker's replies to a plan's writes.
type answers struct {
	partitions map[Partition]error
	group      error // to the deletion of the group
	unanswered bool  // some attempt had none
}

// notSent is the reason why a write was never attempted.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// rejected reports whether err rules out that the write takes effect later. A
// coordinator that times out or steps down may already have it in its log.
func rejected(err error) bool {
	code, ok := errors.AsType[*kerr.Error](err)
	if !ok {
		return false
	}
	switch code {
	case kerr.RequestTimedOut, kerr.CoordinatorNotAvailable, kerr.NotCoordinator, kerr.NetworkException, kerr.UnknownServerError:
		return false
	}
	return true
}

// reading is what reading back found, where a write was to take effect.
type reading struct {
	err              error // it could not be read
	wanted, previous bool  // it is in the planned state; it is in the old one
	found            string
	unanswered       bool // an attempt may yet change it
}

// judge trusts the reading over the answer: the client retries, so an error may
// follow an attempt that worked, and another writer may follow a success.
func judge(answer error, r reading) (journal.Status, error) {
	if _, unsent := errors.AsType[notSent](answer); unsent || errors.Is(answer, cluster.ErrNotSent) {
		return journal.Failed, answer
	}
	switch {
	case r.err != nil && answer == nil:
		return journal.Unknown, fmt.Errorf("acknowledged, but not read back: %w", r.err)
	case r.err != nil:
		return journal.Unknown, answer
	case r.wanted && (answer == nil || !r.previous):
		return journal.Done, nil
	case answer == nil:
		return journal.Unknown, fmt.Errorf("acknowledged, but %s", r.found)
	case r.previous && rejected(answer) && !r.unanswered:
		return journal.Failed, answer
	}
	return journal.Unknown, answer
}

// conclude judges a plan by the answers and by the group as read back. The
// error is the first cause of a status other than Done.
func conclude(p *Plan, a answers, after groupState, readErr error) (result *Result, cause error) {
	result = &Result{Unanswered: a.unanswered}
	count := map[journal.Status]int{}
	for _, step := range p.steps {
		now := after.commits[step.Partition]
		status, err := judge(a.partitions[step.Partition], reading{
			err:    cmp.Or(readErr, after.unsettled([]Partition{step.Partition})),
			wanted: same(now, step.New), previous: same(now, step.Old),
			found: difference(step.Partition, step.New, now), unanswered: a.unanswered,
		})
		result.Outcomes = append(result.Outcomes, Outcome{step.Partition, status, err})
		count[status]++
		if err != nil && (cause == nil || errors.Is(cause, cluster.ErrNotSent)) {
			cause = fmt.Errorf("%s: %w", step.Partition, err)
		}
	}
	if p.deletesGroup {
		status, err := judge(a.group, reading{err: readErr, wanted: !after.exists, previous: after.exists, found: "the group exists", unanswered: a.unanswered})
		count[status]++
		cause = cmp.Or(err, cause)
	}
	// A coordinator may create the group and then reject each commit.
	leftEmptyGroup := !p.found.exists && after.exists && after.active == nil
	switch {
	case cause == nil:
		result.Status = journal.Done
	case count[journal.Done] > 0 || leftEmptyGroup:
		result.Status = journal.Partial
	case count[journal.Unknown] > 0:
		result.Status = journal.Unknown
	default:
		result.Status = journal.Failed
	}
	if result.Status == journal.Failed && after.active != nil && !p.whileActive {
		cause = after.active
	}
	return result, cause
}
