package lag

import (
	"cmp"
	"slices"
	"time"
)

// Mark ties an offset to a time.
type Mark struct {
	Offset int64
	Time   time.Time
}

// Timeline is marks on one log, for estimating the time of a record that was
// not read.
type Timeline []Mark

// NewTimeline sorts marks, keeping the oldest time that is given for an offset.
func NewTimeline(marks []Mark) Timeline {
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), a.Time.Compare(b.Time)) })
	return slices.CompactFunc(marks, func(a, b Mark) bool { return a.Offset == b.Offset })
}

// At interpolates between the marks on either side of offset. Past the last
// mark there is no estimate, and it returns the zero time.
func (t Timeline) At(offset int64) time.Time {
	i, exact := slices.BinarySearchFunc(t, offset, func(m Mark, offset int64) int { return cmp.Compare(m.Offset, offset) })
	switch {
	case i == len(t):
		return time.Time{}
	case exact || i == 0:
		return t[i].Time
	}
	before, after := t[i-1], t[i]
	share := float64(offset-before.Offset) / float64(after.Offset-before.Offset)
	return before.Time.Add(time.Duration(share * float64(after.Time.Sub(before.Time))))
}
