package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
)

// Run calls handler for each record, and stores the record once the handler
// has returned nil for it and for every record before it in its partition. So
// each is handled at least once. Config's Workers, Order and MaxInFlight say
// how many are handled at a time.
//
// Run returns nil after ctx ends or [Consumer.Close] finishes. If a handler
// fails or panics, it returns a [*PartitionError] that names the record. It
// also returns the errors that Poll would. In every case it first waits for
// the handlers, and commits what is finished unless DisableAutoCommit is set.
// Another Run starts at the first unfinished record, and a Run after Poll at
// the first that was not stored. To leave the group, call Close.
//
// A handler's context is cancelled when Run must stop or its partition is
// lost. On a rebalance, and on Close until time runs short, handlers finish.
func (c *Consumer) Run(ctx context.Context, handler func(context.Context, *Record) error) error {
	r, err := c.newRunner(ctx, handler)
	if err != nil {
		return err
	}
	err = r.serve()
	if errors.Is(err, ErrClosed) {
		<-c.closed
		return r.failure
	}
	if r.failure != nil {
		err = r.failure
	}
	if c.autoCommits() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		if commitErr := c.Commit(ctx); commitErr != nil && !errors.Is(commitErr, ErrClosed) {
			return errors.Join(err, commitErr)
		}
	}
	return err
}

// runner is one call to Run. Consumer.mu guards it.
type runner struct {
	c       *Consumer
	handler func(context.Context, *Record) error
	ctx     context.Context // ends when no more handlers may start
	cancel  context.CancelFunc
	failure error

	work      sync.Cond // idle workers wait on it
	idle      int
	watchdogs []*watchdog
	schedule
}

func (c *Consumer) newRunner(ctx context.Context, handler func(context.Context, *Record) error) (*runner, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closing:
		return nil, ErrClosed
	case c.cfg.AutoStore:
		return nil, errAutoStore
	case c.polling || c.run != nil:
		return nil, errBusy
	}
	r := &runner{c: c, handler: handler, work: sync.Cond{L: &c.mu}, schedule: newSchedule(c.cfg)}
	r.ctx, r.cancel = context.WithCancel(ctx)
	for range c.cfg.Workers {
		r.watchdogs = append(r.watchdogs, new(watchdog))
	}
	for _, p := range c.partitions {
		p.rewindToUnstored() // or storing the next record would pass those that Poll returned
	}
	c.run = r
	return r, nil
}

// serve passes events on while the workers handle records. It returns once
// they have all stopped: with nil if that is because r.ctx ended.
func (r *runner) serve() (err error) {
	c := r.c
	var workers sync.WaitGroup
	for _, w := range r.watchdogs {
		workers.Go(func() { r.handleRecords(w) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		if !errors.Is(err, ErrClosed) { // Close cancels the handlers itself, later
			r.cancel()
		}
		r.work.Broadcast()
		c.unlocked(workers.Wait)
		r.end()
	}()
	for {
		event, err := c.next(r.ctx)
		switch {
		case err == nil:
			c.unlocked(func() { c.onEvent(event) })
		case r.ctx.Err() != nil && errors.Is(err, r.ctx.Err()):
			return nil
		default:
			return err
		}
	}
}

// end delivers the remaining events, and frees the consumer for another Poll or Run.
func (r *runner) end() {
	c := r.c
	defer func() {
		c.run = nil
		c.notify()
	}()
	r.cancel()
	for _, p := range c.partitions {
		p.window.cancelHandlers()
		p.offer()
	}
	var events []Event
	for range c.notices.len() {
		if n := c.notices.pop(); n.event != nil {
			events = append(events, n.event)
		} else {
			c.notices.push(n)
		}
	}
	for _, event := range events {
		c.unlocked(func() { c.onEvent(event) })
	}
}

func (c *Consumer) onEvent(event Event) {
	if c.cfg.OnEvent != nil {
		c.cfg.OnEvent(event)
		return
	}
	switch e := event.(type) {
	case *Warning:
		slog.Warn("kafka consumer: "+e.String(), "group", c.cfg.Group)
	case *Reset:
		if e.From != NoOffset || e.Skipped.Len() > 0 {
			slog.Warn("kafka consumer: "+e.String(), "group", c.cfg.Group)
		}
	}
}

// handleRecords is one worker. It takes the lock once for each record, to
// finish that one and pick the next.
func (r *runner) handleRecords(w *watchdog) {
	c := r.c
	var current *task
	defer func() {
		if current != nil {
			r.crashed(w, current, recover())
		}
	}()
	c.mu.Lock()
	for current = r.await(); current != nil; current = r.await() {
		ctx, slice := current.part.window.handlerContext(r.ctx), r.newTimeSlice()
		var err error
		for again := true; again; again = err == nil && r.continueBatch(current, &slice) {
			w.enter()
			c.mu.Unlock()
			err = r.handler(ctx, current.record)
			c.mu.Lock()
			w.leave()
		}
		// A handler that was told to stop counts as neither failed nor finished.
		if err != nil && ctx.Err() == nil {
			r.fail(current, err)
		}
		r.finish(current, err == nil)
	}
	c.mu.Unlock()
}

// await returns the next task to run, or nil when the worker should stop.
func (r *runner) await() *task {
	for {
		if t := r.pick(); t != nil {
			if r.idle > 0 && r.fill() {
				r.work.Signal()
			}
			return t
		}
		if r.stopping() {
			return nil
		}
		r.idle++
		r.work.Wait()
		r.idle--
	}
}

func (r *runner) stopping() bool { return r.c.closing || r.ctx.Err() != nil }

// crashed cleans up after a handler that panicked or ended its goroutine.
func (r *runner) crashed(w *watchdog, t *task, value any) {
	err := errors.New("the handler ended its goroutine")
	if value != nil {
		err = fmt.Errorf("the handler panicked: %v\n%s", value, debug.Stack())
	}
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	w.leave()
	r.fail(t, err)
	r.finish(t, false)
	r.pick() // now that Run is stopping, this clears away the tasks that wait
}

func (r *runner) fail(t *task, err error) {
	if r.failure == nil {
		r.failure = &PartitionError{t.part.TopicPartition, t.offset, err}
	}
	r.cancel()
}
