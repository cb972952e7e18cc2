// Package txncoord runs transactions: it stores each step of package txn, then writes the markers.
//
// Each step is durable before the next begins. A decision is stored before any marker, so a restart
// can finish what a crash interrupted.
package txncoord

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/txn"
)

// Log is the coordinator's view of storage. Each wait blocks until its write is durable.
type Log interface {
	Append(id string, key, value []byte) (wait func() error, err error)
	Replay(each func(key, value []byte) error) error
	// WriteMarker ends a producer's transaction on a partition. One that no longer exists is no error.
	WriteMarker(p txn.Partition, producer txn.Producer, commit bool) (wait func() error, err error)
	// EachOpen yields every transaction that the partitions' own logs show as open.
	EachOpen(yield func(txn.Partition, txn.Producer) bool)
	NewProducerID() (int64, error)
}

// Config is what a Coordinator needs. All of it is required.
type Config struct {
	Settings txn.Settings
	Log      Log
	Now      func() time.Time
	Logger   *slog.Logger
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	cfg Config

	mu       sync.Mutex
	entries  map[string]*entry
	weight   int       // of all entries
	warnedAt time.Time // of the limit on ids

	stop    chan struct{}
	stopped sync.WaitGroup
}

// entry is one transactional id. A step holds its lock across its syncs, which holds up that id alone.
// Writes to the transaction hold it for reading, so none can land behind a marker.
type entry struct {
	sync.RWMutex
	id string
	txn.Txn
	forgotten bool
}

// Open replays the log and finishes the transactions that were decided.
func Open(cfg Config) (*Coordinator, error) {
	c := &Coordinator{cfg: cfg, entries: map[string]*entry{}, stop: make(chan struct{})}
	err := cfg.Log.Replay(func(key, value []byte) error {
		id, state, err := txn.ParseRecord(key, value)
		if c.entries[id] = (&entry{id: id, Txn: state}); value == nil {
			delete(c.entries, id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for id := range c.entries {
		c.weight += weight(id)
	}
	c.abortOrphans()
	c.Tick()
	c.stopped.Go(func() {
		ticker := time.NewTicker(cfg.Settings.TimeoutCheck)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.Tick()
			case <-c.stop:
				return
			}
		}
	})
	return c, nil
}

// abortOrphans ends transactions of which the coordinator has no record, and which would hold back
// read_committed consumers for ever. Only a power cut without syncs leaves any.
func (c *Coordinator) abortOrphans() {
	owners := map[int64]txn.Txn{}
	for _, e := range c.entries {
		owners[e.Producer.ID] = e.Txn
	}
	for p, producer := range c.cfg.Log.EachOpen {
		if !owners[producer.ID].Has(p) {
			_, err := c.cfg.Log.WriteMarker(p, producer, false)
			c.cfg.Logger.Warn("Aborting a transaction whose state was lost", "topic", p.Topic, "partition", p.Index, "producer", producer.ID, "error", err)
		}
	}
}

// Close stops the timer.
func (c *Coordinator) Close() {
	close(c.stop)
	c.stopped.Wait()
}

func (c *Coordinator) now() int64 { return c.cfg.Now().UnixMilli() }

// find returns an id's entry. An unknown id gets an unused one, which is not kept.
func (c *Coordinator) find(id string) *entry {
	e, _ := c.findOrAdd(id, false) // only adding can fail
	return e
}

func (c *Coordinator) findOrAdd(id string, add bool) (*entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[id]; e != nil {
		return e, nil
	}
	e := &entry{id: id, Txn: txn.Unused()}
	if !add {
		return e, nil
	}
	if c.weight+weight(id) > c.cfg.Settings.MaxIDs {
		err := refuse.With(kerr.PolicyViolation, "the broker is at its max.transactional.ids, %d: "+
			"reuse ids, raise it, or lower transactional.id.expiration.ms", c.cfg.Settings.MaxIDs)
		if now := c.cfg.Now(); now.Sub(c.warnedAt) >= time.Minute { // the reply has no place for a message
			c.warnedAt = now
			c.cfg.Logger.Error("A new transactional id is refused", "error", err)
		}
		return nil, err
	}
	c.entries[id], c.weight = e, c.weight+weight(id)
	return e, nil
}

// weight is how many times an id counts against the limit. A long one counts for each KiB, so that
// the limit bounds memory too.
func weight(id string) int { return 1 + (len(id)-1)>>10 }

func (c *Coordinator) all() []*entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.entries))
}

// step runs do on an id whose last transaction, if decided, is complete.
func (c *Coordinator) step(id string, create bool, do func(*entry) error) error {
	for {
		e, err := c.findOrAdd(id, create)
		if err != nil {
			return err
		}
		e.Lock()
		if e.forgotten {
			e.Unlock()
			continue
		}
		if err = c.complete(e); err == nil {
			err = do(e)
		}
		e.Unlock()
		return err
	}
}

func (c *Coordinator) save(e *entry, next txn.Txn) error {
	if err := durable(c.cfg.Log.Append(e.id, txn.Key(e.id), next.Value())); err != nil {
		return unavailable(err)
	}
	e.Txn = next
	return nil
}

func durable(wait func() error, err error) error {
	if err != nil {
		return err
	}
	return wait()
}

// unavailable tells the client to try again, which is all that it can do about the broker's disk.
func unavailable(err error) error { return refuse.With(kerr.CoordinatorNotAvailable, "%v", err) }

// complete writes the markers of a decided transaction. Writing one twice is harmless, since the
// producer can write nothing until this has succeeded.
func (c *Coordinator) complete(e *entry) error {
	if !e.Decided() {
		return nil
	}
	var waits []func() error
	for _, p := range e.Partitions {
		wait, err := c.cfg.Log.WriteMarker(p, e.Producer, e.Commits())
		if err != nil {
			return unavailable(err)
		}
		waits = append(waits, wait)
	}
	for _, wait := range waits {
		if err := wait(); err != nil {
			return unavailable(err)
		}
	}
	// No wait: a restart can complete it again, and the id's next step waits for all before it.
	next := e.Complete(c.now())
	if _, err := c.cfg.Log.Append(e.id, txn.Key(e.id), next.Value()); err != nil {
		return unavailable(err)
	}
	e.Txn = next
	return nil
}

func (c *Coordinator) fence(e *entry) error {
	if err := c.save(e, e.Fence(c.now())); err != nil {
		return err
	}
	return c.complete(e)
}

// Tick aborts the transactions that have timed out, and forgets the ids that have expired.
func (c *Coordinator) Tick() {
	var failure error
	for _, e := range c.all() {
		if err := c.step(e.id, false, c.expire); err != nil {
			failure = err
		}
	}
	if failure != nil {
		c.cfg.Logger.Error("A transaction cannot be ended yet", "error", failure)
	}
}

func (c *Coordinator) expire(e *entry) error {
	if e.TimedOut(c.now()) {
		c.cfg.Logger.Warn("Aborting a transaction that timed out", "transactional_id", e.id, "timeout_ms", e.Timeout)
		return c.fence(e)
	}
	if !e.Expired(c.cfg.Settings.IDExpiry, c.now()) {
		return nil
	}
	if e.Producer != txn.NoProducer {
		if err := durable(c.cfg.Log.Append(e.id, txn.Key(e.id), nil)); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[e.id] == e {
		delete(c.entries, e.id)
		c.weight -= weight(e.id)
	}
	e.Txn, e.forgotten = txn.Unused(), true
	return nil
}
