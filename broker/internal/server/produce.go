package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txn"
	"example.com/tidemark/broker/internal/txncoord"
	"example.com/tidemark/broker/internal/wire"
)

// The versions of Produce at which its meaning changes.
const (
	produceWithBatches      = 3
	produceWithZstd         = 7
	produceWithAbortable    = 11
	produceAddingPartitions = 12
	produceByTopicID        = 13
)

// produced is one partition's part of a request, and where its outcome goes.
type produced struct {
	result *kmsg.ProduceResponseTopicPartition
	store.Appended
	err error
}

// replyBytesPerEntry is what the reply to a produce holds for each topic and partition, error message included.
const replyBytesPerEntry = 384

// startProduce appends the batches now, and queues the wait for the disk and the reply.
func (c *conn) startProduce(prefix wire.Prefix, b body) error {
	resp, parts, acks, held, err := c.appendRequest(prefix, b)
	if err != nil {
		return err
	}
	c.enqueue(func() error {
		defer held.release()
		if slices.ContainsFunc(parts, produced.Pending) {
			if err := c.flush(); err != nil {
				return err
			}
		}
		err := finishProduce(parts)
		switch {
		case acks != 0:
			c.unsent = wire.AppendResponse(c.unsent, prefix.CorrelationID, resp)
		case err != nil: // closing the connection is the only way to tell such a producer
			return fmt.Errorf("a produce request with acks=0 failed: %w", err)
		}
		if held.bytes > 0 {
			return c.flush() // before its memory is released
		}
		return nil
	})
	return nil
}

func (c *conn) appendRequest(prefix wire.Prefix, b body) (resp *kmsg.ProduceResponse, parts []produced, acks int16, held replyShare, err error) {
	defer b.release()
	decoded, _, err := wire.Decode(prefix, b.Bytes)
	if err != nil {
		return nil, nil, 0, held, err
	}
	req := decoded.(*kmsg.ProduceRequest)
	if req.Version < produceWithBatches || req.Version > routes[kmsg.Produce].max {
		return nil, nil, 0, held, errUnsupported(req)
	}
	var size int64
	for _, t := range req.Topics {
		size += int64(len(t.Topic) + replyBytesPerEntry*(1+len(t.Partitions)))
	}
	if held, err = c.replies.take(c, size); err != nil {
		return nil, nil, 0, held, err
	}
	resp, parts = c.appendAll(req)
	return resp, parts, req.Acks, held, nil
}

func (c *conn) appendAll(req *kmsg.ProduceRequest) (resp *kmsg.ProduceResponse, parts []produced) {
	resp = &kmsg.ProduceResponse{Version: req.Version, Topics: make([]kmsg.ProduceResponseTopic, len(req.Topics))}
	for i, t := range req.Topics {
		results := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: results}
		topic, topicErr := c.findTopic(t.Topic, t.TopicID, req.Version >= produceByTopicID)
		for j, p := range t.Partitions {
			results[j].Default()
			results[j].Partition, results[j].BaseOffset = p.Partition, -1
			part := produced{result: &results[j], err: topicErr}
			if topicErr == nil {
				part.Appended, part.err = c.appendOne(req, topic, p)
			}
			if part.err == nil && topic.Settings().Rules.AppendTime {
				results[j].LogAppendTime = part.Timestamp
			}
			parts = append(parts, part)
		}
	}
	return resp, parts
}

func (c *conn) appendOne(req *kmsg.ProduceRequest, topic *store.Topic, p kmsg.ProduceRequestTopicPartition) (store.Appended, error) {
	partition, err := partitionOf(topic, p.Partition)
	switch {
	case err != nil:
		return store.Appended{}, err
	case req.Acks < -1 || req.Acks > 1:
		return store.Appended{}, refuse.With(kerr.InvalidRequiredAcks, "acks is %d, and must be -1, 0 or 1", req.Acks)
	case topics.IsInternal(topic.Name):
		return store.Appended{}, refuse.With(kerr.InvalidTopicException, "only the broker may write to %s", topic.Name)
	case req.Version < produceWithZstd && len(p.Records) >= batch.HeaderSize && batch.Batch(p.Records).Codec() == batch.Zstd:
		return store.Appended{}, refuse.With(kerr.UnsupportedCompressionType, "zstd needs version %d of Produce", produceWithZstd)
	}
	b, err := batch.Admit(p.Records, topic.Settings().Rules, c.Now().UnixMilli())
	if err == nil {
		err = partition.CheckSize(b)
	}
	if err != nil {
		return store.Appended{}, err
	}
	if b.IsTransactional() {
		return c.appendInTransaction(req, partition, b)
	}
	return partition.Append(b)
}

func (c *conn) appendInTransaction(req *kmsg.ProduceRequest, partition *store.Partition, b batch.Batch) (appended store.Appended, err error) {
	if req.TransactionID == nil {
		return appended, refuse.With(kerr.TransactionalIDAuthorizationFailed, "a transactional batch needs a transactional id")
	}
	producer := txn.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
	target := txn.Partition{Topic: partition.Topic(), Index: partition.Index()}
	write := func() error {
		return c.Transactions.Write(*req.TransactionID, producer, target, func() { appended, err = partition.Append(b) })
	}
	refusal := write()
	if errors.Is(refusal, txncoord.ErrNotAdded) && req.Version >= produceAddingPartitions {
		if refusal = c.Transactions.Add(*req.TransactionID, producer, target); refusal == nil {
			refusal = write()
		}
	}
	if errors.Is(refusal, kerr.CoordinatorNotAvailable) {
		return appended, refuse.With(kerr.NotEnoughReplicas, "%v", refusal) // the one that producers retry
	}
	if refusal != nil {
		return appended, writeRefusal(refusal, req.Version >= produceWithAbortable)
	}
	return appended, err
}

// writeRefusal gives the coordinator's refusal of a write the code that a writer expects.
func writeRefusal(err error, knowsAbortable bool) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return refuse.With(kerr.InvalidProducerEpoch, "%v", err)
	case errors.Is(err, txncoord.ErrNotAdded) && knowsAbortable:
		return refuse.With(kerr.TransactionAbortable, "%v", err)
	}
	return err
}

// finishProduce waits for the disk, fills in the results, and returns one of the errors, if any.
func finishProduce(parts []produced) (failure error) {
	for _, part := range parts {
		if part.err == nil {
			part.err = part.Wait()
		}
		if part.err != nil {
			part.result.ErrorCode, part.result.ErrorMessage = refuse.Fields(part.err)
			failure = part.err
			continue
		}
		part.result.BaseOffset, part.result.LogStartOffset = part.Offset, part.LogStart
	}
	return failure
}
