// Package walkthrough follows a librdkafka consumer through the life of its
// offsets, on Apache Kafka and on the embedded broker, and checks at each step
// that tidemark and Kafka's own tool show the same numbers.
package walkthrough

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// scene is one group that reads one topic.
type scene struct {
	t            *testing.T
	cluster      *harness.Cluster
	group, topic string
}

func newScene(t *testing.T, c *harness.Cluster, group string, partitions int32) scene {
	s := scene{t: t, cluster: c, group: group, topic: harness.Name(t)}
	c.CreateTopic(t, s.topic, partitions)
	return s
}

// produce writes lines to a partition with kcat.
func (s scene) produce(partition int, lines ...string) {
	s.t.Helper()
	s.cluster.Kcat(s.t, "-P", "-t", s.topic, "-p", strconv.Itoa(partition)).
		WithStdin(strings.Join(lines, "\n") + "\n").Output(s.t)
}

// expect waits for tidemark to show these rows, each as "CURRENT-OFFSET
// LOG-END-OFFSET LAG CLIENT-ID" in partition order.
func (s scene) expect(want ...string) []harness.Row {
	s.t.Helper()
	return harness.AwaitGroup(s.t, s.cluster, s.group, want, func(rows []harness.Row) []string {
		var got []string
		for _, r := range rows {
			got = append(got, figures(r)+" "+cmp.Or(r.ClientID, "-"))
		}
		return got
	})
}

// expectInBothTools is expect, and requires Kafka's tool to agree on every column.
func (s scene) expectInBothTools(want ...string) []harness.Row {
	s.t.Helper()
	rows := s.expect(want...)
	var ours []string
	for _, r := range rows {
		ours = append(ours, fmt.Sprintf("%s %s %d %s %s %s %s", s.group, r.Topic, r.Partition, figures(r),
			cmp.Or(r.MemberID, "-"), cmp.Or(r.Host, "-"), cmp.Or(r.ClientID, "-")))
	}
	theirs := tableRows(s.cluster.Tool(s.t, "consumer-groups", "--describe", "--group", s.group).Output(s.t), s.group)
	slices.Sort(theirs)
	s.equal("the rows of tidemark, against those of kafka-consumer-groups", theirs, ours)
	return rows
}

func (s scene) equal(what string, want, got any) {
	s.t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		s.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// tableRows returns the lines that contain cell, with single spaces between cells.
func tableRows(table, cell string) []string {
	var rows []string
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); slices.Contains(cells, cell) {
			rows = append(rows, strings.Join(cells, " "))
		}
	}
	return rows
}

func figures(r harness.Row) string {
	var cells []string
	for _, n := range []*int64{r.Committed, r.HighWatermark, r.Lag} {
		if n == nil {
			cells = append(cells, "-")
		} else {
			cells = append(cells, strconv.FormatInt(*n, 10))
		}
	}
	return strings.Join(cells, " ")
}

// consumer is a running consumer.py.
type consumer struct {
	*harness.Process
	scene scene
}

type event struct {
	Event     string
	Partition int
	Offset    int64
	Value     string
	Stats     statistics
}

// statistics are librdkafka's, for partition 0.
type statistics struct {
	High      int64 `json:"hi_offset"`
	Stored    int64 `json:"stored_offset"`
	Committed int64 `json:"committed_offset"`
	Lag       int64 `json:"consumer_lag"`
}

func (s scene) startConsumer(clientID string, properties ...string) consumer {
	s.t.Helper()
	command := harness.Python(s.t, "consumer.py", s.topic,
		"bootstrap.servers="+s.cluster.Addr(), "group.id="+s.group, "client.id="+clientID,
		"auto.offset.reset=earliest", "auto.commit.interval.ms=100", "heartbeat.interval.ms=500",
		"enable.partition.eof=true")
	return consumer{command.WithArgs(properties...).Start(s.t), s}
}

func (c consumer) events(kind string) []event {
	var events []event
	for _, line := range c.Lines() {
		var e event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			c.scene.t.Fatalf("consumer.py printed %q: %v", line, err)
		}
		if e.Event == kind {
			events = append(events, e)
		}
	}
	return events
}

// await waits until the consumer has reported an event like want.
func (c consumer) await(want event) {
	c.scene.t.Helper()
	c.Await(c.scene.t, fmt.Sprintf("%+v", want), func() error {
		if seen := c.events(want.Event); !slices.Contains(seen, want) {
			return fmt.Errorf("saw only %+v", slices.Compact(seen))
		}
		return nil
	})
}

// awaitEOF waits until the consumer has caught up with a partition at that offset.
func (c consumer) awaitEOF(partition int, offset int64) {
	c.scene.t.Helper()
	c.await(event{Event: "eof", Partition: partition, Offset: offset})
}

// expectRecords checks all that the consumer has received from a partition.
func (c consumer) expectRecords(partition int, want ...string) {
	c.scene.t.Helper()
	var got []string
	for _, e := range c.events("record") {
		if e.Partition == partition {
			got = append(got, e.Value)
		}
	}
	c.scene.equal(fmt.Sprintf("records of partition %d", partition), want, got)
}

func (c consumer) close() {
	c.scene.t.Helper()
	c.CloseStdin()
	if result := c.Wait(c.scene.t); result.ExitCode != 0 {
		c.scene.t.Fatalf("consumer.py: %s", result)
	}
}
