package server

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txn"
)

// txnCode gives a client from before PRODUCER_FENCED the code that it knows.
func txnCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, kerr.ProducerFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return refuse.Code(err)
}

func (c call) initProducerID(req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	claimant, granted := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, txn.NoProducer
	var err error
	switch {
	case (claimant.ID == -1) != (claimant.Epoch == -1):
		err = kerr.InvalidRequest
	case req.TransactionalID == nil:
		granted, err = c.Transactions.NewProducer()
	default:
		granted, err = c.Transactions.Claim(*req.TransactionalID, claimant, req.TransactionTimeoutMillis)
	}
	return &kmsg.InitProducerIDResponse{ErrorCode: txnCode(err, req.Version >= 4), ProducerID: granted.ID, ProducerEpoch: granted.Epoch}
}

// addPartitionsToTxn adds all of the partitions or none.
func (c call) addPartitionsToTxn(req *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	var partitions []txn.Partition
	var sound []*int16
	anyRefused := false
	for _, t := range req.Topics {
		results := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(t.Partitions))
		for i, index := range t.Partitions {
			_, err := partitionOf(c.Store.Topic(t.Topic), index)
			if topics.IsInternal(t.Topic) {
				err = kerr.TopicAuthorizationFailed
			}
			results[i].Partition, results[i].ErrorCode = index, refuse.Code(err)
			if anyRefused = anyRefused || err != nil; err == nil {
				partitions, sound = append(partitions, txn.Partition{Topic: t.Topic, Index: index}), append(sound, &results[i].ErrorCode)
			}
		}
		resp.Topics = append(resp.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: results})
	}
	var err error = kerr.OperationNotAttempted
	if !anyRefused {
		err = c.Transactions.Add(req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, partitions...)
	}
	for _, code := range sound {
		*code = txnCode(err, req.Version >= 2)
	}
	return resp
}

func (c call) offsetsPartition(group string) txn.Partition {
	return txn.Partition{Topic: topics.ConsumerOffsets, Index: c.Groups.PartitionFor(group)}
}

func (c call) addOffsetsToTxn(req *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	err := c.Transactions.Add(req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, c.offsetsPartition(req.Group))
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: txnCode(err, req.Version >= 2)}
}

func (c call) txnOffsetCommit(req *kmsg.TxnOffsetCommitRequest) (resp *kmsg.TxnOffsetCommitResponse) {
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	err := c.Transactions.Write(req.TransactionalID, producer, c.offsetsPartition(req.Group), func() {
		resp = c.Groups.TxnOffsetCommit(c.ctx, c.groupClient(), req)
	})
	if err == nil {
		return resp
	}
	resp = kmsg.NewPtrTxnOffsetCommitResponse()
	refusal := writeRefusal(err, req.Version >= 4)
	for _, t := range req.Topics {
		refused := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
		topic := c.Store.Topic(t.Topic)
		for _, p := range t.Partitions {
			_, unknown := partitionOf(topic, p.Partition)
			code := refuse.Code(cmp.Or(unknown, refusal))
			refused.Partitions = append(refused.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, refused)
	}
	return resp
}

func (c call) endTxn(req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	resp := kmsg.NewPtrEndTxnResponse()
	err := c.Transactions.End(req.TransactionalID, txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}, req.Commit)
	resp.ErrorCode = txnCode(err, req.Version >= 2)
	return resp
}
