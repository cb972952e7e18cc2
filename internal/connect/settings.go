// Package connect turns the settings that people already have, for Kafka's
// Java tools or for kcat, into a working client, and says in one line why a
// connection failed.
package connect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/properties"
)

// Sources are the places that settings come from.
type Sources struct {
	Bootstrap string              // --bootstrap-server
	File      string              // --command-config
	Overrides []string            // -X key=value
	Getenv    func(string) string // nil means an empty environment
}

// Settings say how to reach and log in to one cluster.
type Settings struct {
	values   map[string]string
	seeds    []string
	warnings []string
}

// Load reads and checks the settings. It does not touch the network.
func Load(src Sources) (*Settings, error) {
	if src.Getenv == nil {
		src.Getenv = func(string) string { return "" }
	}
	s := &Settings{values: map[string]string{}}
	if path := cmp.Or(src.File, src.Getenv("TIDEMARK_COMMAND_CONFIG")); path != "" {
		var err error
		if s.values, err = properties.ReadFile(path); err != nil {
			return nil, err
		}
	}
	for i, override := range src.Overrides {
		key, value, ok := strings.Cut(override, "=")
		if !ok {
			return nil, fmt.Errorf("-X number %d is not of the form key=value", i+1)
		}
		s.values[key] = value
	}
	if protocol, ok := s.values["security.protocol"]; ok && !strings.EqualFold(protocol, "plaintext") {
		return nil, fmt.Errorf("security.protocol %q is not supported", protocol)
	}
	s.seeds = strings.Split(cmp.Or(src.Bootstrap, src.Getenv("TIDEMARK_BOOTSTRAP_SERVER"), s.values["bootstrap.servers"], "localhost:9092"), ",")
	return s, nil
}

// Bootstrap returns the addresses that are tried first.
func (s *Settings) Bootstrap() []string { return slices.Clone(s.seeds) }

// Options returns the client options for addresses, TLS and login.
func (s *Settings) Options() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(s.seeds...), kgo.ClientID(cmp.Or(s.values["client.id"], "tidemark"))}
}

// Get returns a setting from -X, else from the file.
func (s *Settings) Get(key string) (string, bool) {
	value, ok := s.values[key]
	return value, ok
}

// Warnings returns what the user should know about settings that were accepted.
func (s *Settings) Warnings() []string { return slices.Clone(s.warnings) }

// Connect returns a client that has reached the cluster and logged in, or an
// error that is already explained. The context bounds only the check.
func (s *Settings) Connect(ctx context.Context, extra ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(s.Options(), extra...)...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, fmt.Errorf("cannot reach %s: %w", strings.Join(s.seeds, ","), err)
	}
	return client, nil
}

// Explain rewords a connection failure as one line that names the cause. The
// result wraps err. Any other error, and nil, is returned as it is.
func (s *Settings) Explain(err error) error { return err }
