package timeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// Held is the commit that a group had on one partition at some time.
type Held struct {
	cluster.Commit
	TopicID [16]byte // zero if the source does not have it
	// At is when it was committed, or first seen by a source that samples.
	At time.Time
	// Certain is false if a later commit may have replaced it by then, unrecorded.
	Certain bool
	// RemovedAt is the first time after that at which the partition lost its commit, if any.
	RemovedAt time.Time
	// RenewedAt is the last time after that at which it may have begun on a new topic of the name, if any.
	RenewedAt time.Time
}

// Position is where a group stood at some time, as far as one source knows.
type Position struct {
	Group    string
	Time     time.Time
	Coverage Coverage

	partitions map[cluster.Partition]*partitionPast
	// lastHeld precedes the latest run of removals, and removedAt ends it.
	lastHeld, removedAt time.Time
}

// partitionPast is what the records of one partition say about the time in question.
type partitionPast struct {
	first    time.Time // of its first record
	held     Held
	has      bool
	passed   bool      // a record after the time was seen
	next     *doubt    // the first of them
	doubt    *doubt    // those that may have come before the time
	nextMade time.Time // the first commit after the time
	topicID  [16]byte  // of the latest commit
	removed  bool      // by the latest record
}

// doubt sums up records that may or may not have been in force.
type doubt struct {
	Span
	differs, lower bool
}

// PositionsAt asks a source where groups stood at a time.
func PositionsAt(ctx context.Context, source Source, groups []string, t time.Time) map[string]cluster.Result[*Position] {
	positions := make(map[string]*Position, len(groups))
	for _, group := range groups {
		positions[group] = NewPosition(group, t)
	}
	covered := source.Replay(ctx, groups, func(r *Record) {
		if p := positions[r.Group]; p != nil {
			p.Add(r)
		}
	})
	out := make(map[string]cluster.Result[*Position], len(groups))
	for group, p := range positions {
		got, answered := covered[group]
		switch {
		case !answered:
			out[group] = cluster.Result[*Position]{Err: fmt.Errorf("the history has no answer for group %q", group)}
		case got.Err != nil:
			out[group] = cluster.Result[*Position]{Err: got.Err}
		default:
			p.Coverage = got.Value
			out[group] = cluster.Result[*Position]{Value: p}
		}
	}
	return out
}

// NewPosition starts a fold. Add the group's records, oldest first, and then set Coverage.
// Its memory grows with the group's partitions, not with its history.
func NewPosition(group string, t time.Time) *Position {
	return &Position{Group: group, Time: t, partitions: map[cluster.Partition]*partitionPast{}}
}

// Add takes the next record.
func (p *Position) Add(r *Record) {
	if r.Fact != Committed && r.Fact != Removed {
		return
	}
	past := p.partitions[r.Commit.Partition]
	if past == nil {
		past = &partitionPast{first: r.At}
		p.partitions[r.Commit.Partition] = past
	}
	if past.passed || r.At.After(p.Time) {
		past.addLater(r, p.Time)
		return
	}
	if r.Fact == Removed {
		if r.At.Sub(p.removedAt) > burst {
			p.lastHeld = r.before()
		}
		p.removedAt = r.At
	}
	past.held, past.has = Held{Commit: r.Commit, TopicID: r.TopicID, At: r.At}, r.Fact == Committed
}

func (past *partitionPast) addLater(r *Record, t time.Time) {
	committed := r.Fact == Committed
	if !committed && past.held.RemovedAt.IsZero() {
		past.held.RemovedAt = r.At
	}
	if !past.passed {
		past.topicID = past.held.TopicID
	}
	// With no topic ids, any removal may have been the topic's.
	if committed && (otherTopic(past.topicID, r.TopicID) || past.removed && (past.topicID == [16]byte{} || r.TopicID == [16]byte{})) {
		past.held.RenewedAt = r.At
	}
	if past.removed = !committed; committed {
		past.topicID = r.TopicID
	}
	if committed && past.nextMade.IsZero() {
		past.nextMade = r.At
	}
	past.weigh(r, t)
}

// weigh notes a later record that may after all have come before the time.
func (past *partitionPast) weigh(r *Record, t time.Time) {
	committed := r.Fact == Committed
	doubtful := !r.At.After(t) || !r.Since.IsZero() && r.Since.Before(t)
	if past.passed && !doubtful {
		return
	}
	d := doubt{
		Span:    Span{From: r.before(), Until: r.At},
		differs: committed != past.has || committed && (r.Commit != past.held.Commit || r.TopicID != past.held.TopicID),
		lower:   committed && !t.Equal(r.Sampled) && (!past.has || r.Commit.Offset < past.held.Offset),
	}
	if !past.passed {
		past.passed, past.next = true, new(d)
	}
	switch was := past.doubt; {
	case !doubtful:
	case was == nil:
		past.doubt = new(d)
	default:
		was.Until, was.differs, was.lower = later(was.Until, d.Until), was.differs || d.differs, was.lower || d.lower
	}
}

