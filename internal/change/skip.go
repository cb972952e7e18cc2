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
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/durable"
)

// Keep says where a skipped record goes before the group moves past it.
type Keep struct {
	File       string                   // a file to create
	Render     func(*kgo.Record) []byte // its content
	DeadLetter string                   // a topic that exists
}

// Skipped is the record that a plan moves past.
type Skipped struct {
	Record *kgo.Record
	Keep
}

func (s *Skipped) wantsKeeping() bool { return s != nil && (s.File != "" || s.DeadLetter != "") }

// PlanSkip plans to move past the next record that a read_committed consumer
// of the group would receive from the partition, and no other.
func (e *Engine) PlanSkip(ctx context.Context, group string, partition Partition, keep Keep) (*Plan, error) {
	scope := Scope{Partitions: []Partition{partition}}
	if keep.DeadLetter != "" {
		scope.Partitions = append(scope.Partitions, Partition{Topic: keep.DeadLetter})
	}
	s, err := e.snapshot(ctx, group, scope)
	if err != nil {
		return nil, err
	}
	if _, err := s.resolveExisting(scope); err != nil {
		return nil, err
	}
	step, err := s.skipFrom(partition)
	if err != nil {
		return nil, err
	}
	record, err := e.nextRecord(ctx, step)
	if err != nil {
		return nil, err
	}
	return planSkip(s, step, &Skipped{record, keep}), nil
}

func (s *snapshot) skipFrom(p Partition) (Step, error) {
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

func planSkip(s *snapshot, step Step, skipped *Skipped) *Plan {
	offset := skipped.Record.Offset
	p := s.newPlan("skip", fmt.Sprintf("past offset %d of %s", offset, step.Partition))
	step.moveTo(offset+1, AsAsked)
	p.Steps, p.Skipped = []Step{step}, skipped
	if from := step.Log.clamp(step.Old.Offset); from < offset {
		p.notef("Offsets %d to %d hold no record: they are compacted, aborted or transaction markers.", from, offset-1)
	}
	if skipped.File != "" {
		p.notef("The record is first saved to %s.", skipped.File)
	}
	if skipped.DeadLetter != "" {
		p.notef("The record is first written to topic %s.", skipped.DeadLetter)
	}
	return p.sorted()
}

// keep returns nil only once every copy of the skipped record is durable.
func (e *Engine) keep(ctx context.Context, p *Plan) error {
	if err := p.Skipped.save(); err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	if p.Skipped.DeadLetter == "" {
		return nil
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	if err := e.Cluster.Append(ctx, p.Skipped.deadLetter(p.Group)); err != nil {
		return fmt.Errorf("writing the record to topic %s: %w", p.Skipped.DeadLetter, err)
	}
	return nil
}

// deadLetter gets a new timestamp, or retention could delete it on arrival.
func (s *Skipped) deadLetter(group string) *kgo.Record {
	r := s.Record
	return &kgo.Record{Topic: s.DeadLetter, Key: r.Key, Value: r.Value, Headers: slices.Concat(r.Headers, []kgo.RecordHeader{
		{Key: "tidemark.group", Value: []byte(group)},
		{Key: "tidemark.topic", Value: []byte(r.Topic)},
		{Key: "tidemark.partition", Value: strconv.AppendInt(nil, int64(r.Partition), 10)},
		{Key: "tidemark.offset", Value: strconv.AppendInt(nil, r.Offset, 10)},
		{Key: "tidemark.timestamp", Value: strconv.AppendInt(nil, r.Timestamp.UnixMilli(), 10)},
	})}
}

func (s *Skipped) save() error {
	saved, err := s.alreadySaved()
	if err != nil || saved || s.File == "" {
		return err
	}
	return durable.Create(s.File, s.Render(s.Record))
}

// CheckFile returns what would keep the record from being saved, as far as that
// can be known without writing.
func (s *Skipped) CheckFile() error {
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
func (s *Skipped) alreadySaved() (bool, error) {
	info, err := os.Stat(s.File)
	if s.File == "" || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if want := s.Render(s.Record); info.Size() == int64(len(want)) {
		if have, err := os.ReadFile(s.File); err == nil && bytes.Equal(have, want) {
			return true, nil
		}
	}
	return false, fmt.Errorf("%s exists, and is not overwritten: choose another file", s.File)
}
