package node

import (
	"errors"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/groupcoord"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
	"example.com/tidemark/broker/internal/topics"
	"example.com/tidemark/broker/internal/txn"
)

// stateLogs gives the coordinators their internal topics.
type stateLogs struct {
	store    *store.Store
	settings *settings.Broker
	now      func() time.Time
}

func (l stateLogs) newBatch() *batch.Builder { return batch.NewBuilder(l.now().UnixMilli()) }

func (l stateLogs) newMarker(producerID int64, epoch int16, commit bool) batch.Batch {
	return batch.NewMarker(producerID, epoch, commit, l.now().UnixMilli())
}

func (l stateLogs) append(name string, partition int32, b batch.Batch) (store.Appended, error) {
	topic, err := topics.Internal(l.store, l.settings, name)
	if err != nil {
		return store.Appended{}, err
	}
	return topic.Partitions[partition].Append(b)
}

// groupLog implements groupcoord.Log.
type groupLog struct{ stateLogs }

func (l groupLog) Append(partition int32, inTxn *groupcoord.Txn, records []groupcoord.Record) (int64, func() error, error) {
	builder := l.newBatch()
	if inTxn != nil {
		builder.InTransaction(inTxn.ProducerID, inTxn.Epoch)
	}
	size := 0
	for _, r := range records {
		size += len(r.Key) + len(r.Value)
	}
	builder.Reserve(len(records), size)
	for _, r := range records {
		builder.Add(r.Key, r.Value)
	}
	appended, err := l.append(topics.ConsumerOffsets, partition, builder.Batch())
	return appended.Offset, appended.Wait, err
}

func (l groupLog) AppendMarker(partition int32, ended groupcoord.Txn, committed bool) (func() error, error) {
	appended, err := l.append(topics.ConsumerOffsets, partition, l.newMarker(ended.ProducerID, ended.Epoch, committed))
	return appended.Wait, err
}

func (l groupLog) Replay(partition int32, each func(groupcoord.Entry) error) error {
	p := l.store.Topic(topics.ConsumerOffsets).Partition(partition)
	if p == nil {
		return nil
	}
	return p.Each(func(b batch.Batch) error {
		var inTxn *groupcoord.Txn
		if b.IsTransactional() {
			inTxn = &groupcoord.Txn{ProducerID: b.ProducerID(), Epoch: b.ProducerEpoch()}
		}
		if b.IsMarker() {
			return each(groupcoord.Entry{Offset: b.BaseOffset(), Txn: inTxn, Marker: true, Committed: b.Commits()})
		}
		return b.Each(func(r *batch.Record) error {
			return each(groupcoord.Entry{Offset: r.Offset, Record: groupcoord.Record{Key: r.Key, Value: r.Value}, Txn: inTxn})
		})
	})
}

// groupTopics implements groupcoord.Topics.
type groupTopics struct{ store *store.Store }

func (g groupTopics) ByName(name string) (groupcoord.Topic, bool) { return found(g.store.Topic(name)) }
func (g groupTopics) ByID(id [16]byte) (groupcoord.Topic, bool)   { return found(g.store.TopicByID(id)) }

func found(t *store.Topic) (groupcoord.Topic, bool) {
	if t == nil {
		return groupcoord.Topic{}, false
	}
	return topics.ForGroups(t), true
}

func (g groupTopics) All() []groupcoord.Topic {
	var all []groupcoord.Topic
	for _, t := range g.store.Topics() {
		all = append(all, topics.ForGroups(t))
	}
	return all
}

// transactionLog implements txncoord.Log.
type transactionLog struct {
	stateLogs
	groups *groupcoord.Coordinator
}

func (l transactionLog) NewProducerID() (int64, error) { return l.store.NewProducerID() }

func (l transactionLog) Append(id string, key, value []byte) (func() error, error) {
	partition := int32(crc32.ChecksumIEEE([]byte(id)) % uint32(l.settings.Transactions.Partitions))
	appended, err := l.append(topics.TransactionState, partition, l.newBatch().Add(key, value).Batch())
	return appended.Wait, err
}

func (l transactionLog) Replay(each func(key, value []byte) error) error {
	topic := l.store.Topic(topics.TransactionState)
	if topic == nil {
		return nil
	}
	for _, p := range topic.Partitions {
		err := p.Each(func(b batch.Batch) error {
			return b.Each(func(r *batch.Record) error { return each(r.Key, r.Value) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l transactionLog) WriteMarker(target txn.Partition, producer txn.Producer, commit bool) (func() error, error) {
	if target.Topic == topics.ConsumerOffsets {
		return l.groups.EndTxn(target.Index, groupcoord.Txn{ProducerID: producer.ID, Epoch: producer.Epoch}, commit)
	}
	var appended store.Appended
	var err error
	if p := l.store.Topic(target.Topic).Partition(target.Index); p != nil {
		appended, err = p.Append(l.newMarker(producer.ID, producer.Epoch, commit))
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = nil
	}
	return appended.Wait, err
}

func (l transactionLog) EachOpen(yield func(txn.Partition, txn.Producer) bool) {
	for p := range l.store.Partitions {
		state := p.Producers()
		for id := range state.Open {
			if !yield(txn.Partition{Topic: p.Topic(), Index: p.Index()}, txn.Producer{ID: id, Epoch: state.Producers[id].Epoch}) {
				return
			}
		}
	}
}
