// Package lagtest is a model of one consumer group and its topic, for testing the judge
// with no I/O. It makes the readings that a collector would, and knows the truth behind them.
package lagtest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sort"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

// Start is when every model begins.
var Start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// Model is a group that reads one topic. A test may change its exported fields between steps.
type Model struct {
	// Surge multiplies every partition's rate.
	Surge float64
	// CommitEvery is the timer on which each member commits. With Recommits it does so even
	// where it has read nothing, as the Java client does.
	CommitEvery time.Duration
	Recommits   bool
	// Standalone consumers assign their own partitions, so the group has no members.
	Standalone bool
	// Rebalancing holds the group in a rebalance, in which nobody reads.
	Rebalancing bool
	// EventAge is how old a record's timestamp is when it is written. Unstamped records have none.
	EventAge  time.Duration
	Unstamped bool
	Retention time.Duration

	Partitions []Partition
	Members    []Member
	// OnCommit, if set, is told of each commit.
	OnCommit func(partition int, offset int64, at time.Duration)

	// Clock is the time since Start.
	Clock  time.Duration
	random *rand.Rand
	times  []time.Duration // of each step
	lives  int
}

// Partition is one log, and the group's place in it.
type Partition struct {
	Rate float64 // records a second
	// Poisoned stops its owner at the next record, and Abandoned leaves it with no owner.
	Poisoned, Abandoned bool
	// Open holds the last stable offset where it is.
	Open bool

	End, Stable, Committed int64
	position               float64
	stables                []int64 // at each step
	openedAt               time.Duration
}

// Member is a consumer. It owns every nth partition, counting the members that are in the group.
type Member struct {
	Capacity float64 // records a second
	// Away is not in the group. Hung is, but neither reads nor commits.
	Away, Hung bool
	Host       string

	id         string
	nextCommit time.Duration
}

// New returns a group that has caught up, with capacity for each member to read all that is produced, and more.
func New(seed uint64, partitions, members int, rate float64, commitEvery time.Duration) *Model {
	m := &Model{
		Surge: 1, CommitEvery: commitEvery, Retention: 7 * 24 * time.Hour, random: rand.New(rand.NewPCG(seed, 0)), times: []time.Duration{0},
		Partitions: make([]Partition, partitions), Members: make([]Member, members),
	}
	const before = 1000
	for i := range m.Partitions {
		m.Partitions[i] = Partition{Rate: rate, End: before, Stable: before, Committed: before, position: before, stables: []int64{before}}
	}
	for i := range m.Members {
		m.Members[i] = Member{Capacity: 4*rate*float64(partitions) + 10, Host: fmt.Sprint("/10.0.0.", i+1)}
		m.Restart(i)
		m.Members[i].nextCommit = time.Duration(m.random.Float64() * float64(commitEvery))
	}
	return m
}

// Restart brings a member back under a new id. It goes on from the commits.
func (m *Model) Restart(member int) {
	m.lives++
	c := &m.Members[member]
	c.id, c.Away, c.Hung, c.nextCommit = fmt.Sprintf("worker-%d-%d", member+1, m.lives), false, false, m.Clock+m.CommitEvery
	for i := range m.Partitions {
		if p := &m.Partitions[i]; m.OwnerOf(i) == member {
			p.position = float64(max(p.Committed, 0))
		}
	}
}

// SkipCommit makes a member's next commit fail.
func (m *Model) SkipCommit(member int) { m.Members[member].nextCommit += m.CommitEvery }

// Dump adds records to a partition at once.
func (m *Model) Dump(partition int, records int64) { m.Partitions[partition].End += records }

// OwnerOf returns the member that owns a partition, or -1.
func (m *Model) OwnerOf(partition int) int {
	present := 0
	for i := range m.Members {
		if !m.Members[i].Away {
			present++
		}
	}
	if present == 0 || m.Partitions[partition].Abandoned {
		return -1
	}
	for i, turn := 0, partition%present; ; i++ {
		if !m.Members[i].Away {
			if turn--; turn < 0 {
				return i
			}
		}
	}
}

// Step lets time pass.
func (m *Model) Step(d time.Duration) {
	m.Clock += d
	m.times = append(m.times, m.Clock)
	for i := range m.Partitions {
		p := &m.Partitions[i]
		if p.Stable == p.End {
			p.openedAt = m.Clock
		}
		p.End += m.poisson(p.Rate * m.Surge * d.Seconds())
		if !p.Open {
			p.Stable = p.End
		}
		p.stables = append(p.stables, p.Stable)
	}
	for i := range m.Members {
		m.consume(i, d)
	}
}

func (m *Model) poisson(mean float64) (n int64) {
	if mean > 20 {
		return max(int64(mean+math.Sqrt(mean)*m.random.NormFloat64()), 0)
	}
	for left := mean - m.random.ExpFloat64(); left > 0; left -= m.random.ExpFloat64() {
		n++
	}
	return n
}

// consume shares a member's capacity among its partitions, and makes the commits that fall due.
func (m *Model) consume(member int, d time.Duration) {
	c := &m.Members[member]
	var room [16]int
	owned := room[:0]
	for i := range m.Partitions {
		if !c.Hung && !m.Rebalancing && m.OwnerOf(i) == member {
			owned = append(owned, i)
		}
	}
	unread := func(i int) float64 { return float64(m.Partitions[i].Stable) - m.Partitions[i].position }
	for i := 1; i < len(owned); i++ { // the shortest backlog first, so that what it leaves goes to the others
		for j := i; j > 0 && unread(owned[j]) < unread(owned[j-1]); j-- {
			owned[j], owned[j-1] = owned[j-1], owned[j]
		}
	}
	budget := c.Capacity * d.Seconds()
	for n, i := range owned {
		p, read := &m.Partitions[i], min(unread(i), budget/float64(len(owned)-n))
		if p.Poisoned {
			read = 0
		}
		for at := c.nextCommit; at <= m.Clock; at += m.CommitEvery {
			share := 1 - float64(m.Clock-at)/float64(d)
			m.commit(i, int64(math.Round(p.position+read*max(share, 0))), at)
		}
		p.position, budget = p.position+read, budget-read
	}
	for c.nextCommit <= m.Clock {
		c.nextCommit += m.CommitEvery
	}
}

