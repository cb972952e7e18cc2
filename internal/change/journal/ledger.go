package journal

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/text"
)

const (
	// maxLedger bounds the records that are held: about a million changed partitions.
	maxLedger = 256 << 20
	// maxFaults bounds the bad records that are reported one by one.
	maxFaults = 20
	// MaxLease is the longest that an entry with no outcome keeps others from its group.
	MaxLease = 5 * time.Minute
)

var errLedgerFull = fmt.Errorf("it holds more than %s of entries: set its retention.bytes below that", text.Bytes(maxLedger))

// ledger is what a topic's records add up to. It does no I/O, so that all who read the
// same records agree on each id, and on who came first.
type ledger struct {
	clusterID string
	topicID   [16]byte
	// start and next bound the offsets that have been read.
	start, next int64

	entries []*posted
	byToken map[string]*posted
	byID    map[int]*posted
	byGroup map[string][]*posted
	parts   map[string][][]Partition // by token, until their change comes
	batches map[string]int           // by command
	seen    map[[sha256.Size]byte]bool
	size    int

	faults     []error
	moreFaults int
}

// posted is an entry with its place in the topic.
type posted struct {
	Entry
	offset      int64
	at          time.Time // by the broker's clock
	lease       time.Duration
	concludedAt int64 // the offset of its outcome, or 0
}

func newLedger(clusterID string, topicID [16]byte, start int64) *ledger {
	return &ledger{
		clusterID: clusterID, topicID: topicID, start: start, next: start,
		byToken: map[string]*posted{}, byID: map[int]*posted{}, byGroup: map[string][]*posted{},
		parts: map[string][][]Partition{}, batches: map[string]int{}, seen: map[[sha256.Size]byte]bool{},
	}
}

// idAt numbers an entry by its offset, which no two machines can both get. The count starts
// at 10 to 999 million, by the topic's identity: above any machine's own ids, and most likely
// apart from those of another cluster's topic, or of one that was deleted.
func (l *ledger) idAt(offset int64) int {
	series := 10 + crc32.ChecksumIEEE(append(l.topicID[:], l.clusterID...))%990
	return int(series)*1_000_000 + int(offset)
}

func (l *ledger) expired() IDRange {
	if l.start == 0 {
		return IDRange{}
	}
	return IDRange{l.idAt(0), l.idAt(l.start)}
}

// add takes in the next record. A bad one is noted and changes nothing else.
func (l *ledger) add(r *kgo.Record) error {
	l.next = r.Offset + 1
	digest := sha256.Sum256(r.Value)
	if l.seen[digest] { // A producer that gets no answer sends it again.
		return nil
	}
	if err := l.accept(r); err != nil {
		l.passOver(r.Offset, err)
		return nil
	}
	l.seen[digest] = true
	if l.size += len(r.Value); l.size > maxLedger {
		return errLedgerFull
	}
	return nil
}

func (l *ledger) passOver(offset int64, why error) {
	if len(l.faults) == maxFaults {
		l.faults, l.moreFaults = l.faults[1:], l.moreFaults+1
	}
	l.faults = append(l.faults, fmt.Errorf("passed over the record at offset %d of %s: %w", offset, TopicName, why))
}

func (l *ledger) accept(raw *kgo.Record) error {
	r, err := decodeRecord(raw.Value)
	switch {
	case err != nil:
		return err
	case raw.Attrs.IsTransactional():
		return errors.New("it was written in a transaction, which Tidemark never does")
	case r.Kind == kindOutcome:
		return l.conclude(r, raw.Offset)
	case l.byToken[r.Token] != nil:
		return fmt.Errorf("it would alter change %d", l.byToken[r.Token].ID)
	case r.Part != len(l.parts[r.Token]):
		return errors.New("it is out of order, or an earlier part of its entry is missing")
	case r.Kind == kindPartitions:
		l.parts[r.Token] = append(l.parts[r.Token], r.Partitions)
		return nil
	}
	return l.post(r, raw)
}

