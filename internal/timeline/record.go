// Package timeline turns a group's commits over time into its position at a time,
// its cadence and its events. It does no I/O and has no clock. The offsets topic and
// a monitor's store both give it the same input.
package timeline

import (
	"context"
	"time"

	"example.com/tidemark/internal/cluster"
)

// Source holds the histories of groups.
type Source interface {
	// Replay passes the records of the groups to visit, each group's oldest first, and
	// says how much of each history they are. A record is valid only during the call.
	Replay(ctx context.Context, groups []string, visit func(*Record)) map[string]cluster.Result[Coverage]
}

// Record is one fact in the history of a group.
type Record struct {
	Group string
	Fact  Fact
	// At is when the fact was certainly true. A source that samples knows only that it
	// came about after Since. Where the time is exact, Since is At.
	At, Since time.Time
	// Sampled is the At of the sample before, which did not have the fact. To ask for that very
	// time is to ask for what that sample found. It is zero where the time is exact.
	Sampled time.Time

	// Commit is whole for Committed, and names only the partition for Removed.
	Commit cluster.Commit
	// TopicID is that of the commit's topic, or zero if the source does not have it.
	TopicID [16]byte
	// ExpiresAt is set only for a commit whose client chose its own retention.
	ExpiresAt time.Time
	// Members is all of them, for Settled.
	Members []Member
	// Orphaned is the partitions of the members that left, for Settled. It is nil if the
	// source cannot tell, and any partition may then be one.
	Orphaned []cluster.Partition
	// Classic marks a Settled record of a classic group that has had members. Its commits
	// age from when it became empty, even those that are made later.
	Classic bool
}

// Fact is the kind of a record.
type Fact uint8

// The facts.
const (
	Committed Fact = iota + 1 // a partition got a commit
	Removed                   // a partition's commit was deleted, or expired
	Settled                   // the group's members changed, or were assigned anew
)

// Member is a member as a history knows it.
type Member struct {
	ID       string `json:"member_id"`
	ClientID string `json:"client_id"`
	Host     string `json:"host"`
}

// Coverage says how much of a group's history a source gave.
type Coverage struct {
	// Source names it for people: "__consumer_offsets", or a monitor's address.
	Source string
	// From is the earliest time for which it knows where the group stood on every
	// partition. Before that, a missing record does not mean that there was no commit.
	From time.Time
	// Compacted says that what is missing before From went by compaction, which takes a
	// partition's oldest commits first. Each partition is then known from its first record
	// on, and from Listed on, every partition that had a commit has some record.
	Compacted bool
	Listed    time.Time
	// Until is the latest time that it knows of.
	Until time.Time
	// Gaps are the spans after From in which commits may have gone unrecorded.
	Gaps []Span
}

// Span is a stretch of time.
type Span struct{ From, Until time.Time }

// Stamp writes a time in a form that --as-of reads back exactly.
func Stamp(t time.Time) string {
	if t.Nanosecond()%int(time.Millisecond) != 0 {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// before is the last time as of which the record's fact is not yet true.
func (r *Record) before() time.Time {
	if !r.Sampled.IsZero() {
		return r.Sampled
	}
	if r.Since.IsZero() || !r.Since.Before(r.At) {
		return r.At.Add(-time.Millisecond)
	}
	return r.Since
}
