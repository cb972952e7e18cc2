package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// plaintext names the listener that every node has.
const plaintext = "PLAINTEXT"

// Option changes how a cluster is started.
type Option func(*config)

type config struct {
	nodes      int
	listeners  []listener
	settings   map[string]string
	topics     map[string]int32
	formatArgs []string
	jvmOptions []string
}

type listener struct{ name, protocol string }

func newConfig(options []Option) config {
	c := config{
		nodes:     1,
		listeners: []listener{{plaintext, plaintext}},
		topics:    map[string]int32{},
		// Both brokers get these, so that groups form and fail in seconds.
		settings: map[string]string{
			"group.initial.rebalance.delay.ms":         "0",
			"group.min.session.timeout.ms":             "1000",
			"group.consumer.heartbeat.interval.ms":     "500",
			"group.consumer.min.heartbeat.interval.ms": "500",
			"offsets.topic.num.partitions":             "3",
		},
	}
	for _, option := range options {
		option(&c)
	}
	return c
}

// Nodes sets the size of an Apache Kafka cluster. Every node is both broker and
// controller, so three nodes survive the loss of any one. Internal topics are
// replicated to all nodes.
func Nodes(n int) Option { return func(c *config) { c.nodes = n } }

// Setting sets a broker setting. The harness differs from Kafka's defaults in
// that __consumer_offsets has 3 partitions, a group's first join does not wait,
// sessions may be as short as a second, and KIP-848 heartbeats come each 500 ms.
func Setting(name, value string) Option { return func(c *config) { c.settings[name] = value } }

// JVMOption adds an option to the JVM of Apache Kafka's nodes.
func JVMOption(option string) Option {
	return func(c *config) { c.jvmOptions = append(c.jvmOptions, option) }
}

// Topic creates a topic, with one replica, as the cluster starts.
func Topic(name string, partitions int32) Option {
	return func(c *config) { c.topics[name] = partitions }
}

// Listener adds a listener on a free port, beside PLAINTEXT. Give its name in
// capitals, and a protocol such as SSL or SASL_PLAINTEXT. Key stores and login
// modules are a matter of [Setting]; [Cluster.ListenerAddr] finds the port.
func Listener(name, protocol string) Option {
	return func(c *config) { c.listeners = append(c.listeners, listener{name, protocol}) }
}

// SCRAMUser formats Apache Kafka's storage with a credential for SCRAM-SHA-256
// and one for SCRAM-SHA-512. The embedded broker ignores it, as it takes all its
// users from the PLAIN login module's settings.
func SCRAMUser(name, password string) Option {
	return func(c *config) {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			credential := fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, name, password)
			c.formatArgs = append(c.formatArgs, "--add-scram", credential)
		}
	}
}

// listenerSettings binds each listener to its address in addrs.
func listenerSettings(listeners []listener, addrs map[string]string) map[string]string {
	var urls, protocols []string
	for _, l := range listeners {
		urls = append(urls, l.name+"://"+addrs[l.name])
		protocols = append(protocols, l.name+":"+l.protocol)
	}
	return map[string]string{
		"listeners":                      strings.Join(urls, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
	}
}

// assignments returns sorted name=value pairs; later layers override earlier ones.
func assignments(layers ...map[string]string) []string {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		pairs = append(pairs, name+"="+merged[name])
	}
	return pairs
}
