package store

import (
	"slices"

	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/segment"
)

// checkpointBytes is how much is appended between checkpoints, and so how much a start after a crash reads.
func (s *Store) checkpointBytes() int64 {
	if s.Sync {
		return 64 << 20
	}
	return 1 << 30 // flushing is left to the system for as long as Kafka leaves it: a segment's worth
}

type checkpointDocument struct {
	// Journal is the first generation that may hold what this checkpoint lacks, or 0 before there is one.
	Journal    int64               `json:"journal"`
	Partitions []partitionDocument `json:"partitions,omitempty"`
}

type partitionDocument struct {
	Topic      hexID           `json:"topic"`
	Partition  int32           `json:"partition"`
	Start      int64           `json:"start"`
	Next       int64           `json:"next"`
	Segments   []segment.Info  `json:"segments,omitempty"`
	Producers  producer.State  `json:"producers,omitzero"`
	Compaction compactionState `json:"compaction,omitzero"`
}

// edit takes data out of a log. It is written to a checkpoint before readers see it, so that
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

func (e edit) applyTo(log *logState) {
	log.start = max(log.start, e.start)
	log.segments = slices.Concat(e.replacements, log.segments[e.replaced:])
	log.producers.Aborted = log.producers.Aborted.Without(func(marker int64) bool { return marker < log.start || e.goneMarkers[marker] })
	if e.compaction != nil {
		log.compaction = *e.compaction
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
	if s.sinceCheckpoint.Load() == 0 {
		return nil
	}
	return s.checkpoint(nil)
}

// checkpoint syncs every log, records them with the edits made, and then makes the edits and drops
// the WAL that is no longer needed. The caller holds checkpointMu.
func (s *Store) checkpoint(edits map[*Partition]edit) error {
	if err := s.Err(); err != nil {
		return err
	}
	appended := s.sinceCheckpoint.Swap(0)
	select {
	case <-s.checkpointDue:
	default:
	}
	generation, err := s.writeCheckpoint(edits)
	if err != nil {
		s.sinceCheckpoint.Add(min(appended, 1)) // try again at the next interval, not at the next append
		return s.stopOnSyncFailure(err)
	}
	for p, e := range edits {
		p.mu.Lock()
		gone := p.segments[:e.replaced]
		e.applyTo(&p.logState)
		p.notify()
		p.mu.Unlock()
		release(gone)
	}
	if err := s.wal.DropBefore(generation); err != nil {
		s.Logger.Warn("An old file of the write-ahead log cannot be removed", "error", err)
	}
	if err := s.reserve.refill(); err != nil {
		s.logError("The disk is full, so writes are refused", nil, err)
	}
	return nil
}

func (s *Store) writeCheckpoint(edits map[*Partition]edit) (generation int64, err error) {
	// Rotate first, so that the partition states read below cover every write in the older generations.
	err = s.reserve.cover(func() (err error) {
		generation, err = s.wal.Rotate()
		return err
	})
	if err != nil {
		return 0, err
	}
	document := checkpointDocument{Journal: generation}
	for p := range s.Partitions {
		saved, segments := p.document(edits)
		for i, seg := range segments {
			if err := seg.Sync(); err != nil {
				return 0, err
			}
			if err := seg.SaveIndex(saved.Segments[i].Size); err != nil {
				s.logError("An index cannot be saved, and will be rebuilt when it is needed", p, err)
			}
		}
		if saved.Next > 0 {
			document.Partitions = append(document.Partitions, saved)
		}
	}
	return generation, s.reserve.save(checkpointFile, document)
}

func (p *Partition) document(edits map[*Partition]edit) (partitionDocument, []*segment.Segment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	log := p.logState
	log.producers = log.producers.Clone()
	if e, ok := edits[p]; ok {
		e.applyTo(&log)
	}
	return partitionDocument{p.topic.id, p.index, log.start, log.next, infos(log.segments), log.producers, log.compaction}, log.segments
}
