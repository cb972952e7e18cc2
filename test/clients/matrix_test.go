package clients

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/test/harness"
)

const (
	partitions     = 4
	quickHeartbeat = "heartbeat.interval.ms=500"
	kip848         = "group.protocol=consumer"
)

type matrixClient struct {
	name       string
	driver     driver
	groupType  string
	properties []string
}

var matrix = []matrixClient{
	{"java", java, "classic", []string{quickHeartbeat}},
	{"java-848", java, "consumer", []string{kip848}},
	{"librdkafka", librdkafka, "classic", []string{quickHeartbeat}},
	{"librdkafka-cooperative", librdkafka, "classic", []string{quickHeartbeat, "partition.assignment.strategy=cooperative-sticky"}},
	{"librdkafka-848", librdkafka, "consumer", []string{kip848}},
	{"kcat", kcat, "classic", nil},
	{"kafka-python", kafkaPython, "classic", nil},
	{"aiokafka", aiokafka, "classic", nil},
	{"kafkajs", kafkaJS, "classic", nil},
	{"sarama", sarama, "classic", nil},
	{"kafka-go", kafkaGo, "classic", nil},
	{"franz-go", franzGo, "classic", nil},
}

func TestClientProducesRebalancesAndResumes(t *testing.T) {
	t.Parallel()
	for _, client := range matrix {
		t.Run(client.name, func(t *testing.T) {
			t.Parallel()
			harness.Compare(t, func(t *testing.T, c *harness.Cluster) []string {
				r := &groupRun{t: t, cluster: c, client: client, name: harness.Name(t)}
				r.play()
				return sorted(r.log)
			})
		})
	}
}

// groupRun takes one client through the life of a group.
type groupRun struct {
	t       *testing.T
	cluster *harness.Cluster
	client  matrixClient
	name    string // of the topic and the group

	log       []string // every record, as a consumer prints it
	ends      [partitions]int64
	consumers []*harness.Process
}

func (r *groupRun) play() {
	r.cluster.CreateTopic(r.t, r.name, partitions)
	r.produceWithClient()

	first := r.startConsumer()
	r.awaitCaughtUp(4)
	r.expectGroupType()

	second := r.startConsumer()
	r.awaitCaughtUp(2, 2)
	r.appendToEachPartition("shared")
	r.awaitCaughtUp(2, 2)
	equal(r.t, "the number of records that the second consumer read", 2, len(second.Lines()))

	r.stop(first)
	if r.client.name == "kafka-go" {
		r.awaitCaughtUp(4) // It can hand over a record fetched before a rebalance, and fetch it again after.
	}
	r.appendToEachPartition("taken over")
	r.awaitCaughtUp(4)

	r.stop(second)
	r.awaitCaughtUp()
	r.appendToEachPartition("while stopped")
	third := r.startConsumer()
	r.awaitCaughtUp(4)
	r.stop(third)
	equal(r.t, "what the consumers read in all", sorted(r.log), r.consumed())
}

func (r *groupRun) produceWithClient() {
	lines := keyedLines(40)
	r.client.driver(r.t).WithArgs("produce", r.cluster.Addr(), r.name).WithStdin(joinLines(lines)).Output(r.t)
	records := readAll(r.t, r.cluster, r.name)
	equal(r.t, "the records produced", lines, sorted(keyedLinesOf(records)))
	r.note(records)
	if slices.Contains(r.ends[:], 0) {
		r.t.Fatalf("the keys missed a partition: the ends are %v", r.ends)
	}
}

func (r *groupRun) appendToEachPartition(value string) {
	var records []*kgo.Record
	for partition := range int32(partitions) {
		records = append(records, &kgo.Record{Topic: r.name, Partition: partition, Key: []byte("late"), Value: []byte(value)})
	}
	client := r.cluster.Client(r.t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(r.t, client.ProduceSync(harness.Context(r.t), records...).FirstErr())
	r.note(records)
}

func (r *groupRun) note(records []*kgo.Record) {
	for _, record := range records {
		r.log = append(r.log, fmt.Sprintf("%d %d %s:%s", record.Partition, record.Offset, record.Key, record.Value))
		r.ends[record.Partition] = record.Offset + 1
	}
}

func (r *groupRun) startConsumer() *harness.Process {
	consumer := r.client.driver(r.t).WithArgs("consume", r.cluster.Addr(), r.name, r.name).
		WithArgs(r.client.properties...).Start(r.t)
	r.consumers = append(r.consumers, consumer)
	return consumer
}

func (r *groupRun) stop(consumer *harness.Process) {
	r.t.Helper()
	if result := consumer.Stop(r.t); result.ExitCode != 0 {
		r.t.Fatalf("the consumer stopped with %s", result)
	}
}

func (r *groupRun) consumed() []string {
	var lines []string
	for _, consumer := range r.consumers {
		lines = append(lines, consumer.Lines()...)
	}
	return sorted(lines)
}

// awaitCaughtUp waits until every record has been read once and committed, and
// the members own that many partitions each.
func (r *groupRun) awaitCaughtUp(shares ...int) {
	r.t.Helper()
	type standing struct {
		Commits [partitions]int64
		Shares  []int
		Read    []string
	}
	harness.AwaitGroup(r.t, r.cluster, r.name, standing{r.ends, shares, sorted(r.log)}, func(rows []harness.Row) standing {
		got := standing{Read: r.consumed()}
		owned := map[string]int{}
		for _, row := range rows {
			if row.Committed != nil {
				got.Commits[row.Partition] = *row.Committed
			}
			if row.MemberID != "" {
				owned[row.MemberID]++
			}
		}
		got.Shares = slices.Sorted(maps.Values(owned))
		return got
	})
}

// expectGroupType guards against a client that quietly uses the other protocol.
func (r *groupRun) expectGroupType() {
	request := kmsg.NewPtrListGroupsRequest()
	request.TypesFilter = []string{r.client.groupType}
	response, err := request.RequestWith(harness.Context(r.t), r.cluster.Client(r.t))
	check(r.t, err)
	if !slices.ContainsFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
		return g.Group == r.name && g.GroupType == r.client.groupType
	}) {
		r.t.Fatalf("%s is not among the %s groups %+v", r.name, r.client.groupType, response.Groups)
	}
}
