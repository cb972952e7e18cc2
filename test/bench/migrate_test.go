package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

// A copy has 1,000 partitions that hold 1 GB, in batches of 16 KB.
const (
	mirroredPartitions, mirroredRecords, mirroredGroups = 1000, 1000, 100
	// copyAhead is how many records of its own each of the target's partitions starts with.
	copyAhead = 8
)

// BenchmarkMigrate plans the move of groups that each read every partition. One Apache Kafka holds both copies.
func BenchmarkMigrate(b *testing.B) {
	const bare = "franz-go"
	e := startEstate(b)
	client, err := kgo.NewClient(kgo.SeedBrokers(e.addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(16<<10))
	check(b, err)
	defer client.Close()
	for topic, first := range map[string]int{"orders": 0, "old.orders": -copyAhead} {
		check(b, load.Retry(func() error { return load.CreateTopic(e.link, topic, mirroredPartitions, nil) }))
		fillCopy(b, client, topic, first)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for g := range mirroredGroups {
		var offsets kadm.Offsets
		for p := range int32(mirroredPartitions) {
			offsets.AddOffset("orders", p, random.Int64N(mirroredRecords+1), -1)
		}
		check(b, kadm.NewClient(client).CommitAllOffsets(b.Context(), fmt.Sprint("group-", g), offsets))
	}
	migrate := func(name string, groups int, args ...string) contender {
		command := harness.Tidemark(b, "group", "migrate", "-b", e.addr, "--to-bootstrap-server", e.addr, "--topic-prefix", "old.", "-o", "json").WithArgs(args...)
		return contender{name: name, run: func() figures {
			cost, output := timed(b, command)
			var out struct{ Changes []change.Report }
			check(b, json.Unmarshal([]byte(output), &out))
			right := 0
			for _, r := range out.Changes {
				for _, p := range r.Partitions {
					right += int(count(*p.NewOffset == p.SourceOffset+copyAhead && *p.Repeated == 0))
				}
			}
			if right != groups*mirroredPartitions {
				b.Fatalf("%d places of %d are right", right, groups*mirroredPartitions)
			}
			return append(costOf(cost), figure(bytesRead, float64(cost.Read)/MB))
		}}
	}
	const records = mirroredPartitions * (2*mirroredRecords + copyAhead)
	scanner := harness.GoProgram(b, "./cmd/counter", "-broker", e.addr, "-topic", "orders,old.orders", "-records", fmt.Sprint(records))
	table := compare(b, migrate(tidemark, mirroredGroups, "--match", "group-*"), migrate("one group", 1, "group-0"), contender{name: bare, run: func() figures {
		cost, _ := timed(b, scanner) // It ends only once it has counted them all.
		return append(costOf(cost), figure(bytesRead, float64(cost.Read)/MB))
	}})
	atMost("time to bare franz-go's", table.Ratio(wallMillis, tidemark, bare), 3)
	atMost("MiB", table.Max(tidemark, peakMemory), 256)
}

// fillCopy writes the numbered records from first on to each partition, 10 ms apart.
func fillCopy(b *testing.B, client *kgo.Client, topic string, first int) {
	const partitionsAtOnce = 50
	start := time.Now().Truncate(24 * time.Hour).Add(-24 * time.Hour)
	var records []*kgo.Record
	for p := range int32(mirroredPartitions) {
		for n := first; n < mirroredRecords; n++ {
			value := make([]byte, recordBytes)
			binary.BigEndian.PutUint64(value, uint64(n))
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: value, Timestamp: start.Add(time.Duration(n) * 10 * time.Millisecond)})
		}
		if (p+1)%partitionsAtOnce == 0 {
			check(b, client.ProduceSync(b.Context(), records...).FirstErr())
			records = nil
		}
	}
}
