package connect

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// renewalPatience is how long a login waits for a new token while it has a valid one.
const renewalPatience = time.Second

// passingError is a failure of the token endpoint that another try may mend.
type passingError struct{ error }

// tokenCache shares a token between connections. It is renewed after four fifths of its life,
// and used to its end if the endpoint is down.
type tokenCache struct {
	fetch func(context.Context) (token string, life time.Duration, err error)
	// backoff is the first wait between tries. It doubles, and the waits take retryFor in all.
	backoff, retryFor time.Duration

	mu                 sync.Mutex
	current            string
	renewAt, expiresAt time.Time
	renewing           *renewal
}

// renewal belongs to no one login, since others may wait for it, and all may stop waiting.
type renewal struct {
	done        chan struct{}
	token       string
	err         error
	lastFailure atomic.Pointer[error] // of a try that will be repeated
}

func (c *tokenCache) token(ctx context.Context) (string, error) {
	c.mu.Lock()
	current, expiresAt := c.current, c.expiresAt
	if time.Now().Before(c.renewAt) {
		c.mu.Unlock()
		return current, nil
	}
	var impatient <-chan time.Time
	if c.renewing == nil {
		c.renewing = &renewal{done: make(chan struct{})}
		go c.renew(c.renewing)
	}
	r := c.renewing
	c.mu.Unlock()
	if left := time.Until(expiresAt); left > 0 {
		impatient = time.After(min(renewalPatience, left/4))
	}
	select {
	case <-impatient:
		return current, nil
	case <-ctx.Done():
		if failure := r.lastFailure.Load(); failure != nil {
			return "", *failure
		}
		return "", errors.New("the token endpoint did not answer in time")
	case <-r.done:
		if r.err != nil && time.Now().Before(expiresAt) {
			return current, nil
		}
		return r.token, r.err
	}
}

func (c *tokenCache) renew(r *renewal) {
	defer close(r.done)
	var life time.Duration
	asked := time.Now()
	for wait, deadline := c.backoff, asked.Add(c.retryFor); ; wait *= 2 {
		r.token, life, r.err = c.fetch(context.Background())
		if _, passing := errors.AsType[passingError](r.err); !passing || !time.Now().Before(deadline) {
			break
		}
		r.lastFailure.Store(new(r.err))
		time.Sleep(min(wait, time.Until(deadline)))
		asked = time.Now()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewing = nil; r.err == nil {
		c.current, c.renewAt, c.expiresAt = r.token, asked.Add(life/5*4), asked.Add(life)
	}
}
