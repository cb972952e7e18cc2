package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// TopicName is the topic in which a cluster's changes are shared, if it exists.
const TopicName = "_tidemark_journal"

// home is the only partition that is used: one log puts all changes in one order.
var home = cluster.Partition{Topic: TopicName}

// Topic is a cluster's shared journal, for the length of one job.
type Topic struct {
	cluster   *cluster.Cluster
	clusterID string
	id        [16]byte
	kept      *keptLedger
	// readTo is where the topic ended at the last Read.
	readTo int64
}

// keptLedger lets a process that lives long read each record once.
type keptLedger struct {
	sync.Mutex
	*ledger
}

// Topic finds the cluster's shared journal. It is nil if there is none to be seen: Kafka
// gives one answer to those who may not describe a topic, whether it exists or not.
func (j *Journal) Topic(ctx context.Context, c *cluster.Cluster) (*Topic, error) {
	m, err := c.Metadata(ctx, TopicName)
	found := m.Topics[TopicName]
	switch err = cmp.Or(err, found.Err); {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.InvalidTopicException):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot tell whether the journal is shared in topic %s: %w", TopicName, err)
	}
	kept, _ := j.ledgers.LoadOrStore(m.ClusterID, &keptLedger{})
	return &Topic{cluster: c, clusterID: m.ClusterID, id: found.Value.ID, kept: kept.(*keptLedger)}, nil
}

// Read returns the topic's entries.
func (t *Topic) Read(ctx context.Context) (History, error) {
	t.kept.Lock()
	defer t.kept.Unlock()
	if err := t.catchUp(ctx); err != nil {
		return History{}, err
	}
	t.readTo = t.kept.next
	return t.kept.history(), nil
}

func (t *Topic) catchUp(ctx context.Context) error {
	bounds := t.cluster.Bounds(ctx, []cluster.Partition{home})[home]
	err, log := bounds.Err, bounds.Value
	if l := t.kept.ledger; err == nil && (l == nil || l.topicID != t.id || l.start != log.Start || l.next > log.HighWatermark || l.size > maxLedger) {
		t.kept.ledger = newLedger(t.clusterID, t.id, log.Start)
	}
	for err == nil && t.kept.next < log.HighWatermark {
		err = t.readUntil(ctx, log.HighWatermark)
	}
	return explain("read", "Read", err)
}

func (t *Topic) readUntil(ctx context.Context, end int64) error {
	l := t.kept.ledger
	// Uncommitted, so that a stranger's open transaction holds nothing back.
	read := t.cluster.Read(ctx, cluster.Read{
		Ranges: []cluster.Range{{Partition: home, From: l.next, Until: end}}, Uncommitted: true,
		Visit: func(records []*kgo.Record) error {
			for _, r := range records {
				if err := l.add(r); err != nil {
					return err
				}
			}
			return nil
		},
	})[0]
	l.next = max(l.next, read.Next)
	if bomb, ok := errors.AsType[*kgo.ErrDecompressTooLarge](read.Err); ok {
		l.passOver(bomb.Offset, read.Err)
		l.next = max(l.next+1, bomb.NextOffset)
		return nil
	}
	return read.Err
}

// Append returns once all in-sync replicas have the entries and they have been read back, which
// gives them their ids and batch. Entries of one command form a batch. The caller must not
// write to their groups for longer than the lease.
//
// For each entry it returns the rivals: those that were not over at the last Read.
func (t *Topic) Append(ctx context.Context, command string, lease time.Duration, entries ...*Entry) ([][]Rival, error) {
	var records []record
	for _, e := range entries {
		e.Token = rand.Text()
		parts, err := changeRecords(e, t.heading(e, command, lease))
		if err != nil {
			return nil, err
		}
		records = append(records, parts...)
	}
	if err := t.produce(ctx, records); err != nil {
		return nil, err
	}
	t.kept.Lock()
	defer t.kept.Unlock()
	if err := t.catchUp(ctx); err != nil {
		return nil, err
	}
	rivals := make([][]Rival, len(entries))
	for i, e := range entries {
		mine := t.kept.byToken[e.Token]
		if mine == nil {
			return nil, fmt.Errorf("the shared journal, topic %s, acknowledged the entry but does not hold it", TopicName)
		}
		e.ID, e.Batch, rivals[i] = mine.ID, mine.Batch, t.kept.rivals(mine, t.readTo)
	}
	return rivals, nil
}

// heading leaves out an id that means nothing, or another change, on other machines.
func (t *Topic) heading(e *Entry, command string, lease time.Duration) *heading {
	t.kept.Lock()
	defer t.kept.Unlock()
	public := *e
	if e.Undoes != 0 && t.kept.byID[e.Undoes] == nil {
		public.Undoes, public.Summary = 0, "its machine's own "+e.Summary
	}
	return newHeading(&public, command, lease)
}

// Conclude records how the entries ended.
func (t *Topic) Conclude(ctx context.Context, entries ...*Entry) error {
	records := make([]record, len(entries))
	for i, e := range entries {
		records[i] = outcomeRecord(e)
	}
	return t.produce(ctx, records)
}

// Withdraw marks entries as failed before any write, so that they hold nobody up. It is for
// after any Append, even one that failed, and leaves out those that the topic did not get.
func (t *Topic) Withdraw(ctx context.Context, entries ...*Entry) error {
	t.kept.Lock()
	unread := t.catchUp(ctx) != nil
	var arrived []*Entry
	for _, e := range entries {
		e.Status = Failed
		for i := range e.Partitions {
			e.Partitions[i].Status = Failed
		}
		if unread || t.kept.byToken[e.Token] != nil {
			arrived = append(arrived, e)
		}
	}
	t.kept.Unlock()
	return t.Conclude(ctx, arrived...)
}

func (t *Topic) produce(ctx context.Context, records []record) error {
	if len(records) == 0 {
		return nil
	}
	raw := make([]*kgo.Record, len(records))
	for i, r := range records {
		value, err := json.Marshal(r)
		if err != nil {
			return err
		}
		raw[i] = &kgo.Record{Key: r.key(), Value: value}
	}
	return explain("write", "Write", t.cluster.AppendInOrder(ctx, home, raw))
}

func explain(verb, operation string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		err = fmt.Errorf("this login needs the %s permission on it (%s)", operation, kerr.TopicAuthorizationFailed.Message)
	case errors.Is(err, kerr.MessageTooLarge):
		err = fmt.Errorf("its max.message.bytes must be 1,000,000 or more (%s)", kerr.MessageTooLarge.Message)
	}
	return fmt.Errorf("cannot %s the shared journal, topic %s: %w", verb, TopicName, err)
}
