// Package demo runs real producers and consumers, some of them in trouble, for a first look at Tidemark.
package demo

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// BrokerSettings make the broker quick to form groups and to apply retention.
var BrokerSettings = map[string]string{"group.initial.rebalance.delay.ms": "0", "log.retention.check.interval.ms": "500"}

// Demo is the running scenarios.
type Demo struct {
	consumers map[string]*supervisor
	client    *kgo.Client
	stop      context.CancelFunc
	running   sync.WaitGroup
}

// Start fills the broker at addr, which should be empty, and keeps the scenarios going until Close.
func Start(ctx context.Context, addr string) (*Demo, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	for _, s := range scenarios {
		if err := s.seed(ctx, client, addr); err != nil {
			client.Close()
			return nil, fmt.Errorf("cannot set up the demo's topic %s: %w", s.topic, err)
		}
	}
	d := &Demo{client: client, consumers: map[string]*supervisor{}}
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, s := range scenarios {
		consumer := newSupervisor(s, addr)
		d.consumers[s.group] = consumer
		d.running.Go(func() { consumer.run(ctx) })
		d.running.Go(func() { s.produce(ctx, client) })
	}
	return d, nil
}

// Close stops the producers and consumers.
func (d *Demo) Close() {
	d.stop()
	d.running.Wait()
	d.client.Close()
}

// State says whether a group is one of the scenarios, and whether its consumer is switched on.
func (d *Demo) State(group string) (running, exists bool) {
	consumer, exists := d.consumers[group]
	return exists && consumer.on.Load(), exists
}

// Switch starts or stops a scenario's consumer. A stopped one has left its group on return.
func (d *Demo) Switch(ctx context.Context, group string, on bool) error {
	consumer, exists := d.consumers[group]
	if !exists {
		return fmt.Errorf("group %q has no sample consumer", group)
	}
	return consumer.set(ctx, on)
}

// segmentsPerRetention makes retention delete a little at a time.
const segmentsPerRetention = 6

func (s scenario) seed(ctx context.Context, client *kgo.Client, addr string) error {
	admin := kadm.NewClient(client)
	millis := func(d time.Duration) *string { return new(strconv.FormatInt(d.Milliseconds(), 10)) }
	settings := map[string]*string{"retention.ms": millis(s.retention), "segment.ms": millis(s.retention / segmentsPerRetention)}
	if _, err := admin.CreateTopic(ctx, s.partitions, 1, settings, s.topic); err != nil {
		return err
	}
	// Segments roll only between batches, so the backdated records are written in several.
	const batchRecords = 100
	start := time.Now().Add(-s.history)
	var records []*kgo.Record
	for n := range s.records {
		records = append(records, s.row(n, start.Add(s.history*time.Duration(n+1)/time.Duration(s.records)))...)
		if (n+1)%batchRecords == 0 || n+1 == s.records {
			if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
				return err
			}
			records = nil
		}
	}
	if s.stopped {
		return s.commitAsMember(ctx, addr)
	}
	commits := kadm.Offsets{}
	for partition := range s.partitions {
		commits.AddOffset(s.topic, partition, s.read, -1)
	}
	return admin.CommitAllOffsets(ctx, s.group, commits)
}

// commitAsMember joins, commits and leaves. After a commit from outside, a group with
// no members would look like a job that is still running.
func (s scenario) commitAsMember(ctx context.Context, addr string) error {
	member, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ClientID(s.group+"-1"),
		kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.topic), kgo.DisableAutoCommit(), kgo.FetchMaxWait(10*time.Millisecond))
	if err != nil {
		return err
	}
	defer member.Close()
	if err := member.PollRecords(ctx, 1).Err(); err != nil { // a record shows that it has joined
		return err
	}
	var lastRead []*kgo.Record
	for partition := range s.partitions {
		lastRead = append(lastRead, &kgo.Record{Topic: s.topic, Partition: partition, Offset: s.read - 1, LeaderEpoch: -1})
	}
	return member.CommitRecords(ctx, lastRead...)
}

// row returns record number n of each partition.
func (s scenario) row(n int64, at time.Time) []*kgo.Record {
	records := make([]*kgo.Record, s.partitions)
	for partition := range s.partitions {
		id := 10_000 + n*int64(s.partitions) + int64(partition)
		value := fmt.Appendf(nil, `{"id":%d,"amount":%d.%02d,"currency":"EUR"}`, id, id*37%400, id*13%100)
		if s.poisoned && partition == 0 && n == s.read {
			value = fmt.Appendf(nil, `{"id":%d,"amount":NaN,"currency":"EUR"}`, id)
		}
		records[partition] = &kgo.Record{Topic: s.topic, Partition: partition, Timestamp: at, Key: fmt.Append(nil, id), Value: value}
	}
	return records
}

func (s scenario) produce(ctx context.Context, client *kgo.Client) {
	for n := s.records; pause(ctx, s.produceEvery); n++ {
		client.ProduceSync(ctx, s.row(n, time.Now().Add(-s.eventAge))...) // a record that cannot be written does the demo no harm
	}
}

func pause(ctx context.Context, d time.Duration) (elapsed bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
