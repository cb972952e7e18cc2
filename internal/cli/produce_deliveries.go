package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type deliveryReport struct {
	Records        int64               `json:"records"` // acknowledged
	Unacknowledged int64               `json:"unacknowledged"`
	Partitions     []partitionDelivery `json:"partitions"`
}

type partitionDelivery struct {
	Partition   int32  `json:"partition"`
	Records     int64  `json:"records"`
	FirstOffset *int64 `json:"first_offset"`
	LastOffset  *int64 `json:"last_offset"`
}

// deliveries sends records and keeps count of what the brokers acknowledge.
type deliveries struct {
	client  *kgo.Client
	timeout time.Duration
	failed  chan struct{} // closed at the first failure
	pending sync.WaitGroup

	// An idempotent client waits for ever for the outcome of a record in
	// flight, so the timeout is kept here.
	patience context.Context
	giveUp   context.CancelFunc

	mu         sync.Mutex
	sent       int64
	partitions map[int32]partitionDelivery
	failedLine int64 // the earliest
	failure    error
}

func newDeliveries(client *kgo.Client, timeout time.Duration) *deliveries {
	d := &deliveries{client: client, timeout: timeout, failed: make(chan struct{}), partitions: map[int32]partitionDelivery{}}
	d.patience, d.giveUp = context.WithCancel(context.Background())
	return d
}

func (d *deliveries) send(line int64, record *kgo.Record) {
	d.sent++
	d.pending.Add(1)
	timer := time.AfterFunc(d.timeout, func() {
		d.fail(line, fmt.Errorf("not acknowledged within %s", d.timeout))
		d.giveUp()
	})
	d.client.Produce(d.patience, record, func(record *kgo.Record, err error) {
		defer d.pending.Done()
		timer.Stop()
		if err == nil {
			d.count(record)
		} else if d.patience.Err() == nil {
			d.fail(line, err)
		}
	})
}

func (d *deliveries) fail(line int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure == nil {
		close(d.failed)
	} else if line >= d.failedLine {
		return
	}
	d.failedLine, d.failure = line, err
}

func (d *deliveries) count(record *kgo.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.partitions[record.Partition]
	p.Partition = record.Partition
	p.Records++
	// A broker may acknowledge a retry without saying where the original went.
	p.LastOffset = nil
	if record.Offset >= 0 {
		p.LastOffset = new(record.Offset)
	}
	if p.Records == 1 {
		p.FirstOffset = p.LastOffset
	}
	d.partitions[record.Partition] = p
}

// finish waits for the outcome of every record, or the timeout of one, and
// returns the earliest line that failed.
func (d *deliveries) finish() (report deliveryReport, failedLine int64, failure error) {
	go func() {
		d.pending.Wait()
		d.giveUp()
	}()
	<-d.patience.Done()
	d.mu.Lock()
	defer d.mu.Unlock()
	report.Partitions = []partitionDelivery{}
	for _, partition := range slices.Sorted(maps.Keys(d.partitions)) {
		report.Partitions = append(report.Partitions, d.partitions[partition])
		report.Records += d.partitions[partition].Records
	}
	report.Unacknowledged = d.sent - report.Records
	return report, d.failedLine, d.failure
}
