package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
)

const (
	// burst is the longest pause within one act, such as a reset that took several requests.
	burst = 500 * time.Millisecond
	// MostEvents is the number of events that an EventFinder keeps.
	MostEvents = 1000
	// mostRanges bounds the partitions of all those events together.
	mostRanges = 250_000
)

// EventFinder finds rewinds, jumps, deletions, expiries and rebalances in the records of any
// number of groups. It keeps the newest that are not before Since. Add the records, each
// group's oldest first, and then call Events.
type EventFinder struct {
	Since time.Time

	groups  map[string]*groupTrail
	found   []*finding
	ranges  int
	dropped int
}

// Facts is what a group's records do not tell.
type Facts struct {
	// OffsetRetention returns how long the broker keeps commits, or 0 if that is not known.
	OffsetRetention func() time.Duration
	// Ends returns the ends that the logs had at a time, where they are known.
	Ends func(partitions []cluster.Partition, at time.Time) map[cluster.Partition]int64
	// TopicGone reports whether the topic that had this id, which may be zero, was deleted.
	TopicGone func(topic string, id [16]byte) bool
}

// finding is an event that has yet to be completed with Facts.
type finding struct {
	Moment
	kind   Kind
	ranges []Range

	topicIDs      map[string][16]byte // for a removal of commits that are known
	idle          time.Duration       // and the least time for which its commits had aged
	before, after []Member            // for a rebalance
}

// groupTrail is where one group stands, and the act that is under way.
type groupTrail struct {
	commits map[cluster.Partition]*lastCommit

	members    []Member
	hadMembers bool
	emptied    time.Time // of a classic group

	act                    int // counts the acts
	actedAt                time.Time
	back, forward, removal *finding
	forgotten              *finding // a removal of commits that the history lacks
	unjoined               unjoinedRun
}

type lastCommit struct {
	offset        int64
	topicID       [16]byte
	at, expiresAt time.Time
	act           int
}

// Add takes the next record.
func (f *EventFinder) Add(r *Record) {
	g := f.groups[r.Group]
	if g == nil {
		if f.groups == nil {
			f.groups = map[string]*groupTrail{}
		}
		g = &groupTrail{commits: map[cluster.Partition]*lastCommit{}}
		f.groups[r.Group] = g
	}
	last := g.commits[r.Commit.Partition]
	if r.Fact == Settled || r.At.Sub(g.actedAt) > burst || last != nil && last.act == g.act {
		f.endAct(g)
	}
	g.actedAt = r.At
	switch {
	case r.Fact == Settled:
		f.settle(g, r)
	case r.Fact == Committed:
		g.commit(last, r)
	case r.Fact == Removed && last != nil:
		g.remove(last, r)
	case r.Fact == Removed:
		extend(&g.forgotten, Deleted, r, 0, 0)
	}
}

// extend adds a range to the finding of this act, which it starts if need be.
func extend(f **finding, kind Kind, r *Record, from, to int64) {
	if *f == nil {
		*f = &finding{Moment: Moment{Group: r.Group, At: r.At, Before: r.before()}, kind: kind}
	}
	(*f).ranges = append((*f).ranges, NewRange(r.Commit.Partition, from, to))
}

func (g *groupTrail) commit(last *lastCommit, r *Record) {
	// Consumers commit the leader epoch of what they read, and tools that reset have none.
	reading := len(g.members) > 0 || !g.hadMembers && r.Commit.LeaderEpoch >= 0
	switch {
	case last == nil:
		last = &lastCommit{}
		g.commits[r.Commit.Partition] = last
	case otherTopic(last.topicID, r.TopicID):
	case r.Commit.Offset < last.offset:
		extend(&g.back, Rewind, r, last.offset, r.Commit.Offset)
	case r.Commit.Offset > last.offset && !reading:
		extend(&g.forward, Jump, r, last.offset, r.Commit.Offset)
	}
	*last = lastCommit{offset: r.Commit.Offset, topicID: r.TopicID, at: r.At, expiresAt: r.ExpiresAt, act: g.act}
}

func (g *groupTrail) remove(last *lastCommit, r *Record) {
	idle := r.At.Sub(cmp.Or(g.emptied, last.at))
	if !last.expiresAt.IsZero() && !r.At.Before(last.expiresAt) {
		idle = math.MaxInt64 // past any retention
	}
	if extend(&g.removal, Deleted, r, last.offset, last.offset); g.removal.topicIDs == nil {
		g.removal.topicIDs, g.removal.idle = map[string][16]byte{}, idle
	}
	g.removal.topicIDs[r.Commit.Partition.Topic], g.removal.idle = last.topicID, min(g.removal.idle, idle)
	delete(g.commits, r.Commit.Partition)
}

func (f *EventFinder) endAct(g *groupTrail) {
	if g.back != nil || g.removal != nil {
		f.keep(g.unjoined.end()...)
	}
	if g.forward != nil {
		f.keep(g.unjoined.add(g.forward)...)
	}
	f.keep(g.back, g.removal, g.forgotten)
	g.back, g.forward, g.removal, g.forgotten = nil, nil, nil, nil
	g.act++
}

