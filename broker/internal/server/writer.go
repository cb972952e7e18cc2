package server

import (
	"cmp"
	"time"

	"example.com/tidemark/broker/internal/segment"
)

// maxUnsent is the size at which replies go out, even if more are ready.
const maxUnsent = 2 << 10

// write runs every job, also after a failure: each holds resources, and a client may leave without
// waiting for its last request.
func (c *conn) write() {
	for job := range c.queue {
		err := guarded(job)
		if err != nil || len(c.queue) == 0 || len(c.unsent) >= maxUnsent {
			err = cmp.Or(err, c.flush())
		}
		if err != nil {
			c.hangUp(err)
		}
		c.busy.Add(-1)
		c.queued.Done()
	}
}

func (c *conn) flush() (err error) {
	if len(c.unsent) > 0 {
		_, err = c.out().Write(c.unsent)
	}
	if c.unsent = c.unsent[:0]; cap(c.unsent) > smallRequest {
		c.unsent = nil
	}
	return err
}

func (c *conn) enqueue(job func() error) {
	c.queued.Add(1)
	c.busy.Add(1)
	c.queue <- job
}

func (c *conn) drain() {
	c.queued.Wait()
	c.exclusive = false
}

// output writes replies, and notes how long the client has kept each write waiting.
type output struct{ *conn }

func (c *conn) out() output { return output{c} }

// Write goes in pieces, so that a client which reads slowly can be told from one that has stopped.
func (o output) Write(p []byte) (written int, err error) {
	const pieceSize = 256 << 10
	defer o.writingSince.Store(0)
	for written < len(p) && err == nil {
		var n int
		o.startWrite()
		n, err = o.socket.Write(p[written:min(written+pieceSize, len(p))])
		written += n
	}
	return written, err
}

func (o output) Send(records segment.Range) error {
	defer o.writingSince.Store(0)
	o.startWrite()
	return records.Send(o.socket)
}

// startWrite gives the client the idle time to take what is written next.
func (o output) startWrite() {
	now := time.Now()
	o.writingSince.Store(int64(now.Sub(o.started)) + 1)
	_ = o.socket.SetWriteDeadline(o.idleDeadline(now)) // if the socket is closed, the write says so
}

// blockedFor returns how long the write in progress has taken, or 0 if there is none.
func (c *conn) blockedFor(now time.Time) time.Duration {
	since := c.writingSince.Load()
	if since == 0 {
		return 0
	}
	return now.Sub(c.started) - time.Duration(since)
}
