package lag

import (
	"cmp"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// TimeIndex is marks on one log, for estimating the time of a record that was
// not read.
type TimeIndex []cluster.Mark

// NewTimeIndex sorts marks, keeping the oldest time that is given for an offset.
func NewTimeIndex(marks []cluster.Mark) TimeIndex {
	slices.SortFunc(marks, func(a, b cluster.Mark) int { return cmp.Or(cmp.Compare(a.Offset, b.Offset), a.Time.Compare(b.Time)) })
	return slices.CompactFunc(marks, func(a, b cluster.Mark) bool { return a.Offset == b.Offset })
}

// At interpolates between the marks on either side of offset. Past the last
// mark there is no estimate, and it returns the zero time.
func (t TimeIndex) At(offset int64) time.Time {
	i, exact := slices.BinarySearchFunc(t, offset, func(m cluster.Mark, offset int64) int { return cmp.Compare(m.Offset, offset) })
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
