package translate_test

import (
	"slices"

	"example.com/tidemark/internal/change/translate"
)

// entry is an offset of a log. A marker or an aborted record is not visible.
type entry struct {
	translate.Record
	visible bool
	origin  int64 // the source offset of a copy; -1 for anything else
}

// memoryLog counts the records that are read from it.
type memoryLog struct {
	entries   []entry // by offset
	start     int64
	compacted bool
	read      int
	reach     int64
}

func (l *memoryLog) add(content uint64, time int64, visible bool) *entry {
	offset := int64(len(l.entries))
	l.entries = append(l.entries, entry{translate.Record{Offset: offset, Time: time, Content: content}, visible, -1})
	return &l.entries[offset]
}

func (l *memoryLog) marker() { l.add(0, 0, false) }

// fill adds n records that are all different, a second apart.
func (l *memoryLog) fill(n int) *memoryLog {
	for range n {
		at := len(l.entries)
		l.add(uint64(at+1000), int64(at+1)*1000, true)
	}
	return l
}

// mirror copies a range as MirrorMaker does: aborted records too, but no markers.
func (l *memoryLog) mirror(source *memoryLog, from, until int64, edits ...func(*entry)) *memoryLog {
	for _, e := range source.entries[from:until] {
		if e.Content != 0 {
			copied := l.add(e.Content, e.Time, true)
			copied.Headers, copied.origin = e.Headers, e.Offset
			for _, edit := range edits {
				edit(copied)
			}
		}
	}
	return l
}

func (l *memoryLog) compact(remove func(entry) bool) *memoryLog {
	l.compacted = true
	for i, e := range l.entries {
		l.entries[i].visible = e.visible && !remove(e)
	}
	return l
}

func (l *memoryLog) trim(start int64) *memoryLog { l.start = start; return l }

func (l *memoryLog) visibleFrom(offset int64) []entry {
	return slices.DeleteFunc(slices.Clone(l.entries[max(offset, l.start):]), func(e entry) bool { return !e.visible })
}

func (l *memoryLog) Read(from, until int64, most int) (records []translate.Record, next int64, err error) {
	if from < l.start {
		panic("a read below the log start")
	}
	for _, e := range l.entries[from:until] {
		if len(records) == most {
			return records, e.Offset, nil
		}
		if e.visible {
			records, l.read = append(records, e.Record), l.read+1
		}
	}
	return records, until, nil
}

func (l *memoryLog) Search(time int64) (int64, error) {
	for _, e := range l.entries[l.start:] {
		if e.visible && e.Time >= time {
			return e.Offset, nil
		}
	}
	return -1, nil
}

func (l *memoryLog) Stride() int64 { return 600 }

func (l *memoryLog) Reach() int64 { return l.reach }

func translator(source, target *memoryLog) *translate.Translator {
	side := func(l *memoryLog) *translate.Log {
		return &translate.Log{Reader: l, Start: l.start, End: int64(len(l.entries)), Compacted: l.compacted}
	}
	return &translate.Translator{Source: side(source), Target: side(target)}
}
