// Package monitortest runs a monitor on a cluster in the test's own process, with
// samples taken only when the test asks, and a clock that the test moves.
package monitortest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor"
)

// Topic is there from the start, with three partitions.
const Topic = "orders"

// Scene is a cluster, a client of it, and a monitor.
type Scene struct {
	testing.TB
	Broker *brokertest.Broker // or else
	Fake   *kfake.Cluster
	Addrs  []string
	Admin  *kadm.Client

	// Options and RequestTimeout apply to the next monitor that starts.
	Options        monitor.Options
	RequestTimeout time.Duration
	Monitor        *monitor.Monitor // nil until the first sample

	client *kgo.Client
	ahead  atomic.Int64
	stop   func()
}

// Embedded starts the embedded broker.
func Embedded(t testing.TB, opts ...brokertest.Option) *Scene {
	b := brokertest.Start(t, append(opts, brokertest.WithTopic(Topic, 3))...)
	return (&Scene{TB: t, Broker: b, Addrs: []string{b.Addr()}}).prepare()
}

// On uses a broker that is already running, and its clock.
func On(t testing.TB, b *brokertest.Broker) *Scene {
	s := (&Scene{TB: t, Broker: b, Addrs: []string{b.Addr()}}).prepare()
	s.Options.Now = b.Now
	return s
}

// Fake starts three fake brokers, each the leader of the partition of its number.
func Fake(t testing.TB, opts ...kfake.Opt) *Scene {
	s := &Scene{TB: t}
	var err error
	s.Fake, err = kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(3), kfake.SeedTopics(3, Topic)}, opts...)...)
	s.Must(err)
	t.Cleanup(s.Fake.Close)
	s.Addrs = s.Fake.ListenAddrs()
	for p := range int32(len(s.Addrs)) {
		s.Must(s.Fake.MoveTopicPartition(Topic, p, p))
	}
	return s.prepare()
}

func (s *Scene) prepare() *Scene {
	s.client = s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(time.Millisecond), kgo.MetadataMinAge(10*time.Millisecond))
	s.Admin, s.RequestTimeout = kadm.NewClient(s.client), time.Minute
	s.Options = monitor.Options{
		Address: "scene", DataDir: s.TempDir(), Interval: time.Hour, Timeout: 2 * time.Minute,
		MaxTimeLag: time.Minute, Window: 10 * time.Second, Now: s.Now,
		Connect: func(context.Context) (*cluster.Cluster, error) {
			client, err := kgo.NewClient(kgo.SeedBrokers(s.Addrs...))
			return cluster.New(client, cluster.Options{RequestTimeout: s.RequestTimeout}), err
		},
	}
	s.Cleanup(s.Stop)
	return s
}

// Must fails the test on an error.
func (s *Scene) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Client returns a new client, which the test's end closes.
func (s *Scene) Client(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.Addrs...))...)
	s.Must(err)
	s.Cleanup(client.Close)
	return client
}

// Now is the scene's time.
func (s *Scene) Now() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }

// Advance moves the clock, for the embedded broker too.
func (s *Scene) Advance(d time.Duration) {
	s.ahead.Add(int64(d))
	if s.Broker != nil {
		s.Broker.Advance(d)
	}
}

// Produce writes n records of 100 bytes, stamped now, to a partition of Topic.
func (s *Scene) Produce(partition int32, n int) { s.Helper(); s.ProduceTo(Topic, partition, n) }

// ProduceTo is Produce for any topic.
func (s *Scene) ProduceTo(topic string, partition int32, n int) {
	s.Helper()
	s.Must(s.client.ProduceSync(s.Context(), s.records(topic, partition, n)...).FirstErr())
}

// Fill writes n records to each of a topic's first partitions.
func (s *Scene) Fill(topic string, partitions int32, n int) {
	s.Helper()
	var records []*kgo.Record
	for p := range partitions {
		records = append(records, s.records(topic, p, n)...)
	}
	s.Must(s.client.ProduceSync(s.Context(), records...).FirstErr())
}

func (s *Scene) records(topic string, partition int32, n int) []*kgo.Record {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 100), Timestamp: s.Now()}
	}
	return records
}

// Commit sets a group's offsets on the first partitions of Topic.
func (s *Scene) Commit(group string, offsets ...int64) {
	s.Helper()
	s.CommitTo(group, Topic, offsets...)
}

// CommitTo is Commit for any topic.
func (s *Scene) CommitTo(group, topic string, offsets ...int64) {
	s.Helper()
	var all kadm.Offsets
	for p, at := range offsets {
		all.Add(kadm.Offset{Topic: topic, Partition: int32(p), At: at, LeaderEpoch: -1})
	}
	s.Must(s.Admin.CommitAllOffsets(s.Context(), group, all))
}

// Checkpoint commits on the first partition of Topic as a consumer does that never joins: with a leader epoch.
func (s *Scene) Checkpoint(group string, offset int64) {
	s.Helper()
	s.Must(s.Admin.CommitAllOffsets(s.Context(), group, kadm.OffsetsList{{Topic: Topic, At: offset, LeaderEpoch: 0}}.Offsets()))
}

// Read has a member join a group, commit an offset on the first partition of Topic, and leave.
func (s *Scene) Read(group string, until int64) {
	s.Helper()
	assigned := make(chan struct{}, 1)
	member := s.Client(kgo.ConsumerGroup(group), kgo.ConsumeTopics(Topic), kgo.DisableAutoCommit(), kgo.FetchMaxWait(10*time.Millisecond),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { assigned <- struct{}{} }))
	defer member.Close()
	<-assigned
	s.Must(member.CommitRecords(s.Context(), &kgo.Record{Topic: Topic, Offset: until - 1}))
}

// CreateTopic makes a topic of one partition, with settings as keys and values.
func (s *Scene) CreateTopic(name string, settings ...string) {
	s.Helper()
	configs := map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	_, err := s.Admin.CreateTopic(s.Context(), 1, 1, configs, name)
	s.Must(err)
}

// Sample takes one sample, and starts a monitor for it if none is running.
func (s *Scene) Sample() *monitor.Snapshot {
	s.Helper()
	if s.Monitor != nil {
		snapshot, err := s.Monitor.SampleNow(s.Context())
		s.Must(err)
		return snapshot
	}
	m, err := monitor.New(s.Options)
	s.Must(err)
	ctx, cancel := context.WithCancel(context.Background())
	empty := m.Snapshot()
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := m.Run(ctx); err != nil {
			s.Error(err)
		}
	})
	s.Monitor, s.stop = m, func() { cancel(); wg.Wait() }
	snapshot, err := m.Next(ctx, empty)
	s.Must(err)
	return snapshot
}

// SampleUntil samples until the condition holds.
func (s *Scene) SampleUntil(what string, condition func(*monitor.Snapshot) bool) *monitor.Snapshot {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		snapshot := s.Sample()
		if condition(snapshot) {
			return snapshot
		} else if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s: %+v", what, snapshot)
		}
	}
}

// Group takes a sample, and returns one group of it with its rows.
func (s *Scene) Group(name string) monitor.Group {
	s.Helper()
	snapshot := s.Sample()
	if snapshot.Group(name) == nil {
		s.Fatalf("group %q is not in the snapshot: %+v", name, snapshot)
	}
	return snapshot.Group(name).WithRows()
}

// Stop ends the monitor, so that the next sample is a restart.
func (s *Scene) Stop() {
	if s.Monitor != nil {
		s.stop()
		s.Monitor = nil
	}
}
