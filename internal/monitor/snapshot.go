package monitor

import (
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/monitor/history/commits"
)

// Snapshot is the outcome of one try at reading the cluster. It never changes.
type Snapshot struct {
	// Seq counts the tries. It is 0 until the first has ended.
	Seq uint64
	// At is when this try began, and Took how long it lasted.
	At   time.Time
	Took time.Duration
	// ReadAt is when the last try that reached the cluster began; zero if none has.
	ReadAt time.Time

	// Reachable is false when the monitor is blind, and Problem then says why.
	Reachable bool
	Problem   string
	// Complete is false if some group, or some offset of one, could not be read.
	Complete bool
	// MayLackGroups is set if some broker did not list its groups.
	MayLackGroups bool
	// Errors are those that `status` would give, and any trouble with the history.
	Errors []string
	// Filtered is set if the monitor watches only some groups or topics.
	Filtered bool
	// Unsaved is set if this sample could not be added to the history.
	Unsaved bool
	// Recorded says how far back the recorded commits go.
	Recorded commits.Reach
	// Recording is the part of Took that went into recording them.
	Recording time.Duration

	ClusterID string
	Brokers   []cluster.Broker
	// Partitions is the whole cluster, in order, if Options.AllPartitions is set.
	Partitions []Partition

	// Groups are worst first. One that cannot be read stays, as unknown.
	Groups []*Group
	// Expired holds the groups that lost commits with a backlog in the last day,
	// and have not committed there since. It is in order of name.
	Expired []Expiry

	byName        map[string]*Group
	commitsReadAt time.Time // after all of them were
	superseded    chan struct{}
	rules         lag.Rules
}

// Age is how old the figures are; false if there are none yet.
func (s *Snapshot) Age(now time.Time) (time.Duration, bool) {
	return max(now.Sub(s.ReadAt), 0), !s.ReadAt.IsZero()
}

// Group returns the named group, or nil.
func (s *Snapshot) Group(name string) *Group {
	if s.byName == nil { // it was not made by a monitor
		if i := slices.IndexFunc(s.Groups, func(g *Group) bool { return g.Name == name }); i >= 0 {
			return s.Groups[i]
		}
	}
	return s.byName[name]
}

// Readers returns the groups with a commit or an assignment on a topic, worst first.
func (s *Snapshot) Readers(topic string) []*Group {
	return slices.DeleteFunc(slices.Clone(s.Groups), func(g *Group) bool { return !slices.Contains(g.Topics, topic) })
}

// Expiry says that a group's commits vanished while it had a backlog.
type Expiry struct {
	Group string `json:"group"`
	history.Expiry
}

// Partition is one partition, whoever reads it.
type Partition struct {
	cluster.Partition
	Leader           int32 // -1 if it has none
	Replicas, InSync []int32
	Bounds           *cluster.Bounds // nil if they could not be read
}

// Group is a group as `status` judges it, and what only watching can tell.
// Its Rows are nil: see WithRows.
type Group struct {
	lag.Group
	// Since is when it was first seen to have its verdict.
	Since *time.Time `json:"verdict_since"`
	lag.Rates
	// LostTotal is all that it was seen to lose, even if it has since moved on.
	LostTotal int64 `json:"lost_total"`
	// SkippedTotal is all that it was seen to pass over in the log, and MaybeSkippedTotal all
	// that it passed over or lost unless it read very quickly.
	SkippedTotal      int64 `json:"skipped_total"`
	MaybeSkippedTotal int64 `json:"maybe_skipped_total"`
	lag.Outlook

	// Skips are its latest few of the last day, oldest first.
	Skips []history.Skip `json:"-"`
	// Topics are those that it was last seen to read, in order.
	Topics []string `json:"-"`
	// Partitions is the number of its rows.
	Partitions int `json:"-"`
	// Spark is its time lag in the latest samples, oldest first; NaN if unknown.
	Spark []float32 `json:"-"`

	rows lag.PackedRows
}

// OnTopic returns the group's figures and verdict on one topic.
func (g *Group) OnTopic(topic string) lag.Group {
	whole := g.WithRows()
	return whole.Group.OnTopic(topic)
}

// WithRows returns the group with its rows, which are kept packed.
func (g *Group) WithRows() Group {
	full := *g
	full.Rows = g.RowsIn(new(lag.RowBuffer))
	return full
}

// RowsIn is for going through many groups. The rows last until the buffer's next use.
func (g *Group) RowsIn(b *lag.RowBuffer) []lag.Row { return g.rows.Unpack(b) }
