package bench

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

// BenchmarkFind searches every value of a topic for text that only a last record holds. Bare
// franz-go only reads them. Both are timed as whole processes.
func BenchmarkFind(b *testing.B) {
	const recordRate measure.Metric = "million records/s"
	const needle = "order-12345"
	s := newUnsyncedTidemark(b)
	topic := s.start(b).newTopic(b, load.Shape{Partitions: 12, RecordBytes: 100, BatchBytes: smallBatch}, nil)
	_, err := topic.Produce(s.addr, producers, GB)
	check(b, err)
	harness.Tidemark(b, "produce", topic.Name, "-b", s.addr).WithStdin(needle).Output(b)
	syscall.Sync()
	records := topic.End() * int64(topic.Partitions)
	figuresOf := func(cost measure.Finished) figures {
		return figures{
			figure(recordRate, float64(records)/1e6/cost.Wall.Seconds()),
			figure("CPU ns/record", float64(cost.CPU)/float64(records)), mebibytes(peakMemory, cost.Peak),
		}
	}
	var peak int64
	table := compare(b, contender{name: "find", run: func() figures {
		cost, output := timed(b, harness.Tidemark(b, "find", topic.Name, "--contains", needle, "-b", s.addr, "-o", "json"))
		var found struct {
			Records  []struct{ Value string }
			Searched struct{ Records int64 }
		}
		check(b, json.Unmarshal([]byte(output), &found))
		if len(found.Records) != 1 || found.Records[0].Value != needle || found.Searched.Records != records+1 {
			b.Fatalf("of %d records, find gave %+v", records+1, found)
		}
		peak = max(peak, cost.Peak)
		return figuresOf(cost)
	}}, contender{name: "franz-go", run: func() figures {
		cost, _ := timed(b, harness.GoProgram(b, "./cmd/counter", "-broker", s.addr, "-topic", topic.Name, "-records", fmt.Sprint(records+1)))
		return figuresOf(cost)
	}})
	atLeast("find to bare franz-go", table.Ratio(recordRate, "find", "franz-go"), 0.8)
	atMost("find's greatest peak MiB", float64(peak)/MiB, 128)
}
