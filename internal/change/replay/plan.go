// Package replay copies a range of records to a topic, byte for byte and in order. Each copy
// names its origin and its replay, so the target itself says how far a broken replay got.
package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// Request says what to copy.
type Request struct {
	cluster.Selection
	// ToTopic is the target. With none, each record must be a dead letter, and goes back where it came from.
	ToTopic string
	// Resume is a token from Plan.Resumption or Result.Rest. What that replay has copied is left out.
	Resume string
}

// Replayer plans and applies replays on one cluster.
type Replayer struct {
	Cluster *cluster.Cluster
	Now     func() time.Time
	Timeout time.Duration // for each wait, not for the whole
	// NoIdempotence is for clusters that refuse producer ids. A retry may then write a record twice.
	NoIdempotence bool
	// Progress, if set, is told what is being done.
	Progress func(doing string)
}

// Plan is a replay whose range is fixed, and whose records have been counted and checked.
type Plan struct {
	Records int64
	Bytes   int64
	// AlreadyCopied is how many more records of the range an earlier run has copied.
	AlreadyCopied int64
	// Lost is how many offsets of the range were deleted before they could be read. On a
	// resumed replay it leaves out those that are known to have been copied, and so is an upper bound.
	Lost    int64
	Sources []Source
	Targets []*Target // in order of name
	Notes   []string

	request Request
	id      id
	targets map[string]*Target
}

// Source is the range of one partition.
type Source struct {
	cluster.Range
	Records int64 // to be copied
}

func (r *Replayer) progressf(format string, args ...any) {
	if r.Progress != nil {
		r.Progress(fmt.Sprintf(format, args...))
	}
}

func (r *Replayer) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no answer within %s", r.Timeout))
}

// Plan reads the whole range, so that a record which cannot be copied is found before any is. It writes nothing.
func (r *Replayer) Plan(ctx context.Context, request Request) (*Plan, error) {
	p := &Plan{request: request, targets: map[string]*Target{}}
	var err error
	if p.id, err = idOf(request, r.Now()); err != nil {
		return nil, err
	}
	selected, err := r.Cluster.Select(ctx, request.Selection)
	if err != nil {
		return nil, err
	}
	for _, s := range selected {
		if s.Err != nil {
			return nil, fmt.Errorf("cannot read partition %s: %w", s.Partition, s.Err)
		}
		if s.HeldBack {
			return nil, fmt.Errorf("an open transaction holds back %s from offset %d, before the range's end: try again once it has ended, or end the range there",
				s.Partition, s.Log.LastStable)
		}
		for _, note := range s.Notes {
			p.notef("%s: %s.", s.Partition, note)
		}
	}
	if request.ToTopic != "" {
		if _, err := r.target(ctx, p, request.ToTopic); err != nil {
			return nil, err
		}
	}
	if err := r.count(ctx, p, cluster.Ranges(selected)); err != nil {
		return nil, err
	}
	for _, s := range selected {
		p.Lost += p.lostOf(s)
	}
	p.Targets = slices.SortedFunc(maps.Values(p.targets), func(a, b *Target) int { return strings.Compare(a.Topic, b.Topic) })
	r.addReceivers(ctx, p)
	return p, context.Cause(ctx)
}

