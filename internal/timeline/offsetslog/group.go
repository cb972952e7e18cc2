package offsetslog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// groupLog turns one group's records, in the order of their effect, into its history.
type groupLog struct {
	name  string
	visit func(*timeline.Record)
	out   timeline.Record // reused, to save an allocation a record
	err   error

	latest     time.Time
	wholeFrom  time.Time                   // if later than its partition's
	written    map[cluster.Partition]int64 // the offset of the record in force
	expected   []cluster.Commit            // what the coordinator has now
	topicNames func() map[[16]byte]string

	members  map[string]*member
	classic  bool
	changed  time.Time // when the members changed, if that is not yet passed on
	orphaned []cluster.Partition
	unknown  bool // some of the orphaned partitions are not known
}

type member struct {
	timeline.Member
	assigned []cluster.Partition  // in a classic group
	held     map[[16]byte][]int32 // in a KIP-848 group
	known    bool                 // one of the two tells its partitions
}

func newGroupLog(name string, visit func(*timeline.Record)) *groupLog {
	return &groupLog{
		name: name, visit: visit,
		written: map[cluster.Partition]int64{}, members: map[string]*member{},
	}
}

func (g *groupLog) expect(commits []cluster.Commit) { g.expected = commits }

// decode fails the group for a commit that cannot be read, which may be the one in force.
func (g *groupLog) decode(r *kgo.Record) (cluster.GroupRecord, bool) {
	decoded, err := cluster.DecodeGroupRecord(r.Key, r.Value)
	if err != nil && decoded.Kind == cluster.CommitRecord && g.err == nil {
		g.err = fmt.Errorf("offset %d: %w", r.Offset, err)
	}
	return decoded, err == nil
}

func (g *groupLog) apply(r *cluster.GroupRecord, offset int64, stamp time.Time) {
	// One change of members takes several records, which are written together.
	if r.Kind == cluster.CommitRecord || !stamp.Equal(g.changed) {
		g.flushMembers()
	}
	switch r.Kind {
	case cluster.CommitRecord:
		g.applyCommit(r, offset, stamp)
	case cluster.ClassicRecord:
		g.applyClassic(r, stamp)
	case cluster.EpochRecord:
		if len(g.members) > 0 {
			g.changed = stamp
		}
	case cluster.MemberRecord:
		g.applyMember(r, stamp)
	case cluster.AssignmentRecord:
		if m := g.members[r.Member.ID]; m != nil && !r.Deleted {
			m.held, m.known = r.Held, true
		}
	}
}

func (g *groupLog) applyCommit(r *cluster.GroupRecord, offset int64, stamp time.Time) {
	p := r.Commit.Partition
	if g.written[p] > offset {
		return // A transaction never overrides a commit that was made while it was open.
	}
	g.written[p] = offset
	g.out = timeline.Record{Fact: timeline.Committed, Commit: r.Commit, TopicID: r.TopicID, ExpiresAt: r.Stored.ExpiresAt}
	if r.Deleted || r.Commit.Offset < 0 { // Clients take a negative offset for no commit.
		g.out = timeline.Record{Fact: timeline.Removed, Commit: cluster.Commit{Partition: p}}
	}
	g.emit(stamp)
}

func (g *groupLog) applyClassic(r *cluster.GroupRecord, stamp time.Time) {
	if r.Deleted && !g.classic {
		return
	}
	before := g.members
	g.members = make(map[string]*member, len(r.Members))
	for _, m := range r.Members {
		g.members[m.ID] = &member{Member: timeline.Member{ID: m.ID, ClientID: m.ClientID, Host: m.Host}, assigned: m.Assigned, known: !m.Opaque}
	}
	for id, m := range before {
		if g.members[id] == nil {
			g.orphan(m)
		}
	}
	g.classic, g.changed = r.Joined || len(r.Members) > 0, stamp
}

func (g *groupLog) applyMember(r *cluster.GroupRecord, stamp time.Time) {
	switch m := g.members[r.Member.ID]; {
	case r.Deleted && m != nil:
		g.orphan(m)
		delete(g.members, m.ID)
	case r.Deleted:
		g.unknown = true
	case m == nil:
		g.members[r.Member.ID] = &member{Member: timeline.Member{ID: r.Member.ID, ClientID: r.Member.ClientID, Host: r.Member.Host}}
	default:
		return
	}
	g.classic, g.changed = false, stamp
}

func (g *groupLog) orphan(m *member) {
	g.orphaned, g.unknown = append(g.orphaned, m.assigned...), g.unknown || !m.known
	for id, numbers := range m.held {
		var topic string
		if g.topicNames != nil {
			topic = g.topicNames()[id]
		}
		g.unknown = g.unknown || topic == ""
		for _, n := range numbers {
			g.orphaned = append(g.orphaned, cluster.Partition{Topic: topic, ID: n})
		}
	}
}

func (g *groupLog) flushMembers() {
	if g.changed.IsZero() {
		return
	}
	g.out = timeline.Record{Fact: timeline.Settled, Classic: g.classic}
	for m := range maps.Values(g.members) {
		g.out.Members = append(g.out.Members, m.Member)
	}
	slices.SortFunc(g.out.Members, func(a, b timeline.Member) int { return cmp.Compare(a.ID, b.ID) })
	if !g.unknown {
		g.out.Orphaned = append([]cluster.Partition{}, g.orphaned...)
	}
	g.emit(g.changed)
	g.changed, g.orphaned, g.unknown = time.Time{}, nil, false
}

// emit keeps time from running backwards, as it can when a coordinator moves or its clock
// is set. A record that is stamped before an earlier one came at some time between the two.
func (g *groupLog) emit(stamp time.Time) {
	g.out.Group, g.out.At, g.out.Since = g.name, stamp, stamp
	if stamp.Before(g.latest) {
		g.out.At, g.out.Since = g.latest, stamp.Add(-time.Millisecond)
	}
	g.latest = g.out.At
	g.visit(&g.out)
}
