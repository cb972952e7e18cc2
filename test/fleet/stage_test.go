package fleet_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/test/harness"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *workload) records(partition, from, n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: w.name, Partition: int32(partition), Key: []byte(strconv.Itoa(from + i)), Value: make([]byte, 100)}
		if w.stamp != nil {
			records[i].Timestamp = w.stamp(from + i)
		}
	}
	return records
}

// fill makes the topics, with their backlogs, commits and open transactions, and then keeps writing to them.
func fill(t *testing.T, kafka *harness.Cluster, fleet []workload) {
	plain := []kgo.Opt{kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression())}
	writer, admin, ctx := kafka.Client(t, plain...), kafka.Admin(t), harness.Context(t)
	open := kafka.Client(t, append(plain, kgo.TransactionalID("never-ends"), kgo.TransactionTimeout(time.Hour))...)
	must(t, open.BeginTransaction())
	for _, w := range fleet {
		kafka.CreateTopic(t, w.name, int32(len(w.rates)), w.settings...)
		var commits kadm.Offsets
		for partition := range w.rates {
			must(t, writer.ProduceSync(ctx, w.records(partition, 0, w.backlog)...).FirstErr())
			if partition >= w.uncommitted {
				commits.AddOffset(w.name, int32(partition), w.commit, -1)
			}
		}
		if w.share {
			startShareGroup(t, writer, w)
		} else if len(commits) > 0 {
			must(t, admin.CommitAllOffsets(ctx, w.name, commits))
		}
		if w.openTransaction {
			must(t, open.ProduceSync(ctx, w.records(0, 0, 1)...).FirstErr())
		}
	}
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() { keepWriting(t, writer, fleet) })
}

func startShareGroup(t *testing.T, client *kgo.Client, w workload) {
	starts := make([]cluster.Commit, len(w.rates))
	for i := range starts {
		starts[i] = cluster.Commit{Partition: cluster.Partition{Topic: w.name, ID: int32(i)}, Offset: w.commit}
	}
	for _, err := range cluster.New(client, cluster.Options{}).Writer(w.name).SetStartOffsets(harness.Context(t), starts) {
		must(t, err)
	}
}

func keepWriting(t *testing.T, writer *kgo.Client, fleet []workload) {
	const perSecond = 2
	tick := time.NewTicker(time.Second / perSecond)
	defer tick.Stop()
	for round := 1; ; round++ {
		select {
		case <-tick.C:
		case <-t.Context().Done():
			return
		}
		var records []*kgo.Record
		for _, w := range fleet {
			for partition, rate := range w.rates {
				records = append(records, w.records(partition, round*rate, rate/perSecond)...)
			}
		}
		if err := writer.ProduceSync(t.Context(), records...).FirstErr(); err != nil && context.Cause(t.Context()) == nil {
			t.Errorf("cannot write: %v", err)
		}
	}
}

// startClients runs one process for each kind of client, and returns once each group that has consumers is being read.
func startClients(t *testing.T, kafka *harness.Cluster, fleet []workload, p pace) {
	args := map[client][]string{}
	for _, w := range fleet {
		arg := strings.TrimSuffix(fmt.Sprintf("group=%s,commit_every=%g,%s", w.name, p.commit.Seconds(), w.consumer), ",")
		if w.client == connect {
			arg = connectorFile(t, w)
		}
		args[w.client] = append(args[w.client], arg)
	}
	commands := []harness.Command{harness.Java(t, "Consumers.java", kafka.Addr()).WithArgs(args[java]...)}
	for _, w := range fleet {
		if w.client == streams {
			commands = append(commands, harness.KafkaStreams(t, "Counter.java", kafka.Addr(), w.name, t.TempDir()))
		}
	}
	if len(args[connect]) > 0 {
		commands = append(commands, harness.Java(t, "Sink.java", workerFile(t, kafka, p)).WithArgs(args[connect]...))
	}
	python := harness.Python(t, "librdkafka.py", kafka.Addr()).WithArgs(args[librdkafka]...)
	for _, command := range commands {
		command.Start(t)
	}
	awaitMembers(t, kafka, fleet, java, streams, connect)
	python.Start(t)
	awaitMembers(t, kafka, fleet, librdkafka)
}

func awaitMembers(t *testing.T, kafka *harness.Cluster, fleet []workload, clients ...client) {
	admin := kafka.Admin(t)
	for _, w := range fleet {
		if !slices.Contains(clients, w.client) || w.verdict == "missing" || strings.Contains(w.consumer, "assigns") {
			continue
		}
		harness.Eventually(t, "a member of "+w.name, func() error {
			stable, err := admin.ListGroups(t.Context(), "Stable")
			if _, found := stable[w.name]; err == nil && !found {
				err = fmt.Errorf("only these are stable: %q", stable.Groups())
			}
			return err
		})
	}
}

// workerFile has Connect commit as often as a record may wait, which is its default beside the monitor's.
func workerFile(t *testing.T, kafka *harness.Cluster, p pace) string {
	return harness.WriteFile(t, "worker.properties", fmt.Sprintf(`bootstrap.servers=%s
listeners=http://%s
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
offset.storage.file.filename=%s
offset.flush.interval.ms=%d
plugin.discovery=only_scan
`, kafka.Addr(), harness.FreeAddr(t), filepath.Join(t.TempDir(), "offsets"), p.maxTimeLag.Milliseconds()))
}

func connectorFile(t *testing.T, w workload) string {
	return harness.WriteFile(t, "sink.properties", fmt.Sprintf("name=%s\nconnector.class=Sink\ntopics=%s\nbroken=%t\n",
		strings.TrimPrefix(w.name, "connect-"), w.name, !w.healthy()))
}
