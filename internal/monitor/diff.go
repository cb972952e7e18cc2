package monitor

import (
	"fmt"
	"math"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// diff is how a group's rows have changed since they were last read.
type diff struct {
	places  []place
	changed bool
	partial bool // some log cannot be compared with its past

	produced, consumed int64
	committed          bool // some commit is new or has moved

	back, forward, lost, maybeLost movement
	// dropped are the rows whose commits are gone, as they last were.
	dropped []place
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

// compare walks the old rows and the new together.
func compare(old []place, positions []lag.Position) *diff {
	d := &diff{places: make([]place, len(positions)), changed: len(old) != len(positions)}
	for i, p := range positions {
		for len(old) > 0 && old[0].compare(p.Log.Topic, p.Log.Partition) < 0 {
			d.drop(old[0])
			old = old[1:]
		}
		was := place{committed: lag.NoCommit}
		if len(old) > 0 && old[0].compare(p.Log.Topic, p.Log.Partition) == 0 {
			was, old = old[0], old[1:]
		}
		d.places[i] = d.row(was, place{p.Log, p.Committed})
	}
	for _, was := range old {
		d.drop(was)
	}
	return d
}

func (d *diff) drop(was place) {
	d.changed = true
	if was.committed != lag.NoCommit {
		d.dropped = append(d.dropped, was)
	}
}

// row compares one row, and returns what to remember of it.
func (d *diff) row(was, is place) place {
	d.commit(was, is)
	known := was.log != nil && was.log.Err == nil
	if is.log.Err != nil {
		d.partial = true
		if known {
			is.log = was.log
		}
		return is
	}
	if known {
		d.produced += max(is.log.HighWatermark-was.log.HighWatermark, 0)
	}
	d.changed = d.changed || !known || is.log.Start != was.log.Start || is.log.HighWatermark != was.log.HighWatermark
	if !is.log.CompactOnly && is.committed != lag.NoCommit {
		d.loss(was, is, known && was.committed != lag.NoCommit)
	}
	return is
}

func (d *diff) commit(was, is place) {
	switch {
	case is.committed == was.committed:
		return
	case is.committed == lag.NoCommit:
		d.drop(was)
		return
	case was.committed == lag.NoCommit:
	case is.committed < was.committed:
		d.back.add(is.log, was.committed, is.committed)
	default:
		d.forward.add(is.log, was.committed, is.committed)
		if is.log.Err == nil { // what was deleted, or lies past the end, was not consumed
			d.consumed += max(min(is.committed, is.log.HighWatermark)-max(was.committed, startOf(was)), 0)
		}
	}
	d.changed, d.committed = true, true
}

func startOf(p place) int64 {
	if p.log.Err != nil {
		return 0
	}
	return p.log.Start
}

// loss counts each deleted offset once: all below the last log start was either
// counted then, or read.
func (d *diff) loss(was, is place, comparable bool) {
	from := is.committed
	if comparable {
		settled := max(was.committed, was.log.Start)
		if passed := min(is.committed, is.log.Start); passed > settled && settled < was.log.HighWatermark {
			d.maybeLost.add(is.log, settled, passed)
		}
		if is.log.HighWatermark >= was.log.HighWatermark { // else it is a new log
			from = max(from, settled)
		}
	}
	if from < is.log.Start {
		d.lost.add(is.log, from, is.log.Start)
	}
}