func (m *Model) commit(partition int, offset int64, at time.Duration) {
	p := &m.Partitions[partition]
	if p.Committed == lag.NoCommit && p.Poisoned || offset == p.Committed && !m.Recommits {
		return
	}
	if p.Committed = offset; m.OnCommit != nil {
		m.OnCommit(partition, offset, at)
	}
}

// ArrivalOfOldest is when the oldest record that the group has not committed past was written; now if there is none.
func (m *Model) ArrivalOfOldest() time.Duration {
	oldest := m.Clock
	for i := range m.Partitions {
		if p := &m.Partitions[i]; p.Committed < p.Stable {
			oldest = min(oldest, m.arrivalOf(p, p.Committed))
		} else if p.Stable < p.End {
			oldest = min(oldest, p.openedAt)
		}
	}
	return oldest
}

func (m *Model) arrivalOf(p *Partition, offset int64) time.Duration {
	i := len(p.stables) - 1
	if i > 0 && p.stables[i-1] > offset {
		i = sort.Search(i, func(i int) bool { return p.stables[i] > offset })
	}
	if i == 0 {
		return 0
	}
	share := float64(offset+1-p.stables[i-1]) / float64(p.stables[i]-p.stables[i-1])
	return m.times[i-1] + time.Duration(share*float64(m.times[i]-m.times[i-1]))
}

var errNoTimestamp = errors.New("the oldest unread record has no usable timestamp")

// Read returns what a collector would read now. The group is named "g" and its topic "t".
func (m *Model) Read() *lag.Reading {
	now := Start.Add(m.Clock)
	g := lag.GroupState{Name: "g", Type: "classic", State: "Empty", ReadAt: now, Positions: make([]lag.Position, len(m.Partitions))}
	seats := m.readMembers(&g)
	logs, backlogs := make([]lag.Log, len(m.Partitions)), make([]lag.Backlog, len(m.Partitions))
	for i := range m.Partitions {
		p := &m.Partitions[i]
		logs[i] = lag.Log{Topic: "t", Partition: int32(i), LastStable: p.Stable, HighWatermark: p.End, Retention: m.Retention}
		if p.Stable < p.End {
			logs[i].HeldSince = Start.Add(p.openedAt - m.EventAge)
		}
		g.Positions[i] = lag.Position{Log: &logs[i], Committed: p.Committed}
		if owner := m.OwnerOf(i); owner >= 0 && !m.Standalone && !m.Rebalancing {
			member := &g.Members[seats[owner]]
			if g.Positions[i].Owner = member; member.Assignment == nil {
				member.Assignment = []lag.Assignment{{Topic: "t"}}
			}
			member.Assignment[0].Partitions = append(member.Assignment[0].Partitions, int32(i))
		}
		if next := max(p.Committed, 0); next < p.Stable {
			backlogs[i] = lag.Backlog{Count: p.Stable - next, CountExact: true, Oldest: lag.TimestampOf(Start.Add(m.arrivalOf(p, next) - m.EventAge)), OldestExact: true}
			if g.Positions[i].Backlog = &backlogs[i]; m.Unstamped {
				backlogs[i] = lag.Backlog{Count: p.Stable - next, CountExact: true, Obstacle: lag.NoTimestamp, Err: errNoTimestamp}
			}
		}
	}
	return &lag.Reading{At: now, AllGroups: true, Groups: []lag.GroupState{g}}
}

var subscription = []string{"t"}

// readMembers returns each member's place among those in the group.
func (m *Model) readMembers(g *lag.GroupState) (seats [16]int) {
	if m.Standalone {
		return seats
	}
	g.ProtocolType, g.Members = "consumer", make([]lag.Member, 0, len(m.Members))
	for i, c := range m.Members {
		if !c.Away {
			seats[i], g.State = len(g.Members), "Stable"
			g.Members = append(g.Members, lag.Member{ID: c.id, ClientID: c.id[:len("worker-1")], Host: c.Host, Topics: subscription})
		}
	}
	if m.Rebalancing {
		g.State = "PreparingRebalance"
	}
	return seats
}

// Record keeps the commits from now on. The function that it returns gives them to a
// reading, as the tail of the offsets topic would.
func (m *Model) Record() (withHistory func(*lag.Reading) *lag.Reading) {
	var records []timeline.Record
	m.OnCommit = func(partition int, offset int64, at time.Duration) {
		commit := cluster.Commit{Partition: cluster.Partition{Topic: "t", ID: int32(partition)}, Offset: offset}
		records = append(records, timeline.Record{Fact: timeline.Committed, At: Start.Add(at), Commit: commit})
	}
	return func(r *lag.Reading) *lag.Reading {
		sort.SliceStable(records, func(i, j int) bool { return records[i].At.Before(records[j].At) })
		g := &r.Groups[0]
		g.Recent = lag.NewRecent(g)
		for i := range records {
			g.Recent.Add(&records[i])
		}
		return r
	}
}
