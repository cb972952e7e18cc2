package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Close stops fetching, lets Run's handlers finish, calls OnRevoked, commits
// what is stored unless DisableAutoCommit is set, and leaves the group. A
// static member keeps its place until its session times out.
//
// Handlers that are still running halfway to ctx's deadline are cancelled, to
// leave time for the commit. Close returns when ctx ends at the latest, with
// what could not be done; the consumer is closed either way. A later call
// waits for the first and has the same result. Do not call it from a handler
// or a callback, which it would wait for.
func (c *Consumer) Close(ctx context.Context) error {
	c.mu.Lock()
	first := !c.closing
	c.closing = true
	c.mu.Unlock()
	if first {
		defer close(c.closed)
		c.closeErr = c.shutDown(ctx)
		return c.closeErr
	}
	select {
	case <-c.closed:
		return c.closeErr
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Consumer) shutDown(ctx context.Context) error {
	s, errs := c.windDown(ctx)
	if c.autoCommits() {
		errs = append(errs, s.commit(ctx))
	}
	c.cancel()
	c.background.Wait()

	c.mu.Lock()
	s = c.session
	s.stop()
	c.drop(c.all(), "closed")
	errs = append(errs, c.flushNotices(ctx)...)
	c.mu.Unlock()
	return errors.Join(append(errs, s.close(ctx))...)
}

// windDown waits for Poll and Run to return, and runs the last callbacks.
func (c *Consumer) windDown(ctx context.Context) (*session, []error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.partitions {
		p.paused = true
	}
	c.session.requestFetchUpdate()
	c.notify()

	if !c.waitHalf(ctx, c.appReturned) && c.run != nil {
		c.run.cancel()
	}
	if !c.waitHalf(ctx, c.appReturned) {
		return c.session, []error{fmt.Errorf("a handler or a callback is still running: %w", cmp.Or(ctx.Err(), context.DeadlineExceeded))}
	}
	errs := c.flushNotices(ctx)
	c.revoke(ctx, c.held())
	c.app.leave() // from here on it is the group that may be slow, not the application
	return c.session, errs
}

// appReturned reports whether Poll and Run have returned.
func (c *Consumer) appReturned() bool { return !c.polling && c.run == nil }

// waitHalf is waitFor with half of the time that ctx has left.
func (c *Consumer) waitHalf(ctx context.Context, done func() bool) bool {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	return c.waitFor(ctx, done)
}

// flushNotices runs the callbacks that are due, and returns the failures to
// commit that the application has not been told of and that will not be retried.
func (c *Consumer) flushNotices(ctx context.Context) []error {
	var errs []error
	for c.notices.len() > 0 {
		switch n := c.notices.pop(); {
		case n.step != nil && c.appReturned(): // callbacks run one at a time
			n.step(ctx)
		case n.unsaved:
			errs = append(errs, n.problem())
		}
	}
	return errs
}
