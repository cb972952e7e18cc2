package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// watchdog notices that a goroutine stays too long in the application's code. It counts
// calls, so that delivering a record need not read the clock. Consumer.mu guards it.
type watchdog struct {
	busy  bool
	calls uint64

	seenCalls uint64
	seenAt    time.Time
}

func (w *watchdog) leave() { w.busy = false }

func (w *watchdog) enter() {
	w.busy = true
	w.calls++
}

// stuck reports whether w has been seen in one call for longer than limit.
func (w *watchdog) stuck(now time.Time, limit time.Duration) bool {
	if w.calls != w.seenCalls {
		w.seenCalls, w.seenAt = w.calls, now
	}
	return w.busy && now.Sub(w.seenAt) > limit
}

// start sets the consumer going. It needs c.mu.
func (c *Consumer) start() {
	c.started = true
	c.session.start()
	if c.cfg.Group != "" {
		c.background.Go(c.supervise)
	}
	if c.cfg.StatsInterval > 0 {
		c.background.Go(func() { every(c.ctx, c.cfg.StatsInterval, c.statsFallDue) })
	}
}

// leaveTimeout bounds the requests that the consumer makes when it
// stops, or when MaxPollInterval is exceeded.
const leaveTimeout = 10 * time.Second

// supervise enforces MaxPollInterval: it gives up the session while the
// application hangs, and starts a new one once it is back.
func (c *Consumer) supervise() {
	limit := c.cfg.MaxPollInterval
	out := false // whether the consumer has left the group
	every(c.ctx, min(limit/20, 250*time.Millisecond), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		switch hung := c.hung(time.Now()); {
		case hung && !out:
			out = true
			c.session.stop()
			c.post(notice{event: &Warning{fmt.Errorf("%w: the application was busy for over %v, so the consumer gave up its partitions", ErrMaxPollExceeded, limit)}})
			c.loseAll()
			c.replaceSession()
		case !hung && out && !c.closing:
			out = false
			c.session.start()
		}
	})
}

func (c *Consumer) hung(now time.Time) bool {
	watchdogs := []*watchdog{&c.app}
	if c.run != nil {
		watchdogs = slices.Concat(watchdogs, c.run.watchdogs)
	}
	hung := false
	for _, w := range watchdogs {
		hung = w.stuck(now, c.cfg.MaxPollInterval) || hung
	}
	return hung
}

// replaceSession leaves the group, and has a session ready to start. It needs c.mu.
func (c *Consumer) replaceSession() {
	old := c.session
	var fresh *session
	var leaveErr, err error
	c.unlocked(func() {
		ctx, cancel := context.WithTimeout(c.ctx, leaveTimeout)
		defer cancel()
		leaveErr = old.close(ctx)
		fresh, err = newSession(c)
	})
	if leaveErr != nil {
		c.postOnce(notice{event: &Warning{leaveErr}})
	}
	if err != nil {
		c.postOnce(notice{err: err})
		return
	}
	c.session = fresh
}
