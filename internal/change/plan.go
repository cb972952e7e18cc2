package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// Partition names one partition of a topic.
type Partition = cluster.Partition

const noEpoch = -1

// Plan is a change to one group, with the state that it was made for. Only this
// package can make or alter one: its methods return copies.
type Plan struct {
	request     Request
	action      string // the command: reset, skip, undo, ...
	summary     string // what was asked for, to follow the action
	clusterID   string
	clusterName string     // in tidemark.yaml, if it was chosen by one
	forbidden   error      // why nothing may be written to the cluster
	found       groupState // when the plan was made

	steps        []Step // sorted by partition
	deletesGroup bool
	idleSince    time.Time // set if the group was chosen for being idle
	skipped      *skipped
	recalled     *Recalled // where the new commits come from, for AsOf
	// whileActive lets an offsets deletion reach a group with members. The
	// broker still refuses it for the topics that they subscribe to.
	whileActive bool
	// undoes is the journal entry that it reverses, or 0. knownEntries then has the
	// ids of all the group's entries.
	undoes       int
	knownEntries map[int]bool

	notes, warnings []string // what the user should know
	risks           []string // reasons not to go ahead, unless the request has Force
	riskListed      map[string]bool
}

// Request returns the request with what the plan chose filled in: the record to
// skip, or the change to undo. Planning it again cannot choose another.
func (p *Plan) Request() Request {
	r := p.request
	switch action := r.Action.(type) {
	case Skip:
		action.Offset = new(p.skipped.record.Offset)
		r.Action = action
	case Undo:
		r.Action = Undo{ID: p.undoes}
	}
	return r
}

// WithRisksAccepted returns the plan that the request would have got with Force,
// for a front end that asks only once it has shown the risks.
func (p *Plan) WithRisksAccepted() *Plan {
	forced := *p
	forced.request.Force = true
	return &forced
}

// WithReason returns the plan that the request would have got with this Reason.
func (p *Plan) WithReason(reason string) *Plan {
	explained := *p
	explained.request.Reason = reason
	return &explained
}

// Steps returns the change on each partition, in order.
func (p *Plan) Steps() []Step {
	steps := slices.Clone(p.steps)
	for i, s := range steps {
		steps[i].Old, steps[i].New, steps[i].Log = clone(s.Old), clone(s.New), clone(s.Log)
		steps[i].Translated = clone(s.Translated)
	}
	return steps
}

// Skipped returns the record that the plan moves past, or nil.
func (p *Plan) Skipped() *kgo.Record {
	if p.skipped == nil {
		return nil
	}
	return clone(p.skipped.record)
}

// Warnings returns what Engine.AddWarnings found. A Report has them among its notes.
func (p *Plan) Warnings() []string { return slices.Clone(p.warnings) }

func clone[T any](v *T) *T {
	if v == nil {
		return nil
	}
	return new(*v)
}

// same reports whether both commits are absent, or equal in every field.
func same(a, b *cluster.Commit) bool { return a == b || a != nil && b != nil && *a == *b }

// Step is the change on one partition.
type Step struct {
	Partition
	TopicID  string
	Old, New *cluster.Commit // nil is the absence of a commit
	Log      *Log            // nil if unknown

	acknowledged int64 // offsets beyond Old that a share group is done with

	Adjusted  Adjustment
	Requested int64 // the offset before clamping

	// CommittedAt is when the group had made the commit that AsOf goes back to. Uncertain
	// says that it may have made a later one by the time asked for.
	CommittedAt time.Time
	Uncertain   bool

	// Translated is set if the commit comes from another cluster.
	Translated *Translated

	// The times of the first records at or after Old and New, once
	// Engine.Review has found them.
	OldTime, NewTime time.Time
}

// Log is the range of a partition's offsets: log start and high watermark.
type Log struct {
	Start, End int64
	lastStable int64
}

func (l Log) holds(offset int64) bool { return l.Start <= offset && offset <= l.End }

func (l Log) clamp(offset int64) int64 { return min(max(offset, l.Start), l.End) }

// Adjustment says why a step's offset is not simply the one asked for.
type Adjustment int

// The adjustments. All but the first two lead to the end of the log.
const (
	AsAsked Adjustment = iota
	ClampedToStart
	ClampedToEnd
	NoRecordThatLate
	NoCurrentCommit
)

// Distance returns how many offsets of the log the step replays or skips.
// Compacted gaps and transaction markers make it an upper bound on records. It
// is not known without a commit on both sides, because auto.offset.reset then
// decides.
func (s Step) Distance() (replayed, skipped int64, known bool) {
	if s.Old == nil || s.New == nil || s.Log == nil {
		return 0, 0, false
	}
	forward := s.Log.clamp(s.New.Offset) - s.Log.clamp(s.Old.Offset+s.acknowledged)
	return max(-forward, 0), max(forward, 0), true
}

