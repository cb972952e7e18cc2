package translate

import (
	"math"
	"slices"
)

const (
	// enoughBits is how unlikely by chance a run must be, to count as a copy.
	enoughBits = 64
	// distinctBits is what a record is worth in a window that has no two alike.
	distinctBits = 16
)

// window is the source's records on both sides of a commit.
type window struct {
	records []Record
	unread  int  // the index of the first; len(records) if the group has caught up
	entire  bool // it is the whole log
	widest  bool // no wider one will be tried

	// anchors gives the record that a copy is first taken for: the first unread one of
	// that content, or else the last that was read.
	anchors map[uint64]int
	counts  map[uint64]int // of each identity; nil if no two are alike

	timesApart *bool // nil until it is asked
}

func (l *Log) window(commit int64, side int, widest bool) (*window, error) {
	records, at, err := l.around(commit, side, side)
	if err != nil {
		return nil, err
	}
	first, end := max(at-side, 0), min(at+side, len(records))
	w := &window{records: records[first:end], unread: at - first, anchors: make(map[uint64]int, end-first)}
	w.entire = first == 0 && end == len(records) && l.from == l.Start && l.until == l.End
	w.widest = widest || w.entire
	for i, r := range w.records {
		if earlier, ok := w.anchors[r.Content]; !ok || earlier < w.unread {
			w.anchors[r.Content] = i
		}
	}
	if len(w.anchors) < len(w.records) {
		w.counts = make(map[uint64]int, len(w.records))
		for _, r := range w.records {
			w.counts[r.identity()]++
		}
		if len(w.counts) == len(w.records) {
			w.counts = nil
		}
	}
	return w, nil
}

// alike counts the records that are like one of them, itself included.
func (w *window) alike(i int) int { return max(w.counts[w.records[i].identity()], 1) }

func (r Record) identity() uint64 { return r.Content ^ r.Headers }

func (w *window) caughtUp() bool { return w.unread == len(w.records) }

// distinct reports whether it has enough records to say that the log's are all different.
func (w *window) distinct() bool { return w.counts == nil && len(w.records) >= 16 }

// earliestTime is a time at or before that of the first copy of the first unread record that
// is left, if the copy keeps timestamps. It takes in the last record that was read.
func (w *window) earliestTime(compacted bool) int64 {
	end := len(w.records)
	if !compacted {
		end = min(w.unread+1, end)
	}
	earliest := int64(math.MaxInt64)
	for _, r := range w.records[max(w.unread-1, 0):end] {
		earliest = min(earliest, r.Time)
	}
	return earliest
}

// convinces reports whether a run can only be a copy of these very records. Unrivalled says
// that nothing before it looks like any of them.
func (w *window) convinces(r *run, unrivalled bool) bool {
	bits := 0.0
	for _, p := range r.pairs {
		if w.distinct() {
			bits += distinctBits
		} else { // a match that could be looked for in several places proves less
			rarity := float64(len(w.records)) / float64(w.alike(p.source))
			bits += math.Log2(rarity / float64(p.choices))
		}
	}
	// Where a log is too short for more, all that there is must do.
	short := unrivalled && w.widest && r.back != diverged && r.forth != diverged &&
		(w.entire || w.alike(r.pairs[0].source) == 1)
	return (bits >= enoughBits || short) && w.pins(r) && !w.recurs(r.pairs[0].source, r.pairs[len(r.pairs)-1].source+1)
}

// pins reports whether the run leaves no doubt about the record at the commit. Among
// records that are alike, a gap lets one be taken for another.
func (w *window) pins(r *run) bool {
	if w.counts == nil || w.timesConfirm(r) {
		return true
	}
	at := min(w.unread, len(w.records)-1)
	if !slices.ContainsFunc(r.pairs, func(p pair) bool { return p.source == at }) {
		return false
	}
	gapless := r.back != diverged && !slices.ContainsFunc(r.pairs, func(p pair) bool { return p.choices > 1 })
	return gapless || w.alike(at) == 1
}

func (w *window) keepsTimes(r *run) bool {
	return r != nil && !slices.ContainsFunc(r.pairs, func(p pair) bool { return w.records[p.source].Time != r.target[p.target].Time })
}

// timesConfirm reports whether the run's records have their copies' timestamps, and are told apart by them.
func (w *window) timesConfirm(r *run) bool {
	if !w.keepsTimes(r) {
		return false
	}
	if w.timesApart == nil {
		seen := make(map[Record]bool, len(w.records))
		for _, record := range w.records {
			seen[Record{Time: record.Time, Content: record.identity()}] = true
		}
		w.timesApart = new(len(seen) == len(w.records) && w.records[0].Time != w.records[len(w.records)-1].Time)
	}
	return *w.timesApart
}

// periodic reports whether the whole window fits itself when shifted, so that no run within it can convince.
func (w *window) periodic() bool { return w.recurs(0, len(w.records)) }

// recurs reports whether the records from first to end would fit as well when shifted.
func (w *window) recurs(first, end int) bool {
	if w.counts == nil {
		return false
	}
	same := func(a, b Record) bool { return a.identity() == b.identity() }
	half := (end - first) / 2
	for shift := -first - half; end+shift <= len(w.records)+half; shift++ {
		from, until := max(first, -shift), min(end, len(w.records)-shift)
		if shift != 0 && slices.EqualFunc(w.records[from:until], w.records[from+shift:until+shift], same) {
			return true
		}
	}
	return false
}
