package consumer_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/consumer"
)

func TestMain(m *testing.M) {
	// The tests mostly wait. The command line, parsed later, can still say otherwise.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

const (
	topic = "orders"
	group = "billing"

	// patience bounds every wait. Only a failure should reach it.
	patience  = time.Minute
	heartbeat = 50 * time.Millisecond
)

const heartbeatSetting = "group.consumer.heartbeat.interval.ms"

// cluster is a broker with one topic, and the group protocol to use on it.
type cluster struct {
	t        testing.TB
	addrs    []string
	broker   *brokertest.Broker // nil if it is faulty
	protocol consumer.Protocol
	client   *kgo.Client
	admin    *kadm.Client
}

// start starts the embedded broker for one test.
func start(t testing.TB, protocol consumer.Protocol, partitions int32, options ...brokertest.Option) *cluster {
	t.Helper()
	broker := brokertest.Start(t, append(options,
		brokertest.WithTopic(topic, partitions),
		brokertest.WithSetting("group.consumer.assignment.interval.ms", "0"),
		brokertest.WithSetting("auto.create.topics.enable", "false"),
		brokertest.WithSetting(heartbeatSetting, fmt.Sprint(heartbeat.Milliseconds())),
	)...)
	c := connect(t, protocol, broker.Addr())
	c.broker = broker
	return c
}

// startFaulty starts a cluster into which faults can be injected.
func startFaulty(t testing.TB, protocol consumer.Protocol, partitions int32, options ...kfake.Opt) (*cluster, *kfake.Cluster) {
	t.Helper()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic), kfake.BrokerConfigs(map[string]string{heartbeatSetting: fmt.Sprint(heartbeat.Milliseconds())})}
	fake, err := kfake.NewCluster(append(defaults, options...)...)
	check(t, err)
	t.Cleanup(fake.Close)
	return connect(t, protocol, fake.ListenAddrs()...), fake
}

func connect(t testing.TB, protocol consumer.Protocol, addrs ...string) *cluster {
	c := &cluster{t: t, addrs: addrs, protocol: protocol}
	c.client = c.newClient()
	c.admin = kadm.NewClient(c.client)
	return c
}

// eachProtocol runs a test under both group protocols, in parallel with others.
func eachProtocol(t *testing.T, test func(*testing.T, consumer.Protocol)) {
	t.Parallel()
	for _, protocol := range []consumer.Protocol{consumer.ClassicProtocol, consumer.ConsumerProtocol} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		t.Fatal("timed out waiting on a channel")
		panic("unreachable")
	}
}

func part(n int32) consumer.TopicPartition {
	return consumer.TopicPartition{Topic: topic, Partition: n}
}

func (c *cluster) newClient(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.addrs...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	check(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) write(records ...*kgo.Record) {
	c.t.Helper()
	check(c.t, c.client.ProduceSync(patient(c.t), records...).FirstErr())
}

// numbered returns records that each have a key of their own.
func numbered(partition int32, count int) []*kgo.Record {
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{Partition: partition, Key: fmt.Appendf(nil, "k%d", i), Value: []byte("value")})
	}
	return records
}

func (c *cluster) produce(partition int32, count int) {
	c.t.Helper()
	c.write(numbered(partition, count)...)
}

// begin writes records to partition 0 in a transaction, and returns its end.
func (c *cluster) begin(id string, count int) func(kgo.TransactionEndTry) {
	c.t.Helper()
	client := c.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(5*time.Minute))
	check(c.t, client.BeginTransaction())
	check(c.t, client.ProduceSync(patient(c.t), numbered(0, count)...).FirstErr())
	return func(how kgo.TransactionEndTry) { check(c.t, client.EndTransaction(patient(c.t), how)) }
}

func offsetOfPartitionZero(offset int64) kadm.Offsets {
	return kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}
}

func (c *cluster) setCommit(offset int64) {
	c.t.Helper()
	check(c.t, c.admin.CommitAllOffsets(patient(c.t), group, offsetOfPartitionZero(offset)))
}

func (c *cluster) deleteBelow(offset int64) {
	c.t.Helper()
	deleted, err := c.admin.DeleteRecords(patient(c.t), offsetOfPartitionZero(offset))
	check(c.t, errors.Join(err, deleted.Error()))
}

// committed returns the group's commit as the broker has it, or NoOffset.
func (c *cluster) committed(partition int32) int64 {
	c.t.Helper()
	commits, err := c.admin.FetchOffsets(patient(c.t), group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		check(c.t, err)
	}
	if commit, ok := commits.Lookup(topic, partition); ok && commit.At >= 0 {
		return commit.At
	}
	return consumer.NoOffset
}

func (c *cluster) wantCommitted(partition int32, want int64) {
	c.t.Helper()
	if got := c.committed(partition); got != want {
		c.t.Fatalf("partition %d is committed at %d, want %d", partition, got, want)
	}
}

func (c *cluster) awaitCommitted(partition int32, want int64) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("commit %d on partition %d", want, partition), func() bool { return c.committed(partition) == want })
}

// timeOutSessions drops every member, as silence would.
func (c *cluster) timeOutSessions() { c.broker.Advance(time.Minute) }

func (c *cluster) members() int {
	c.t.Helper()
	if c.protocol == consumer.ConsumerProtocol {
		groups, err := c.admin.DescribeConsumerGroups(patient(c.t), group)
		check(c.t, err)
		return len(groups[group].Members)
	}
	groups, err := c.admin.DescribeGroups(patient(c.t), group)
	check(c.t, err)
	return len(groups[group].Members)
}
