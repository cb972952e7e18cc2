// Package load drives a broker with ready-made requests. On a small machine an ordinary client
// spends more CPU than the broker does, and would hide the difference between two brokers.
package load

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// patience ends a run whose broker has stopped answering.
const patience = 3 * time.Minute

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench"))

// Link is one connection, for requests of flexible versions.
type Link struct {
	net.Conn
	out, in []byte
}

// Dial connects to a broker.
func Dial(addr string) (*Link, error) {
	conn, err := net.Dial("tcp", addr)
	return &Link{Conn: conn}, err
}

// Ask sends a request and waits for its reply, whose bytes last until the next one.
func Ask[R kmsg.Response](l *Link, req kmsg.Request) (R, error) {
	resp := req.ResponseKind().(R)
	l.out = formatter.AppendRequest(l.out[:0], req, 0)
	if err := l.send(l.out); err != nil {
		return resp, err
	}
	return resp, l.receive(resp)
}

func (l *Link) send(frame []byte) error {
	if err := l.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := l.Write(frame)
	return err
}

func (l *Link) receive(resp kmsg.Response) error {
	const headerSize = 5 // the correlation id, and no tags
	var prefix [4]byte
	if _, err := io.ReadFull(l, prefix[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(prefix[:]))
	if size < headerSize {
		return fmt.Errorf("a reply has only %d bytes", size)
	}
	l.in = slices.Grow(l.in[:0], size)[:size]
	if _, err := io.ReadFull(l, l.in); err != nil {
		return err
	}
	return resp.ReadFrom(l.in[headerSize:])
}
