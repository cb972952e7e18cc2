// Package broker runs a durable single-node Kafka broker inside a Go program.
//
// Unmodified Kafka clients can produce to it, consume from it in groups of either protocol, and use
// transactions. It has no replication, ACLs or share groups. For tests, see package brokertest.
package broker

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/node"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/internal/files"
	"example.com/tidemark/internal/kafkaconf/properties"
)

// Config describes a broker. The zero value listens on 127.0.0.1:9092 and keeps its data in the
// user's data directory.
type Config struct {
	// DataDir holds the broker's data, and is created if need be. It overrules the setting log.dirs.
	DataDir string
	// Listen is the host:port of a single listener. Port 0 picks a free port. For several listeners,
	// leave it empty and use the setting listeners.
	Listen string
	// Topics are created at the start, each with that many partitions, unless they exist.
	Topics map[string]int32

	// Settings have Kafka's names, such as log.retention.ms. An unknown name is an error.
	Settings map[string]string
	// Environ, in the form of os.Environ, supplies settings as KAFKA_* variables. Settings overrules it.
	Environ []string
	// SettingsFile names a server.properties file. Environ and Settings overrule it.
	SettingsFile string

	// NoSync acknowledges a write before it is on disk, as Apache Kafka does. That is faster, and
	// still safe if the process is killed, but a power cut can lose the last writes.
	NoSync bool
	// Logger receives warnings and errors. The default is slog.Default.
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	node    *node.Node
	dataDir string
}

// Listener is an address on which a broker accepts clients.
type Listener struct {
	// Name is the listener's name in the settings, such as PLAINTEXT.
	Name string
	// Addr is the host:port that it is bound to.
	Addr string
}

// Start opens the data directory, recovers what it holds, and returns once clients can connect.
func Start(cfg Config) (*Broker, error) {
	loaded, err := cfg.load()
	if err != nil {
		return nil, err
	}
	dir, err := disk.OpenDir(loaded.DataDir)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	n, err := node.Start(node.Config{Settings: loaded, Dir: dir, Sync: !cfg.NoSync, OpenFiles: disk.OpenFileLimit(), Now: time.Now, Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	return &Broker{node: n, dataDir: dir.Path(".")}, nil
}

func (cfg Config) load() (loaded *settings.Broker, err error) {
	sources := settings.Sources{Environ: cfg.Environ, Explicit: cfg.Settings, Listen: cfg.Listen}
	if cfg.SettingsFile != "" {
		if sources.File, err = properties.ReadFile(cfg.SettingsFile); err != nil {
			return nil, err
		}
	}
	if loaded, err = settings.Load(sources); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Topics)) {
		loaded.Topics = append(loaded.Topics, settings.NewTopic{Name: name, Partitions: cfg.Topics[name]})
	}
	if cfg.DataDir != "" {
		loaded.DataDir = cfg.DataDir
	}
	if loaded.DataDir == "" {
		loaded.DataDir, err = files.UserData("broker")
	}
	return loaded, err
}

// Addr returns the host:port of the first listener.
func (b *Broker) Addr() string { return b.Listeners()[0].Addr }

// Listeners returns every listener, in the order of the settings.
func (b *Broker) Listeners() []Listener {
	listeners := make([]Listener, len(b.node.Listeners))
	for i, l := range b.node.Listeners {
		listeners[i] = Listener{Name: l.Name, Addr: l.Bind.String()}
	}
	return listeners
}

// DataDir returns the absolute path of the data directory.
func (b *Broker) DataDir() string { return b.dataDir }

// Done is closed once the broker has stopped. It stops by itself only if it cannot sync a file,
// and Close then returns that failure.
func (b *Broker) Done() <-chan struct{} { return b.node.Done() }

// Close drops the clients, syncs the data and unlocks the directory. It may be called again.
func (b *Broker) Close() error { return b.node.Close() }
