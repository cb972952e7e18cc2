package change

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/tidemark/internal/change/journal"
)

// Request asks for a change to one group. It is all that a front end decides.
type Request struct {
	Group  string
	Action Action
	// Force accepts the risks that the plan lists.
	Force bool
	// Reason is kept in the journal.
	Reason string
	// Notes tell how the user's input was read, and are shown with the plan.
	Notes []string
	// KafkaTool asks for the meaning that kafka-consumer-groups.sh gives to a
	// request, where that is wider: a negative offset is the log start, and the
	// broker alone judges a deletion of offsets.
	KafkaTool bool
}

// Action is one of Reset, AsOf, Restore, Copy, Skip, Delete, DeleteOffsets and Undo.
type Action interface {
	plan(context.Context, *Engine, Request) (*Plan, error)
}

// InvalidError is a mistake in the request itself.
type InvalidError struct{ error }

func (e InvalidError) Unwrap() error { return e.error }

func invalidf(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// Validate returns an InvalidError if the request is wrong on any cluster. Plan
// calls it, so a front end need do so only to save connecting.
func (r Request) Validate() error {
	if len(r.Reason) > journal.MaxReason {
		return invalidf("the reason has %d bytes, and the limit is %d", len(r.Reason), journal.MaxReason)
	}
	if action, ok := r.Action.(interface{ validate(Request) error }); ok {
		return action.validate(r)
	}
	return nil
}

// Plan reads the cluster and works out what the request would change. A plan
// that cannot be applied now is returned all the same: see its Refusal.
func (e *Engine) Plan(ctx context.Context, r Request) (*Plan, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	e = new(*e.planning(ctx))
	e.hidesShares = r.hidesShares()
	p, err := r.Action.plan(ctx, e, r)
	if err != nil {
		return nil, err
	}
	if r.Group == "" && !p.found.exists && !r.bringsGroupBack() {
		return nil, errNameless
	}
	if r.KafkaTool {
		p.summary += " (consumer-groups)"
	}
	p.fitToShareGroup()
	p.notes = append(p.notes, r.Notes...)
	p.clusterName, p.forbidden = e.Cluster.Name(), e.readings.forbidden()
	return p.sorted(), nil
}

func (e *Engine) writable(ctx context.Context) error {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	return e.Cluster.Writable(ctx)
}

// Kafka accepts the empty name, so such a group can be changed. But where there is
// none, the name is far more likely an unset shell variable than a wish for one.
var errNameless = invalidf("%w with an empty name, and a new group's name cannot be empty", ErrNoGroup)

// bringsGroupBack reports whether the group's name comes from a record of it.
func (r Request) bringsGroupBack() bool {
	restore, restores := r.Action.(Restore)
	_, undoes := r.Action.(Undo)
	_, recalls := r.Action.(AsOf)
	return undoes || recalls || restores && !restore.File.Unnamed
}

// PlanAll plans the requests of one command, which stand or fall together: see
// Refusals. A group whose partitions are all gone gets no plan, and leaving it
// out is a risk of the first that does.
func (e *Engine) PlanAll(ctx context.Context, requests ...Request) ([]*Plan, error) {
	var plans []*Plan
	var leftOut []string
	e = e.planning(ctx)
	e.readAhead(ctx, requests)
	for _, r := range requests {
		p, err := e.Plan(ctx, r)
		if err != nil {
			return nil, e.withNearName(ctx, r, err)
		}
		if _, restores := r.Action.(Restore); restores && len(p.steps) == 0 {
			leftOut = append(leftOut, p.risks...)
		} else {
			plans = append(plans, p)
		}
	}
	if len(plans) == 0 {
		return nil, fmt.Errorf("the file names no partition that exists:\n  %s", strings.Join(leftOut, "\n  "))
	}
	plans[0].risks = append(plans[0].risks, leftOut...)
	return plans, nil
}

// Refusals returns all that stands in the way of the plans. It names a busy
// group's risks too, so that nobody stops its consumers only to be refused again.
func Refusals(plans []*Plan) error {
	var errs []error
	for _, p := range plans {
		if p.forbidden != nil {
			return p.forbidden // No wait and no force would help.
		}
		errs = append(errs, p.obstacle(p.found, p.partitions()), p.unacceptedRisks())
	}
	return errors.Join(errs...)
}
