package monitor

import (
	"fmt"
	"math"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// diff is how a group's rows have changed since they were last read.
type diff struct {
	changed bool

	back, forward, lost, maybeLost movement
	// dropped are the rows whose commits are gone, as they last were.
	dropped []lag.Place
	// begun are the rows that have a commit where they had none.
	begun []lag.Place
}

// movement sums one kind of change over the rows, and keeps the largest.
type movement struct {
	rows     int
	offsets  int64
	log      *lag.Log
	from, to int64
}

func (m *movement) add(log *lag.Log, from, to int64) {
	size := distance(from, to)
	if m.rows == 0 || size > distance(m.from, m.to) {
		m.log, m.from, m.to = log, from, to
	}
	m.rows++
	m.offsets += min(size, math.MaxInt64-m.offsets)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// where names the largest change, as in "orders:0 from 7 to 2, and 3 more partitions".
func (m *movement) where() string {
	s := fmt.Sprintf("%s:%d from %d to %d", m.log.Topic, m.log.Partition, m.from, m.to)
	if m.rows > 1 {
		s += ", and " + text.Plural(m.rows-1, "more partition")
	}
	return s
}

func compare(last *lag.Observation, positions []lag.Position) *diff {
	d := &diff{}
	for was, is := range last.Against(positions) {
		d.commit(was, is)
		d.changed = d.changed || (was.Log == nil) != (is.Log == nil)
		if !is.Readable() {
			continue
		}
		d.changed = d.changed || !was.Readable() || is.Log.Start != was.Log.Start || is.Log.HighWatermark != was.Log.HighWatermark
		if !is.Log.CompactOnly && is.Committed != lag.NoCommit {
			d.loss(was, is, was.Readable() && was.Committed != lag.NoCommit)
		}
	}
	return d
}

func (d *diff) commit(was, is lag.Place) {
	switch {
	case is.Committed == was.Committed:
		return
	case is.Committed == lag.NoCommit:
		d.dropped = append(d.dropped, was)
	case was.Committed == lag.NoCommit:
		d.begun = append(d.begun, is)
	case is.Committed < was.Committed:
		d.back.add(is.Log, was.Committed, is.Committed)
	default:
		d.forward.add(is.Log, was.Committed, is.Committed)
	}
	d.changed = true
}

// loss counts each deleted offset once: all below the last log start was either
// counted then, or read.
func (d *diff) loss(was, is lag.Place, comparable bool) {
	from := is.Committed
	if comparable {
		settled := max(was.Committed, was.Log.Start)
		if passed := min(is.Committed, is.Log.Start); passed > settled && settled < was.Log.HighWatermark {
			d.maybeLost.add(is.Log, settled, passed)
		}
		if is.Log.HighWatermark >= was.Log.HighWatermark { // else it is a new log
			from = max(from, settled)
		}
	}
	if from < is.Log.Start {
		d.lost.add(is.Log, from, is.Log.Start)
	}
}
