package store

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/wal"
)

// Partition is one log. It is safe for concurrent use.
type Partition struct {
	store *Store
	topic *topicState
	index int32

	mu sync.Mutex // never held during a sync
	logState
	// active is the last segment, or nil if the next append starts a new one.
	active *segment.Segment
	// Readers see only what is below highWatermark: what has been acknowledged.
	highWatermark, lastStable int64
	lastGroup                 *wal.Group
	watchers                  map[chan<- struct{}]struct{}
	deleted                   bool

	// unsaved is set while the log holds more than its document in the manifest says.
	unsaved bool
	// savedSize is the size of that document. It is written under checkpointMu too.
	savedSize int64
	// These are the partition's parts of the store's totals. See account.
	expectedSize, countedProducers int64

	retentionSlot, compactionSlot slot
}

// logState is what the manifest keeps of a partition.
type logState struct {
	start, next int64
	// segments is in offset order. Its elements are never overwritten, so a reader may keep the slice.
	segments   []*segment.Segment
	producers  producer.State
	compaction compactionState
}

// Bounds are a partition's visible offsets.
type Bounds struct{ Start, LastStable, HighWatermark int64 }

// End returns the first offset that a consumer may not read yet.
func (b Bounds) End(committedOnly bool) int64 {
	if committedOnly {
		return b.LastStable
	}
	return b.HighWatermark
}

// Topic returns the name of the partition's topic.
func (p *Partition) Topic() string { return p.topic.name }

// Index returns the partition's number.
func (p *Partition) Index() int32 { return p.index }

// Bounds returns the partition's offsets.
func (p *Partition) Bounds() Bounds {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bounds()
}

func (p *Partition) bounds() Bounds {
	return Bounds{p.start, max(p.start, p.lastStable), p.highWatermark}
}

// Size returns the bytes in the partition's log files.
func (p *Partition) Size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return totalSize(infos(p.segments))
}

// Producers returns what the partition knows of its producers and their transactions.
func (p *Partition) Producers() producer.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.producers.Clone()
}

// Appended is a batch's place in the log. It may be acknowledged once Wait returns nil.
type Appended struct {
	Offset, Timestamp, LogStart int64

	group *wal.Group
}

// Wait blocks until the batch and all appended before it are durable. If it fails, so has the store.
func (a Appended) Wait() error {
	if err := a.group.Wait(); err != nil {
		return storageError(err)
	}
	return nil
}

// Pending reports whether Wait would block.
func (a Appended) Pending() bool { return a.group.Pending() }

// Append gives b its offsets and writes it, and waits for the disk only if that is far behind. A
// producer's retry is not written again, and gets the place of the original. After an error the log
// is as it was.
func (p *Partition) Append(b batch.Batch) (Appended, error) {
	s := p.store
	s.wal.AwaitRoom()
	if err := errors.Join(s.Err(), s.manifest.Reserve()); err != nil {
		return Appended{}, storageError(err)
	}
	now := s.nowMillis()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deleted {
		return Appended{}, UnknownTopic(p.topic.name)
	}
	original, err := p.producers.Check(b)
	if err != nil {
		return Appended{}, err
	}
	if original != nil {
		return Appended{original.Offset, original.Timestamp, p.start, p.lastGroup}, nil
	}
	// The broker's own batches are never refused: they commit offsets and end transactions.
	overLimit := s.producers.Load() >= s.Settings.MaxProducers && p.producers.IsNew(b)
	if overLimit && b.BaseSequence() >= 0 {
		return Appended{}, s.tooManyProducers()
	}
	b.Place(p.next)
	position, err := p.write(b, now)
	if err != nil {
		s.logError("A partition cannot be written", p, err)
		return Appended{}, storageError(err)
	}
	if !overLimit || !b.IsMarker() { // the marker of a producer that wrote nothing here ends nothing
		p.producers.Apply(b, now)
	}
	next := b.NextOffset()
	p.next = next
	p.markUnsaved()
	s.noteAppended(b.Size())
	if s.Sync {
		w := wal.Write{Topic: p.topic.id, Partition: p.index, Base: p.active.Info().Base, Position: position, Size: int32(len(b)), Data: b}
		p.lastGroup = s.wal.Add(w, p.active, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.acknowledge(next)
		})
	} else {
		p.acknowledge(next)
	}
	return Appended{b.BaseOffset(), b.MaxTimestamp(), p.start, p.lastGroup}, nil
}

