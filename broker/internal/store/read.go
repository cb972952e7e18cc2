package store

import (
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/segment"
)

// Query says what to read from a partition.
type Query struct {
	Offset, MaxBytes int64
	// AtLeastOne lets the first batch exceed MaxBytes.
	AtLeastOne    bool
	CommittedOnly bool
}

// Fetched is the result of a read. Its Records must be released.
type Fetched struct {
	Bounds
	Records segment.Range
	// Aborted lists the transactions among Records that a read_committed consumer must skip.
	Aborted []producer.Aborted
	// More is set if readable records follow those returned.
	More bool
}

// Read returns batches from the one that holds the offset, or from the first after it.
func (p *Partition) Read(q Query) (Fetched, error) {
	p.mu.Lock()
	result, aborted := Fetched{Bounds: p.bounds()}, p.producers.Aborted
	limit := result.End(q.CommittedOnly)
	var from *segment.Segment
	err := p.checkReadable(q.Offset)
	if rest := reaching(p.segments, q.Offset); err == nil && q.Offset < limit && len(rest) > 0 {
		from = rest[0]
		from.Pin()
	}
	p.mu.Unlock()
	if from == nil {
		return result, err
	}
	result.Records, err = from.Read(segment.Query{Offset: q.Offset, Limit: limit, MaxBytes: q.MaxBytes, AtLeastOne: q.AtLeastOne})
	if result.Records.Size == 0 {
		from.Release()
		return result, p.readError(err)
	}
	if q.CommittedOnly {
		result.Aborted = aborted.Overlapping(q.Offset, result.Records.Next)
	}
	result.More = result.Records.Next < limit
	return result, nil
}

func (p *Partition) checkReadable(offset int64) error {
	if p.deleted {
		return UnknownTopic(p.topic.name)
	}
	if offset < p.start || offset > p.next {
		return refuse.With(kerr.OffsetOutOfRange, "offset %d is outside the log, which runs from %d to %d", offset, p.start, p.next)
	}
	return nil
}

// reaching returns the segments that reach past offset.
func reaching(segments []*segment.Segment, offset int64) []*segment.Segment {
	return segments[sort.Search(len(segments), func(i int) bool { return segments[i].Info().Next > offset }):]
}

// readError logs a failed read, which a client may only report as a code, and gives it that code.
func (p *Partition) readError(err error) error {
	if err == nil {
		return nil
	}
	p.store.logError("A partition cannot be read", p, err)
	if disk.IsDamage(err) {
		return refuse.With(kerr.CorruptMessage, "%w", err)
	}
	return storageError(err)
}

// pinned returns the log as it stands, with its segments pinned. They must be released.
func (p *Partition) pinned() (Bounds, []*segment.Segment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.segments {
		s.Pin()
	}
	return p.bounds(), p.segments
}

// SearchTime returns the first visible record whose timestamp is at least the given one, or nil.
func (p *Partition) SearchTime(timestamp int64, committedOnly bool) (*segment.Found, error) {
	bounds, segments := p.pinned()
	defer release(segments)
	for _, s := range reaching(segments, bounds.Start) {
		if s.Info().MaxTimestamp < timestamp {
			continue
		}
		found, err := s.SearchTime(bounds.Start, timestamp)
		if err != nil || found != nil && found.Offset >= bounds.End(committedOnly) {
			return nil, p.readError(err)
		}
		if found != nil {
			return found, nil
		}
	}
	return nil, nil
}

// SearchNewest returns the first record with the largest timestamp, or nil if that one is not visible.
func (p *Partition) SearchNewest(committedOnly bool) (*segment.Found, error) {
	bounds, segments := p.pinned()
	defer release(segments)
	newest := int64(0)
	for _, s := range reaching(segments, bounds.Start) {
		timestamp, err := s.MaxTimestampFrom(bounds.Start)
		if err != nil {
			return nil, p.readError(err)
		}
		newest = max(newest, timestamp)
	}
	return p.SearchTime(newest, committedOnly)
}

// Each visits every batch in the log, in order. A batch is valid only during its visit.
func (p *Partition) Each(visit func(batch.Batch) error) error {
	bounds, segments := p.pinned()
	defer release(segments)
	for _, s := range segments {
		if err := s.Each(bounds.Start, func(b batch.Batch) (bool, error) { return true, visit(b) }); err != nil {
			return err
		}
	}
	return nil
}