// Notes returns what the offsets alone do not tell about the step.
func (s Step) Notes() []string {
	var notes []string
	switch s.Adjusted {
	case ClampedToStart:
		notes = append(notes, fmt.Sprintf("clamped from %d to the log start", s.Requested))
	case ClampedToEnd:
		notes = append(notes, fmt.Sprintf("clamped from %d to the end", s.Requested))
	case NoRecordThatLate:
		notes = append(notes, "no record that late, so the end")
	case NoCurrentCommit:
		notes = append(notes, "no commit, so the end")
	}
	if s.Uncertain {
		notes = append(notes, "the last commit known by then; a later one may have gone unrecorded")
	}
	if s.Log != nil && s.Old != nil && s.Old.Offset+s.acknowledged < s.Log.Start {
		notes = append(notes, fmt.Sprintf("offsets %d to %d were deleted unread", s.Old.Offset+s.acknowledged, s.Log.Start-1))
	}
	if s.acknowledged > 0 {
		notes = append(notes, fmt.Sprintf("forgets that %d from the old offset on were acknowledged", s.acknowledged))
	}
	if s.Log != nil && s.New != nil && !s.Log.holds(s.New.Offset) {
		notes = append(notes, fmt.Sprintf("outside the log (%d to %d), so auto.offset.reset applies", s.Log.Start, s.Log.End))
	}
	if s.Old != nil && s.New != nil && s.Old.Metadata != "" && s.New.Metadata == "" {
		notes = append(notes, "erases the commit's metadata")
	}
	return notes
}

func (p *Plan) createsGroup() bool {
	return !p.found.exists && slices.ContainsFunc(p.steps, func(s Step) bool { return s.New != nil })
}

// Refusal returns why the plan could not be applied at the time it was made,
// or nil. A dry run should report it.
func (p *Plan) Refusal() error {
	if p.forbidden != nil {
		return p.forbidden
	}
	if err := p.obstacle(p.found, p.partitions()); err != nil {
		return err
	}
	return p.unacceptedRisks()
}

func (p *Plan) refused() bool { return p.Refusal() != nil }

func (p *Plan) unacceptedRisks() error {
	if len(p.risks) > 0 && !p.request.Force {
		return &RiskError{Group: p.found.name, Risks: slices.Clone(p.risks)}
	}
	return nil
}

// obstacle returns what about the group stands in the way of the plan.
func (p *Plan) obstacle(g groupState, partitions []Partition) error {
	if p.whileActive {
		return g.unsettled(partitions)
	}
	return g.busy(partitions)
}

func (p *Plan) partitions() []Partition {
	partitions := make([]Partition, len(p.steps))
	for i, s := range p.steps {
		partitions[i] = s.Partition
	}
	return partitions
}

func (p *Plan) notef(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// riskf adds a risk once, however many partitions share it.
func (p *Plan) riskf(format string, args ...any) {
	if risk := fmt.Sprintf(format, args...); !p.riskListed[risk] {
		p.riskListed[risk] = true
		p.risks = append(p.risks, risk)
	}
}

var (
	// ErrPending marks a refusal because an open transaction holds a commit, so
	// that the group's position is not settled.
	ErrPending = errors.New("an open transaction holds a commit")
	// ErrStale marks a refusal because the cluster is no longer as it was planned for.
	ErrStale = errors.New("the plan is out of date")
	// ErrRival marks a refusal because the shared journal shows another change to the group at the same time.
	ErrRival = errors.New("someone else is changing the group")
	// ErrNoGroup marks a group that has to exist and does not.
	ErrNoGroup = errors.New("there is no such group")
	// ErrNoPartition marks a topic or partition that does not exist.
	ErrNoPartition = errors.New("does not exist")
	// ErrNothingToUndo marks a group whose changes have all been undone, if it had any.
	ErrNothingToUndo = errors.New("there is nothing to undo")
	// ErrNothingToReset marks a reset of all the commits of a group that has none.
	ErrNothingToReset = errors.New("has no commits to reset")
	// ErrNoCommit marks a change that starts from a commit which is not there.
	ErrNoCommit = errors.New("has no commit")
)

// ActiveError refuses a change to a group that has members.
type ActiveError struct {
	Group   string
	State   string
	Members []string // member id, client id and host
}

func (e *ActiveError) Error() string {
	if len(e.Members) == 0 {
		return fmt.Sprintf("group %q is active (%s)", e.Group, e.State)
	}
	return fmt.Sprintf("group %q is active (%s), with these members:\n  %s", e.Group, e.State, strings.Join(e.Members, "\n  "))
}

// RiskError refuses a plan that has risks and is not forced.
type RiskError struct {
	Group string
	Risks []string
}

func (e *RiskError) Error() string {
	return fmt.Sprintf("the change to group %q may not do what you expect:\n  %s", e.Group, strings.Join(e.Risks, "\n  "))
}
