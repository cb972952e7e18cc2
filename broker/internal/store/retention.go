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
	planned := edits{}
	for _, p := range s.retention.take(now) {
		if e := p.planRetention(now); e != nil {
			planned[p] = e
		}
	}
	for _, err := range s.saveEach(planned) {
		return err // one stands for all, and each is tried again in the next round
	}
	return nil
}

// planRetention returns nil if no segment has expired. It also says when to look at p again.
func (p *Partition) planRetention(now int64) *edit {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg, segments, expiry := p.topic.settings.Load(), infos(p.segments), p.store.Settings.ProducerExpiry.Milliseconds()
	due := after(p.producers.Expire(now-expiry), expiry)
	if int64(len(p.producers.Producers)) < p.countedProducers {
		p.markUnsaved()
	}
	if cfg.Delete && cfg.RetentionMillis >= 0 && len(segments) > 0 {
		due = min(due, after(segments[0].Newest(), cfg.RetentionMillis))
	}
	p.store.retention.set(p, &p.retentionSlot, due)
	count := expired(segments, cfg, p.highWatermark, now)
	switch {
	case count == 0:
		return nil
	case count < len(segments):
		return p.planStart(segments[count].Base)
	}
	return p.planStart(segments[count-1].Next)
}

// planStart returns the edit that moves the log's start up to the given offset.
func (p *Partition) planStart(start int64) *edit {
	kept := reaching(p.segments, start)
	if len(kept) == 0 {
		p.active = nil // nothing more may go into a segment that is about to be deleted
	}
	return &edit{start: start, replaced: len(p.segments) - len(kept)}
}

// Deletion asks for a partition's records below Offset to be deleted. Offset -1 means all of them.
type Deletion struct {
	Partition *Partition
	Offset    int64
}

// DeleteRecords carries out the deletions with one commit, and returns the error of each.
func (s *Store) DeleteRecords(deletions []Deletion) []error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	errs := make([]error, len(deletions))
	planned := edits{}
	for i, d := range deletions {
		var e *edit
		if e, errs[i] = d.Partition.planDeletion(d.Offset); e != nil && (planned[d.Partition] == nil || e.start > planned[d.Partition].start) {
			planned[d.Partition] = e
		}
	}
	failures := s.saveEach(planned)
	for i, d := range deletions {
		if err := failures[d.Partition]; err != nil && errs[i] == nil {
			errs[i] = storageError(err)
		}
	}
	return errs
}

func (p *Partition) planDeletion(offset int64) (*edit, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset == -1 {
		offset = p.highWatermark
	}
	switch cfg := p.topic.settings.Load(); {
	case p.deleted:
		return nil, UnknownTopic(p.topic.name)
	case cfg.Compact && !cfg.Delete:
		return nil, refuse.With(kerr.PolicyViolation, "topic %q is only compacted: its cleanup.policy does not allow deletion", p.topic.name)
	case offset < 0 || offset > p.highWatermark:
		return nil, refuse.With(kerr.OffsetOutOfRange, "offset %d is outside the log, which ends at %d", offset, p.highWatermark)
	case offset <= p.start:
		return nil, nil
	}
	return p.planStart(offset), nil
}