// lostOf can tell what was copied only where a partition's records all go one way.
func (p *Plan) lostOf(s cluster.Selected) int64 {
	t := p.targets[p.request.ToTopic]
	if t == nil || t.ByKey && t.partitions > 1 {
		return s.Lost
	}
	last, copied := t.earlier.last[route{s.Partition.ID, t.partitionFor(s.Partition.ID, nil)}]
	if !copied {
		return s.Lost
	}
	until, named := p.request.Until.OffsetIn(s.Partition.ID)
	if !named {
		until = s.Log.Start
	}
	return min(max(min(until, s.Log.Start)-last-1, 0), s.Lost)
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func (r *Replayer) count(ctx context.Context, p *Plan, ranges []cluster.Range) error {
	counts := map[int32]int64{}
	covered := r.Cluster.Read(ctx, cluster.Read{
		Ranges:   ranges,
		Progress: func(_, _ int64) { r.progressf("planning: %s so far", text.Plural(p.Records, "record")) },
		Visit: func(records []*kgo.Record) error {
			for _, record := range records {
				copied, target, err := r.copyOf(ctx, p, record)
				if err != nil {
					return refusal{fmt.Errorf("the record at offset %d of %s:%d cannot be replayed: %w", record.Offset, record.Topic, record.Partition, err)}
				}
				if copied == nil {
					p.AlreadyCopied++
					continue
				}
				p.Records, p.Bytes = p.Records+1, p.Bytes+int64(len(copied.Key)+len(copied.Value))
				target.Records, target.largest = target.Records+1, max(target.largest, cluster.BatchBytes(copied))
				counts[record.Partition]++
			}
			return nil
		},
	})
	for _, part := range covered {
		if refused, ok := errors.AsType[refusal](part.Err); ok {
			return refused
		} else if part.Err != nil {
			return fmt.Errorf("cannot read %s at offset %d: %w", part.Partition, part.Next, part.Err)
		}
		p.Sources = append(p.Sources, Source{Range: part.Range, Records: counts[part.Partition.ID]})
	}
	return nil
}

// refusal is the fault of a record, not of the reading.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// copyOf returns the record to write, which is nil if an earlier run has written it.
func (r *Replayer) copyOf(ctx context.Context, p *Plan, record *kgo.Record) (*kgo.Record, *Target, error) {
	to, headers := cluster.Partition{Topic: p.request.ToTopic, ID: record.Partition}, record.Headers
	if to.Topic == "" {
		var isLetter bool
		if to, headers, isLetter = change.DeadLetterOrigin(record); !isLetter {
			return nil, nil, errors.New("it is not a dead letter from \"group skip\", so name a target with --to-topic")
		}
	}
	target, err := r.target(ctx, p, to.Topic)
	if err != nil {
		return nil, nil, err
	}
	copied := &kgo.Record{
		Topic: to.Topic, Partition: target.partitionFor(to.ID, record.Key),
		Key: record.Key, Value: record.Value, Headers: p.id.stamp(headers, record),
	}
	if last, ok := target.earlier.last[route{record.Partition, copied.Partition}]; ok && record.Offset <= last {
		return nil, target, nil
	}
	return copied, target, target.accepts(copied)
}

func (r *Replayer) addReceivers(ctx context.Context, p *Plan) {
	ctx, cancel := r.bounded(ctx)
	defer cancel()
	readers, gaps := r.Cluster.TopicReaders(ctx, slices.Collect(maps.Keys(p.targets))...)
	for _, t := range p.Targets {
		t.Groups, t.GroupsComplete = []string{}, len(gaps) == 0
		for _, reader := range readers[t.Topic] {
			t.Groups = append(t.Groups, reader.Group)
		}
		if t.compacted && t.Records > 0 {
			p.notef("Topic %s is compacted: each copy replaces any newer value of its key.", t.Topic)
		}
	}
	for _, gap := range gaps {
		p.notef("More groups may receive them: %v.", gap)
	}
	p.notef("A replay cannot be undone: the copies stay in the log.")
}

// Resumption returns the request that finishes this replay, wherever it was broken off.
func (p *Plan) Resumption() Request {
	ranges := make([]cluster.Range, len(p.Sources))
	for i, s := range p.Sources {
		ranges[i] = s.Range
	}
	return p.requestFor(ranges)
}

func (p *Plan) requestFor(ranges []cluster.Range) Request {
	rest := Request{Selection: cluster.Selection{Topic: p.request.Topic}, ToTopic: p.request.ToTopic}
	rest.From.Offsets, rest.Until.Offsets = map[int32]int64{}, map[int32]int64{}
	for _, r := range ranges {
		if id := r.Partition.ID; r.From < r.Until {
			rest.Partitions, rest.From.Offsets[id], rest.Until.Offsets[id] = append(rest.Partitions, id), r.From, r.Until
		}
	}
	rest.Resume = p.id.token(rest)
	return rest
}
