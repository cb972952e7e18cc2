// Package txn is the state machine of one transactional id. It does no I/O: each step returns the
// next state, which its caller must store before acting on it.
package txn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/refuse"
)

// Settings are the broker's settings for transactions.
type Settings struct {
	Partitions   int32         // transaction.state.log.num.partitions
	MaxTimeout   time.Duration // transaction.max.timeout.ms
	TimeoutCheck time.Duration // transaction.abort.timed.out.transaction.cleanup.interval.ms
	IDExpiry     time.Duration // transactional.id.expiration.ms
	MaxIDs       int           // max.transactional.ids, which Kafka lacks
}

// Producer is a producer id at one epoch.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer is what a client sends that has no producer id yet.
var NoProducer = Producer{-1, -1}

// Partition is a partition that a transaction writes to.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, other.Topic), cmp.Compare(p.Index, other.Index))
}

// Txn is the state of a transactional id. Times are in milliseconds.
type Txn struct {
	Producer Producer
	// Previous is the id and epoch that asked for the present ones, so that its retry gets the same answer.
	// It is not stored.
	Previous   Producer
	State      kmsg.TransactionState
	Partitions []Partition // in order
	Timeout    int32
	Started    int64
	Updated    int64
}

// Unused is the state of an id that no producer has claimed.
func Unused() Txn { return Txn{Producer: NoProducer, Previous: NoProducer, Started: -1} }

// Ongoing reports whether a transaction is open and undecided.
func (t Txn) Ongoing() bool { return t.State == kmsg.TransactionStateOngoing }

// Decided reports whether a transaction has its outcome, and still needs its markers.
func (t Txn) Decided() bool {
	return t.State == kmsg.TransactionStatePrepareCommit || t.State == kmsg.TransactionStatePrepareAbort
}

// Commits reports whether the outcome is a commit.
func (t Txn) Commits() bool {
	return t.State == kmsg.TransactionStatePrepareCommit || t.State == kmsg.TransactionStateCompleteCommit
}

// Has reports whether the partition has been added to the transaction.
func (t Txn) Has(p Partition) bool {
	_, found := slices.BinarySearchFunc(t.Partitions, p, Partition.compare)
	return found
}

// CheckClaim says whether a producer that calls itself claimant may take over the id.
func (t Txn) CheckClaim(claimant Producer) error {
	if claimant == NoProducer || t.Producer == NoProducer || claimant == t.Producer || t.IsRetriedClaim(claimant) {
		return nil
	}
	return t.fenced(claimant)
}

// IsRetriedClaim reports whether claimant has already been given the present epoch.
func (t Txn) IsRetriedClaim(claimant Producer) bool {
	return claimant != NoProducer && claimant == t.Previous && t.State == kmsg.TransactionStateEmpty
}

// NeedsProducerID reports whether the epochs have run out. One is kept for fencing.
func (t Txn) NeedsProducerID() bool {
	return t.Producer == NoProducer || t.Producer.Epoch >= math.MaxInt16-1
}

// Claim gives the transactional id to a new producer: the next epoch, or freshID if NeedsProducerID.
func (t Txn) Claim(claimant Producer, freshID int64, timeout int32, now int64) Txn {
	next := Producer{t.Producer.ID, t.Producer.Epoch + 1}
	if t.NeedsProducerID() {
		next = Producer{ID: freshID}
	}
	return Txn{Producer: next, Previous: claimant, State: kmsg.TransactionStateEmpty, Timeout: timeout, Started: -1, Updated: now}
}

// CheckOwner says whether p is the id's present producer.
func (t Txn) CheckOwner(p Producer) error {
	switch {
	case t.Producer == NoProducer || p.ID != t.Producer.ID:
		return refuse.With(kerr.InvalidProducerIDMapping, "producer %d does not hold this transactional id", p.ID)
	case p.Epoch != t.Producer.Epoch:
		return t.fenced(p)
	}
	return nil
}

func (t Txn) fenced(p Producer) error {
	return refuse.With(kerr.ProducerFenced, "producer %d with epoch %d was replaced, or its transaction timed out: "+
		"the transactional id now has producer %d with epoch %d", p.ID, p.Epoch, t.Producer.ID, t.Producer.Epoch)
}

// Add opens a transaction if none is open, and adds the partitions to it.
func (t Txn) Add(partitions []Partition, now int64) Txn {
	if !t.Ongoing() {
		t.State, t.Started = kmsg.TransactionStateOngoing, now
	}
	t.Partitions = slices.Concat(t.Partitions, partitions)
	slices.SortFunc(t.Partitions, Partition.compare)
	t.Partitions, t.Updated = slices.Compact(t.Partitions), now
	return t
}

// CheckEnded says whether a request to end a transaction, when none is open, repeats the last outcome.
func (t Txn) CheckEnded(commit bool) error {
	if t.State == kmsg.TransactionStateEmpty || t.Commits() != commit {
		return refuse.With(kerr.InvalidTxnState, "no transaction is open: the state is %v", t.State)
	}
	return nil
}

// Decide gives the open transaction its outcome.
func (t Txn) Decide(commit bool, now int64) Txn {
	t.State, t.Updated = kmsg.TransactionStatePrepareAbort, now
	if commit {
		t.State = kmsg.TransactionStatePrepareCommit
	}
	return t
}

// Fence aborts the open transaction under a new epoch, so that its producer can write no more.
func (t Txn) Fence(now int64) Txn {
	t.Producer.Epoch, t.Previous = min(t.Producer.Epoch, math.MaxInt16-1)+1, NoProducer
	return t.Decide(false, now)
}

// Complete notes that a decided transaction has all its markers.
func (t Txn) Complete(now int64) Txn {
	commits := t.Commits()
	t.State, t.Partitions, t.Updated = kmsg.TransactionStateCompleteAbort, nil, now
	if commits {
		t.State = kmsg.TransactionStateCompleteCommit
	}
	return t
}

// TimedOut reports whether the open transaction has outlived its timeout.
func (t Txn) TimedOut(now int64) bool { return t.Ongoing() && now-t.Started > int64(t.Timeout) }

// Expired reports whether the id has been idle long enough to be forgotten.
func (t Txn) Expired(expiry time.Duration, now int64) bool {
	return !t.Ongoing() && !t.Decided() && now-t.Updated >= expiry.Milliseconds()
}
