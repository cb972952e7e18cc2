package server

import (
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/txn"
)

func (c call) describeProducers(req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	resp := kmsg.NewPtrDescribeProducersResponse()
	answered := map[txn.Partition]bool{}
	for _, t := range req.Topics {
		described := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			asked := txn.Partition{Topic: t.Topic, Index: index}
			if answered[asked] {
				continue // a small request could otherwise ask for a huge reply
			}
			answered[asked] = true
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			p, err := partitionOf(c.Store.Topic(t.Topic), index)
			if result.ErrorCode, result.ErrorMessage = refuse.Fields(err); err == nil {
				result.ActiveProducers = activeProducers(p.Producers())
			}
			described.Partitions = append(described.Partitions, result)
		}
		resp.Topics = append(resp.Topics, described)
	}
	return resp
}

func activeProducers(state producer.State) []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	var active []kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	for _, id := range slices.Sorted(maps.Keys(state.Producers)) {
		p := state.Producers[id]
		first, open := state.Open[id]
		if !open {
			first = -1
		}
		active = append(active, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: id, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence(), LastTimestamp: p.Seen,
			CoordinatorEpoch: batch.LeaderEpoch, CurrentTxnStartOffset: first,
		})
	}
	return active
}

func (c call) describeTransactions(req *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	answered := map[string]bool{}
	for _, id := range req.TransactionalIDs {
		if answered[id] {
			continue // as in describeProducers
		}
		answered[id] = true
		described := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kerr.TransactionalIDNotFound.Code}
		if t, found := c.Transactions.Describe(id); found {
			described = kmsg.DescribeTransactionsResponseTransactionState{
				TransactionalID: id, State: t.State.String(), TimeoutMillis: t.Timeout, StartTimestamp: t.Started,
				ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch,
			}
			for topic, partitions := range t.ByTopic {
				described.Topics = append(described.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: partitions})
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, described)
	}
	return resp
}

func (c call) listTransactions(req *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	resp := kmsg.NewPtrListTransactionsResponse()
	expression := ".*"
	if req.TransactionalIDPattern != nil && *req.TransactionalIDPattern != "" {
		expression = *req.TransactionalIDPattern
	}
	pattern, err := regexp.Compile("^(?s:" + expression + ")$")
	if err != nil {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp
	}
	for _, state := range req.StateFilters {
		if !slices.Contains(kmsg.TransactionStateStrings(), state) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, state)
		}
	}
	for _, id := range c.Transactions.IDs() {
		if t, found := c.Transactions.Describe(id); found && pattern.MatchString(id) && matchesFilters(req, t, c.Now().UnixMilli()) {
			resp.TransactionStates = append(resp.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: id, ProducerID: t.Producer.ID, TransactionState: t.State.String()})
		}
	}
	return resp
}

func matchesFilters(req *kmsg.ListTransactionsRequest, t txn.Txn, nowMillis int64) bool {
	return (len(req.StateFilters) == 0 || slices.Contains(req.StateFilters, t.State.String())) &&
		(len(req.ProducerIDFilters) == 0 || slices.Contains(req.ProducerIDFilters, t.Producer.ID)) &&
		(req.DurationFilterMillis < 0 || nowMillis-t.Started > req.DurationFilterMillis)
}