// Unreachable says that a history does not reach back to a time.
type Unreachable struct {
	Group, Source  string
	Time, Earliest time.Time
}

func (e *Unreachable) Error() string {
	return fmt.Sprintf("%s does not reach back to %s for group %q: the earliest time that it knows is %s",
		e.Source, Stamp(e.Time), e.Group, Stamp(e.Earliest))
}

// Ambiguous says that the last commit known at a time may lie past the true one, so that
// going back to it could skip records.
type Ambiguous struct {
	Group, Source string
	Partition     cluster.Partition
	Between       Span
}

func (e *Ambiguous) Error() string {
	return fmt.Sprintf("%s cannot tell where group %q stood on %s: its commit there began or went back at some time between %s and %s, so ask for one of those",
		e.Source, e.Group, e.Partition, Stamp(e.Between.From), Stamp(e.Between.Until))
}

// All returns every commit that the group had, in partition order. Its error is an
// *Unreachable or an *Ambiguous.
func (p *Position) All() ([]Held, error) {
	if earliest := p.Earliest(); p.Time.Before(earliest) {
		return nil, p.unreachable(earliest)
	}
	return p.On(slices.SortedFunc(maps.Keys(p.partitions), cluster.Partition.Compare))
}

// On returns the commits on some partitions, and leaves out those that had none.
func (p *Position) On(partitions []cluster.Partition) ([]Held, error) {
	var earliest time.Time
	for _, partition := range partitions {
		earliest = later(earliest, p.knownFrom(p.partitions[partition]))
	}
	if p.Time.Before(earliest) {
		return nil, p.unreachable(earliest)
	}
	gap, inGap := p.gap()
	var commits []Held
	for _, partition := range partitions {
		past := p.partitions[partition]
		if past == nil {
			continue
		}
		d := past.doubt
		if d == nil && inGap && past.next != nil && !past.next.Until.After(gap.Until) {
			d = &doubt{Span: gap, differs: past.next.differs, lower: past.next.lower}
		}
		if d != nil && d.lower {
			return nil, &Ambiguous{Group: p.Group, Source: p.Coverage.Source, Partition: partition, Between: d.Span}
		}
		if past.has {
			held := past.held
			held.Certain = !inGap && (d == nil || !d.differs)
			commits = append(commits, held)
		}
	}
	return commits, nil
}

// Earliest is the first time for which All has an answer. It is zero if the history is whole.
func (p *Position) Earliest() time.Time {
	c := p.Coverage
	if !c.Compacted {
		return c.From
	}
	earliest := c.Listed
	for _, past := range p.partitions {
		earliest = later(earliest, p.knownFrom(past))
	}
	return earliest
}

// FirstCommit is the time of the first commit after the time in question, or zero.
func (p *Position) FirstCommit() (first time.Time) {
	for _, past := range p.partitions {
		if !past.nextMade.IsZero() && (first.IsZero() || past.nextMade.Before(first)) {
			first = past.nextMade
		}
	}
	return first
}

// LastHeld is the last time, before the one in question, at which the group certainly had the
// commits that were removed last. It is zero if none was removed.
func (p *Position) LastHeld() time.Time { return p.lastHeld }

// knownFrom is the first time for which a partition's commit, or its lack of one, is known.
func (p *Position) knownFrom(past *partitionPast) time.Time {
	switch c := p.Coverage; {
	case !c.Compacted:
		return c.From
	case past == nil:
		return c.Listed
	case past.first.Before(c.From):
		return past.first
	default:
		return c.From
	}
}

// gap returns the unrecorded span that holds the time, if any does.
func (p *Position) gap() (Span, bool) {
	for _, gap := range p.Coverage.Gaps {
		if p.Time.After(gap.From) && p.Time.Before(gap.Until) {
			return gap, true
		}
	}
	return Span{From: p.Coverage.Until, Until: p.Time}, p.Time.After(p.Coverage.Until)
}

func (p *Position) unreachable(earliest time.Time) error {
	return &Unreachable{Group: p.Group, Source: p.Coverage.Source, Time: p.Time, Earliest: earliest}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// otherTopic reports whether two topic ids are both known, and differ.
func otherTopic(a, b [16]byte) bool { return a != b && a != [16]byte{} && b != [16]byte{} }
