package change

import (
	"context"
	"fmt"
	"math"
	"time"

	"example.com/tidemark/internal/cluster"
)

// Mode says where a reset goes. The modes and their clamping are those of
// kafka-consumer-groups.sh.
type Mode struct {
	summary string
	offset  int64      // the one asked for, if any
	at      *time.Time // a time to search for first
	// move sets the step's new commit. found is the offset of the first record
	// at or after the time, or negative if there is none.
	move func(s *Step, found int64) error
}

func (s *Step) moveTo(offset int64, why Adjustment) {
	s.New, s.Adjusted = &cluster.Commit{Partition: s.Partition, Offset: offset, LeaderEpoch: noEpoch}, why
}

func (s *Step) moveWithinLog(offset int64) {
	s.Requested = offset
	switch {
	case offset < s.Log.Start:
		s.moveTo(s.Log.Start, ClampedToStart)
	case offset > s.Log.End:
		s.moveTo(s.Log.End, ClampedToEnd)
	default:
		s.moveTo(offset, AsAsked)
	}
}

// ToEarliest goes to the log start.
func ToEarliest() Mode {
	return Mode{summary: "to the earliest offset", move: func(s *Step, _ int64) error {
		s.moveTo(s.Log.Start, AsAsked)
		return nil
	}}
}

// ToLatest goes to the high watermark.
func ToLatest() Mode {
	return Mode{summary: "to the latest offset", move: func(s *Step, _ int64) error {
		s.moveTo(s.Log.End, AsAsked)
		return nil
	}}
}

// ToCurrent commits the same offset again, or the end if there is none.
func ToCurrent() Mode {
	return Mode{summary: "to the current offset", move: func(s *Step, _ int64) error {
		if s.Old == nil {
			s.moveTo(s.Log.End, NoCurrentCommit)
		} else {
			s.moveTo(s.Old.Offset, AsAsked)
		}
		return nil
	}}
}

// ToOffset goes to an offset, clamped to the log.
func ToOffset(offset int64) Mode {
	return Mode{summary: fmt.Sprintf("to offset %d", offset), offset: offset, move: func(s *Step, _ int64) error {
		s.moveWithinLog(offset)
		return nil
	}}
}

// ShiftBy adds to the commit, clamped to the log. With no commit it fails with
// ErrNoCommit.
func ShiftBy(n int64) Mode {
	return Mode{summary: fmt.Sprintf("by %+d", n), move: func(s *Step, _ int64) error {
		if s.Old == nil {
			return fmt.Errorf("%s %w to shift from", s.Partition, ErrNoCommit)
		}
		s.moveWithinLog(s.Old.Offset + min(n, math.MaxInt64-s.Old.Offset))
		return nil
	}}
}

// ToTime goes to the first record at or after t, or the end if there is none.
func ToTime(t time.Time) Mode {
	return Mode{summary: "to " + t.UTC().Format(time.RFC3339Nano), at: &t, move: func(s *Step, found int64) error {
		if found < 0 {
			s.moveTo(s.Log.End, NoRecordThatLate)
			return nil
		}
		// The search came after the bounds, so it may know of a later record.
		s.Log.End = max(s.Log.End, found)
		s.moveWithinLog(found)
		return nil
	}}
}

// Reset moves the partitions in scope. As with Kafka's tool, the new commits have
// no metadata or leader epoch.
type Reset struct {
	Scope Scope
	Mode  Mode
}

func (a Reset) validate(r Request) error {
	// Elsewhere -1 means the end. Clamped, it would replay the whole log.
	if a.Mode.offset < 0 && !r.KafkaTool {
		return invalidf("%d is not an offset: go to the earliest or the latest, or shift by a number", a.Mode.offset)
	}
	return nil
}

func (a Reset) reads(context.Context, *Engine, Request) (Scope, error) { return a.Scope, nil }

func (a Reset) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	s, err := e.snapshot(ctx, r.Group, a.Scope)
	if err != nil {
		return nil, err
	}
	partitions, err := s.resolve(a.Scope)
	if err != nil {
		return nil, err
	}
	if len(partitions) == 0 {
		return nil, fmt.Errorf("group %q %w: check its name, or name a topic", r.Group, ErrNothingToReset)
	}
	var found map[Partition]int64
	if a.Mode.at != nil {
		if found, err = e.offsetsAt(ctx, partitions, *a.Mode.at); err != nil {
			return nil, err
		}
	}
	return s.planReset(r, partitions, a.Mode, found)
}

func (s *snapshot) planReset(r Request, partitions []Partition, mode Mode, found map[Partition]int64) (*Plan, error) {
	p := s.newPlan(r, "reset", mode.summary)
	for _, partition := range partitions {
		step, err := s.boundedStep(partition)
		if err == nil {
			err = mode.move(&step, found[partition])
		}
		if err != nil {
			return nil, err
		}
		p.steps = append(p.steps, step)
	}
	return p, nil
}
