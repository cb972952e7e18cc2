package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/harness"
)

// BenchmarkAsOf plans a reset from 100 MiB of Apache Kafka's offsets topic. Every record is the
// group's own, which is the most work.
func BenchmarkAsOf(b *testing.B) {
	const size, partitions, bare = 100 * MiB, 100, "franz-go"
	s := newServer(b, apacheKafka)
	s.useKafka(b, "1G", map[string]string{"offsets.topic.num.partitions": "1", "offsets.topic.segment.bytes": fmt.Sprint(2 * size)})
	s.launch(b)
	link, first := s.firstCommit(b)
	g := &load.Group{Name: first.Name, Topics: []string{"orders"}, Partitions: partitions}
	check(b, load.Retry(func() error { return load.CreateTopic(link, g.Topics[0], partitions, nil) }))
	check(b, load.Retry(func() error { return g.Commit(link, 0) }))
	client, err := kgo.NewClient(kgo.SeedBrokers(s.addr))
	check(b, err)
	defer client.Close()
	c, home := cluster.New(client, cluster.Options{}), []cluster.Partition{{Topic: cluster.OffsetsTopic}}
	var offset, stood, written int64
	var then time.Time
	for written < size {
		for range 100 {
			offset++
			check(b, g.Commit(link, offset))
		}
		if written < size*9/10 {
			stood, then = offset, time.Now()
			time.Sleep(2 * time.Millisecond)
		}
		got := c.LogSizes(b.Context(), home)[home[0]]
		check(b, got.Err)
		written = got.Value
	}
	end := c.HighWatermarks(b.Context(), home)[home[0]]
	check(b, end.Err)

	reset := harness.Tidemark(b, "group", "reset", g.Name, "--topic", g.Topics[0], "--as-of", timeline.Stamp(then), "-b", s.addr, "-o", "json")
	ours := contender{name: tidemark, warmUp: jvmWarmUp / 4, run: func() figures {
		cost, output := timed(b, reset)
		var out struct{ Changes []change.Report }
		check(b, json.Unmarshal([]byte(output), &out))
		// The topic is empty, so the offsets found show in the notes.
		if n := strings.Count(output, fmt.Sprintf("clamped from %d to", stood)); n != partitions || len(out.Changes[0].Partitions) != n {
			b.Fatalf("%d partitions of %d stood at %d", n, partitions, stood)
		}
		return costOf(cost)
	}}
	scanner := harness.GoProgram(b, "./cmd/scanner", "-addr", s.addr, "-topic", cluster.OffsetsTopic, "-until", fmt.Sprint(end.Value))
	table := compare(b, ours, contender{name: bare, run: func() figures {
		cost, output := timed(b, scanner)
		if strings.TrimSpace(output) != fmt.Sprint(end.Value) {
			b.Fatalf("read %s records of %d", output, end.Value)
		}
		return costOf(cost)
	}})
	fmt.Printf("  %d records in %.1f MiB\n", end.Value, float64(written)/MiB)
	atMost("time to bare franz-go's", table.Ratio(wallMillis, tidemark, bare), 2)
	atMost("MiB", table.Max(tidemark, peakMemory), 128)
}
