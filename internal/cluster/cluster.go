// Package cluster reads a Kafka cluster in batches: a few requests for each
// broker, side by side, each with a deadline. A part that fails is data, and
// never takes the rest down. Reading joins no group and creates no topic.
package cluster

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/connect"
)

// Options tune a Cluster. The zero value is usable.
type Options struct {
	// RequestTimeout is how long one request may take; 10 s if zero. A broker that
	// overruns it is left out of later reads until it answers again.
	RequestTimeout time.Duration
	// Explain rewords a connection's error for people.
	Explain func(error) error
}

// Cluster is safe for concurrent use, and may live as long as its client.
type Cluster struct {
	client *kgo.Client
	opts   Options
	target *connect.Target // nil unless it came from Open

	writable    atomic.Bool
	versions    atomic.Pointer[kmsg.ApiVersionsResponse]
	discovering sync.Mutex
	responsive  atomic.Pointer[kgo.Broker] // the last to answer a request that any broker may

	mu           sync.Mutex
	id           string
	outages      map[int32]*outage
	brokers      map[int32]Broker
	topics       map[string]Topic
	coordinators map[string]int32
	throttles    throttles
}

// New reads through client, which stays the caller's to close.
func New(client *kgo.Client, opts Options) *Cluster {
	opts.RequestTimeout = cmp.Or(opts.RequestTimeout, 10*time.Second)
	if opts.Explain == nil {
		opts.Explain = func(err error) error { return err }
	}
	return &Cluster{
		client:       client,
		opts:         opts,
		outages:      map[int32]*outage{},
		brokers:      map[int32]Broker{},
		topics:       map[string]Topic{},
		coordinators: map[string]int32{},
	}
}

// Client returns the client that the cluster is read through.
func (c *Cluster) Client() *kgo.Client { return c.client }

// Result is the answer for one item of a batch, or why there is none. Every
// item that was asked for has a Result.
type Result[V any] struct {
	Value V
	Err   error
}

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	ID    int32
}

func (p Partition) String() string { return fmt.Sprintf("%s:%d", p.Topic, p.ID) }

// ParsePartition reads what String writes.
func ParsePartition(name string) (p Partition, ok bool) {
	topic, number, _ := strings.Cut(name, ":")
	id, err := strconv.ParseUint(number, 10, 31)
	return Partition{Topic: topic, ID: int32(id)}, topic != "" && err == nil
}

// Compare orders partitions by topic, then number.
func (p Partition) Compare(q Partition) int {
	if p.Topic == q.Topic {
		return cmp.Compare(p.ID, q.ID)
	}
	return strings.Compare(p.Topic, q.Topic)
}

// Broker is one node, at its advertised address.
type Broker struct {
	ID   int32
	Host string
	Port int32
	Rack string // if Metadata gave one
}

// Addr returns host:port.
func (b Broker) Addr() string { return net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))) }

func (c *Cluster) broker(id int32) Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.brokers[id]
	b.ID = id
	return b
}

func deref(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
