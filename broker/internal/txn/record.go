package txn

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Key returns the key of a transactional id's records in __transaction_state, in Kafka's format.
func Key(id string) []byte { return (&kmsg.TxnMetadataKey{TransactionalID: id}).AppendTo(nil) }

// Value returns the state as a record's value.
func (t Txn) Value() []byte {
	value := kmsg.TxnMetadataValue{
		ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch, TimeoutMillis: t.Timeout,
		State: t.State, LastUpdateTimestamp: t.Updated, StartTimestamp: t.Started,
	}
	for topic, partitions := range t.ByTopic {
		value.Topics = append(value.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: partitions})
	}
	return value.AppendTo(nil)
}

// ByTopic yields each topic of the transaction with its partitions.
func (t Txn) ByTopic(yield func(topic string, partitions []int32) bool) {
	var indexes []int32
	for i, p := range t.Partitions {
		indexes = append(indexes, p.Index)
		if i+1 < len(t.Partitions) && t.Partitions[i+1].Topic == p.Topic {
			continue
		}
		if !yield(p.Topic, indexes) {
			return
		}
		indexes = nil
	}
}

// ParseRecord reads what Key and Value wrote. A nil value gives Unused.
func ParseRecord(key, value []byte) (id string, t Txn, err error) {
	var k kmsg.TxnMetadataKey
	if err := k.ReadFrom(key); err != nil {
		return "", Txn{}, fmt.Errorf("a transaction record has a malformed key: %w", err)
	}
	if value == nil {
		return k.TransactionalID, Unused(), nil
	}
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(value); err != nil {
		return "", Txn{}, fmt.Errorf("the record of transactional id %q is malformed: %w", k.TransactionalID, err)
	}
	t = Txn{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, Previous: NoProducer, Timeout: v.TimeoutMillis,
		State: v.State, Updated: v.LastUpdateTimestamp, Started: v.StartTimestamp,
	}
	for _, topic := range v.Topics {
		for _, index := range topic.Partitions {
			t.Partitions = append(t.Partitions, Partition{topic.Topic, index})
		}
	}
	return k.TransactionalID, t, nil
}
