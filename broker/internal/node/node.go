// Package node puts a broker together from its parts.
package node

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/groupcoord"
	"example.com/tidemark/broker/internal/server"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txncoord"
)

// Config is what a Node needs. All of it is required.
type Config struct {
	Settings *settings.Broker
	Dir      disk.FS
	Sync     bool
	// OpenFiles is how many files and sockets the process may have open, as disk.OpenFileLimit says.
	OpenFiles int
	Now       func() time.Time
	Logger    *slog.Logger
}

// Node is a running broker.
type Node struct {
	Listeners []*server.Listener

	store        *store.Store
	groups       *groupcoord.Coordinator
	transactions *txncoord.Coordinator
	server       *server.Server

	stop func() error
	done chan struct{}
}

// Start recovers the data directory, and returns once clients are being served.
func Start(cfg Config) (*Node, error) {
	for _, notice := range cfg.Settings.Notices {
		cfg.Logger.Warn(notice)
	}
	n := &Node{done: make(chan struct{})}
	n.stop = sync.OnceValue(n.shutDown)
	if err := n.start(cfg); err != nil {
		return nil, errors.Join(err, n.stop())
	}
	go func() {
		<-n.store.Done() // after a failed sync, nothing more may be answered
		_ = n.stop()     // Close returns it
	}()
	return n, nil
}

func (n *Node) start(cfg Config) (err error) {
	segments, connections := shareHandles(cfg.OpenFiles)
	n.store, err = store.Open(store.Config{
		Dir: cfg.Dir, Sync: cfg.Sync, OpenSegments: segments, Settings: cfg.Settings.Store, Now: cfg.Now, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	if err := n.openCoordinators(cfg); err != nil {
		return err
	}
	for _, listener := range cfg.Settings.Listeners {
		l, err := server.Listen(listener)
		if err != nil {
			return err
		}
		if n.Listeners = append(n.Listeners, l); l.Exposed() {
			cfg.Logger.Warn("Listening beyond loopback with no login: anyone who can reach this address can read, write and delete everything",
				"listener", l.Name, "address", l.Bind.String())
		}
	}
	admin := &topics.Admin{Store: n.store, Settings: cfg.Settings, Groups: n.groups}
	if err := createTopics(admin, cfg); err != nil {
		return err
	}
	n.server = server.Serve(server.Config{
		Settings: cfg.Settings, Store: n.store, Topics: admin, Groups: n.groups, Transactions: n.transactions,
		MaxSockets: connections, Now: cfg.Now, Logger: cfg.Logger,
	}, n.Listeners)
	return nil
}

// shareHandles divides the process's file handles, so that neither segments nor clients can take
// them all. Some are left for listeners, the WAL, the manifest and the rest of the program.
func shareHandles(limit int) (segments, connections int) {
	segments = min(max(limit/8, 2), 1024)
	return segments, max(limit-segments-min(limit/2, 64), 1)
}

func (n *Node) openCoordinators(cfg Config) (err error) {
	// A group's records must stay in one partition, so a topic that exists overrules the setting.
	if t := n.store.Topic(topics.ConsumerOffsets); t != nil {
		cfg.Settings.Groups.OffsetsPartitions = int32(len(t.Partitions))
	}
	if t := n.store.Topic(topics.TransactionState); t != nil {
		cfg.Settings.Transactions.Partitions = int32(len(t.Partitions))
	}
	logs := stateLogs{store: n.store, settings: cfg.Settings, now: cfg.Now}
	n.groups, err = groupcoord.Open(groupcoord.Config{
		Settings: cfg.Settings.Groups, Log: groupLog{logs}, Topics: groupTopics{n.store}, Now: cfg.Now, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.transactions, err = txncoord.Open(txncoord.Config{
		Settings: cfg.Settings.Transactions, Log: transactionLog{logs, n.groups}, Now: cfg.Now, Logger: cfg.Logger,
	})
	return err
}

func createTopics(admin *topics.Admin, cfg Config) error {
	for _, want := range cfg.Settings.Topics {
		topic, err := admin.Ensure(store.Spec{Name: want.Name, Partitions: want.Partitions, Overrides: want.Overrides})
		if errors.Is(err, kerr.KafkaStorageError) { // a full disk must not keep the broker from starting, or nobody could empty it
			cfg.Logger.Error("A topic of the settings cannot be created: make room, then create it or restart", "topic", want.Name, "error", err)
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot create topic %q: %w", want.Name, err)
		}
		if len(topic.Partitions) != int(want.Partitions) {
			cfg.Logger.Warn("A topic exists already, and keeps its number of partitions",
				"topic", want.Name, "partitions", len(topic.Partitions), "asked", want.Partitions)
		}
	}
	return nil
}

// CatchUp does all that has fallen due. It is for a clock that has jumped.
func (n *Node) CatchUp() error {
	n.transactions.Tick()
	n.groups.Tick()
	return n.store.Maintain()
}

// Done is closed once the node has stopped, through Close or a failure of the disk.
func (n *Node) Done() <-chan struct{} { return n.done }

// Close stops the node, and returns the failure if one stopped it before. It may be called again.
func (n *Node) Close() error { return n.stop() }

func (n *Node) shutDown() error {
	defer close(n.done)
	for _, l := range n.Listeners {
		l.Close()
	}
	if n.server != nil {
		n.server.Close()
	}
	if n.transactions != nil {
		n.transactions.Close()
	}
	if n.groups != nil {
		n.groups.Close()
	}
	if n.store == nil {
		return nil
	}
	return n.store.Close()
}