func (s *Store) tooManyProducers() error {
	err := refuse.With(kerr.PolicyViolation, "the partitions remember %d producer ids, which is the broker's max.producer.ids: "+
		"reuse producers, raise it, or lower producer.id.expiration.ms", s.Settings.MaxProducers)
	s.logError("A new producer is refused", nil, err)
	return err
}

// CheckSize refuses a client's batch that no segment of the topic could hold.
func (p *Partition) CheckSize(b batch.Batch) error {
	if limit := p.topic.settings.Load().SegmentBytes; b.Size() > limit {
		return refuse.With(kerr.RecordListTooLarge, "the record batch has %d bytes, and the topic's segment.bytes is %d", b.Size(), limit)
	}
	return nil
}

// write appends b to the active segment, or to a new one, and returns its position there.
func (p *Partition) write(b batch.Batch, now int64) (position int64, err error) {
	if p.active != nil {
		if info := p.active.Info(); !p.needsRoll(info, b, now) && p.active.Appendable() {
			return info.Size, p.active.Append(b, now)
		}
		p.active = nil
	}
	fresh, err := segment.Create(p.store.files, p.topic.dir, segment.ID{Partition: p.index, Base: p.next})
	if err != nil {
		return 0, err
	}
	if err := fresh.Append(b, now); err != nil {
		fresh.Release()
		return 0, err
	}
	p.segments, p.active = append(p.segments, fresh), fresh
	return 0, nil
}

// needsRoll measures age as Kafka does: between the records' own timestamps, where they have them.
func (p *Partition) needsRoll(active segment.Info, b batch.Batch, now int64) bool {
	cfg := p.topic.settings.Load()
	maxAge := cfg.SegmentMillis
	if cfg.Compact {
		maxAge = min(maxAge, cfg.MaxCompactionLag)
	}
	if active.FirstTimestamp >= 0 {
		now = b.MaxTimestamp()
	}
	return active.Size+b.Size() > cfg.SegmentBytes || now-active.Oldest() > maxAge
}

func (p *Partition) acknowledge(next int64) {
	p.highWatermark = next
	p.lastStable = p.producers.Stabilize(next)
	p.reschedule()
	p.notify()
}

func (p *Partition) notify() {
	for watcher := range p.watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

// Watch has changed signalled, without blocking, whenever a read might give something new.
func (p *Partition) Watch(changed chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = map[chan<- struct{}]struct{}{}
	}
	p.watchers[changed] = struct{}{}
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(changed chan<- struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.watchers, changed)
}

func (p *Partition) delete() {
	p.mu.Lock()
	segments, pending := p.segments, p.lastGroup
	p.deleted, p.segments, p.active, p.producers = true, nil, nil, producer.State{}
	p.account()
	p.store.retention.set(p, &p.retentionSlot, never)
	p.store.compactions.set(p, &p.compactionSlot, never)
	p.notify()
	p.mu.Unlock()
	_ = pending.Wait() // the WAL may yet sync these files, and reports its own failures
	release(segments)
}

func infos(segments []*segment.Segment) []segment.Info {
	all := make([]segment.Info, len(segments))
	for i, s := range segments {
		all[i] = s.Info()
	}
	return all
}

func totalSize(segments []segment.Info) (size int64) {
	for _, info := range segments {
		size += info.Size
	}
	return size
}

func release(segments []*segment.Segment) {
	for _, s := range segments {
		s.Release()
	}
}
