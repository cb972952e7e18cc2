package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

// BenchmarkManyGroups restores 2,000 groups of 4 partitions on the embedded broker, with a new journal each time.
func BenchmarkManyGroups(b *testing.B) {
	const groups, partitions, topic, earlier = 2000, 4, "orders", "baseline"
	broker := harness.StartEmbedded(b, harness.Topic(topic, partitions))
	client, admin := broker.Client(b, kgo.RecordPartitioner(kgo.ManualPartitioner())), broker.Admin(b)
	for i := range int32(10 * partitions) {
		check(b, client.ProduceSync(b.Context(), &kgo.Record{Topic: topic, Partition: i % partitions}).FirstErr())
	}
	names := make([]string, groups)
	for i := range names {
		names[i] = fmt.Sprint("group-", i)
	}
	var offset int64
	restore := func(name, binary string) contender {
		return contender{name: name, run: func() figures {
			offset = (offset + 1) % 10
			var rows bytes.Buffer
			for i := range groups * partitions {
				fmt.Fprintf(&rows, "%s,%s,%d,%d\n", names[i/partitions], topic, i%partitions, offset)
			}
			file := filepath.Join(b.TempDir(), "offsets.csv")
			check(b, os.WriteFile(file, rows.Bytes(), 0o600))
			command := broker.Tidemark(b, "group", "restore", file, "--execute").WithEnv("TIDEMARK_STATE_DIR=" + b.TempDir())
			command.Path = binary
			cost, _ := timed(b, command)
			for group, fetched := range admin.FetchManyOffsets(b.Context(), names...) {
				for p := range int32(partitions) {
					if got, _ := fetched.Fetched.Lookup(topic, p); fetched.Err != nil || got.Topic == "" || got.At != offset {
						b.Fatalf("%s left %s at %+v, %v", name, group, got, fetched.Err)
					}
				}
			}
			return costOf(cost)
		}}
	}
	contenders := []contender{restore(tidemark, harness.Binary(b))}
	if *baseline != "" {
		contenders = append(contenders, restore(earlier, *baseline))
	}
	if table := compare(b, contenders...); *baseline != "" {
		atLeast("times less CPU than the baseline", table.Ratio(cpuMillis, earlier, tidemark), 3)
	}
}
