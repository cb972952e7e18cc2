package txncoord

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/txn"
)

// ErrNotAdded means that a producer wrote to a partition that is not part of an open transaction.
var ErrNotAdded = errors.New("the partition is not part of an open transaction")

// NewProducer returns an idempotent producer that has no transactional id.
func (c *Coordinator) NewProducer() (txn.Producer, error) {
	id, err := c.cfg.Log.NewProducerID()
	if err != nil {
		return txn.NoProducer, unavailable(err)
	}
	return txn.Producer{ID: id}, nil
}

// Claim gives a transactional id to a new producer, and aborts what the last one left open.
func (c *Coordinator) Claim(id string, claimant txn.Producer, timeoutMillis int32) (txn.Producer, error) {
	if id == "" || len(id) > math.MaxInt16 {
		return txn.NoProducer, refuse.With(kerr.InvalidRequest, "a transactional id has 1 to %d bytes", math.MaxInt16)
	}
	if limit := c.cfg.Settings.MaxTimeout.Milliseconds(); timeoutMillis <= 0 || int64(timeoutMillis) > limit {
		return txn.NoProducer, refuse.With(kerr.InvalidTransactionTimeout, "the timeout must be from 1 to %d ms", limit)
	}
	granted := txn.NoProducer
	err := c.step(id, true, func(e *entry) error {
		err := e.CheckClaim(claimant)
		if err == nil && !e.IsRetriedClaim(claimant) {
			err = c.handOver(e, claimant, timeoutMillis)
		}
		if err == nil {
			granted = e.Producer
		}
		return err
	})
	return granted, err
}

func (c *Coordinator) handOver(e *entry, claimant txn.Producer, timeoutMillis int32) (err error) {
	if e.Ongoing() {
		if err := c.fence(e); err != nil {
			return err
		}
	}
	var fresh txn.Producer
	if e.NeedsProducerID() {
		if fresh, err = c.NewProducer(); err != nil {
			return err
		}
	}
	return c.save(e, e.Claim(claimant, fresh.ID, timeoutMillis, c.now()))
}

// Add makes the partitions part of the producer's transaction, which it opens if need be.
func (c *Coordinator) Add(id string, producer txn.Producer, partitions ...txn.Partition) error {
	return c.step(id, false, func(e *entry) error {
		if err := e.CheckOwner(producer); err != nil {
			return err
		}
		if e.Ongoing() && !slices.ContainsFunc(partitions, func(p txn.Partition) bool { return !e.Has(p) }) {
			return nil
		}
		return c.save(e, e.Add(partitions, c.now()))
	})
}

// Write calls write if the partition is part of the producer's open transaction, which cannot end meanwhile.
func (c *Coordinator) Write(id string, producer txn.Producer, p txn.Partition, write func()) error {
	e := c.find(id)
	e.RLock()
	defer e.RUnlock()
	if err := e.CheckOwner(producer); err != nil {
		return err
	}
	if !e.Ongoing() || !e.Has(p) {
		return refuse.With(kerr.InvalidTxnState, "%w", ErrNotAdded)
	}
	write()
	return nil
}

// End commits or aborts the producer's transaction. When it returns nil the outcome is durable and,
// unless the disk is full, visible to consumers.
func (c *Coordinator) End(id string, producer txn.Producer, commit bool) error {
	return c.step(id, false, func(e *entry) error {
		if err := e.CheckOwner(producer); err != nil {
			return err
		}
		if !e.Ongoing() {
			return e.CheckEnded(commit)
		}
		if err := c.save(e, e.Decide(commit, c.now())); err != nil {
			return err
		}
		if err := c.complete(e); err != nil {
			c.cfg.Logger.Error("A decided transaction waits for its markers", "transactional_id", id, "error", err)
		}
		return nil
	})
}

// Describe returns the state of a transactional id.
func (c *Coordinator) Describe(id string) (state txn.Txn, found bool) {
	e := c.find(id)
	e.RLock()
	defer e.RUnlock()
	return e.Txn, e.Producer != txn.NoProducer
}

// IDs returns the transactional ids, in order.
func (c *Coordinator) IDs() []string {
	var ids []string
	for _, e := range c.all() {
		ids = append(ids, e.id)
	}
	slices.Sort(ids)
	return ids
}
