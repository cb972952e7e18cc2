package load

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"
)

// Relay passes connections on to a broker, as a long wire would: later, but no slower.
type Relay struct {
	net.Listener
	delay atomic.Int64
}

// StartRelay listens on loopback until it is closed.
func StartRelay(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Listener: listener}
	go func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			go r.connect(near, target, time.Duration(r.delay.Load()))
		}
	}()
	return r, nil
}

// SetDelay sets the time added each way, for new connections.
func (r *Relay) SetDelay(delay time.Duration) { r.delay.Store(int64(delay)) }

func (r *Relay) connect(near net.Conn, target string, delay time.Duration) {
	time.Sleep(2 * delay) // the handshake's round trip
	far, err := net.Dial("tcp", target)
	if err != nil {
		near.Close()
		return
	}
	go forward(far, near, delay)
	forward(near, far, delay)
}

func forward(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 1<<15) // Kafka sends a large reply in thousands of small pieces
	go func() {
		defer close(wire)
		for buffer := make([]byte, 256<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction notices a connection that has ended
	}
}
