package timeline

import (
	"math"
	"time"

	"example.com/tidemark/internal/cluster"
)

// Kind says what happened to a group.
type Kind string

// The kinds of event.
const (
	Verdict      Kind = "verdict"       // its verdict changed
	Rebalance    Kind = "rebalance"     // its members or their partitions changed
	Rewind       Kind = "rewind"        // commits went back
	Jump         Kind = "jump"          // commits went forward with nobody reading
	Lost         Kind = "lost"          // retention deleted what it had not read
	MaybeLost    Kind = "maybe_lost"    // the same, unless it read quickly
	Skipped      Kind = "skipped"       // it passed over records that were still in the log
	MaybeSkipped Kind = "maybe_skipped" // the same, unless it read quickly
	Expired      Kind = "expired"       // the broker forgot its commits, or may have
	Deleted      Kind = "deleted"       // it, its commits or their topic were deleted
)

// Kinds lists them all.
var Kinds = []Kind{Verdict, Rebalance, Rewind, Jump, Lost, MaybeLost, Skipped, MaybeSkipped, Expired, Deleted}

// Event is one line of a group's timeline, in the JSON shape of `group events` and the API.
type Event struct {
	Time       time.Time `json:"time"`
	Group      string    `json:"group"`
	Kind       Kind      `json:"kind"`
	Summary    string    `json:"summary"`
	Partitions []Range   `json:"partitions"`
	// AsOf is the last time at which the group stood where it did before the event, so
	// that a reset as of then takes it back. It is nil if there is nothing to take back.
	AsOf *time.Time `json:"as_of"`
	// Joined and Left are set for a rebalance. Its partitions are what may be read again.
	Joined []Member `json:"joined,omitempty"`
	Left   []Member `json:"left,omitempty"`
}

// Range is the offsets of one partition that an event concerns. It includes From and
// excludes To. For a rewind, they are the old and the new commit.
type Range struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// NewRange returns a range of a partition.
func NewRange(p cluster.Partition, from, to int64) Range {
	return Range{Topic: p.Topic, Partition: p.ID, From: from, To: to}
}

// Name returns the range's partition.
func (r Range) Name() cluster.Partition { return cluster.Partition{Topic: r.Topic, ID: r.Partition} }

// Size counts the range's offsets.
func (r Range) Size() int64 { return max(r.From-r.To, r.To-r.From) }

// Offsets sums the sizes of ranges, up to the largest int64.
func Offsets(ranges []Range) (sum int64) {
	for _, r := range ranges {
		sum += min(r.Size(), math.MaxInt64-sum)
	}
	return sum
}
