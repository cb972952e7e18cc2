package store

import (
	"container/heap"
	"math"
	"sync"
)

// Times at which a partition is due, beside those of the broker's clock in milliseconds.
const (
	nextRound = math.MinInt64
	never     = math.MaxInt64
)

// after adds a period to a time. Settings use the largest number for "no limit", so it must not overflow.
func after(at, period int64) int64 {
	if at > 0 && period > never-at {
		return never
	}
	return at + period
}

// schedule says when each partition next needs retention, or compaction, so that a round visits
// only those that have changed or have reached a deadline.
type schedule struct {
	mu    sync.Mutex
	queue slots
}

// slot is a partition's place in a schedule.
type slot struct {
	partition *Partition
	due       int64 // written under both the partition's lock and the schedule's
	place     int   // in the queue, from 1; 0 if it is not there
}

// set says when p is due. The caller holds p's lock.
func (s *schedule) set(p *Partition, at *slot, due int64) {
	if due == nextRound && at.due == nextRound {
		return // it is queued, or a round has taken it and has yet to look at it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.place > 0 {
		heap.Remove(&s.queue, at.place-1)
	}
	if at.partition, at.due = p, due; due != never {
		heap.Push(&s.queue, at)
	}
}

// take removes the partitions that are due. The caller must set each one's next time, under the same
// hold of its lock in which it looks at it.
func (s *schedule) take(now int64) (due []*Partition) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 && s.queue[0].due <= now {
		due = append(due, heap.Pop(&s.queue).(*slot).partition)
	}
	return due
}

// slots implements heap.Interface.
type slots []*slot

func (q *slots) Len() int           { return len(*q) }
func (q *slots) Less(i, j int) bool { return (*q)[i].due < (*q)[j].due }

func (q *slots) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i+1, j+1
}

func (q *slots) Push(x any) {
	*q = append(*q, x.(*slot))
	x.(*slot).place = len(*q)
}

func (q *slots) Pop() any {
	s := *q
	last := s[len(s)-1]
	s[len(s)-1], *q, last.place = nil, s[:len(s)-1], 0
	return last
}

// reschedule has the next rounds of retention and compaction look at p. The caller holds p's lock.
func (p *Partition) reschedule() {
	if p.deleted || p.next == 0 {
		return
	}
	p.store.retention.set(p, &p.retentionSlot, nextRound)
	if p.topic.settings.Load().Compact {
		p.store.compactions.set(p, &p.compactionSlot, nextRound)
	}
}

func (p *Partition) lockAndReschedule() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reschedule()
}
