package store

import (
	"slices"
	"sync"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/segment"
)

// checkpointBytes is how much is appended between checkpoints, and so how much a start after a crash reads.
func (s *Store) checkpointBytes() int64 {
	if s.Sync {
		return 64 << 20
	}
	return 1 << 30 // flushing is left to the system for as long as Kafka leaves it: a segment's worth
}

// edit takes data out of a log. It is written to the manifest before readers see it, so that
// nothing that was seen to be deleted returns after a crash.
type edit struct {
	start int64
	// The first replaced segments of the log give way to the replacements.
	replaced     int
	replacements []*segment.Segment
	// Compaction also sets these.
	compaction  *compactionState
	goneMarkers map[int64]bool
}

func (e *edit) applyTo(log *logState) {
	log.start = max(log.start, e.start)
	log.segments = slices.Concat(e.replacements, log.segments[e.replaced:])
	log.producers.Aborted = log.producers.Aborted.Without(func(marker int64) bool { return marker < log.start || e.goneMarkers[marker] })
	if e.compaction != nil {
		log.compaction = *e.compaction
	}
}

// edits holds the partitions to save, each with its edit or with nil.
type edits map[*Partition]*edit

// unsavedSet holds the partitions that have changed since their documents were written.
type unsavedSet struct {
	mu         sync.Mutex
	partitions edits
}

func (u *unsavedSet) add(p *Partition) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.partitions == nil {
		u.partitions = edits{}
	}
	u.partitions[p] = nil
}

func (u *unsavedSet) take() (taken edits) {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken, u.partitions = u.partitions, nil
	return taken
}

func (u *unsavedSet) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.partitions) == 0
}

// markUnsaved has the next checkpoint save p. The caller holds p's lock.
func (p *Partition) markUnsaved() {
	if !p.unsaved {
		p.unsaved = true
		p.store.unsaved.add(p)
	}
	p.account()
}

// account brings p's part of the store's totals up to date: its producers, and the space that the
// manifest keeps for its next document. The caller holds p's lock.
func (p *Partition) account() {
	var expected int64
	if p.unsaved && !p.deleted {
		expected = max(0, p.maxDocumentSize()-p.savedSize)
	}
	if expected != p.expectedSize {
		p.store.manifest.Expect(expected - p.expectedSize)
		p.expectedSize = expected
	}
	if producers := int64(len(p.producers.Producers)); producers != p.countedProducers {
		p.store.producers.Add(producers - p.countedProducers)
		p.countedProducers = producers
	}
}

func (s *Store) noteAppended(size int64) {
	if s.sinceCheckpoint.Add(size) >= s.checkpointBytes() {
		select {
		case s.checkpointDue <- struct{}{}:
		default:
		}
	}
}

func (s *Store) checkpointIfChanged() error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	if s.sinceCheckpoint.Load() == 0 && s.unsaved.isEmpty() {
		return nil
	}
	return s.checkpoint()
}

// checkpoint saves the partitions that have changed, and drops the WAL that this makes needless.
// The caller holds checkpointMu.
func (s *Store) checkpoint() error {
	if err := s.Err(); err != nil {
		return err
	}
	s.sinceCheckpoint.Store(0)
	select {
	case <-s.checkpointDue:
	default:
	}
	// Rotate first, so that the partition states read below cover every write in the older generations.
	changes := manifest.Changes{}
	generation, rotateErr := s.wal.Rotate()
	if disk.IsSyncFailure(rotateErr) {
		return s.stopOnSyncFailure(rotateErr)
	}
	if rotateErr == nil {
		put(changes, walDocument{generation})
	} else {
		s.logError("The write-ahead log cannot start a new file, so its old ones stay", nil, rotateErr)
	}
	if err := s.save(s.unsaved.take(), changes); err != nil || rotateErr != nil {
		s.sinceCheckpoint.Add(1) // try again at the next interval, not at the next append
		return err
	}
	if err := s.wal.DropBefore(generation); err != nil {
		s.Logger.Warn("An old file of the write-ahead log cannot be removed", "error", err)
	}
	return nil
}

// saveEach saves the edits together if it can, and returns the errors of those that it could not
// save. The caller holds checkpointMu.
func (s *Store) saveEach(all edits) map[*Partition]error {
	if s.save(all, manifest.Changes{}) == nil {
		return nil
	}
	// On a full disk, each edit that succeeds frees space for the next.
	errs := map[*Partition]error{}
	for p, e := range all {
		if err := s.save(edits{p: e}, manifest.Changes{}); err != nil {
			errs[p] = err
		}
	}
	return errs
}

// save syncs the partitions, commits their documents together with changes, and then makes the
// edits. The caller holds checkpointMu.
func (s *Store) save(all edits, changes manifest.Changes) error {
	sizes, err := s.writeDocuments(all, changes)
	for p, e := range all {
		if err == nil {
			release(p.finishSave(e, sizes[p]))
			continue
		}
		p.mu.Lock()
		p.unsaved = false // whether or not it is still in the set
		p.markUnsaved()
		p.reschedule()
		p.mu.Unlock()
	}
	return s.stopOnSyncFailure(err)
}

func (s *Store) writeDocuments(all edits, changes manifest.Changes) (sizes map[*Partition]int64, err error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	sizes = make(map[*Partition]int64, len(all))
	for p, e := range all {
		saved, segments := p.startSave(e)
		for i, seg := range segments {
			if err := seg.Sync(); err != nil {
				return nil, err
			}
			if err := seg.SaveIndex(saved.Segments[i].Size); err != nil {
				s.logError("An index cannot be saved, and will be rebuilt when it is needed", p, err)
			}
		}
		if saved.Next > 0 {
			sizes[p] = put(changes, saved)
		}
	}
	if len(changes) == 0 {
		return sizes, nil
	}
	return sizes, s.commit(changes)
}

// startSave returns p's document and segments as they will be after the edit. The document is empty
// if there is nothing to save.
func (p *Partition) startSave(e *edit) (partitionDocument, []*segment.Segment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deleted || e == nil && !p.unsaved {
		return partitionDocument{}, nil
	}
	log := p.logState
	log.producers, p.unsaved = log.producers.Clone(), false
	if e != nil {
		e.applyTo(&log)
	}
	return partitionDocument{p.topic.id, p.index, log.start, log.next, infos(log.segments), log.producers, log.compaction}, log.segments
}

// finishSave makes the edit, and returns the segments that it took out.
func (p *Partition) finishSave(e *edit, size int64) (gone []*segment.Segment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size > 0 {
		p.savedSize = size
	}
	if e != nil {
		gone = p.segments[:e.replaced]
		e.applyTo(&p.logState)
		p.reschedule()
		p.notify()
	}
	p.account()
	return gone
}
