// Package timelinetest holds any source of history to one promise, on an embedded broker
// where random things happen to some groups.
package timelinetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cluster"
)

const partitions = 2

// World is a broker, and the groups whose commits are changed at random.
type World struct {
	Broker  *brokertest.Broker
	Cluster *cluster.Cluster
	Groups  []string
	Topics  []string
	Rand    *rand.Rand

	t       testing.TB
	client  *kgo.Client
	admin   *kadm.Client
	made    int // commits so far
	open    [2]*Transaction
	moments []moment
}

// NewWorld starts a broker whose offsets topic has one partition, in short segments.
func NewWorld(t testing.TB, seed uint64) *World {
	w := &World{t: t, Groups: []string{"a", "b", "c"}, Topics: []string{"x", "y"}, Rand: rand.New(rand.NewPCG(seed, 0))}
	w.Broker = brokertest.Start(t, brokertest.WithTopic("x", partitions), brokertest.WithTopic("y", partitions),
		brokertest.WithSetting("offsets.topic.num.partitions", "1"),
		brokertest.WithSetting("offsets.topic.segment.bytes", fmt.Sprint(300<<w.Rand.IntN(5))))
	var err error
	w.client, err = kgo.NewClient(kgo.SeedBrokers(w.Broker.Addr()))
	w.must(err)
	t.Cleanup(w.client.Close)
	w.admin, w.Cluster = kadm.NewClient(w.client), cluster.New(w.client, cluster.Options{RequestTimeout: time.Minute})
	return w
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// tolerate lets the broker refuse, as it does a transaction that has timed out. The truth is
// read back in any case.
func (w *World) tolerate(err error) {
	w.t.Helper()
	if _, refused := errors.AsType[*kerr.Error](err); !refused {
		w.must(err)
	}
}

func pick[T any](w *World, from []T) T { return from[w.Rand.IntN(len(from))] }

// commits returns some commits on one topic. They mostly go forward, and no two are equal.
func (w *World) commits() (commits []cluster.Commit) {
	topic := pick(w, w.Topics)
	for _, id := range w.Rand.Perm(partitions)[:1+w.Rand.IntN(partitions)] {
		w.made++
		c := cluster.Commit{Partition: cluster.Partition{Topic: topic, ID: int32(id)}, Offset: int64(w.made), LeaderEpoch: -1, Metadata: fmt.Sprint(w.made)}
		if w.Rand.IntN(8) == 0 {
			c.Offset = w.Rand.Int64N(c.Offset)
		}
		commits = append(commits, c)
	}
	return commits
}

// act does one random thing.
func (w *World) act() {
	ctx, group := w.t.Context(), pick(w, w.Groups)
	switch n := w.Rand.IntN(100); {
	case n < 50:
		for _, err := range w.Cluster.Writer(group).Commit(ctx, w.commits(), nil) {
			w.tolerate(err)
		}
	case n < 75:
		w.transact(group)
	case n < 80:
		_, err := w.admin.DeleteOffsets(ctx, group, kadm.TopicsSet{pick(w, w.Topics): {int32(w.Rand.IntN(partitions)): {}}})
		w.tolerate(err)
	case n < 83:
		_, err := w.admin.DeleteGroup(ctx, group)
		w.tolerate(err)
	case n < 84:
		topic := pick(w, w.Topics)
		_, err := w.admin.DeleteTopic(ctx, topic)
		w.must(err)
		_, err = w.admin.CreateTopic(ctx, partitions, 1, nil, topic)
		w.must(err)
	default: // Logs are compacted, then tombstones go, then commits expire.
		w.Broker.Advance(pick(w, []time.Duration{time.Second, 20 * time.Second, 20 * time.Second, 25 * time.Hour, 4 * 24 * time.Hour}))
	}
}

func (w *World) transact(group string) {
	slot := w.Rand.IntN(len(w.open))
	if w.open[slot] == nil {
		w.open[slot] = Begin(w.t, w.client, fmt.Sprint("producer-", slot))
	} else if w.Rand.IntN(4) > 0 {
		w.tolerate(w.open[slot].End(w.Rand.IntN(3) > 0))
		w.open[slot] = nil
		return
	}
	w.tolerate(w.open[slot].Commit(group, w.commits()...))
}

// Transaction commits offsets as a transactional producer does.
type Transaction struct {
	t        testing.TB
	client   *kgo.Client
	id       string
	producer int64
	epoch    int16
}

// Begin starts a transaction, through any client.
func Begin(t testing.TB, client *kgo.Client, id string) *Transaction {
	t.Helper()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &id, 600_000
	resp, err := req.RequestWith(t.Context(), client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Transaction{t: t, client: client, id: id, producer: resp.ProducerID, epoch: resp.ProducerEpoch}
}

// Commit adds commits to the transaction.
func (x *Transaction) Commit(group string, commits ...cluster.Commit) error {
	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: x.id, ProducerID: x.producer, ProducerEpoch: x.epoch, Group: group}
	added, err := add.RequestWith(x.t.Context(), x.client)
	if err != nil {
		return err
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch, req.Group = x.id, x.producer, x.epoch, group
	for _, c := range commits {
		req.Topics = append(req.Topics, kmsg.TxnOffsetCommitRequestTopic{Topic: c.Partition.Topic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: c.Partition.ID, Offset: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: &c.Metadata},
		}})
	}
	resp, err := req.RequestWith(x.t.Context(), x.client)
	if err != nil {
		return err
	}
	err = kerr.ErrorForCode(added.ErrorCode)
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

// End commits or aborts the transaction.
func (x *Transaction) End(commit bool) error {
	req := &kmsg.EndTxnRequest{TransactionalID: x.id, ProducerID: x.producer, ProducerEpoch: x.epoch, Commit: commit}
	resp, err := req.RequestWith(x.t.Context(), x.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}
