package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stage is how far a connection got. The same closed socket means a different
// mistake at each.
type stage int

const (
	dialling stage = iota
	handshaking
	greeting // nothing of Kafka's protocol has come back yet
	talking
)

type certificateOutcome int

const (
	notAskedFor certificateOutcome = iota
	noneToSend
	noneAcceptable
	certificateSent
)

// progress is what is known of one connection.
type progress struct {
	stage       stage
	certificate certificateOutcome
}

// attempt follows one connection, for its errors' sake.
type attempt struct {
	mu       sync.Mutex
	progress progress
}

func (a *attempt) reach(s stage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress.stage = s
}

func (a *attempt) offer(outcome certificateOutcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress.certificate = outcome
}

func (a *attempt) soFar() progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.progress
}

// attempts remembers, for each address, the latest connection and the latest
// failure to set one up that no success has followed. A client may retry such a
// failure, and in the end report no more than a timeout.
type attempts struct {
	latest sync.Map // of *attempt
	failed sync.Map // of *explained
}

// failures returns them in a stable order.
func (a *attempts) failures() (failures []*explained) {
	for _, failure := range a.failed.Range {
		failures = append(failures, failure.(*explained))
	}
	slices.SortFunc(failures, func(a, b *explained) int { return strings.Compare(a.text, b.text) })
	return failures
}

// connectHook hears how the greeting and login on a dialled connection ended.
type connectHook struct{ s *Settings }

func (h connectHook) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	address := joinAddress(broker.Host, broker.Port)
	if watched, dialled := conn.(*watchedConn); dialled && err != nil {
		h.s.noteFailure(address, watched.attempt, err)
	} else if dialled {
		h.s.attempts.failed.Delete(address)
	}
}

func (s *Settings) noteFailure(address string, a *attempt, err error) {
	if !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		s.attempts.failed.Store(address, s.explainAt(address, a.soFar(), err))
	}
}

func joinAddress(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func (s *Settings) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.setupTimeout)
	defer cancel()
	a := &attempt{}
	s.attempts.latest.Store(address, a)
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil && s.tls != nil {
		a.reach(handshaking)
		secured := tls.Client(conn, s.tlsFor(address, a))
		if conn, err = secured, secured.HandshakeContext(ctx); err != nil {
			conn.Close()
		}
	}
	if err != nil {
		s.noteFailure(address, a, err)
		return nil, err
	}
	a.reach(greeting)
	return &watchedConn{Conn: conn, attempt: a}, nil
}

func (s *Settings) tlsFor(address string, a *attempt) *tls.Config {
	host, _, _ := net.SplitHostPort(address) // it has just been dialled
	config := forHost(s.tls.latest(), host)
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		a.offer(noneToSend)
		for _, certificate := range config.Certificates {
			if request.SupportsCertificate(&certificate) == nil {
				a.offer(certificateSent)
				return &certificate, nil
			}
			a.offer(noneAcceptable)
		}
		return &tls.Certificate{}, nil
	}
	return config
}

// watchedConn notes when the other side starts to answer as Kafka does.
type watchedConn struct {
	net.Conn
	attempt *attempt
	first   sync.Once
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.first.Do(func() {
			// An answer starts with its length, and the first is far below 16 MiB.
			if p[0] == 0 {
				c.attempt.reach(talking)
			}
		})
	}
	return n, err
}
