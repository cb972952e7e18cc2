package changetest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fate is what happens to a request.
type Fate int

// The fates.
const (
	Deliver     Fate = iota
	LoseRequest      // the connection breaks before the broker has the request
	LoseReply        // it breaks once the broker has acted
	Hold             // it breaks for the client, and the broker gets the request at Release
)

// Wire lies between the engine and the brokers.
type Wire struct {
	hook        atomic.Pointer[func() Fate]
	produceHook atomic.Pointer[func() Fate]
	held        atomic.Pointer[wireConn]
}

// Release delivers the request that was held, and waits for the broker's reply.
func (w *Wire) Release() error {
	c := w.held.Load()
	defer c.Conn.Close()
	if err := c.SetDeadline(time.Time{}); err != nil {
		return err
	}
	if _, err := c.Conn.Write(c.request); err != nil {
		return err
	}
	_, err := c.Conn.Read(make([]byte, 1))
	return err
}

// OnWrite has hook called before each request that changes a group or produces
// a record. With nil, all are delivered again.
func (w *Wire) OnWrite(hook func() Fate) {
	if hook == nil {
		w.hook.Store(nil)
	} else {
		w.hook.Store(&hook)
	}
}

// OnProduce takes the requests that produce records away from the hook of OnWrite.
func (w *Wire) OnProduce(hook func() Fate) { w.produceHook.Store(&hook) }

func (w *Wire) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &wireConn{Conn: conn, wire: w}, nil
}

type wireConn struct {
	net.Conn
	wire      *Wire
	loseReply atomic.Bool
	request   []byte // that is held
}

func (c *wireConn) Close() error {
	if c.wire.held.Load() == c {
		return nil
	}
	return c.Conn.Close()
}

// Write relies on the client writing each request in one piece.
func (c *wireConn) Write(request []byte) (int, error) {
	fate := Deliver
	switch key := kmsg.Key(binary.BigEndian.Uint16(request[4:])); key {
	case kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups, kmsg.Produce:
		hook := c.wire.hook.Load()
		if own := c.wire.produceHook.Load(); key == kmsg.Produce && own != nil {
			hook = own
		}
		if hook != nil {
			fate = (*hook)()
		}
	}
	switch fate {
	case LoseRequest:
		c.Close()
	case LoseReply:
		c.loseReply.Store(true)
	case Hold:
		c.request = slices.Clone(request)
		c.wire.held.Store(c)
		return len(request), nil
	}
	return c.Conn.Write(request)
}

func (c *wireConn) Read(p []byte) (int, error) {
	if c.wire.held.Load() == c {
		return 0, io.EOF
	}
	n, err := c.Conn.Read(p)
	if c.loseReply.Load() {
		c.Close()
		return 0, io.EOF
	}
	return n, err
}
