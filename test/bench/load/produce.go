package load

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// These are the Java producer's defaults.
const (
	inFlight        = 5
	maxRequestBytes = 1 << 20
)

// Shape says how a topic's records are laid out.
type Shape struct{ Partitions, RecordBytes, BatchBytes int }

// Topic writes to a new topic, and remembers what must be read back.
type Topic struct {
	Name string
	Shape
	recordsInBatch int
	batches        []Batch // each partition's, which every producer sends again and again
	// acknowledged is how many records each producer wrote to every partition.
	acknowledged map[int64]int32
}

// NewTopic prepares the batches. It does not create the topic.
func NewTopic(name string, shape Shape) *Topic {
	const recordOverhead = 10
	t := &Topic{Name: name, Shape: shape, recordsInBatch: max(shape.BatchBytes/(shape.RecordBytes+recordOverhead), 1), acknowledged: map[int64]int32{}}
	for p := range shape.Partitions {
		t.batches = append(t.batches, NewBatch(t.recordsInBatch, shape.RecordBytes, byte(p), time.Now()))
	}
	return t
}

// End returns the offset at which every partition should end.
func (t *Topic) End() (offset int64) {
	for _, records := range t.acknowledged {
		offset += int64(records)
	}
	return offset
}

// Bytes returns the size of all the acknowledged batches.
func (t *Topic) Bytes() int64 {
	return t.End() / int64(t.recordsInBatch) * int64(len(t.batches[0])*t.Partitions)
}

// Produce writes about size bytes from new idempotent producers with acks=all. It returns the time
// from the first batch sent to the last acknowledged.
func (t *Topic) Produce(addr string, producers int, size int64) (time.Duration, error) {
	sweeps := max(int(size/int64(producers*t.Partitions*len(t.batches[0]))), 1)
	var all []*producer
	for range producers {
		p, err := t.newProducer(addr)
		if err != nil {
			return 0, err
		}
		defer p.Close()
		all = append(all, p)
	}
	var running errgroup.Group
	started := time.Now()
	for _, p := range all {
		running.Go(func() error { return p.run(sweeps, t.recordsInBatch) })
		t.acknowledged[p.id] = int32(sweeps * t.recordsInBatch)
	}
	err := running.Wait()
	return time.Since(started), err
}

type producer struct {
	*Link
	id       int64
	requests []request // a sweep: together they hold one batch for each partition
}

// request is an encoded Produce request, and the batches within it.
type request struct {
	frame   []byte
	batches []Batch
}

func (t *Topic) newProducer(addr string) (*producer, error) {
	l, err := Dial(addr)
	if err != nil {
		return nil, err
	}
	p := &producer{Link: l}
	err = Retry(func() error {
		resp, err := Ask[*kmsg.InitProducerIDResponse](l, &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
		p.id = resp.ProducerID
		return errors.Join(err, kerr.ErrorForCode(resp.ErrorCode))
	})
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	var partitions []kmsg.ProduceRequestTopicPartition
	for i, b := range t.batches {
		partitions = append(partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: b})
	}
	for some := range slices.Chunk(partitions, max(maxRequestBytes/len(t.batches[0]), 1)) {
		r := request{frame: formatter.AppendRequest(nil, produceRequest(kmsg.ProduceRequestTopic{Topic: t.Name, Partitions: some}), 0)}
		for _, part := range some {
			before, _, _ := bytes.Cut(r.frame, part.Records)
			r.batches = append(r.batches, r.frame[len(before):][:len(part.Records)])
		}
		p.requests = append(p.requests, r)
	}
	return p, nil
}

func (p *producer) run(sweeps, recordsInBatch int) error {
	total := sweeps * len(p.requests)
	for sent, answered := 0, 0; answered < total; {
		if sent < total && sent-answered < inFlight {
			r := p.requests[sent%len(p.requests)]
			for _, b := range r.batches {
				b.stamp(p.id, int32(sent/len(p.requests)*recordsInBatch))
			}
			if err := p.send(r.frame); err != nil {
				return err
			}
			sent++
			continue
		}
		resp := &kmsg.ProduceResponse{Version: produceVersion}
		if err := p.receive(resp); err != nil {
			return err
		}
		if err := produceError(resp); err != nil {
			return err
		}
		answered++
	}
	return nil
}

const produceVersion = 9

func produceRequest(topic kmsg.ProduceRequestTopic) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: produceVersion, Acks: -1, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.ProduceRequestTopic{topic}}
}

func produceError(resp *kmsg.ProduceResponse) error {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("produce to %s:%d: %w", t.Topic, p.Partition, err)
			}
		}
	}
	return nil
}

// Append adds the same batch to each partition of a topic.
func Append(l *Link, topic string, partitions int, b Batch) error {
	all := kmsg.ProduceRequestTopic{Topic: topic}
	for p := range int32(partitions) {
		all.Partitions = append(all.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: b})
	}
	resp, err := Ask[*kmsg.ProduceResponse](l, produceRequest(all))
	return errors.Join(err, produceError(resp))
}

// AppendTo writes one batch to one partition.
func AppendTo(l *Link, topic string, partition int32, b Batch) error {
	one := kmsg.ProduceRequestTopic{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: b}}}
	resp, err := Ask[*kmsg.ProduceResponse](l, produceRequest(one))
	return errors.Join(err, produceError(resp))
}
