package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	controller = "CONTROLLER"
	clusterID  = "dGlkZW1hcmstdGVzdC0wMQ"
)

// StartKafka starts an Apache Kafka cluster that lasts until the test ends.
func StartKafka(t testing.TB, options ...Option) *Cluster {
	t.Helper()
	return startKafka(t, kafkaJVM(t), newConfig(options), t.TempDir()).ownedBy(t)
}

// SharedKafka returns the Apache Kafka cluster that the package's tests share:
// one node, unless [Main] was told otherwise.
func SharedKafka(t testing.TB) *Cluster {
	t.Helper()
	return suite.kafka.get(t, func() *Cluster {
		return startKafka(t, kafkaJVM(t), newConfig(suite.options), suiteDir(t, "kafka"))
	})
}

func startKafka(t testing.TB, j jvm, cfg config, dir string) *Cluster {
	t.Helper()
	cfg.listeners = slices.Concat(cfg.listeners, []listener{{controller, plaintext}})
	c := &Cluster{Kind: Kafka}
	var voters []string
	for id := 1; id <= cfg.nodes; id++ {
		n := &Node{DataDir: filepath.Join(dir, strconv.Itoa(id)), addrs: map[string]string{}}
		for _, l := range cfg.listeners {
			n.addrs[l.name] = FreeAddr(t)
		}
		c.nodes = append(c.nodes, n)
		voters = append(voters, fmt.Sprintf("%d@%s", id, n.addrs[controller]))
	}

	for i, n := range c.nodes {
		settings := assignments(quorumSettings(i+1, n.DataDir, voters), smallNode, listenerSettings(cfg.listeners, n.addrs), cfg.settings)
		file := n.DataDir + ".properties"
		check(t, os.WriteFile(file, []byte(propertiesText(settings)), 0o600))
		j.tool(t, "storage", "format", "--cluster-id", clusterID, "--config", file).WithArgs(cfg.formatArgs...).Output(t)
		n.command = func() Command { return j.with(cfg.jvmOptions...).command("kafka.Kafka", file) }
		n.awaitReady = func(t testing.TB) { awaitKafka(t, n, int32(i+1)) }
	}
	c.boot(t, cfg)
	return c
}

// quorumSettings describes a node that is both broker and controller.
func quorumSettings(id int, dataDir string, voters []string) map[string]string {
	replicas := strconv.Itoa(min(len(voters), 3))
	return map[string]string{
		"node.id":                    strconv.Itoa(id),
		"log.dirs":                   dataDir,
		"process.roles":              "broker,controller",
		"controller.quorum.voters":   strings.Join(voters, ","),
		"controller.listener.names":  controller,
		"inter.broker.listener.name": plaintext,

		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    "1",
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            "1",
	}
}

// smallNode lets several nodes share a busy machine.
var smallNode = map[string]string{
	"transaction.state.log.num.partitions":         "3",
	"share.coordinator.state.topic.num.partitions": "1",
	"log.cleaner.dedupe.buffer.size":               "4194304",
	"log.initial.task.delay.ms":                    "0",
	"num.network.threads":                          "2",
	"num.io.threads":                               "4",
	"initial.broker.registration.timeout.ms":       strconv.FormatInt(Patience.Milliseconds(), 10),
}

func propertiesText(assignments []string) string {
	escape := strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	var text strings.Builder
	for _, assignment := range assignments {
		text.WriteString(escape.Replace(assignment) + "\n")
	}
	return text.String()
}

// awaitKafka waits until the node lists itself among the cluster's brokers.
func awaitKafka(t testing.TB, n *Node, id int32) {
	t.Helper()
	n.process.Await(t, "Apache Kafka to start", func() error {
		return probe(n.Addr(), func(ctx context.Context, client *kgo.Client) error {
			metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
			if err == nil && !slices.Contains(metadata.Brokers.NodeIDs(), id) {
				return fmt.Errorf("node %d is not yet among the brokers", id)
			}
			return err
		})
	})
}
