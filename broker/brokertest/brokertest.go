// Package brokertest starts a real broker for one test, with a clock that the test can move.
//
//	b := brokertest.Start(t, brokertest.WithTopic("orders", 3))
//	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
//	...
//	b.Advance(8 * 24 * time.Hour) // records and commits have now expired
package brokertest

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/node"
	"example.com/tidemark/broker/internal/settings"
)

// Option changes the broker that Start starts.
type Option func(*options)

type options struct {
	topics   []settings.NewTopic
	settings map[string]string
}

// WithTopic creates a topic.
func WithTopic(name string, partitions int32) Option {
	return func(o *options) { o.topics = append(o.topics, settings.NewTopic{Name: name, Partitions: partitions}) }
}

// WithSetting gives the broker a setting under Kafka's name, such as offsets.retention.minutes.
func WithSetting(name, value string) Option {
	return func(o *options) { o.settings[name] = value }
}

// Broker is a broker that stops when its test ends. Call its methods from the test's goroutine,
// except for Addr and Now.
type Broker struct {
	tb      testing.TB
	options options
	dir     disk.FS
	addr    string
	node    *node.Node
	ahead   atomic.Int64 // of the real clock, in nanoseconds
}

// Start starts a broker on a free loopback port, with its data in a temporary directory.
//
// Its settings are Kafka's defaults, except that a new group does not wait for more members
// (group.initial.rebalance.delay.ms is 0) and that writes are not synced.
func Start(tb testing.TB, opts ...Option) *Broker {
	tb.Helper()
	b := &Broker{tb: tb, options: options{settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}}}
	for _, opt := range opts {
		opt(&b.options)
	}
	var err error
	if b.dir, err = disk.OpenDir(tb.TempDir()); err != nil {
		tb.Fatalf("brokertest: %v", err)
	}
	listen := "127.0.0.1:0"
	if _, set := b.options.settings["listeners"]; set {
		listen = ""
	}
	b.start(listen, b.options.topics)
	b.addr = b.node.Listeners[0].Bind.String()
	tb.Cleanup(b.Stop)
	return b
}

func (b *Broker) start(listen string, topics []settings.NewTopic) {
	b.tb.Helper()
	loaded, err := settings.Load(settings.Sources{Explicit: b.options.settings, Listen: listen})
	if err != nil {
		b.tb.Fatalf("brokertest: %v", err)
	}
	loaded.Topics = append(loaded.Topics, topics...)
	if b.node != nil { // a restart keeps the ports
		for i, l := range b.node.Listeners {
			loaded.Listeners[i].Bind = l.Bind
		}
	}
	logger := slog.New(slog.NewTextHandler(b.tb.Output(), nil))
	started, err := node.Start(node.Config{Settings: loaded, Dir: b.dir, OpenFiles: disk.OpenFileLimit(), Now: b.Now, Logger: logger})
	if err != nil {
		b.tb.Fatalf("brokertest: %v", err)
	}
	b.node = started
}

// Addr returns the host:port to give clients.
func (b *Broker) Addr() string { return b.addr }

// Now returns the time on the broker's clock, which runs on from wherever Advance has put it.
// After an Advance, give records this time: by the real clock they would be old already.
func (b *Broker) Now() time.Time { return time.Now().Add(time.Duration(b.ahead.Load())) }

// Advance moves the broker's clock forwards, and returns once all that fell due is done: sessions
// and transactions have timed out, commits and records have expired, and logs are compacted.
func (b *Broker) Advance(d time.Duration) {
	b.tb.Helper()
	if d < 0 {
		b.tb.Fatalf("brokertest: the clock cannot go back by %v", -d)
	}
	b.ahead.Add(int64(d))
	select {
	case <-b.node.Done():
	default:
		if err := b.node.CatchUp(); err != nil {
			b.tb.Fatalf("brokertest: %v", err)
		}
	}
}

// Stop stops the broker, as an outage would, and keeps its data for Restart.
func (b *Broker) Stop() {
	b.tb.Helper()
	if err := b.node.Close(); err != nil {
		b.tb.Errorf("brokertest: %v", err)
	}
}

// Restart stops the broker if it is running, and starts it on the same address, data and clock.
func (b *Broker) Restart() {
	b.tb.Helper()
	b.Stop()
	b.start("", nil)
}
