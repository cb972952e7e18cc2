// Package cabletest lets a test cut a client off from its cluster.
package cabletest

import (
	"context"
	"errors"
	"net"
	"sync"
)

// Cable is a client's link to the cluster. To the broker, one that is cut
// looks like a process that was killed.
type Cable struct {
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

// Dial is for kgo.Dialer.
func (c *Cable) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the cable is cut")}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

// Cut closes the connections, and refuses new ones.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = true
	for _, conn := range c.conns {
		conn.Close()
	}
}

// Mend allows new connections again.
func (c *Cable) Mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
}
