package groupcoord

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/group/record"
)

// durability waits for an append. Nil stands for what was on disk at the start.
type durability func() error

func (d durability) wait() error {
	if d == nil {
		return nil
	}
	return d()
}

// entry is a group and what the coordinator knows about it.
type entry struct {
	*group.Group
	durable durability
	due     time.Time
}

// shard is the groups of one partition of __consumer_offsets.
type shard struct {
	*Coordinator
	partition int32

	mu            sync.Mutex
	entries       map[string]*entry
	inTxn         map[int64]map[*entry]bool  // the groups that each producer has committed to
	committers    map[string]map[*entry]bool // the groups that have commits on each topic
	stale         map[string]bool            // the deleted topics among those
	parked        map[group.Ticket]chan<- answer
	lastTicket    group.Ticket
	lastAppend    durability
	lastRemoval   durability // what "no such group" has to wait for
	lastTombstone durability // what "no commits on this topic" has to wait for

	timer     *time.Timer
	wakeAt    time.Time
	sweepAt   time.Time
	purgeAt   time.Time // when to drop the commits of deleted topics
	quietTill time.Time // no warning is logged before this
}

var errTooManyGroups = errors.New("the broker has its limit of groups (max.groups)")

func newShard(c *Coordinator, partition int32) *shard {
	return &shard{
		Coordinator: c, partition: partition,
		entries: map[string]*entry{}, inTxn: map[int64]map[*entry]bool{}, parked: map[group.Ticket]chan<- answer{},
		committers: map[string]map[*entry]bool{}, stale: map[string]bool{},
	}
}

// entry returns the state of a group, which is kept only once the group exists.
func (s *shard) entry(id string) *entry {
	if e := s.entries[id]; e != nil {
		return e
	}
	return &entry{Group: group.New(id, &s.env), durable: s.lastRemoval}
}

func (s *shard) replay() error {
	return s.log.Replay(s.partition, func(logged Entry) error {
		if logged.Marker {
			s.endTxn(logged.Txn.ProducerID, logged.Committed, nil)
			return nil
		}
		r, err := record.Decode(logged.Record.Key, logged.Record.Value)
		if err != nil {
			return fmt.Errorf("offset %d: %w", logged.Offset, err)
		}
		if offsetsPartition := s.PartitionFor(r.Key.Group); offsetsPartition != s.partition {
			return fmt.Errorf("offset %d: group %q belongs in partition %d: offsets.topic.num.partitions must not change",
				logged.Offset, r.Key.Group, offsetsPartition)
		}
		e := s.entry(r.Key.Group)
		s.entries[e.ID()] = e
		e.Replay(r, logged.Offset, s.enlist(e, logged.Txn))
		return nil
	})
}

// enlist notes that e has commits in txn, if that is not nil, and returns the producer's id.
func (s *shard) enlist(e *entry, txn *Txn) int64 {
	if txn == nil {
		return group.NoProducer
	}
	if s.inTxn[txn.ProducerID] == nil {
		s.inTxn[txn.ProducerID] = map[*entry]bool{}
	}
	s.inTxn[txn.ProducerID][e] = true
	return txn.ProducerID
}

func (s *shard) endTxn(producer int64, committed bool, marker durability) {
	for e := range s.inTxn[producer] {
		var aborted []string
		if !committed {
			aborted = e.PendingTopics(producer)
		}
		e.EndTxn(producer, committed)
		for _, topic := range aborted {
			s.indexCommits(e, topic)
		}
		e.durable = marker
	}
	delete(s.inTxn, producer)
}

// commit writes a change and then applies it. After an error the group is as it was.
func (s *shard) commit(e *entry, change group.Change, txn *Txn, now time.Time) error {
	creates := e.Creates(change)
	if creates && s.groups.Add(1) > int64(s.env.Settings.MaxGroups) {
		s.groups.Add(-1)
		return s.warn(now, e, errTooManyGroups)
	}
	var position int64
	producer := group.NoProducer
	if len(change.Records) > 0 {
		var err error
		if position, err = s.append(change.Records, txn); err != nil {
			if creates {
				s.groups.Add(-1)
			}
			return s.warn(now, e, err)
		}
		e.durable, producer = s.lastAppend, s.enlist(e, txn)
	}
	existed := e.Exists()
	e.Apply(change, position, producer)
	s.indexChange(e, change)
	switch {
	case creates:
		s.entries[e.ID()] = e
	case existed && !e.Exists():
		delete(s.entries, e.ID())
		s.groups.Add(-1)
		s.lastRemoval = e.durable
	}
	e.due = e.Deadline()
	s.wakeBy(e.due, now)
	s.deliver(change.Answers, e.durable)
	for _, x := range change.Expelled {
		s.logger.Info("removed a member from its group", "group", e.ID(), "member", x.Member, "reason", x.Reason)
	}
	return nil
}

func (s *shard) append(records []record.Record, txn *Txn) (position int64, err error) {
	encoded := make([]Record, len(records))
	// Room for a commit without metadata, which is what nearly all records are.
	first := records[0].Key
	buf := make([]byte, 0, len(records)*min(len(first.Group)+len(first.Name)+34, 256))
	for i, r := range records {
		if buf, encoded[i].Key, encoded[i].Value, err = r.Append(buf); err != nil {
			return 0, err
		}
	}
	position, wait, err := s.log.Append(s.partition, txn, encoded)
	if err != nil {
		return 0, err
	}
	s.lastAppend = wait
	return position, nil
}

// warn logs why a change was dropped, once a minute at most, and returns err.
func (s *shard) warn(now time.Time, e *entry, err error) error {
	if !now.Before(s.quietTill) {
		s.quietTill = now.Add(time.Minute)
		s.logger.Warn("cannot change a group", "group", e.ID(), "cause", err)
	}
	return err
}
