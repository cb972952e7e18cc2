// Package lag turns what was read from a cluster into figures and verdicts. It
// does no I/O and has no clock.
package lag

import (
	"time"

	"example.com/tidemark/internal/cluster"
)

// NoCommit is the offset of a position that has no commit.
const NoCommit = -1

// Reading is what was read from a cluster.
type Reading struct {
	At     time.Time // just before the commits were read
	Groups []GroupState
	// Gaps say which groups, or which of their offsets, could not be read.
	Gaps []string
	// Notes say why some further figure is not known.
	Notes []string

	// AllGroups is set if no group was left out by name. Absent lists those that were asked for, and do not exist.
	AllGroups bool
	Absent    []string
	// MayLackGroups is set if some broker did not list its groups.
	MayLackGroups bool
	// Unpicked holds the groups that exist, but read none of the chosen topics.
	Unpicked map[string]bool
	// Topics tells of the groups' topics, and of any that they were known to read.
	// It lacks those for which there was no answer.
	Topics map[string]Topic
}

// Topic says whether a topic exists, and which one it is.
type Topic struct {
	Missing bool
	ID      TopicID
}

// TopicID tells a topic from an earlier one of the same name. It is zero before Kafka 2.8.
type TopicID [16]byte

// Differs reports whether the two are known to be different topics.
func (id TopicID) Differs(other TopicID) bool {
	return id != other && id != TopicID{} && other != TopicID{}
}

// Deleted reports whether the topic of a log that was seen earlier is known to be gone.
func (r *Reading) Deleted(log *Log) bool {
	now := r.Topics[log.Topic]
	return now.Missing || now.ID.Differs(log.TopicID)
}

// GroupState is what was read about one group.
type GroupState struct {
	Name         string
	Type, State  string // empty if not known
	ProtocolType string // empty if the group never had a member
	Epoch        int32  // rises with each rebalance; 0 if the group has none
	Members      []Member
	Positions    []Position // by topic and partition
	ReadAt       time.Time  // just before its commits were read

	MembersErr error // the group could not be described
	CommitsErr error // its commits could not be read; it has no positions

	// OffsetRetention is the coordinator's offsets.retention.minutes; 0 if not known.
	OffsetRetention time.Duration
	// Emptied is nil unless the record of a classic group's emptying was read.
	Emptied *cluster.Emptied
	// Recent is nil unless its history was read with this reading.
	Recent *Recent

	arrivals *Arrivals
}

// neverJoined reports whether it is known never to have had a member.
func (g *GroupState) neverJoined() bool {
	return g.MembersErr == nil && g.ProtocolType == "" && len(g.Members) == 0
}

// Member is a member of a group.
type Member struct {
	ID         string       `json:"member_id"`
	InstanceID *string      `json:"instance_id"`
	ClientID   string       `json:"client_id"`
	Host       string       `json:"host"`
	Assignment []Assignment `json:"assignment"` // nil if Opaque

	Topics  []string `json:"-"` // its subscription
	Pattern string   `json:"-"` // a subscription that the coordinator resolves
	Opaque  bool     `json:"-"` // its subscription and assignment are not known
}

// Assignment is the part of one topic that a member owns.
type Assignment struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

// Log is one partition, shared by all positions on it.
type Log struct {
	Topic     string
	TopicID   TopicID
	Partition int32
	Err       error // its bounds could not be read

	Start, LastStable, HighWatermark int64

	// Retention is how long records are kept: 0 if for ever, or not known.
	Retention   time.Duration
	CompactOnly bool
	// AgesByArrival is set if retention goes by the broker's clock, and not by the records' timestamps.
	AgesByArrival bool
	// TombstoneRetention is the least time for which compaction keeps a delete; 0 if the log is not compacted.
	TombstoneRetention time.Duration
	// Capacity is about how many offsets retention.bytes keeps: 0 if there is no
	// such limit, nothing is unread, or it is not known.
	Capacity float64

	// HeldSince is the time of the record at LastStable, which opens the oldest
	// open transaction. HeldErr says why that could not be read.
	HeldSince time.Time
	HeldErr   error
}

// Name returns the log's topic and partition.
func (l *Log) Name() cluster.Partition { return cluster.Partition{Topic: l.Topic, ID: l.Partition} }

// Position is where a group stands on one partition.
type Position struct {
	Log         *Log
	Committed   int64 // or NoCommit
	LeaderEpoch int32
	// Acknowledged counts the offsets beyond a share group's start offset that it is done with, or is NotTold.
	Acknowledged int32
	Metadata     string
	Owner        *Member
	Backlog      *Backlog              // from Next on; may be nil if Next is not below LastStable
	Stored       *cluster.StoredCommit // nil if it was not read
}

// Next is the offset from which the group's unread records are counted.
func (p Position) Next() int64 { return max(p.Reached(), p.Log.Start) }

// Commit returns the whole commit, or nil if there is none.
func (p Position) Commit() *cluster.Commit {
	if p.Committed == NoCommit {
		return nil
	}
	return &cluster.Commit{Partition: p.Log.Name(), Offset: p.Committed, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata}
}

// Backlog is what lies between a position and the last stable offset.
type Backlog struct {
	Count int64

	// Oldest is the time of the first record. If it is zero though there are
	// records, Obstacle says why.
	Oldest Timestamp
	// NotBefore and NotAfter bound an Oldest that is an estimate. Each is zero unless it is proven.
	NotBefore, NotAfter Timestamp

	// First is the offset of the first record; 0 if it was not read.
	First int64
	// Later is the earliest time found on the records after a first one that has no usable time; else zero.
	Later Timestamp

	// Obstacle is why the first record's time was not read, and Err words it.
	Err      error
	Obstacle Obstacle

	CountExact  bool // else Count is an upper bound
	OldestExact bool // else Oldest is an estimate
}

// Timestamp is a record's time in Unix milliseconds, or 0 for none. It is a third the size of
// a time.Time, which counts in what is kept for every row.
type Timestamp int64

// TimestampOf converts a time, which may be zero.
func TimestampOf(t time.Time) Timestamp {
	if t.IsZero() {
		return 0
	}
	return Timestamp(t.UnixMilli())
}

// IsZero reports whether there is none.
func (t Timestamp) IsZero() bool { return t == 0 }

// Time converts it back.
func (t Timestamp) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t))
}

// Obstacle is the reason why part of a backlog is unknown.
type Obstacle uint8

// The obstacles. Where only the records are out of reach, Oldest may be an estimate.
const (
	NoObstacle  Obstacle = iota
	ReadFailed           // nothing is known
	ReadRefused          // the records may not be read, so Count is only a difference of offsets
	OverBudget           // the bytes or the time ran out first
	NoTimestamp          // the first record has none
)

// Unreadable reports whether a figure is missing that another try might give. That
// leaves out the age of a record with no timestamp, or of one that may not be read.
func (p Position) Unreadable() bool {
	b := p.Backlog
	return p.Log.Err != nil || (b != nil && (b.Obstacle == ReadFailed || (b.Obstacle == OverBudget && b.Oldest.IsZero())))
}
