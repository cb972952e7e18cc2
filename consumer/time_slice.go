package consumer

import "time"

const (
	// timeSliceLength is how long a worker stays with one partition while others wait. Changing
	// partitions after every record would cost a quick handler a tenth of its speed.
	timeSliceLength = time.Millisecond
	// Reading the clock is costly, so after the first records of a slice only some check it.
	alwaysCheckFirst, checkEvery = 64, 8
)

// timeSlice is a worker's run of records from one partition.
type timeSlice struct {
	began   time.Time
	handled int
}

func (s *schedule) newTimeSlice() timeSlice {
	if s.width > 1 {
		return timeSlice{}
	}
	return timeSlice{began: time.Now()}
}

// over is called after each record, and reports whether the slice is used up.
func (t *timeSlice) over() bool {
	t.handled++
	return (t.handled < alwaysCheckFirst || t.handled%checkEvery == 0) && time.Since(t.began) >= timeSliceLength
}

// continueBatch stores a task that has succeeded, and reuses it for the next record of its batch.
// It reports false, and changes nothing, if the task must be finished instead.
func (r *runner) continueBatch(t *task, slice *timeSlice) bool {
	p, b := t.part, t.batch
	if r.width > 1 || b.lease != p.lease || b.taken == len(b.records) || !p.deliverable() || r.stopping() || slice.over() {
		return false
	}
	t.store()
	_, t.record, t.after = p.pop()
	t.offset, t.timestamp = t.record.Offset, t.record.Timestamp
	p.window.furthest = t.offset
	return true
}
