// Package group is the state machine of one consumer group and its committed
// offsets, for the classic protocol and for KIP-848. It does no I/O and reads no
// clock.
//
// An operation leaves the group as it was, but for renewing a member's session,
// and returns a Change. The caller writes the change's records and then applies
// it; if the write fails, it drops the change. Timers are data: the caller asks
// for the Deadline and calls Expire when it has come.
package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/assign"
	"example.com/tidemark/broker/internal/group/record"
)

// NoProducer stands for the producer id of a record outside any transaction.
const NoProducer int64 = -1

// Topic is a topic that exists.
type Topic = assign.Topic

// Topics looks up the broker's topics.
type Topics interface {
	ByName(name string) (Topic, bool)
	ByID(id [16]byte) (Topic, bool)
	All() []Topic
}

// Env is what all groups share.
type Env struct {
	Settings Settings
	Topics   Topics
	// TopicsVersion is above zero, and grows after every change to the topics.
	TopicsVersion func() int64
	// Random makes member ids.
	Random func() [16]byte
}

// Client is the sender of a request.
type Client struct {
	ID   string
	Host string // as Kafka shows it: "/127.0.0.1"
}

// Ticket stands for a request that may be answered by a later operation. Zero is no request.
type Ticket uint64

// Answer is the reply to a JoinGroup or SyncGroup request.
type Answer struct {
	Ticket   Ticket
	Response kmsg.Response
}

// Expulsion is a member that a timer removed.
type Expulsion struct {
	Member, Reason string
}

// Change is the outcome of an operation.
type Change struct {
	Records  []record.Record // to write as one batch
	Answers  []Answer        // to send once the records are durable
	Expelled []Expulsion

	roster *roster // replaces the group's, unless nil
}

// roster is the members of a group, under the one protocol that they speak.
// Both fields are nil if the group does not exist.
type roster struct {
	classic  *classic
	consumer *consumer
}

// Group is the state kept for one group id.
type Group struct {
	id  string
	env *Env
	roster
	offsets offsets
}

// New returns a group that does not exist yet.
func New(id string, env *Env) *Group { return &Group{id: id, env: env} }

// ID returns the group's name.
func (g *Group) ID() string { return g.id }

// Exists reports whether clients can see the group.
func (g *Group) Exists() bool { return g.roster != roster{} }

// Creates reports whether applying c would bring the group into being.
func (g *Group) Creates(c Change) bool {
	return !g.Exists() && c.roster != nil && *c.roster != roster{}
}

// Apply makes a change whose first record was written at position, in a
// transaction of producer unless that is NoProducer.
func (g *Group) Apply(c Change, position, producer int64) {
	for i, r := range c.Records {
		if r.Key.Kind == record.KindOffset {
			g.offsets.apply(r, position+int64(i), producer)
		}
	}
	if c.roster != nil {
		g.roster = *c.roster
	}
}

// Replay takes one of the group's records from the log. A record sets the state
// of its own key and depends on no other, so compaction cannot change the result.
func (g *Group) Replay(r record.Record, position, producer int64) {
	switch r.Key.Kind {
	case record.KindOffset:
		g.offsets.apply(r, position, producer)
	case record.KindClassic:
		g.classic = nil
		if v, ok := r.Value.(*kmsg.GroupMetadataValue); ok {
			g.classic = classicFrom(v)
		}
	default:
		if g.consumer == nil {
			g.consumer = newConsumer()
		}
		g.consumer.apply(r)
	}
}

// Resume ends a replay. Every member gets a whole session timeout to send a heartbeat.
func (g *Group) Resume(now time.Time) {
	g.offsets.learnTopicIDs(g.env.Topics)
	if g.consumer != nil && g.consumer.epoch == nil {
		g.consumer = nil
	}
	switch {
	case g.consumer != nil:
		g.classic = nil
		g.consumer.resume(now, g.env.Settings)
	case g.classic != nil:
		s := g.editClassic(now)
		s.resume()
		g.classic = s.classic
	case !g.offsets.empty():
		g.classic = newClassic(now)
	}
}

// Deadline returns when Expire has work to do, or the zero time.
func (g *Group) Deadline() time.Time {
	switch {
	case g.classic != nil:
		return g.classic.deadline()
	case g.consumer != nil:
		return g.consumer.deadline()
	}
	return time.Time{}
}

// Expire acts on the session and rebalance timeouts that have passed.
func (g *Group) Expire(now time.Time) Change {
	switch {
	case g.classic != nil:
		s := g.editClassic(now)
		s.expire()
		return s.change
	case g.consumer != nil:
		s := g.editConsumer(now)
		s.expire()
		return s.change
	}
	return Change{}
}

// Delete removes an empty group and its offsets.
func (g *Group) Delete() (Change, *kerr.Error) {
	switch {
	case !g.Exists():
		return Change{}, kerr.GroupIDNotFound
	case g.state() != stateEmpty:
		return Change{}, kerr.NonEmptyGroup
	}
	records := g.offsetTombstones(func(string, int32, commit) bool { return true })
	return Change{Records: append(records, g.rosterTombstones()...), roster: &roster{}}, nil
}

// rosterTombstones erases the records of a group that has no members.
func (g *Group) rosterTombstones() []record.Record {
	switch {
	case g.classic != nil:
		return []record.Record{{Key: g.key(record.KindClassic, "")}}
	case g.consumer != nil:
		return []record.Record{{Key: g.key(record.KindTargetEpoch, "")}, {Key: g.key(record.KindEpoch, "")}}
	}
	return nil
}

func (g *Group) key(kind record.Kind, name string) record.Key {
	return record.Key{Kind: kind, Group: g.id, Name: name}
}

// Code returns the number of err on the wire, which is 0 for nil.
func Code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

// Earlier returns the earlier of two deadlines, where the zero time is never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Passed reports whether a deadline is set and has come.
func Passed(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// nullable turns the empty string into Kafka's null.
func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
