package server

import (
	"cmp"
	"io"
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

// out returns where to write a reply. A client that takes none of it for the idle time is dropped.
func (c *conn) out() io.Writer {
	_ = c.socket.SetWriteDeadline(c.idleDeadline()) // if the socket is closed, the write says so
	return c.socket
}
