package consumer

import (
	"context"
	"hash/maphash"
	"time"
)

// task is one entry of a partition's queue under Run: a record to handle, or a move
// past markers or an event, which only waits for the tasks before it.
type task struct {
	part      *partition
	batch     *batch
	record    *Record
	offset    int64
	timestamp time.Time // copied, since the handler may change the record
	after     mark      // what to store once it and all before it are done

	key       uint64
	successor *task // the next with the same key
	finished  bool
	succeeded bool
}

// store notes that the task's record, and all before it, is handled.
func (t *task) store() { t.part.stored, t.part.settled = t.after, t.offset == t.part.newest }

// window is a partition's tasks, from its first unfinished one on.
type window struct {
	tasks    fifo[*task]
	lastOf   map[uint64]*task // by key, among the unfinished
	furthest int64            // the highest offset whose handler was started

	ctx    context.Context
	cancel context.CancelFunc
}

func (w *window) handlerContext(parent context.Context) context.Context {
	if w.ctx == nil {
		w.ctx, w.cancel = context.WithCancel(parent)
	}
	return w.ctx
}

func (w *window) cancelHandlers() {
	if w.ctx != nil {
		w.cancel()
		w.ctx, w.cancel = nil, nil
	}
}

// schedule decides which record is handled next.
type schedule struct {
	width    int // of a window; 1 keeps a partition in order
	seed     maphash.Seed
	runnable fifo[*task]
	spare    []*task
}

func newSchedule(cfg Config) schedule {
	if cfg.Order == ByPartition {
		return schedule{width: 1}
	}
	return schedule{width: cfg.MaxInFlight, seed: maphash.MakeSeed()}
}

// pick returns a task whose handler may start now, if there is one.
func (r *runner) pick() *task {
	for r.fill() {
		t := r.runnable.pop()
		p := t.part
		// Before a handover the gaps below a record that was started are
		// filled, or the next owner would handle that record again.
		leaving := (p.draining || r.c.closing) && t.offset > p.window.furthest
		if leaving || t.batch.lease != p.lease || r.ctx.Err() != nil {
			r.finish(t, false)
			continue
		}
		p.window.furthest = max(p.window.furthest, t.offset)
		return t
	}
	return nil
}

// fill admits tasks, from each ready partition in turn, until a task can
// run. It reports whether one can.
func (r *runner) fill() bool {
	ready := &r.c.ready
	for r.runnable.len() == 0 && ready.len() > 0 && !r.stopping() {
		p := ready.pop()
		p.offered = false
		if p.deliverable() && p.window.tasks.len() < r.width {
			r.admit(p)
		}
	}
	return r.runnable.len() > 0
}

func (r *runner) admit(p *partition) {
	t := r.newTask()
	t.part = p
	t.batch, t.record, t.after = p.pop()
	w := &p.window
	if w.tasks.len() == 0 {
		w.furthest = NoOffset
	}
	w.tasks.push(t)
	if w.tasks.len() < r.width {
		p.offer()
	}
	if t.record == nil {
		r.finish(t, true)
		return
	}
	t.offset, t.timestamp = t.record.Offset, t.record.Timestamp
	if r.width == 1 || !r.queueBehindKey(t) {
		r.runnable.push(t)
	}
}

// queueBehindKey makes t wait for the last task with its key, if there is one.
// Keys with the same hash wait for each other, which costs only time.
func (r *runner) queueBehindKey(t *task) bool {
	w := &t.part.window
	if w.lastOf == nil {
		w.lastOf = make(map[uint64]*task)
	}
	t.key = maphash.Bytes(r.seed, t.record.Key)
	last := w.lastOf[t.key]
	w.lastOf[t.key] = t
	if last != nil {
		last.successor = t
	}
	return last != nil
}

// finish ends a task, and stores all that is now finished without a gap.
func (r *runner) finish(t *task, succeeded bool) {
	t.finished, t.succeeded = true, succeeded
	p, w := t.part, &t.part.window
	if t.successor != nil {
		r.runnable.push(t.successor)
	} else if r.width > 1 && t.record != nil {
		delete(w.lastOf, t.key)
	}
	for w.tasks.len() > 0 && w.tasks.front().finished {
		first := w.tasks.pop()
		r.retire(first)
		*first = task{}
		r.spare = append(r.spare, first)
	}
	p.offer()
	p.wakeLocator()
	if p.draining {
		r.c.notify()
	}
}

func (r *runner) retire(t *task) {
	switch p := t.part; {
	case t.batch.lease != p.lease:
	case !t.succeeded:
		// This ends the lease, so nothing after the record can be stored.
		p.seek(t.offset)
	case t.record != nil:
		t.store()
	case t.after != noMark:
		p.stored = t.after
	default:
		r.c.post(notice{event: t.batch.event, err: t.batch.err})
	}
}

func (s *schedule) newTask() *task {
	if last := len(s.spare) - 1; last >= 0 {
		t := s.spare[last]
		s.spare = s.spare[:last]
		return t
	}
	return new(task)
}
