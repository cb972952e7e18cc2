// Package lag turns what was read from a cluster into figures and verdicts. It
// does no I/O and has no clock.
package lag

import (
	"time"

	"example.com/tidemark/internal/cluster"
)

// NoCommit is the offset of a position that has no commit.
const NoCommit = -1

// Snapshot is what was read from a cluster.
type Snapshot struct {
	Groups []GroupState
	// Gaps say which groups, or which of their offsets, could not be read.
	Gaps []string
	// Notes say why some further figure is not known.
	Notes []string
}

// GroupState is what was read about one group.
type GroupState struct {
	Name         string
	Type, State  string // empty if not known
	ProtocolType string // empty if the group never had a member
	Members      []Member
	Positions    []Position // by topic and partition
	ReadAt       time.Time  // just before its commits were read

	MembersErr error // the group could not be described
	CommitsErr error // its commits could not be read; it has no positions

	// OffsetRetention is the coordinator's offsets.retention.minutes; 0 if not known.
	OffsetRetention time.Duration
	// Emptied is nil unless the record of a classic group's emptying was read.
	Emptied *cluster.Emptied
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
	Partition int32
	Err       error // its bounds could not be read

	Start, LastStable, HighWatermark int64

	// Retention is how long records are kept: 0 if for ever, or not known.
	Retention   time.Duration
	CompactOnly bool

	// HeldSince is the time of the record at LastStable, which opens the oldest
	// open transaction. HeldErr says why that could not be read.
	HeldSince time.Time
	HeldErr   error
}

// Position is where a group stands on one partition.
type Position struct {
	Log       *Log
	Committed int64
	Owner     *Member
	Backlog   *Backlog              // from Next on; may be nil if Next is not below LastStable
	Stored    *cluster.StoredCommit // nil if it was not read
}

// Next is the offset from which the group's unread records are counted.
func (p Position) Next() int64 { return max(p.Committed, p.Log.Start) }

// Backlog is what lies between a position and the last stable offset.
type Backlog struct {
	Err error // nothing is known of it

	Count      int64
	CountExact bool // else Count is an upper bound

	// Oldest is the time of the first record. If it is zero though there are
	// records, OldestErr says why.
	Oldest      time.Time
	OldestExact bool
	OldestErr   error
}

// Sample is an earlier sight of a position, to tell whether it moves.
type Sample struct {
	At            time.Time
	Committed     int64
	HighWatermark int64
}

// History returns a position as it was at the start of the window, if it was
// seen then.
type History func(group, topic string, partition int32) (Sample, bool)

// History returns the snapshot as the start of a window.
func (s *Snapshot) History() History {
	type key struct {
		group, topic string
		partition    int32
	}
	samples := map[key]Sample{}
	for _, g := range s.Groups {
		for _, p := range g.Positions {
			if p.Log.Err == nil {
				samples[key{g.Name, p.Log.Topic, p.Log.Partition}] = Sample{g.ReadAt, p.Committed, p.Log.HighWatermark}
			}
		}
	}
	return func(group, topic string, partition int32) (Sample, bool) {
		sample, ok := samples[key{group, topic, partition}]
		return sample, ok
	}
}
