package store

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/settings"
)

// expired returns how many of the oldest segments retention deletes, by Kafka's rules: whole
// segments below the high watermark, first by size while the rest still meets the limit, then by age.
func expired(segments []segment.Info, cfg *settings.Topic, highWatermark, now int64) (count int) {
	deletable := func() bool { return cfg.Delete && count < len(segments) && segments[count].Next <= highWatermark }
	if cfg.RetentionBytes >= 0 {
		for excess := totalSize(segments) - cfg.RetentionBytes; deletable() && segments[count].Size <= excess; count++ {
			excess -= segments[count].Size
		}
	}
	for cfg.RetentionMillis >= 0 && deletable() && now-segments[count].Newest() > cfg.RetentionMillis {
		count++
	}
	return count
}

// applyRetention deletes what has expired, and forgets the producers that have been silent too long.
func (s *Store) applyRetention() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	now := s.nowMillis()
	edits := map[*Partition]edit{}
	for p := range s.Partitions {
		p.mu.Lock()
		p.producers.Expire(now - s.Settings.ProducerExpiry.Milliseconds())
		segments := infos(p.segments)
		if count := expired(segments, p.topic.settings.Load(), p.highWatermark, now); count > 0 {
			start := segments[count-1].Next
			if count < len(segments) {
				start = segments[count].Base
			}
			edits[p] = p.planStart(start)
		}
		p.mu.Unlock()
	}
	if len(edits) == 0 {
		return nil
	}
	return s.checkpoint(edits)
}

// planStart returns the edit that moves the log's start up to the given offset.
func (p *Partition) planStart(start int64) edit {
	kept := reaching(p.segments, start)
	if len(kept) == 0 {
		p.active = nil // nothing more may go into a segment that is about to be deleted
	}
	return edit{start: start, replaced: len(p.segments) - len(kept)}
}

// Deletion asks for a partition's records below Offset to be deleted. Offset -1 means all of them.
type Deletion struct {
	Partition *Partition
	Offset    int64
}

// DeleteRecords carries out the deletions with one checkpoint, and returns the error of each.
func (s *Store) DeleteRecords(deletions []Deletion) []error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	errs := make([]error, len(deletions))
	edits := map[*Partition]edit{}
	for i, d := range deletions {
		var e edit
		if e, errs[i] = d.Partition.planDeletion(d.Offset); e.start > edits[d.Partition].start {
			edits[d.Partition] = e
		}
	}
	if len(edits) == 0 {
		return errs
	}
	if err := s.checkpoint(edits); err != nil {
		for i := range errs {
			if errs[i] == nil {
				errs[i] = storageError(err)
			}
		}
	}
	return errs
}

func (p *Partition) planDeletion(offset int64) (edit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset == -1 {
		offset = p.highWatermark
	}
	switch cfg := p.topic.settings.Load(); {
	case p.deleted:
		return edit{}, UnknownTopic(p.topic.name)
	case cfg.Compact && !cfg.Delete:
		return edit{}, refuse.With(kerr.PolicyViolation, "topic %q is only compacted: its cleanup.policy does not allow deletion", p.topic.name)
	case offset < 0 || offset > p.highWatermark:
		return edit{}, refuse.With(kerr.OffsetOutOfRange, "offset %d is outside the log, which ends at %d", offset, p.highWatermark)
	case offset <= p.start:
		return edit{}, nil
	}
	return p.planStart(offset), nil
}
