// Package groupcoord runs the state machines of package group: it writes their
// records to __consumer_offsets, keeps their timers and answers their requests.
//
// Each partition of that topic has one lock, which is never held while waiting
// for the disk. A change is applied as soon as it is appended, and every reply
// about a group, a read included, then waits until the group's last append is
// durable.
package groupcoord

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"example.com/tidemark/broker/internal/group"
)

type (
	// Settings are the broker's settings for groups and their offsets.
	Settings = group.Settings
	// Topic is a topic that exists.
	Topic = group.Topic
	// Topics looks up the broker's topics. It is called with a lock held, and
	// must not wait for the coordinator.
	Topics = group.Topics
	// Client is the sender of a request.
	Client = group.Client
)

// DefaultSettings returns Kafka's defaults.
func DefaultSettings() Settings { return group.DefaultSettings() }

// Record is a record of __consumer_offsets. A nil Value is a tombstone.
type Record struct{ Key, Value []byte }

// Txn names a transaction by its producer.
type Txn struct {
	ProducerID int64
	Epoch      int16
}

// Entry is a replayed record or marker. Aborted records are replayed too,
// followed by their marker.
type Entry struct {
	Offset            int64
	Record            Record
	Txn               *Txn
	Marker, Committed bool
}

// Log is the topic __consumer_offsets.
//
// An append does not wait for the disk. The function that it returns blocks until
// the batch, and all appended before it, is durable; it may be called many times
// and at once, and its error means that the broker is stopping.
type Log interface {
	// Append writes records as one atomic batch, transactional unless txn is nil,
	// and returns the first one's offset. A *kerr.Error is passed to a producer
	// whose transaction it refuses.
	Append(partition int32, txn *Txn, records []Record) (offset int64, wait func() error, err error)
	AppendMarker(partition int32, txn Txn, committed bool) (wait func() error, err error)
	Replay(partition int32, each func(Entry) error) error
}

// Config is what a Coordinator needs.
type Config struct {
	Settings Settings
	Log      Log
	Topics   Topics
	Now      func() time.Time
	Logger   *slog.Logger // nil for silence
}

// Coordinator is the group coordinator. Its methods may be called at once.
type Coordinator struct {
	env    group.Env
	log    Log
	now    func() time.Time
	logger *slog.Logger
	shards []*shard

	groups        atomic.Int64
	topicsVersion atomic.Int64
	closed        chan struct{}
	closeOnce     sync.Once
}

var errClosed = errors.New("the group coordinator is closed")

// Open replays the log and starts the timers. It drops the commits of topics
// that no longer exist, as a crash may have come before DropCommits.
func Open(cfg Config) (*Coordinator, error) {
	if cfg.Settings.OffsetsPartitions < 1 || cfg.Settings.OffsetsRetentionCheckInterval <= 0 {
		return nil, errors.New("offsets.topic.num.partitions and offsets.retention.check.interval.ms must be above zero")
	}
	c := &Coordinator{log: cfg.Log, now: cfg.Now, logger: cfg.Logger, closed: make(chan struct{})}
	if c.logger == nil {
		c.logger = slog.New(slog.DiscardHandler)
	}
	c.topicsVersion.Store(1)
	c.env = group.Env{Settings: cfg.Settings, Topics: cfg.Topics, TopicsVersion: c.topicsVersion.Load, Random: randomUUID}
	for partition := range cfg.Settings.OffsetsPartitions {
		s := newShard(c, partition)
		if err := s.replay(); err != nil {
			return nil, fmt.Errorf("replay __consumer_offsets partition %d: %w", partition, err)
		}
		c.shards = append(c.shards, s)
	}
	// A full disk does not keep the broker from starting: the shards try again.
	_ = c.eachShard((*shard).resume)
	return c, nil
}

// Close stops the timers and fails the requests that wait. Nothing is appended after it returns.
func (c *Coordinator) Close() {
	c.closeOnce.Do(func() { close(c.closed) })
	for _, s := range c.shards {
		s.stop()
	}
}

func (c *Coordinator) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// PartitionFor returns a group's partition of __consumer_offsets, by Java's hash of its name.
func (c *Coordinator) PartitionFor(group string) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % c.env.Settings.OffsetsPartitions
}

// Tick does whatever is due now and returns when that is durable. It is for a
// clock that has jumped; otherwise the coordinator's own timers do the same.
func (c *Coordinator) Tick() {
	_ = c.eachShard((*shard).tick) // a failure is logged and tried again
}

// TopicsChanged must follow every creation, growth and deletion of topics.
func (c *Coordinator) TopicsChanged() { c.topicsVersion.Add(1) }

// EndTxn appends a transaction's marker and applies it. Repeating it does no harm.
func (c *Coordinator) EndTxn(partition int32, txn Txn, committed bool) (wait func() error, err error) {
	if partition < 0 || int(partition) >= len(c.shards) {
		return nil, fmt.Errorf("__consumer_offsets has no partition %d", partition)
	}
	s := c.shards[partition]
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.isClosed() {
		return nil, errClosed
	}
	if wait, err = c.log.AppendMarker(partition, txn, committed); err != nil {
		return nil, err
	}
	s.lastAppend = wait
	s.endTxn(txn.ProducerID, committed, wait)
	return wait, nil
}

// eachShard runs work under each shard's lock in turn, then waits until all that
// it saw or wrote is durable.
func (c *Coordinator) eachShard(work func(*shard, time.Time) error) error {
	var errs []error
	waits := make([]durability, len(c.shards))
	for i, s := range c.shards {
		s.mu.Lock()
		if c.isClosed() {
			s.mu.Unlock()
			return errClosed
		}
		errs = append(errs, work(s, c.now()))
		waits[i] = s.lastAppend
		s.mu.Unlock()
	}
	for _, durable := range waits {
		errs = append(errs, durable.wait())
	}
	return errors.Join(errs...)
}

func randomUUID() (id [16]byte) {
	_, _ = rand.Read(id[:]) // it never fails
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}
