package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kind tells the two brokers apart.
type Kind string

// The kinds of cluster.
const (
	Kafka    Kind = "kafka"
	Embedded Kind = "embedded"
)

// Cluster is a running Apache Kafka cluster or embedded broker.
type Cluster struct {
	Kind  Kind
	nodes []*Node
}

// Node returns a node by its Apache Kafka id, which counts from 1. The embedded
// broker is node 1.
func (c *Cluster) Node(id int32) *Node { return c.nodes[id-1] }

// Addr returns the bootstrap servers: each node's PLAINTEXT listener, joined by commas.
func (c *Cluster) Addr() string { return c.ListenerAddr(plaintext) }

// ListenerAddr is [Cluster.Addr] for a listener added with [Listener].
func (c *Cluster) ListenerAddr(name string) string {
	var addrs []string
	for _, n := range c.nodes {
		addr, ok := n.addrs[name]
		if !ok {
			panic("harness: no listener is named " + name)
		}
		addrs = append(addrs, addr)
	}
	return strings.Join(addrs, ",")
}

// Tidemark is [Tidemark] with TIDEMARK_BOOTSTRAP_SERVER set to the cluster.
func (c *Cluster) Tidemark(t testing.TB, args ...string) Command {
	t.Helper()
	return Tidemark(t, args...).WithEnv("TIDEMARK_BOOTSTRAP_SERVER=" + c.Addr())
}

// Tool is [KafkaTool] with --bootstrap-server set to the cluster.
func (c *Cluster) Tool(t testing.TB, name string, args ...string) Command {
	t.Helper()
	return KafkaTool(t, name, "--bootstrap-server", c.Addr()).WithArgs(args...)
}

// Kcat describes a run of kcat on the cluster, without the user's own settings.
func (c *Cluster) Kcat(t testing.TB, args ...string) Command {
	t.Helper()
	return Program("kcat", "-F", WriteFile(t, "kcat.conf", ""), "-b", c.Addr()).WithArgs(args...)
}

// Client returns a franz-go client that is closed when the test ends.
func (c *Cluster) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := newClient(c.Addr(), options...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin returns an admin client that is closed when the test ends.
func (c *Cluster) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	return kadm.NewClient(c.Client(t))
}

// CreateTopic creates a topic with one replica and the given name=value
// settings, and waits until all its partitions are served.
func (c *Cluster) CreateTopic(t testing.TB, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	admin := c.Admin(t)
	defer admin.Close()
	admin.SetTimeoutMillis(int32(Patience.Milliseconds()))
	if _, err := admin.CreateTopic(t.Context(), partitions, 1, configs, name); err != nil {
		t.Fatalf("create topic %s: %v", name, err)
	}
	c.AwaitTopic(t, name, partitions)
}

// AwaitTopic waits until the topic has that many partitions, each with a leader
// that answers.
func (c *Cluster) AwaitTopic(t testing.TB, name string, partitions int32) {
	t.Helper()
	for _, n := range c.nodes {
		if n.process.Exited() {
			continue
		}
		Eventually(t, "the leaders of "+name, func() error {
			return probe(n.Addr(), func(ctx context.Context, client *kgo.Client) error {
				ends, err := kadm.NewClient(client).ListEndOffsets(ctx, name)
				if err = errors.Join(err, ends.Error()); err == nil && len(ends[name]) != int(partitions) {
					return fmt.Errorf("it has %d partitions", len(ends[name]))
				}
				return err
			})
		})
	}
}

// boot starts the nodes and returns once groups and the configured topics work.
func (c *Cluster) boot(t testing.TB, cfg config) {
	t.Helper()
	booted := false
	defer func() {
		if !booted {
			c.finish(t)
		}
	}()
	for _, n := range c.nodes {
		n.launch(t)
	}
	for _, n := range c.nodes {
		n.awaitReady(t)
	}
	if c.Kind == Kafka {
		c.awaitCoordinator(t)
		for name, partitions := range cfg.topics {
			c.CreateTopic(t, name, partitions)
		}
	}
	booted = true
}

// awaitCoordinator makes Apache Kafka create and load __consumer_offsets.
func (c *Cluster) awaitCoordinator(t testing.TB) {
	t.Helper()
	Eventually(t, "the group coordinator", func() error {
		return probe(c.Addr(), func(ctx context.Context, client *kgo.Client) error {
			admin := kadm.NewClient(client)
			if _, err := admin.FetchOffsets(ctx, "harness"); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
				return err
			}
			_, err := admin.ListGroups(ctx) // It fails while any partition is loading.
			return err
		})
	})
}

func (c *Cluster) ownedBy(t testing.TB) *Cluster {
	t.Cleanup(func() { c.finish(t) })
	return c
}

func (c *Cluster) finish(t testing.TB) {
	for _, n := range c.nodes {
		if n.process != nil {
			n.process.finish(t)
		}
	}
}

func newClient(addr string, options ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{kgo.SeedBrokers(strings.Split(addr, ",")...), kgo.MetadataMinAge(100 * time.Millisecond)}
	return kgo.NewClient(append(defaults, options...)...)
}

// probe makes one attempt with a new client, so that no metadata is stale.
func probe(addr string, attempt func(context.Context, *kgo.Client) error) error {
	client, err := newClient(addr, kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return attempt(ctx, client)
}
