package lag

import (
	"iter"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

const (
	// cadenceRows is how many of a group's partitions are enough to measure its cadence.
	cadenceRows = 8
	// steadyMoves tell a running consumer from someone who sets offsets by hand.
	steadyMoves = 3
)

// Recent is what the latest records of a group's history say, for a judge that was not watching then.
type Recent struct {
	positions []Position
	rows      []recentRow // by position; nil until a row with a backlog has a record

	cadence     timeline.Cadence
	measured    []cluster.Partition
	lastCommit  time.Time
	pauses      Pauses
	wasUnmanned bool

	turnovers []turnover
	members   map[string]bool // by id, after the last of those
	until     time.Time       // of the last record
}

// turnover is one rebalance. In the first of a history, all the members join.
type turnover struct {
	at     time.Time
	joined []timeline.Member
	left   []string // ids, in order
}

// recentRow is the latest steps of one commit.
type recentRow struct {
	offset   int64
	movedAt  int64 // in Unix milliseconds; 0 if it has no record
	step     float32
	interval millis
	moves    uint8
}

// NewRecent starts on the history of a group whose positions are laid out.
func NewRecent(g *GroupState) *Recent {
	return &Recent{positions: g.Positions, wasUnmanned: len(g.Members) == 0}
}

// Add takes the group's next record.
func (r *Recent) Add(record *timeline.Record) {
	switch r.until = record.At; record.Fact {
	case timeline.Settled:
		r.wasUnmanned = r.wasUnmanned || len(record.Members) == 0
		r.addTurnover(record)
	case timeline.Committed:
		r.addCommit(record)
	}
}

// addTurnover keeps only the difference, as a large group has many rebalances too.
func (r *Recent) addTurnover(record *timeline.Record) {
	t := turnover{at: record.At}
	before := r.members
	r.members = make(map[string]bool, len(record.Members))
	for _, m := range record.Members {
		if r.members[m.ID] = true; !before[m.ID] {
			t.joined = append(t.joined, m)
		}
		delete(before, m.ID)
	}
	t.left = slices.Sorted(maps.Keys(before))
	r.turnovers = append(r.turnovers, t)
}

// rosters yields the time of each turnover from the given one on, and the members after it.
func (r *Recent) rosters(from int) iter.Seq2[time.Time, []timeline.Member] {
	return func(yield func(time.Time, []timeline.Member) bool) {
		var members []timeline.Member
		for i, t := range r.turnovers {
			members = slices.DeleteFunc(members, func(m timeline.Member) bool { _, left := slices.BinarySearch(t.left, m.ID); return left })
			if members = append(members, t.joined...); i >= from && !yield(t.at, members) {
				return
			}
		}
	}
}

func (r *Recent) addCommit(record *timeline.Record) {
	p := record.Commit.Partition
	if len(r.measured) < cadenceRows && !slices.Contains(r.measured, p) {
		r.measured = append(r.measured, p)
	}
	if slices.Contains(r.measured, p) {
		r.cadence.Add(record)
	}
	if gap := record.At.Sub(r.lastCommit); gap > 0 {
		if !r.lastCommit.IsZero() {
			r.pauses = r.pauses.add(gap.Truncate(time.Minute/2), gap)
		}
		r.lastCommit = record.At
	}
	i, found := slices.BinarySearchFunc(r.positions, p, func(at Position, p cluster.Partition) int { return at.Log.Name().Compare(p) })
	if !found || r.positions[i].Next() >= r.positions[i].Log.LastStable {
		return
	}
	if r.rows == nil {
		r.rows = make([]recentRow, len(r.positions))
	}
	// Commits made since the positions were read belong to the next reading.
	if row := &r.rows[i]; row.offset != r.positions[i].Committed || record.Commit.Offset < row.offset || row.moves == 0 {
		row.add(record.Commit.Offset, record.At.UnixMilli())
	}
}

func (row *recentRow) add(offset, at int64) {
	switch {
	case row.movedAt == 0 || offset < row.offset:
		*row = recentRow{offset: offset, movedAt: at}
	case offset > row.offset:
		row.moves = min(row.moves+1, 2*steadyMoves)
		weight := 1 / float32(row.moves)
		row.step += weight * (float32(offset-row.offset) - row.step)
		row.interval = millis(float32(row.interval) + weight*(float32(toMillis(time.Duration(at-row.movedAt)*time.Millisecond))-float32(row.interval)))
		row.offset, row.movedAt = offset, at
	}
}

// habit is the cadence that the group may be trusted to keep, or 0. Some clients commit only
// when they have read something, so uneven intervals tell of the producer and not of them.
func (r *Recent) habit(neverJoined bool) time.Duration {
	var habit time.Duration
	if interval, n := r.cadence.Interval(); r.cadence.Steady() && (neverJoined && n >= 2 || n >= habitAfter) {
		habit = interval
	}
	if top := r.pauses.longest(); r.wasUnmanned && top[habitAfter-1] >= top[0]*3/4 && top[habitAfter-1] > 2*habit {
		habit = top[0] // it runs in batches
	}
	return habit
}

// keepsHabit reports whether a group that never had a member still commits at even intervals.
func (r *Recent) keepsHabit(now time.Time) bool {
	habit := r.habit(true)
	return habit > 0 && now.Sub(r.lastCommit) <= missedTwo(habit)
}

// seed tells a row what came before it was watched.
func (r *Recent) seed(w *rowWatch, i int, p *Position, now time.Time) {
	if r.rows == nil || w.moved || r.rows[i].movedAt == 0 || r.rows[i].offset != p.Committed {
		return
	}
	row := &r.rows[i]
	w.still = max(w.still, toMillis(now.Sub(time.UnixMilli(row.movedAt))))
	w.moved = row.moves >= steadyMoves || row.moves > 0 && p.Owner != nil
	if row.moves < steadyMoves || w.still.duration() > missedTwo(row.interval.duration()) {
		return
	}
	w.outflow = row.step / float32(max(row.interval, 1)) * 1000
	// With no more left than it reads between commits, it is keeping up, whatever the timestamps say.
	if w.slack == forever && float32(p.Log.LastStable-p.Next()) <= 3*row.step {
		w.slack, w.inferred = w.still.plus(row.interval.duration()), true
	}
}
