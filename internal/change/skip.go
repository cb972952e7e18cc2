package change

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/files"
)

// Skip moves past the next record that a read_committed consumer of the group
// would receive from the partition, and no other.
type Skip struct {
	Partition Partition
	Offset    *int64 // if set, the record must be at this offset

	// Where the record is kept before the group moves past it, if anywhere.
	File       string                   // a file to create
	Render     func(*kgo.Record) []byte // its content
	DeadLetter string                   // a topic that exists
}

// skipped is the record that a plan moves past.
type skipped struct {
	record *kgo.Record
	Skip
}

func (s *skipped) wantsKeeping() bool { return s != nil && (s.File != "" || s.DeadLetter != "") }

func (a Skip) validate(Request) error {
	switch {
	case a.DeadLetter == a.Partition.Topic:
		return invalidf("the dead letter must go to another topic, or the group would meet the record again")
	case a.DeadLetter == journal.TopicName:
		return invalidf("the dead letter must go to another topic: %s is the shared journal", a.DeadLetter)
	case IsInternalTopic(a.DeadLetter):
		return invalidf("the dead letter must go to another topic: %s is internal to Kafka", a.DeadLetter)
	}
	return nil
}

// scope holds the partitions that have to exist.
func (a Skip) scope() Scope {
	if a.DeadLetter == "" {
		return Scope{Partitions: []Partition{a.Partition}}
	}
	return Scope{Partitions: []Partition{a.Partition, {Topic: a.DeadLetter}}}
}

func (a Skip) plan(ctx context.Context, e *Engine, r Request) (*Plan, error) {
	s, err := e.snapshot(ctx, r.Group, a.scope())
	if err != nil {
		return nil, err
	}
	if _, err := s.resolveExisting(a.scope()); err != nil {
		return nil, err
	}
	step, err := s.skipFrom(a.Partition)
	if err != nil {
		return nil, err
	}
	record, err := e.nextRecord(ctx, step)
	if err != nil {
		return nil, err
	}
	if a.Offset != nil && *a.Offset != record.Offset {
		return nil, fmt.Errorf("the next record of group %q on %s is at offset %d, not %d, so nothing was skipped", r.Group, a.Partition, record.Offset, *a.Offset)
	}
	p := s.planSkip(r, step, &skipped{record, a})
	return p, p.skipped.checkFile()
}

func (s *snapshot) skipFrom(p Partition) (Step, error) {
	if s.group.share() {
		return Step{}, fmt.Errorf("%q %w, where no one record is next, and Kafka itself gives up on one after its delivery limit: reset it to an offset", s.group.name, ErrShareGroup)
	}
	if s.group.pending[p] {
		return Step{}, s.group.busy([]Partition{p})
	}
	if s.group.commits[p] == nil {
		return Step{}, fmt.Errorf("group %q %w on %s, so auto.offset.reset decides which record is next: reset it to an offset first", s.group.name, ErrNoCommit, p)
	}
	return s.boundedStep(p)
}

func (e *Engine) nextRecord(ctx context.Context, s Step) (*kgo.Record, error) {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	from := cluster.Position{Partition: s.Partition, Offset: s.Log.clamp(s.Old.Offset)}
	next := e.Cluster.Scan(ctx, cluster.Scan{
		From: []cluster.Position{from}, Until: map[Partition]int64{s.Partition: s.Log.lastStable},
		Budget: cluster.NoBudget, KeepRecords: true,
	})[from]
	switch {
	case next.Err != nil:
		return nil, fmt.Errorf("reading %s from offset %d: %w", s.Partition, from.Offset, next.Err)
	case next.Record != nil:
		return next.Record, nil
	case s.Log.lastStable < s.Log.End:
		return nil, fmt.Errorf("there is nothing to skip on %s: an open transaction holds back all from offset %d", s.Partition, s.Log.lastStable)
	}
	return nil, fmt.Errorf("there is nothing to skip on %s: no record lies at or after offset %d", s.Partition, s.Old.Offset)
}

func (s *snapshot) planSkip(r Request, step Step, skipped *skipped) *Plan {
	offset := skipped.record.Offset
	p := s.newPlan(r, "skip", fmt.Sprintf("past offset %d of %s", offset, step.Partition))
	step.moveTo(offset+1, AsAsked)
	p.steps, p.skipped = []Step{step}, skipped
	if from := step.Log.clamp(step.Old.Offset); from < offset {
		p.notef("Offsets %d to %d hold no record: they are compacted, aborted or transaction markers.", from, offset-1)
	}
	if skipped.File != "" {
		p.notef("The record is first saved to %s.", skipped.File)
	}
	if skipped.DeadLetter != "" {
		p.notef("The record is first written to topic %s.", skipped.DeadLetter)
		if slices.Contains(topicsOf(s.group.committed()), skipped.DeadLetter) {
			p.notef("The group reads that topic too, so it will meet the record again there.")
		}
	}
	return p
}

// keep returns nil only once every copy of the skipped record is durable.
func (e *Engine) keep(ctx context.Context, p *Plan) error {
	if err := p.skipped.save(); err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	if p.skipped.DeadLetter == "" {
		return nil
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	if err := e.Cluster.Append(ctx, deadLetter(p.skipped.record, p.skipped.DeadLetter, p.found.name)); err != nil {
		return fmt.Errorf("writing the record to topic %s: %w", p.skipped.DeadLetter, err)
	}
	return nil
}

func (s *skipped) save() error {
	saved, err := s.alreadySaved()
	if err != nil || saved || s.File == "" {
		return err
	}
	return files.Create(s.File, s.Render(s.record))
}

// checkFile returns what would keep the record from being saved, as far as that
// can be known without writing.
func (s *skipped) checkFile() error {
	if s.File == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(s.File)); err != nil {
		return fmt.Errorf("saving the record to %s would fail: %w", s.File, err)
	}
	_, err := s.alreadySaved()
	return err
}

// alreadySaved lets a skip that failed be run again, and refuses any other file.
func (s *skipped) alreadySaved() (bool, error) {
	info, err := os.Stat(s.File)
	if s.File == "" || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if want := s.Render(s.record); info.Size() == int64(len(want)) {
		if have, err := os.ReadFile(s.File); err == nil && bytes.Equal(have, want) {
			return true, nil
		}
	}
	return false, fmt.Errorf("%s exists, and is not overwritten: choose another file", s.File)
}
