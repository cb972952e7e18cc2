package timeindex

// Grew notes that the offsets from one up to another arrived between two times. That tells
// their timestamps only where records are stamped as they arrive, which [Index.Check] tests.
func (x *Index) Grew(from, until, after, by int64) {
	if !x.live() {
		x.arrivals = x.arrivals[:0]
	}
	x.arrivals, x.checked = append(x.arrivals, stretch{from, until, after, by}), false
}

func (x *Index) live() bool {
	n := len(x.arrivals)
	return n > 0 && x.arrivals[n-1].newest <= x.liveUntil
}

// Check returns the time to search for, if one is due, to test whether the newest records
// are stamped as they arrive. The result goes to [Index.Checked] as well.
func (x *Index) Check() (search int64, due bool) {
	if len(x.arrivals) == 0 || x.live() || x.checked {
		return 0, false
	}
	return x.arrivals[len(x.arrivals)-1].oldest - skew, true
}

// Checked takes the record that the search found, with time 0 for none. If it bears the time
// of its arrival, records are taken to do so for a lease of some milliseconds.
func (x *Index) Checked(offset, time, lease int64) {
	last := x.arrivals[len(x.arrivals)-1]
	x.checked = true
	if time > 0 && (offset == last.from && time <= last.newest+skew || offset < last.from && time <= last.oldest+skew) {
		x.liveUntil = last.newest + lease
	}
}
