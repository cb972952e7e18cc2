package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Edge is one end of a range, as a user names it. At most one field is set, and
// with none it is that end of the log.
type Edge struct {
	Offset  *int64
	Offsets map[int32]int64 // by partition; it must have each that is selected
	Time    time.Time       // stands for the first record at or after it
}

// OffsetIn returns the edge's offset in a partition, if it is given as one.
func (e Edge) OffsetIn(partition int32) (offset int64, given bool) {
	if e.Offset != nil {
		return *e.Offset, true
	}
	offset, given = e.Offsets[partition]
	return offset, given
}

// Selection names some of a topic's records.
type Selection struct {
	Topic       string
	Partitions  []int32 // all, if empty
	From, Until Edge
	Tail        int64 // if above zero, only so many last records of each partition
	Uncommitted bool
}

// Backwards reports whether a range is named that ends before it starts.
func (s Selection) Backwards() bool {
	for _, p := range slices.Concat([]int32{-1}, slices.Collect(maps.Keys(s.From.Offsets)), slices.Collect(maps.Keys(s.Until.Offsets))) {
		from, _ := s.From.OffsetIn(p)
		if until, given := s.Until.OffsetIn(p); given && until < from {
			return true
		}
	}
	return !s.Until.Time.IsZero() && s.Until.Time.Before(s.From.Time)
}

// Selected is a selection's range in one partition, cut to what can be read now.
type Selected struct {
	Range
	Log Bounds
	// Notes say how the range differs from what was asked for.
	Notes []string
	// Lost is how many offsets that were asked for lie before the log's start.
	Lost int64
	// HeldBack is set if an open transaction keeps the range short of an end that was named.
	HeldBack bool
	// Err says why the range is not known. It is then empty.
	Err error
}

// Ranges returns those that are known.
func Ranges(selected []Selected) (ranges []Range) {
	for _, s := range selected {
		if s.Err == nil {
			ranges = append(ranges, s.Range)
		}
	}
	return ranges
}

// Select fixes a selection's offsets, in order of partition. It fails if the topic
// or a named partition does not exist.
func (c *Cluster) Select(ctx context.Context, s Selection) ([]Selected, error) {
	partitions, err := c.selectPartitions(ctx, s)
	if err != nil {
		return nil, err
	}
	// Times are looked up after the bounds, so that no record after a time lies in a range that ends there.
	bounds := c.Bounds(ctx, partitions)
	from, until := c.offsetsOf(ctx, partitions, s.From, bounds), c.offsetsOf(ctx, partitions, s.Until, bounds)
	selected := make([]Selected, len(partitions))
	for i, p := range partitions {
		if err := cmp.Or(bounds[p].Err, from[p].Err, until[p].Err); err != nil {
			selected[i] = Selected{Range: Range{Partition: p}, Err: err}
			continue
		}
		selected[i] = s.clamp(p, bounds[p].Value, from[p].Value, until[p].Value)
		if s.Tail > 0 {
			selected[i].From, selected[i].Err = c.tail(ctx, selected[i].Range, s)
		}
	}
	return selected, nil
}

func (c *Cluster) selectPartitions(ctx context.Context, s Selection) ([]Partition, error) {
	topic, err := c.FindTopic(ctx, s.Topic)
	if err == nil {
		err = TopicError(topic)
	}
	if err != nil {
		return nil, err
	}
	partitions := topicFrom(topic).Partitions()
	for _, id := range s.Partitions {
		if int(id) >= len(partitions) {
			return nil, fmt.Errorf("topic %q has no partition %d: its last is %d", s.Topic, id, len(partitions)-1)
		}
	}
	if len(s.Partitions) > 0 {
		partitions = slices.DeleteFunc(partitions, func(p Partition) bool { return !slices.Contains(s.Partitions, p.ID) })
	}
	for _, offsets := range []map[int32]int64{s.From.Offsets, s.Until.Offsets} {
		for _, p := range partitions {
			if _, given := offsets[p.ID]; offsets != nil && !given {
				return nil, fmt.Errorf("offsets are given by partition, but none for %s", p)
			}
		}
		if len(offsets) > len(partitions) {
			return nil, fmt.Errorf("an offset is given for a partition of %q that is not to be read", s.Topic)
		}
	}
	return partitions, nil
}

// offsetsOf gives a nil offset where the edge is not set.
func (c *Cluster) offsetsOf(ctx context.Context, partitions []Partition, e Edge, bounds answers[Partition, Bounds]) answers[Partition, *int64] {
	out := answers[Partition, *int64]{}
	if e.Time.IsZero() {
		for _, p := range partitions {
			if offset, given := e.OffsetIn(p.ID); given {
				out[p] = Result[*int64]{Value: &offset}
			}
		}
		return out
	}
	for p, mark := range c.OffsetsAt(ctx, partitions, e.Time) {
		offset := bounds[p].Value.HighWatermark
		if mark.Value != nil {
			offset = min(offset, mark.Value.Offset)
		}
		out[p] = Result[*int64]{Value: &offset, Err: mark.Err}
	}
	return out
}

func (s Selection) clamp(p Partition, log Bounds, from, until *int64) Selected {
	out := Selected{Log: log}
	notef := func(format string, args ...any) { out.Notes = append(out.Notes, fmt.Sprintf(format, args...)) }
	first, last := *cmp.Or(from, &log.Start), *cmp.Or(until, &log.HighWatermark)
	end := log.LastStable
	if s.Uncommitted {
		end = log.HighWatermark
	}
	if out.Lost = max(min(last, log.Start)-first, 0); out.Lost > 0 {
		notef("offsets %d to %d have been deleted", first, first+out.Lost-1)
	} else if log.Start > 0 && first == log.Start && !s.From.Time.IsZero() {
		notef("the log starts at offset %d, and records of that time may have been deleted", log.Start)
	} else if from == nil && last > 0 && last <= log.Start && until != nil {
		notef("all before offset %d has been deleted", log.Start)
	}
	if max(first, last) > log.HighWatermark {
		notef("the log ends at offset %d", log.HighWatermark)
	}
	if end < min(last, log.HighWatermark) {
		notef("an open transaction holds back all from offset %d", end)
		out.HeldBack = until != nil && first < last
	}
	first = min(max(first, log.Start), max(end, log.Start))
	out.Range = Range{Partition: p, From: first, Until: max(first, min(last, end))}
	return out
}

// tail returns the offset of the s.Tail-th record from a range's end. Markers, aborted records
// and compaction leave gaps, so it counts records, back from the end in growing steps.
func (c *Cluster) tail(ctx context.Context, r Range, s Selection) (int64, error) {
	for wanted, step, until := s.Tail, s.Tail, r.Until; until-r.From > wanted; step *= 4 {
		window := Range{Partition: r.Partition, From: max(r.From, until-step), Until: until}
		var last []int64
		covered := c.Read(ctx, Read{Ranges: []Range{window}, Uncommitted: s.Uncommitted, SkipDeleted: true, Visit: func(records []*kgo.Record) error {
			for _, record := range records {
				last = append(last, record.Offset)
			}
			last = last[max(int64(len(last))-wanted, 0):]
			return nil
		}})[0]
		if covered.Err != nil {
			return r.Until, covered.Err
		}
		if wanted -= int64(len(last)); wanted == 0 {
			return last[0], nil
		}
		until = window.From
	}
	return r.From, nil
}