func (l *ledger) post(r record, raw *kgo.Record) error {
	p := &posted{
		Entry: r.Change.entry(), offset: raw.Offset, at: raw.Timestamp,
		lease: time.Duration(min(max(r.Change.LeaseMillis, 0), MaxLease.Milliseconds())) * time.Millisecond,
	}
	p.ID, p.Token, p.Partitions = l.idAt(raw.Offset), r.Token, slices.Concat(append(l.parts[r.Token], r.Partitions)...)
	delete(l.parts, r.Token)
	if err := l.check(p.Entry); err != nil {
		return err
	}
	for i := range p.Partitions {
		p.Partitions[i].Status = Unknown
	}
	p.Batch = cmp.Or(l.batches[r.Change.Command], p.ID)
	l.batches[r.Change.Command] = p.Batch
	l.entries, l.byToken[p.Token], l.byID[p.ID] = append(l.entries, p), p, p
	l.byGroup[string(p.Group)] = append(l.byGroup[string(p.Group)], p)
	return nil
}

func (l *ledger) check(e Entry) error {
	if e.ClusterID != l.clusterID {
		return fmt.Errorf("it is about another cluster, %.40q", e.ClusterID)
	}
	if undone := l.byID[e.Undoes]; e.Undoes != 0 && !l.expired().Has(e.Undoes) && (undone == nil || undone.Group != e.Group) {
		return fmt.Errorf("it undoes change %d, which is no earlier change to its group", e.Undoes)
	}
	for i := 1; i < len(e.Partitions); i++ {
		if a, b := e.Partitions[i-1], e.Partitions[i]; cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition)) >= 0 {
			return errors.New("its partitions are repeated or out of order")
		}
	}
	return nil
}

func (l *ledger) conclude(r record, offset int64) error {
	p := l.byToken[r.Token]
	switch {
	case p == nil && l.start > 0: // Retention took its change.
		return nil
	case p == nil:
		return errors.New("it is the outcome of no earlier change")
	case p.concludedAt != 0:
		return fmt.Errorf("change %d already has an outcome", p.ID)
	case len(r.Outcome.Partitions) != len(p.Partitions):
		return fmt.Errorf("it does not fit the partitions of change %d", p.ID)
	}
	p.Status, p.Unanswered, p.concludedAt = r.Outcome.Status, r.Outcome.Unanswered, offset
	p.Partitions = slices.Clone(p.Partitions) // An earlier History may still be in use.
	for i := range p.Partitions {
		p.Partitions[i].Status = statusOfLetter[r.Outcome.Partitions[i]]
	}
	return nil
}

func (l *ledger) history() History {
	h := History{Entries: make([]Entry, len(l.entries)), PassedOver: slices.Clone(l.faults), Expired: l.expired()}
	for i, p := range l.entries {
		h.Entries[i] = p.Entry
	}
	if l.moreFaults > 0 {
		h.PassedOver = append(h.PassedOver, fmt.Errorf("passed over %s of %s", text.Plural(l.moreFaults, "earlier record"), TopicName))
	}
	return h
}

// Rival is an earlier change to the same group that may have been under way at the same time.
type Rival struct {
	Entry
	// Left is how much longer it may write. It is 0 once it has an outcome.
	Left time.Duration
}

// rivals returns the entries before mine that were not over at an offset.
func (l *ledger) rivals(mine *posted, since int64) (rivals []Rival) {
	for _, p := range l.byGroup[string(mine.Group)] {
		switch age := mine.at.Sub(p.at); {
		case p.offset >= mine.offset || p.Status == Failed:
		case p.concludedAt == 0 && age.Abs() < p.lease:
			rivals = append(rivals, Rival{p.Entry, p.lease - age})
		case max(p.offset, p.concludedAt) >= since:
			rivals = append(rivals, Rival{Entry: p.Entry})
		}
	}
	return rivals
}
