package server

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/wire"
)

// maxPipelined bounds the produce requests of one connection that wait for the disk.
const maxPipelined = 32

// conn is one client. As in Kafka its requests take effect in order, one at a time, except that
// consecutive produce requests overlap their waits for the disk.
//
// The reader does most requests itself. It queues the replies to produces, and the requests that
// wait for other clients, so that it stays free to notice a client that leaves meanwhile.
type conn struct {
	*Server
	listener   *Listener
	socket     net.Conn
	in         *bufio.Reader
	host       string
	advertised settings.Endpoint
	login      loginState

	ctx    context.Context // ends with the connection
	hangUp context.CancelCauseFunc

	queue chan func() error
	// queued counts the jobs that have not finished. exclusive is set while no request may overlap them.
	queued    sync.WaitGroup
	exclusive bool
	busy      atomic.Int32
	// unsent holds the writer's replies while more are ready to follow them.
	unsent []byte
	// writingSince is when the write in progress began, in nanoseconds after Server.started, or 0.
	writingSince atomic.Int64
}

// errHungUp is an ordinary end of a connection, which is not logged.
var errHungUp = errors.New("the connection was closed")

func (s *Server) serve(l *Listener, raw net.Conn) {
	c := &conn{Server: s, listener: l, socket: raw, advertised: l.Advertised, queue: make(chan func() error, maxPipelined)}
	c.ctx, c.hangUp = context.WithCancelCause(s.running)
	context.AfterFunc(c.ctx, func() { raw.Close() })
	if l.tls != nil {
		c.socket = tls.Server(raw, l.tls)
	}
	c.in, c.login.done = bufio.NewReader(c.socket), l.login == nil
	local, remote := raw.LocalAddr().(*net.TCPAddr), raw.RemoteAddr().(*net.TCPAddr)
	if c.host = "/" + remote.IP.String(); c.advertised.Host == "" {
		c.advertised.Host = local.IP.String()
	}
	if c.advertised.Port == 0 {
		c.advertised.Port = int32(local.Port)
	}

	var writer sync.WaitGroup
	writer.Go(c.write)
	c.hangUp(guarded(c.read))
	close(c.queue)
	writer.Wait()
	if cause := context.Cause(c.ctx); !isDisconnect(cause) {
		s.warn("Closing a connection", "client", remote, "listener", l.Name, "cause", cause)
	}
}

func isDisconnect(err error) bool {
	for _, ordinary := range []error{errHungUp, context.Canceled, io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, ordinary) {
			return true
		}
	}
	return false
}

// guarded keeps a panic over one client's request from ending every other client's connection.
func guarded(job func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a bug in the broker: %v\n%s", cause, debug.Stack())
		}
	}()
	return job()
}

func (c *conn) read() error {
	if secure, ok := c.socket.(*tls.Conn); ok {
		ctx, cancel := context.WithTimeout(c.ctx, transferTimeout)
		defer cancel()
		if err := secure.HandshakeContext(ctx); err != nil {
			return fmt.Errorf("the TLS handshake failed: %w", err)
		}
	}
	for c.ctx.Err() == nil {
		if err := c.awaitRequest(); err != nil {
			return err
		}
		if err := c.readRequest(); err != nil {
			return err
		}
	}
	return errHungUp
}

func (c *conn) idleDeadline(now time.Time) time.Time {
	if c.limits.MaxIdle <= 0 {
		return time.Time{}
	}
	return now.Add(c.limits.MaxIdle)
}

// awaitRequest returns when a request has begun to arrive and may take effect.
func (c *conn) awaitRequest() error {
	for {
		deadline := c.idleDeadline(time.Now())
		if !c.login.done {
			deadline = time.Now().Add(transferTimeout)
		}
		if err := c.socket.SetReadDeadline(deadline); err != nil {
			return err
		}
		_, err := c.in.Peek(1)
		if err == nil {
			break
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if c.busy.Load() == 0 {
			return errHungUp
		}
	}
	if c.exclusive {
		c.drain()
	}
	return c.socket.SetReadDeadline(time.Now().Add(transferTimeout))
}

func (c *conn) readRequest() error {
	if c.login.wantsBareToken() {
		return c.readBareToken()
	}
	var raw [wire.PrefixSize]byte
	if _, err := io.ReadFull(c.in, raw[:]); err != nil {
		return err
	}
	prefix, err := wire.ParsePrefix(raw, c.limits.MaxRequestBytes)
	if err != nil {
		return err
	}
	if err := c.checkAllowed(prefix); err != nil {
		return err
	}
	if prefix.Key != kmsg.Produce {
		c.drain() // so that a client which has stopped reading holds no memory for requests
		c.exclusive = true
	}
	body, err := c.readBody(prefix)
	if err != nil {
		return err
	}
	if prefix.Key == kmsg.Produce {
		return c.startProduce(prefix, body)
	}
	if !waitsForOthers(prefix.Key) {
		return c.answer(prefix, body) // which includes a login, whose state only the reader touches
	}
	c.enqueue(func() error { return c.answer(prefix, body) })
	return nil
}

func waitsForOthers(key kmsg.Key) bool {
	return key == kmsg.Fetch || key == kmsg.JoinGroup || key == kmsg.SyncGroup
}

func (c *conn) checkAllowed(prefix wire.Prefix) error {
	partOfLogin := prefix.Key == kmsg.ApiVersions || prefix.Key == kmsg.SASLHandshake || prefix.Key == kmsg.SASLAuthenticate
	switch {
	case !c.login.done && (!partOfLogin || prefix.Remaining > smallRequest):
		return fmt.Errorf("the client sent %s before it logged in", prefix.Key.Name())
	case prefix.Key != kmsg.Produce && prefix.Remaining > maxOtherRequest:
		return fmt.Errorf("a %s request has %d bytes, and the limit is %d", prefix.Key.Name(), prefix.Remaining, maxOtherRequest)
	}
	return nil
}

// body is a request's bytes and their share of the budget.
type body struct {
	*wire.Buffer
	share
}

func (b body) release() {
	b.Return()
	b.giveBack()
}

func (c *conn) readBody(prefix wire.Prefix) (body, error) {
	taken, err := c.budget.take(c.ctx, prefix)
	if err != nil {
		return body{}, err
	}
	b := body{wire.Borrow(int(prefix.Remaining)), taken}
	if err = c.socket.SetReadDeadline(time.Now().Add(transferTimeout)); err == nil {
		_, err = io.ReadFull(c.in, b.Bytes)
	}
	if err != nil {
		b.release()
	}
	return b, err
}
