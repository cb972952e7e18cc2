package lag

import "time"

// risk says what, if anything, may soon delete records that the group will not reach in time.
func (j *evaluation) risk(s *subject) Cause {
	r := s.row
	switch {
	case r.Committed == nil:
		return NoCause
	case r.LossAt != nil && lastQuarter(r.LossAt.Sub(j.ReadAt), s.Log.Retention) && !j.getsThere(s, r.LossAt.Sub(j.ReadAt)):
		return RetentionByTime
	case r.filled > riskyShare && !j.gaining(s.watch):
		return RetentionBySize
	}
	if left, exposed := j.untilTombstonesGo(s); exposed && lastQuarter(left, s.Log.TombstoneRetention) && !j.getsThere(s, left) {
		return Tombstones
	}
	return NoCause
}

// lossByArrival is for a broker that ages records by when it got them, which it does not tell.
// A timestamp may stand in for that, unless the record would be gone if it did.
func (j *evaluation) lossByArrival(f *figures, s *subject) *time.Time {
	waited := s.wait
	if s.stamped && waited > s.Log.Retention {
		if waited = s.watch.waited; !s.watch.dated() && !lastQuarter(s.Log.Retention-waited, s.Log.Retention) {
			return nil
		}
	}
	return set(&f.lossAt, j.ReadAt.Add(s.Log.Retention-waited).UTC().Truncate(time.Millisecond))
}

// getsThere reports whether a row is on course to pass its backlog within the time that is left.
func (j *evaluation) getsThere(s *subject, left time.Duration) bool {
	w := s.watch
	if w.waiting != forRecords {
		return false
	}
	if !j.late(s) {
		// Either it will be found late in good time, or its next commit is about due.
		due := j.cadence + j.cadence/4 - w.still.duration()
		return left > 2*j.allowance || (j.moving(w) || s.Owner != nil && w.dated() && w.waited <= j.stall) && due <= max(left, closeWatch)
	}
	if work := j.workOf(s.Owner); work.busy && work.outflow > work.inflow && 2*work.backlog/float64(work.outflow-work.inflow) < left.Seconds() {
		return true
	}
	if !j.moving(w) || w.outflow <= 0 {
		return false
	}
	toClear := float64(s.Log.LastStable-s.Next()) / float64(w.outflow)
	return 2*toClear < left.Seconds() || left > 0 && j.outruns(s, toClear)
}

// outruns reports whether a row gets through its records' timestamps faster than the clock
// does. At worst the backlog's timestamps reach up to now, and lie evenly.
func (j *evaluation) outruns(s *subject, secondsToClear float64) bool {
	return s.watch.inflow > 0 && j.gaining(s.watch) && s.row.TimeLag != nil && secondsToClear < float64(*s.row.TimeLag)
}

// gaining reports whether a row's backlog is clearly shrinking.
func (j *evaluation) gaining(w *rowWatch) bool {
	return j.moving(w) && !w.trend.growing() && w.trend != nil && w.trend.motion().grew < 0 && w.outflow > w.inflow
}

// untilTombstonesGo is the time until the cleaner may remove a delete that the group has not read.
// A group that has read nothing holds no key that it should have deleted.
func (j *evaluation) untilTombstonesGo(s *subject) (left time.Duration, exposed bool) {
	keep, b := s.Log.TombstoneRetention, s.Backlog
	if keep == 0 || s.Reached() <= 0 || s.Reached() >= s.Log.LastStable || b == nil {
		return 0, false
	}
	waited := s.wait
	// The records at its commit have been cleaned away, and may be as old as that commit.
	cleaned := b.CountExact && b.Count == 0 && s.Log.LastStable-s.Reached() > mostMarkers || b.First-s.Reached() > mostMarkers
	if cleaned && s.Owner == nil && !j.moving(s.watch) {
		waited = max(waited, s.watch.still.duration())
		if s.Stored != nil {
			waited = max(waited, j.ReadAt.Sub(s.Stored.At))
		}
	}
	return keep - waited, waited > 0
}

// mostMarkers is how many offsets in a row may be transaction markers, and not a sign of cleaning.
const mostMarkers = 4
