// Package clients runs unmodified Kafka clients and tools on the embedded
// broker, and on Apache Kafka to show that the expectations are Kafka's.
package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// driver describes a run of a program that speaks the protocol in drivers/README.md.
type driver func(t *testing.T) harness.Command

func java(t *testing.T) harness.Command        { return harness.Java(t, "drivers/JavaDriver.java") }
func librdkafka(t *testing.T) harness.Command  { return harness.Python(t, "drivers/librdkafka.py") }
func kcat(*testing.T) harness.Command          { return harness.Program("bash", "drivers/kcat.sh") }
func kafkaPython(t *testing.T) harness.Command { return harness.Python(t, "drivers/kafka_python.py") }
func aiokafka(t *testing.T) harness.Command    { return harness.Python(t, "drivers/aio_kafka.py") }
func kafkaJS(t *testing.T) harness.Command     { return harness.NodeJS(t, "drivers/kafkajs.js") }
func sarama(t *testing.T) harness.Command      { return harness.GoProgram(t, "./drivers/golang", "sarama") }
func franzGo(t *testing.T) harness.Command {
	return harness.GoProgram(t, "./drivers/golang", "franz-go")
}

func kafkaGo(t *testing.T) harness.Command {
	return harness.GoProgram(t, "./drivers/golang", "kafka-go")
}

// keyedLines returns n distinct KEY:VALUE lines.
func keyedLines(n int) []string {
	var lines []string
	for i := range n {
		lines = append(lines, fmt.Sprintf("key-%02d:value-%02d", i, i))
	}
	return lines
}

func joinLines(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func equal(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readAll returns the records of a topic that has no transactions or gaps.
func readAll(t *testing.T, c *harness.Cluster, topic string) []*kgo.Record {
	t.Helper()
	ends, err := c.Admin(t).ListEndOffsets(t.Context(), topic)
	check(t, err)
	check(t, ends.Error())
	var total int
	for _, end := range ends[topic] {
		total += int(end.Offset)
	}

	client := c.Client(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	var records []*kgo.Record
	for len(records) < total {
		fetches := client.PollFetches(harness.Context(t))
		check(t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// keyedLinesOf is the reverse of what a driver's produce command does.
func keyedLinesOf(records []*kgo.Record) []string {
	var lines []string
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s:%s", r.Key, r.Value))
	}
	return lines
}
