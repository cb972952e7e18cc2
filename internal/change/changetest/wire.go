package changetest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Fate is what happens to a request.
type Fate int

// The fates.
const (
	Deliver     Fate = iota
	LoseRequest      // the connection breaks before the broker has the request
	LoseReply        // it breaks once the broker has acted
)

// Wire lies between the engine and the brokers.
type Wire struct {
	hook atomic.Pointer[func() Fate]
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
}

// Write relies on the client writing each request in one piece.
func (c *wireConn) Write(request []byte) (int, error) {
	fate := Deliver
	switch kmsg.Key(binary.BigEndian.Uint16(request[4:])) {
	case kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups, kmsg.Produce:
		if hook := c.wire.hook.Load(); hook != nil {
			fate = (*hook)()
		}
	}
	switch fate {
	case LoseRequest:
		c.Close()
	case LoseReply:
		c.loseReply.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *wireConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.loseReply.Load() {
		c.Close()
		return 0, io.EOF
	}
	return n, err
}
