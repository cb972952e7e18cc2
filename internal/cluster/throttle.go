package cluster

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrThrottled says that a scan stopped reading from a broker that enforces a quota on it.
var ErrThrottled = errors.New("the broker throttled the reading of records")

// throttles is what brokers have said of their quotas. Cluster.mu guards it.
type throttles struct {
	total       time.Duration
	fetchResume map[int32]time.Time
}

func (c *Cluster) noteThrottle(broker int32, resp kmsg.Response) {
	throttled, ok := resp.(kmsg.ThrottleResponse)
	if !ok {
		return
	}
	millis, _ := throttled.Throttle()
	if millis <= 0 {
		return
	}
	pause := time.Duration(millis) * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	c.throttles.total += pause
	if resp.Key() == kmsg.Fetch.Int16() { // only that connection is muted
		if c.throttles.fetchResume == nil {
			c.throttles.fetchResume = map[int32]time.Time{}
		}
		c.throttles.fetchResume[broker] = time.Now().Add(pause)
	}
}

// Throttled sums the pauses that brokers have imposed for a quota so far.
func (c *Cluster) Throttled() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.throttles.total
}

// fetchPause is how long a broker will not take a fetch.
func (c *Cluster) fetchPause(broker int32) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(time.Until(c.throttles.fetchResume[broker]), 0)
}
