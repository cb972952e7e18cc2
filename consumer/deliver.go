package consumer

import (
	"context"
	"time"
)

// Every method in this file but warn and report needs c.mu.

// notice is something for the application that does not wait behind records:
// an event, an error, or a step of a rebalance to take on its goroutine.
type notice struct {
	event Event
	err   error
	step  func(context.Context)

	// unsaved marks a Warning that stored offsets were given up uncommitted,
	// which Close must not drop.
	unsaved bool
}

// next is the body of Poll and of Run's own loop.
func (c *Consumer) next(ctx context.Context) (Event, error) {
	c.polling = true
	c.app.leave()
	defer func() {
		c.polling = false
		c.app.enter()
		if c.closing {
			c.notify()
		}
	}()
	for {
		switch {
		case c.closing:
			return nil, ErrClosed
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !c.started:
			c.start()
		case c.notices.len() > 0:
			n := c.notices.pop()
			if n.step == nil {
				return n.event, n.err
			}
			c.app.enter()
			n.step(c.ctx)
			c.app.leave()
		case c.statsDue && (c.app.calls > c.statsAtCall+1 || c.ready.len() == 0 || c.run != nil):
			// Statistics never come twice in a row while records wait, or a slow application would get nothing else.
			c.statsDue, c.statsAtCall = false, c.app.calls
			return c.stats(time.Now()), nil
		case c.run == nil && c.ready.len() > 0:
			if event, err := c.take(); event != nil || err != nil {
				return event, err
			}
		default:
			c.wait(ctx)
		}
	}
}

// take makes one step in the partition whose turn it is. The step may yield
// nothing. A turn lasts for one batch.
func (c *Consumer) take() (Event, error) {
	p := c.ready.front()
	if !p.deliverable() {
		c.ready.pop().offered = false
		return nil, nil
	}
	b, r, after := p.pop()
	if b.taken == len(b.records) {
		c.ready.pop().offered = false
		p.offer()
	}
	if r != nil {
		if c.cfg.AutoStore {
			p.store(r)
		}
		return r, nil
	}
	if after != noMark && p.settled {
		p.stored = after
	}
	return b.event, b.err
}

func (c *Consumer) post(n notice) {
	c.notices.push(n)
	c.notify()
}

// postProblem passes err on as a warning or an error, by whether it is transient.
func (c *Consumer) postProblem(err error) {
	if transient(err) {
		c.postOnce(notice{event: &Warning{err}})
	} else {
		c.postOnce(notice{err: err})
	}
}

// postOnce keeps a lasting problem from filling the queue while the
// application is away.
func (c *Consumer) postOnce(n notice) {
	const mostWaiting = 100
	if c.notices.len() >= mostWaiting {
		return
	}
	for i := range c.notices.len() {
		if err := c.notices.at(i).problem(); err != nil && err.Error() == n.problem().Error() {
			return
		}
	}
	c.post(n)
}

func (n notice) problem() error {
	if warning, ok := n.event.(*Warning); ok {
		return warning.Err
	}
	return n.err
}

func (c *Consumer) warn(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postOnce(notice{event: &Warning{err}})
}

func (c *Consumer) report(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.postProblem(err)
}

// notify wakes whatever waits for the consumer's state to change.
func (c *Consumer) notify() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
	if c.run != nil {
		c.run.work.Signal()
	}
}

// wait lets go of c.mu until the next notify, or until ctx ends.
func (c *Consumer) wait(ctx context.Context) {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	changed := c.changed
	c.unlocked(func() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	})
}

// waitFor waits until done reports true, and reports false if ctx ends first.
func (c *Consumer) waitFor(ctx context.Context, done func() bool) bool {
	for !done() {
		if ctx.Err() != nil {
			return false
		}
		c.wait(ctx)
	}
	return true
}

// unlocked runs f without c.mu, and has it again afterwards even if f panics.
func (c *Consumer) unlocked(f func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	f()
}

// wake signals a loop without blocking.
func wake(loop chan<- struct{}) {
	select {
	case loop <- struct{}{}:
	default:
	}
}

// every calls f on an interval until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}
