package consumer

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/inflate"
)

// mark is the offset of the next record to read, with the leader epoch of the
// one before it.
type mark = kgo.EpochOffset

var noMark = mark{Epoch: -1, Offset: NoOffset}

func markAfter(r *kgo.Record) mark { return mark{Epoch: r.LeaderEpoch, Offset: r.Offset + 1} }

// phase is how far a partition is from having a position that is being read.
type phase uint8

const (
	awaitingCommit phase = iota // the committed offset has not been fetched
	locating                    // the offset of its goal is being looked up
	moving                      // it has a position that franz-go has not been told
	fetching
	halted // it has no position, and only a seek gives it one
)

// byPolicy is the goal of a partition that OffsetReset must place. The others
// are Beginning and End.
const byPolicy int64 = -1000

// batch is one entry in a partition's queue: the records of one fetch, or with
// none, a move past markers, an event or an error.
type batch struct {
	part  *partition
	lease int

	records []Record
	taken   int
	bytes   int  // of keys and values
	end     mark // after the records and the markers that follow them

	event Event
	err   error
}

// weight estimates the memory that the batch holds.
func (b *batch) weight() int {
	return b.bytes + inflate.RecordWeight*len(b.records)
}

// bytesLeft is the size of the records that have not been taken.
func (b *batch) bytesLeft() int {
	if b.taken == 0 {
		return b.bytes
	}
	left := 0
	for _, r := range b.records[b.taken:] {
		left += len(r.Key) + len(r.Value)
	}
	return left
}

// partition is all that is known of one partition for as long as it is
// assigned. Consumer.mu guards it.
type partition struct {
	TopicPartition
	owner *Consumer

	// lease changes when records that were handed out may no longer be stored.
	lease     int
	announced bool // OnAssigned has run
	draining  bool // nothing is delivered, because a callback is due or running
	released  bool // the application is done with it

	phase      phase
	goal       int64
	cutTo      int64 // while locating, where a new leader ended the log, or NoOffset
	fetched    int64 // the next offset to queue
	bounds     bounds
	boundsDue  bool
	eofAt      int64
	stallProbe stallProbe
	paused     bool // by the application
	throttled  bool // because its queue keeps other partitions waiting
	backingOff bool // after a fetch error
	failures   failureRun

	queue     fifo[*batch]
	unstarted int  // weight of the queued batches that have not been begun
	offered   bool // it is in Consumer.ready
	window    window

	position  mark  // after all that was handed out
	unsettled int64 // offset of the first record handed out since it was last settled or moved
	newest    int64 // offset of the last record handed out
	settled   bool  // that record is stored, so markers may be passed
	stored    mark
	committed mark

	received volume
}

// volume is an amount of records, with the size of their keys and values.
type volume struct{ records, bytes int64 }

func (v *volume) add(b *batch) {
	v.records += int64(len(b.records))
	v.bytes += int64(b.bytes)
}

func newPartition(c *Consumer, tp TopicPartition) *partition {
	return &partition{
		TopicPartition: tp, owner: c,
		goal: byPolicy, fetched: NoOffset, bounds: unknownBounds, eofAt: NoOffset, stallProbe: newStallProbe(),
		position: noMark, newest: NoOffset, settled: true, stored: noMark, committed: noMark,
	}
}

// wanted reports whether franz-go should be fetching the partition.
func (p *partition) wanted() bool {
	return p.phase == fetching && !p.paused && !p.throttled && !p.backingOff && !p.released
}

func (p *partition) deliverable() bool {
	return p.queue.len() > 0 && p.announced && !p.paused && !p.draining
}

// idle reports whether all that was fetched has been delivered and handled.
func (p *partition) idle() bool { return p.queue.len() == 0 && p.window.tasks.len() == 0 }

func (p *partition) uncommitted() bool {
	return p.stored.Offset != NoOffset && p.stored.Offset != p.committed.Offset
}

// enqueue adds b to the queue and makes the partition ready.
func (p *partition) enqueue(b *batch) {
	b.part, b.lease = p, p.lease
	p.queue.push(b)
	p.unstarted += b.weight()
	p.received.add(b)
	p.owner.received.add(b)
	p.fetched = max(p.fetched, b.end.Offset)
	p.offer()
	p.owner.notify()
}

// enqueueEOF queues an EOF if fetching has come to an end not yet reported.
func (p *partition) enqueueEOF(seen bounds) {
	if p.owner.cfg.PartitionEOF && seen.reachedBy(p.fetched) && p.eofAt != p.fetched {
		p.eofAt = p.fetched
		p.enqueue(&batch{end: noMark, event: &EOF{p.TopicPartition, p.fetched}})
	}
}

// offer adds the partition to Consumer.ready, if it has anything to deliver.
func (p *partition) offer() {
	if !p.offered && p.deliverable() {
		p.offered = true
		p.owner.ready.push(p)
	}
}

// pop takes the next step from the queue. It returns the batch, its next
// record if it has any, and the position after the step if that moves.
func (p *partition) pop() (*batch, *Record, mark) {
	b := p.queue.front()
	if len(b.records) == 0 {
		p.queue.pop()
		p.wakeLocator()
		if b.end != noMark {
			p.position = b.end
		}
		return b, nil, b.end
	}
	if b.taken == 0 {
		p.unstarted -= b.weight()
		p.owner.session.refill(p)
	}
	r := &b.records[b.taken]
	b.taken++
	if p.settled || p.newest == NoOffset {
		p.unsettled = r.Offset
	}
	p.newest, p.position, p.settled = r.Offset, markAfter(r.Record), false
	if b.taken == len(b.records) {
		p.position = b.end
		p.queue.pop()
		p.wakeLocator()
	}
	return b, r, p.position
}

// wakeLocator starts a pending reset once the records before it are handled.
func (p *partition) wakeLocator() {
	if p.phase == locating && p.idle() {
		wake(p.owner.session.locator)
	}
}

// store notes that r, and all before it, is finished.
func (p *partition) store(r *Record) {
	switch {
	case r.Offset == p.newest:
		p.stored, p.settled = p.position, true
	case r.Offset >= p.stored.Offset:
		p.stored = markAfter(r.Record)
	}
}

// rewindToUnstored goes back to the first record that was handed out and not stored.
func (p *partition) rewindToUnstored() {
	if !p.settled && p.newest != NoOffset && !p.released {
		p.seek(max(p.unsettled, p.stored.Offset))
	}
}

// dropQueue drops the queue and ends the lease.
func (p *partition) dropQueue() {
	p.lease++
	p.queue, p.unstarted, p.throttled = fifo[*batch]{}, 0, false
}

// seek abandons all that was fetched and goes to an offset, Beginning or End.
func (p *partition) seek(offset int64) {
	p.dropQueue()
	p.position, p.newest, p.settled, p.eofAt = noMark, NoOffset, false, NoOffset
	// What lies from the new position on is about to be read again.
	if p.stored.Offset > offset && offset != End {
		p.stored = noMark
	}
	if offset < 0 {
		p.fetched = NoOffset
		p.locate(offset)
		return
	}
	p.moveTo(offset)
}

func (p *partition) locate(goal int64) {
	p.phase, p.goal, p.cutTo = locating, goal, NoOffset
	p.owner.session.requestFetchUpdate()
	wake(p.owner.session.locator)
}

func (p *partition) moveTo(offset int64) {
	p.phase, p.fetched, p.boundsDue, p.stallProbe = moving, offset, true, newStallProbe()
	p.owner.session.requestFetchUpdate()
	wake(p.owner.session.locator)
}
