package store

import (
	"slices"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/settings"
)

// compactionState is what a partition remembers between compactions.
type compactionState struct {
	// CleanTo is the offset below which no key appears twice.
	CleanTo int64 `json:"clean_to"`
	// Graces are in offset order. Tombstones and markers outlast their first compaction by
	// delete.retention.ms, so that a consumer part of the way through the log still meets them.
	Graces []grace `json:"graces,omitempty"`
}

// grace says when the tombstones and markers below an offset were first compacted.
type grace struct {
	To    int64 `json:"to"`
	Since int64 `json:"since"`
}

func (g grace) over(cfg *settings.Topic, now int64) bool { return now-g.Since >= cfg.TombstoneMillis }

// compactable returns how many of the oldest sealed segments to compact now, which may be none.
func (c compactionState) compactable(sealed []segment.Info, cfg *settings.Topic, lastStable, now int64) int {
	var count int
	var total, dirty int64
	overdue := false
	for _, info := range sealed {
		isDirty := info.Next > c.CleanTo
		if info.Next > lastStable || isDirty && cfg.MinCompactionLag > 0 && now-info.Newest() < cfg.MinCompactionLag {
			break
		}
		count, total = count+1, total+info.Size
		if isDirty {
			dirty += info.Size
			overdue = overdue || now-info.Oldest() > cfg.MaxCompactionLag
		}
	}
	if overdue || float64(dirty) > cfg.MinDirtyRatio*float64(total) || len(c.Graces) > 0 && c.Graces[0].over(cfg, now) {
		return count
	}
	return 0
}

// nextDeadline returns the first time after now at which the clock alone can make a compaction due.
func (c compactionState) nextDeadline(segments []segment.Info, cfg *settings.Topic, now int64) int64 {
	next := int64(never)
	consider := func(at int64) {
		if at > now {
			next = min(next, at)
		}
	}
	for _, info := range segments {
		if info.Next > c.CleanTo {
			consider(after(info.Newest(), cfg.MinCompactionLag))
			consider(after(after(info.Oldest(), cfg.MaxCompactionLag), 1))
		}
	}
	if len(c.Graces) > 0 {
		consider(after(c.Graces[0].Since, cfg.TombstoneMillis))
	}
	return next
}

// compactAll compacts each partition that is due. One that fails does not hold up the others.
func (s *Store) compactAll() error {
	s.compactMu.Lock()
	defer s.compactMu.Unlock()
	for _, p := range s.compactions.take(s.nowMillis()) {
		if err := p.compact(); err != nil && s.alive.Err() == nil {
			p.lockAndReschedule()
			s.logError("A partition cannot be compacted", p, s.stopOnSyncFailure(err))
		}
	}
	return s.Err()
}

func (p *Partition) compact() error {
	c := p.planCompaction()
	if c == nil {
		return nil
	}
	defer release(c.inputs)
	e, err := c.run()
	if err == nil {
		err = p.swapIn(c.inputs, e)
	}
	// After a failed sync the manifest on disk may list either set of files, so both stay.
	if err != nil && !disk.IsSyncFailure(err) {
		release(c.outputs)
	}
	return err
}

// planCompaction returns nil if none is due. Otherwise it pins the inputs.
func (p *Partition) planCompaction() *cleaner {
	p.mu.Lock()
	defer p.mu.Unlock()
	cfg, now := p.topic.settings.Load(), p.store.nowMillis()
	if !cfg.Compact || p.deleted {
		p.store.compactions.set(p, &p.compactionSlot, never)
		return nil
	}
	p.store.compactions.set(p, &p.compactionSlot, p.compaction.nextDeadline(infos(p.segments), cfg, now))
	if p.active != nil && now-p.active.Info().Oldest() > cfg.MaxCompactionLag {
		p.active = nil
	}
	sealed := p.segments
	if p.active != nil {
		sealed = sealed[:len(sealed)-1]
	}
	count := p.compaction.compactable(infos(sealed), cfg, p.lastStable, now)
	if count == 0 {
		return nil
	}
	c := &cleaner{
		partition: p, cfg: cfg, now: now,
		inputs: sealed[:count], start: p.start, aborted: p.producers.Aborted, before: p.compaction,
	}
	for _, s := range c.inputs {
		s.Pin()
		c.generation = max(c.generation, s.Info().Generation+1)
	}
	return c
}

func (p *Partition) swapIn(inputs []*segment.Segment, e edit) error {
	p.store.checkpointMu.Lock()
	defer p.store.checkpointMu.Unlock()
	p.mu.Lock()
	unchanged := len(p.segments) >= len(inputs) && slices.Equal(p.segments[:len(inputs)], inputs)
	p.mu.Unlock()
	if !unchanged {
		release(e.replacements) // records were deleted meanwhile; the next round starts from what is left
		return nil
	}
	return p.store.save(edits{p: &e}, manifest.Changes{})
}
