// Package translate finds a commit's place in a copy of its log, by the records
// themselves. It errs toward repeating: of the places that fit it takes the first, and
// where the records do not tell, it refuses. Reading is passed in.
package translate

import (
	"cmp"
	"slices"
)

// Record is all that is compared of a record.
type Record struct {
	Offset int64
	Time   int64 // Unix milliseconds; not above zero if it has none
	// Content is a hash of the key and the value.
	Content uint64
	// Headers has a few bits set for each header, so that a copy with more headers has more bits.
	Headers uint64
}

func (r Record) copiedAs(c Record) bool { return r.Content == c.Content && r.Headers&^c.Headers == 0 }

// Reader reads one partition as a read_committed consumer would.
type Reader interface {
	// Read returns the records from an offset up to until. It may stop once it has most,
	// and next says how far it got.
	Read(from, until int64, most int) (records []Record, next int64, err error)
	// Search returns the first offset whose record is at least as late as a time, or -1.
	Search(time int64) (int64, error)
	// Stride is how many offsets are worth reading at once.
	Stride() int64
	// Reach is how many offsets are worth reading only to count repeats.
	Reach() int64
}

// Log is one side of a translation.
type Log struct {
	Reader
	Start, End int64 // End is the last stable offset
	// Compacted says that any record may have been removed, and OnlyCompacted that none went by retention.
	Compacted, OnlyCompacted bool

	// records is all that lies in the offsets from up to until. Commits that are near
	// each other share it.
	records     []Record
	from, until int64
	// The latest search: every record before searchedOffset is older than searchedTime.
	searchedTime, searchedOffset int64
}

// mostHeld is about how many records of a log are kept in memory.
const mostHeld = 1 << 16

// around returns a stretch of the log, and the index of its first record from an offset
// on. It has the given numbers of records before and from there, unless the log ends first.
func (l *Log) around(offset int64, before, after int) (records []Record, at int, err error) {
	offset = min(max(offset, l.Start), l.End)
	if stride := l.Stride(); l.from == l.until || offset < l.from-stride || offset > l.until+stride {
		from := max(offset-int64(before), l.Start)
		l.records, l.from, l.until = nil, from, from
	}
	step := max(l.Stride(), int64(before+after))
	for ; l.until < l.End && (l.until < offset || len(l.records)-l.index(offset) < after); step *= 2 {
		step = min(step, l.End-l.until)
		more, next, err := l.Read(l.until, l.until+step, mostHeld)
		if err != nil {
			return nil, 0, err
		}
		l.records, l.until = append(l.records, more...), next
	}
	if err := l.extendBack(offset, before); err != nil {
		return nil, 0, err
	}
	if drop := l.index(offset) - before; drop > mostHeld {
		l.from, l.records = l.records[drop].Offset, slices.Clone(l.records[drop:])
	}
	return l.records, l.index(offset), nil
}

func (l *Log) extendBack(offset int64, before int) error {
	step := max(int64(before), 1)
	for l.from > l.Start && (l.from > offset || l.index(offset) < before) {
		step = min(step, l.from-l.Start)
		more, next, err := l.Read(l.from-step, l.from, mostHeld)
		switch {
		case err != nil:
			return err
		case next < l.from: // the step crossed a gap, into more records than are wanted
			step /= 2
		default:
			l.records, l.from, step = slices.Concat(more, l.records), l.from-step, 2*step
		}
	}
	return nil
}

func (l *Log) index(offset int64) int { return indexOf(l.records, offset) }

func indexOf(records []Record, offset int64) int {
	i, _ := slices.BinarySearchFunc(records, offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return i
}

// firstAt is Search, with End for none. It asks the broker only if the records at hand do not tell.
func (l *Log) firstAt(time int64) (offset int64, err error) {
	if time >= l.searchedTime && l.from <= l.searchedOffset && l.searchedTime > 0 {
		rest := l.records[l.index(l.searchedOffset):]
		if i := slices.IndexFunc(rest, func(r Record) bool { return r.Time >= time }); i >= 0 {
			l.searchedTime, l.searchedOffset = time, rest[i].Offset
			return rest[i].Offset, nil
		}
	}
	if offset, err = l.Search(time); err != nil {
		return 0, err
	}
	if offset < 0 {
		offset = l.End
	}
	l.searchedTime, l.searchedOffset = time, offset
	return offset, nil
}

// find returns the offset of a record with this one's timestamp and content, or -1.
func (l *Log) find(like Record) (int64, error) {
	if like.Time <= 0 {
		return -1, nil
	}
	from, err := l.Search(like.Time)
	if err != nil || from < 0 || from >= l.End {
		return -1, err
	}
	records, _, err := l.Read(from, min(from+max(l.Stride(), 1024), l.End), mostHeld)
	if i := slices.IndexFunc(records, func(r Record) bool { return r.Time == like.Time && (r.copiedAs(like) || like.copiedAs(r)) }); i >= 0 {
		return records[i].Offset, err
	}
	return -1, err
}

// peek returns the records in a few offsets, and keeps what is at hand.
func (l *Log) peek(from, until int64) ([]Record, error) {
	from, until = max(from, l.Start), min(until, l.End)
	if from >= until {
		return nil, nil
	}
	if l.from <= from && until <= l.until {
		return l.records[l.index(from):l.index(until)], nil
	}
	records, _, err := l.Read(from, until, mostHeld)
	return records, err
}