func (f *EventFinder) settle(g *groupTrail, r *Record) {
	before := g.members
	g.members, g.emptied = slices.Clone(r.Members), time.Time{}
	if r.Classic && len(r.Members) == 0 {
		g.emptied, g.hadMembers = r.At, true
	}
	if len(before)+len(r.Members) == 0 {
		return
	}
	f.keep(g.unjoined.end()...)
	g.hadMembers = true
	if r.At.Before(f.Since) {
		return
	}
	found := &finding{Moment: Moment{Group: r.Group, At: r.At}, kind: Rebalance, before: before, after: g.members}
	if len(without(before, g.members)) > 0 {
		found.ranges = g.commitsOn(r.Orphaned)
	}
	f.keep(found)
}

// commitsOn returns an empty range at the commit of each of some partitions, or of all if
// they are nil. It is nil if none has a commit, so that nothing bounds what was read.
func (g *groupTrail) commitsOn(partitions []cluster.Partition) []Range {
	if partitions != nil && len(partitions) == 0 {
		return []Range{}
	}
	var ranges []Range
	if partitions == nil {
		for p, c := range g.commits {
			ranges = append(ranges, NewRange(p, c.offset, c.offset))
		}
	}
	for _, p := range partitions {
		var offset int64 // With no commit, it may have read from the start.
		if c := g.commits[p]; c != nil {
			offset = c.offset
		}
		ranges = append(ranges, NewRange(p, offset, offset))
	}
	return ranges
}

func (f *EventFinder) keep(findings ...*finding) {
	for _, found := range findings {
		if found != nil && !found.At.Before(f.Since) {
			f.found, f.ranges = append(f.found, found), f.ranges+found.weight()
		}
	}
	if len(f.found) > 2*MostEvents || f.ranges > 2*mostRanges {
		f.trim()
	}
}

func (f *finding) weight() int { return len(f.ranges) + len(f.after) }

func (f *EventFinder) trim() {
	slices.SortStableFunc(f.found, func(a, b *finding) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Group, b.Group)) })
	first := 0
	for ; len(f.found)-first > MostEvents || f.ranges > mostRanges && first < len(f.found)-1; first++ {
		f.ranges -= f.found[first].weight()
	}
	f.found, f.dropped = slices.Delete(f.found, 0, first), f.dropped+first
}

// Events returns what was found, newest first, and how many older events it left out.
func (f *EventFinder) Events(facts Facts) (events []Event, leftOut int) {
	for _, g := range f.groups {
		f.endAct(g)
		f.keep(g.unjoined.end()...)
	}
	f.trim()
	for _, found := range slices.Backward(f.found) {
		switch found.kind {
		case Rewind:
			events = append(events, found.Rewind(found.ranges))
		case Jump:
			events = append(events, found.Jump(found.ranges, WithNoMember))
		case Rebalance:
			ranges, known := found.untilEnds(found.ranges, facts)
			if !known {
				ranges = nil
			}
			events = append(events, found.Rebalance(found.before, found.after, ranges))
		default:
			events = append(events, found.removals(facts)...)
		}
	}
	return events, f.dropped
}

// untilEnds stretches empty ranges to the ends of their logs, and reports whether all were known.
func (f *finding) untilEnds(ranges []Range, facts Facts) (_ []Range, known bool) {
	if len(ranges) == 0 {
		return ranges, true
	}
	partitions := make([]cluster.Partition, len(ranges))
	for i, r := range ranges {
		partitions[i] = r.Name()
	}
	ends := facts.Ends(partitions, f.At)
	known = true
	for i, r := range ranges {
		// An end below the commit comes from records whose times are out of order.
		end, ok := ends[r.Name()]
		ranges[i].To, known = max(end, r.From), known && ok && end >= r.From
	}
	return ranges, known
}

// removals tells expiry from deletion, which leave the same records, by the commits' age.
func (f *finding) removals(facts Facts) (events []Event) {
	slices.SortFunc(f.ranges, func(a, b Range) int { return a.Name().Compare(b.Name()) })
	if f.topicIDs == nil {
		return []Event{f.Event(Deleted, nil, fmt.Sprintf("Its commits on %s %s, and this history no longer has them.",
			strings.Join(Topics(f.ranges), ", "), ExpiredOrDeleted))}
	}
	var rest []Range
	for _, topic := range Topics(f.ranges) {
		n := slices.IndexFunc(f.ranges, func(r Range) bool { return r.Topic != topic })
		if n < 0 {
			n = len(f.ranges)
		}
		if facts.TopicGone(topic, f.topicIDs[topic]) {
			events = append(events, f.TopicDeleted(topic, f.ranges[:n:n]))
		} else {
			rest = append(rest, f.ranges[:n]...)
		}
		f.ranges = f.ranges[n:]
	}
	if len(rest) == 0 {
		return events
	}
	kind, how := Deleted, WereDeleted
	switch retention := facts.OffsetRetention(); {
	case retention <= 0:
		how = ExpiredOrDeleted
	case f.idle >= retention-burst:
		kind, how = Expired, DidExpire
	}
	var backlog *int64
	if _, known := f.untilEnds(rest, facts); known {
		backlog = new(Offsets(rest))
	}
	return append(events, f.Dropped(kind, rest, how, backlog))
}
