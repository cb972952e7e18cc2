package consumer

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// watch follows one goroutine of the application. It counts turns, so that the
// path of a record need not read the clock. Consumer.mu guards it.
type watch struct {
	busy bool
	turn uint64

	seenTurn uint64
	seenAt   time.Time
}

func (w *watch) rest() { w.busy = false }

func (w *watch) work() {
	w.busy = true
	w.turn++
}

// stuck reports whether w has been seen in one turn for longer than limit.
func (w *watch) stuck(now time.Time, limit time.Duration) bool {
	if w.turn != w.seenTurn {
		w.seenTurn, w.seenAt = w.turn, now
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

// leaveTimeout bounds the requests that the consumer makes on its own account
// when it stops or gives up.
const leaveTimeout = 10 * time.Second

// supervise enforces MaxPollInterval: it gives up the session while the
// application hangs, and starts a new one once it is back.
func (c *Consumer) supervise() {
	limit := c.cfg.MaxPollInterval
	out := false // of the group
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
	watches := []*watch{&c.app}
	if c.run != nil {
		watches = slices.Concat(watches, c.run.watches)
	}
	hung := false
	for _, w := range watches {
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
