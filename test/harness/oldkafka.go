package harness

import (
	"path/filepath"
	"testing"
)

// StartOldKafka starts one node of an Apache Kafka from 2.2 to 3.9, with a ZooKeeper, until
// the test ends. [Cluster.Tool] still runs the tools of the current version.
func StartOldKafka(t testing.TB, version string, options ...Option) *Cluster {
	t.Helper()
	scala := "2.13"
	if version < "2.4" {
		scala = "2.12"
	}
	j := mavenJVM(t, "kafka-old", "-Dkafka.version="+version, "-Dscala.version="+scala)
	cfg := newConfig(options)
	n := &Node{DataDir: t.TempDir(), addrs: map[string]string{}}
	for _, l := range cfg.listeners {
		n.addrs[l.name] = FreeAddr(t)
	}
	own := map[string]string{
		"broker.id": "1", "log.dirs": filepath.Join(n.DataDir, "logs"),
		"zookeeper.connect":                        StartZooKeeper(t),
		"zookeeper.connection.timeout.ms":          "60000",
		"zookeeper.session.timeout.ms":             "40000",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
	}
	file := WriteFile(t, "server.properties", propertiesText(assignments(own, smallNode, listenerSettings(cfg.listeners, n.addrs), cfg.settings)))
	n.command = func() Command { return j.with(cfg.jvmOptions...).command("kafka.Kafka", file) }
	n.awaitReady = func(t testing.TB) { awaitKafka(t, n, 1) }
	c := &Cluster{Kind: Kafka, nodes: []*Node{n}}
	c.boot(t, cfg)
	return c.ownedBy(t)
}
