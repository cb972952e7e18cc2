package bench

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

// BenchmarkConsumer reads small records from the embedded broker, so that the client is what counts.
func BenchmarkConsumer(b *testing.B) {
	const recordRate measure.Metric = "million records/s"
	s := newUnsyncedTidemark(b)
	s.command = s.command.WithArgs("--set", "group.initial.rebalance.delay.ms=0")
	topic := s.start(b).newTopic(b, load.Shape{Partitions: 12, RecordBytes: 100, BatchBytes: smallBatch}, nil)
	_, err := topic.Produce(s.addr, producers, GB)
	check(b, err)
	syscall.Sync()
	records, runs, l := topic.End()*int64(topic.Partitions), 0, s.dial(b)

	reader := func(name string, program harness.Command) contender {
		return contender{name: name, run: func() figures {
			runs++
			group := load.Group{Name: fmt.Sprint("reader-", runs), Topics: []string{topic.Name}, Partitions: topic.Partitions}
			cost, output := timed(b, program.WithArgs("-broker", s.addr, "-topic", topic.Name, "-group", group.Name,
				"-records", fmt.Sprint(records), "-record-bytes", fmt.Sprint(topic.RecordBytes), "-partitions", fmt.Sprint(topic.Partitions)))
			check(b, group.CheckCommits(l, topic.End()))
			took, err := strconv.ParseInt(strings.TrimSpace(output), 10, 64)
			check(b, err)
			return figures{
				figure(recordRate, float64(records)/1e6/time.Duration(took).Seconds()),
				figure("CPU ns/record", float64(cost.CPU)/float64(records)), mebibytes(peakMemory, cost.Peak),
			}
		}}
	}
	with := func(name string) contender { return reader(name, harness.GoProgram(b, "./cmd/reader", "-with", name)) }
	table := compare(b, with("Poll"), with("Run"), with("franz-go"), reader("confluent-kafka-go", buildConfluent(b)))
	for _, ours := range []string{"Poll", "Run"} {
		atLeast(ours+" to bare franz-go", table.Ratio(recordRate, ours, "franz-go"), 0.9)
		atLeast(ours+" to confluent-kafka-go", table.Ratio(recordRate, ours, "confluent-kafka-go"), 1)
	}
}

func buildConfluent(b *testing.B) harness.Command {
	binary := filepath.Join(b.TempDir(), "confluent")
	build := harness.Program("go", "build", "-o", binary).In("confluent").WithEnv("CGO_ENABLED=1")
	build.Timeout = 15 * time.Minute
	build.Output(b)
	return harness.Program(binary)
}
