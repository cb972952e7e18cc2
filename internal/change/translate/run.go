package translate

import "slices"

// run is a stretch of source records and their copies, in order.
type run struct {
	target      []Record // what the pairs index
	pairs       []pair
	back, forth ending
	tried       int // pairs, to find them
}

// pair is the index of a source record, and that of its copy.
type pair struct {
	source, target int
	choices        int // how many places were tried for it
}

// ending is why a run goes no further.
type ending uint8

const (
	diverged ending = iota
	sourceEnded
	targetEnded
)

// walker follows two logs side by side. A gap in the source's offsets may hide records that
// only the target has: aborted ones, and those that the source has compacted away. A gap in a
// compacted target's offsets may hide records that only the source has.
type walker struct {
	source, target []Record
	compacted      bool // the target is
}

// through returns the longest run that takes a target record for the copy of a source record.
func (w walker) through(source, target int) *run {
	anchor := pair{source, target, 1}
	r := &run{target: w.target, pairs: make([]pair, 0, min(len(w.source), 2*windowSides[0]))}
	add := func(p pair) { r.pairs, r.tried = append(r.pairs, p), r.tried+p.choices }
	r.back = w.walk(anchor, -1, 0, add)
	slices.Reverse(r.pairs)
	r.pairs = append(r.pairs, anchor)
	r.forth = w.walk(anchor, 1, 0, add)
	return r
}

// walk visits the pairs that follow one in a direction, 1 or -1. Room is the gaps' offsets that
// were not used. It is carried on, since an aborted record is often taken for its retry.
func (w walker) walk(at pair, direction int, room int64, visit func(pair)) ending {
	for {
		switch {
		case !within(w.source, at.source+direction):
			return sourceEnded
		case !within(w.target, at.target+direction):
			return targetEnded
		}
		next, found := pair{at.source + direction, at.target + direction, 1}, true
		if !w.source[next.source].copiedAs(w.target[next.target]) {
			next, found = w.step(at, direction, room)
		}
		if !found {
			return diverged
		}
		room += w.hidden(at.source, next.source) - int64(max(next.target-at.target, at.target-next.target)-1)
		visit(next)
		at = next
	}
}

// step finds the nearest pair that the gaps allow.
func (w walker) step(at pair, direction int, room int64) (next pair, found bool) {
	for extra := int64(0); ; extra++ {
		next.target = at.target + direction*int(extra+1)
		if !within(w.target, next.target) {
			return next, false
		}
		removed := int64(0)
		if w.compacted {
			removed = apart(w.target, at.target, next.target) - extra - 1
		}
		possible := false
		for next.source = at.source + direction; removed >= 0 && within(w.source, next.source); next.source, removed = next.source+direction, removed-1 {
			if extra > room+w.hidden(at.source, next.source) {
				continue
			}
			possible = true
			if next.choices++; w.source[next.source].copiedAs(w.target[next.target]) {
				return next, true
			}
		}
		if !possible {
			return next, false
		}
	}
}

// hidden counts the offsets between two source records that hold none.
func (w walker) hidden(i, j int) int64 { return apart(w.source, i, j) - int64(max(i-j, j-i)) }

func apart(records []Record, i, j int) int64 {
	return max(records[i].Offset-records[j].Offset, records[j].Offset-records[i].Offset)
}

func within(records []Record, i int) bool { return i >= 0 && i < len(records) }
