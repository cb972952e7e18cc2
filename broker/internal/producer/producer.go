// Package producer tracks one partition's idempotent producers and transactions. It does no I/O:
// the state follows from the batches in the log.
package producer

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
)

// rememberedBatches matches the requests that an idempotent producer may have in flight.
const rememberedBatches = 5

// State is stored in the manifest. The zero value is that of an empty log.
type State struct {
	Producers map[int64]Producer `json:"producers,omitempty"`
	// Open holds the first offset of each open transaction, by producer id.
	Open map[int64]int64 `json:"open,omitempty"`
	// Aborted is in marker order. Its elements never change, so readers may keep the slice.
	Aborted AbortedList `json:"aborted,omitempty"`

	// ending holds the transactions whose markers may not be durable yet, in marker order.
	ending []span
}

// Producer is what is remembered of one producer id.
type Producer struct {
	Epoch int16 `json:"epoch"`
	// Seen is the broker's time at the last write, in milliseconds.
	Seen   int64     `json:"seen"`
	Recent []Written `json:"recent,omitempty"`
}

// Written says where a batch went, so that a retry gets the same answer.
type Written struct {
	FirstSequence int32 `json:"first"`
	LastSequence  int32 `json:"last"`
	Offset        int64 `json:"offset"`
	Timestamp     int64 `json:"timestamp"`
}

// Aborted is a transaction that read_committed consumers must skip.
type Aborted struct {
	ProducerID int64 `json:"producer"`
	First      int64 `json:"first"`
	Marker     int64 `json:"marker"`
	// Stable is an offset below which no later-ending transaction starts.
	Stable int64 `json:"stable"`
}

type span struct{ first, marker int64 }

// LastSequence returns the last sequence written in the present epoch, or -1.
func (p Producer) LastSequence() int32 {
	if len(p.Recent) == 0 {
		return -1
	}
	return p.Recent[len(p.Recent)-1].LastSequence
}

// Check says whether b may be appended. For a retry it returns where the original went.
func (s *State) Check(b batch.Batch) (original *Written, err error) {
	id := b.ProducerID()
	known, ok := s.Producers[id]
	if !ok {
		return nil, nil // no producer, or one that expired: any sequence starts it anew
	}
	if b.BaseSequence() < 0 {
		return nil, nil // the broker's own, for which the coordinator has checked the epoch
	}
	if b.ProducerEpoch() < known.Epoch {
		return nil, refuse.With(kerr.InvalidProducerEpoch, "producer %d has epoch %d, and epoch %d has written since", id, b.ProducerEpoch(), known.Epoch)
	}
	var expected int32
	if b.ProducerEpoch() == known.Epoch {
		for _, written := range known.Recent {
			if written.FirstSequence == b.BaseSequence() && written.LastSequence == b.LastSequence() {
				return new(written), nil
			}
		}
		expected = (known.LastSequence() + 1) & math.MaxInt32
	}
	if b.BaseSequence() != expected {
		return nil, refuse.With(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, and %d is next", id, b.BaseSequence(), expected)
	}
	if _, open := s.Open[id]; open && !b.IsTransactional() {
		return nil, refuse.With(kerr.InvalidTxnState, "producer %d wrote outside its open transaction", id)
	}
	return nil, nil
}

// Apply notes a batch that has been placed in the log.
func (s *State) Apply(b batch.Batch, nowMillis int64) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	if s.Producers == nil {
		s.Producers = map[int64]Producer{}
	}
	p := s.Producers[id]
	if b.ProducerEpoch() > p.Epoch {
		p = Producer{Epoch: b.ProducerEpoch()}
	}
	p.Seen = nowMillis
	if b.BaseSequence() >= 0 {
		p.Recent = slices.Delete(p.Recent, 0, max(0, len(p.Recent)+1-rememberedBatches))
		p.Recent = append(p.Recent, Written{b.BaseSequence(), b.LastSequence(), b.BaseOffset(), b.MaxTimestamp()})
	}
	s.Producers[id] = p
	if b.IsTransactional() {
		s.applyToTransaction(b)
	}
}

func (s *State) applyToTransaction(b batch.Batch) {
	id := b.ProducerID()
	first, open := s.Open[id]
	switch {
	case !b.IsMarker() && !open:
		if s.Open == nil {
			s.Open = map[int64]int64{}
		}
		s.Open[id] = b.BaseOffset()
	case b.IsMarker() && open:
		delete(s.Open, id)
		s.ending = append(s.ending, span{first, b.BaseOffset()})
		if !b.Commits() {
			s.Aborted = append(s.Aborted, Aborted{id, first, b.BaseOffset(), s.firstOpen(b.NextOffset())})
		}
	}
}

func (s *State) firstOpen(limit int64) int64 {
	for _, first := range s.Open {
		limit = min(limit, first)
	}
	return limit
}

// Stabilize returns the last stable offset, given that all below highWatermark is durable.
func (s *State) Stabilize(highWatermark int64) int64 {
	s.ending = slices.DeleteFunc(s.ending, func(txn span) bool { return txn.marker < highWatermark })
	stable := s.firstOpen(highWatermark)
	for _, txn := range s.ending {
		stable = min(stable, txn.first)
	}
	return stable
}

// Expire forgets the producers last seen before the given time, unless they have an open transaction.
// It returns when the next to expire was last seen, or math.MaxInt64 if there is none.
func (s *State) Expire(beforeMillis int64) (oldest int64) {
	oldest = math.MaxInt64
	for id, p := range s.Producers {
		switch _, open := s.Open[id]; {
		case open:
		case p.Seen < beforeMillis:
			delete(s.Producers, id)
		default:
			oldest = min(oldest, p.Seen)
		}
	}
	return oldest
}

// IsNew reports whether b comes from a producer that the partition does not remember.
func (s *State) IsNew(b batch.Batch) bool {
	if b.ProducerID() < 0 {
		return false
	}
	_, known := s.Producers[b.ProducerID()]
	return !known
}

// Clone returns a copy that later batches do not change.
func (s *State) Clone() State {
	producers := maps.Clone(s.Producers)
	for id, p := range producers {
		p.Recent = slices.Clone(p.Recent)
		producers[id] = p
	}
	return State{Producers: producers, Open: maps.Clone(s.Open), Aborted: slices.Clip(s.Aborted)}
}

// AbortedList is a partition's aborted transactions in marker order.
type AbortedList []Aborted

// Overlapping returns the transactions that touch the offsets from first up to, and not including, next.
func (l AbortedList) Overlapping(first, next int64) []Aborted {
	var found []Aborted
	for _, txn := range l[sort.Search(len(l), func(i int) bool { return l[i].Marker >= first }):] {
		if txn.First < next {
			found = append(found, txn)
		}
		if txn.Stable >= next {
			break
		}
	}
	return found
}

// Covers reports whether b holds records of an aborted transaction.
func (l AbortedList) Covers(b batch.Batch) bool {
	return b.IsTransactional() && !b.IsMarker() && slices.ContainsFunc(l.Overlapping(b.BaseOffset(), b.NextOffset()),
		func(txn Aborted) bool { return txn.ProducerID == b.ProducerID() })
}

// Without returns a new list of the transactions whose markers are not gone.
func (l AbortedList) Without(gone func(marker int64) bool) AbortedList {
	return slices.DeleteFunc(slices.Clone(l), func(txn Aborted) bool { return gone(txn.Marker) })
}
