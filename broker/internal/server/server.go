// Package server accepts connections and answers Kafka requests, with one file for each family of APIs.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/access"
	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/groupcoord"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txncoord"
)

// Config is what a Server needs. All of it is required.
type Config struct {
	Settings     *settings.Broker
	Store        *store.Store
	Topics       *topics.Admin
	Groups       *groupcoord.Coordinator
	Transactions *txncoord.Coordinator
	// MaxSockets is how many connections the limit on open files leaves room for.
	MaxSockets int
	Now        func() time.Time
	Logger     *slog.Logger
}

// Server answers requests on its listeners.
type Server struct {
	Config
	limits      settings.Server
	listeners   []*Listener
	budget      *budget
	replies     *replyBudget
	started     time.Time
	connections atomic.Int64
	lastWarning atomic.Int64

	partitionsMu sync.Mutex
	partitions   []kmsg.MetadataResponseTopicPartition // see describePartitions

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Listener is a bound socket and the access rules for it.
type Listener struct {
	settings.Listener
	socket net.Listener
	tls    *tls.Config
	login  *access.Login
}

// Listen binds a listener. Clients that connect wait until a Server takes it.
func Listen(cfg settings.Listener) (l *Listener, err error) {
	l = &Listener{Listener: cfg}
	if cfg.TLS {
		l.tls, err = access.NewTLS(cfg)
	}
	if cfg.SASL && err == nil {
		l.login, err = access.NewLogin(cfg)
	}
	if err == nil {
		l.socket, err = net.Listen("tcp", cfg.Bind.String())
	}
	if err != nil {
		return nil, fmt.Errorf("listener %s: %w", cfg.Name, err)
	}
	l.Bind.Port = int32(l.socket.Addr().(*net.TCPAddr).Port)
	return l, nil
}

// Exposed reports whether other machines can use the listener without proving who they are.
func (l *Listener) Exposed() bool {
	needsCertificate := l.tls != nil && l.tls.ClientAuth == tls.RequireAndVerifyClientCert
	return !l.socket.Addr().(*net.TCPAddr).IP.IsLoopback() && l.login == nil && !needsCertificate
}

// Close unbinds the listener.
func (l *Listener) Close() error { return l.socket.Close() }

// Serve starts answering on the listeners, and takes them over.
func Serve(cfg Config, listeners []*Listener) *Server {
	s := &Server{Config: cfg, limits: cfg.Settings.Server, listeners: listeners, budget: newBudget(cfg.Settings.Server.MaxRequestBytes)}
	s.replies, s.started = newReplyBudget(), time.Now()
	s.running, s.stop = context.WithCancel(context.Background())
	for _, l := range listeners {
		s.workers.Go(func() { s.accept(l) })
	}
	return s
}

// Close drops every connection, and returns when no request is in progress.
func (s *Server) Close() {
	s.stop()
	for _, l := range s.listeners {
		l.Close()
	}
	s.workers.Wait()
}

func (s *Server) accept(l *Listener) {
	for {
		socket, err := l.socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.warn("A connection cannot be accepted", "listener", l.Name, "error", err)
			if disk.IsOutOfFiles(err) {
				s.Store.CloseIdleFiles()
			}
			select { // out of file descriptors, most likely, so wait for some to be closed
			case <-s.running.Done():
			case <-time.After(50 * time.Millisecond):
			}
		case s.connections.Add(1) > min(s.limits.MaxConnections, int64(s.MaxSockets)):
			s.connections.Add(-1)
			s.refuseConnection(socket)
		default:
			s.workers.Go(func() {
				defer s.connections.Add(-1)
				s.serve(l, socket)
			})
		}
	}
}

func (s *Server) refuseConnection(socket net.Conn) {
	defer socket.Close()
	if int64(s.MaxSockets) < s.limits.MaxConnections {
		s.warn("Refusing a connection: the limit on open files (ulimit -n) leaves room for no more", "client", socket.RemoteAddr(), "limit", s.MaxSockets)
		return
	}
	s.warn("Refusing a connection: the broker is at max.connections", "client", socket.RemoteAddr(), "limit", s.limits.MaxConnections)
}

// warn logs a problem with a client, at most ten times a second.
func (s *Server) warn(message string, attrs ...any) {
	now, last := time.Now().UnixMilli(), s.lastWarning.Load()
	if now-last >= 100 && s.lastWarning.CompareAndSwap(last, now) {
		s.Logger.Warn(message, attrs...)
	}
}
