package timeindex

import "math"

// Tolerance is how far an estimate may miss: by a share of the record's age, or by some
// milliseconds if that is more. Ages count from Now.
type Tolerance struct {
	Share      float64
	Least, Now int64
}

// Of is the miss that is allowed for a record with this timestamp.
func (t Tolerance) Of(time int64) int64 { return max(int64(t.Share*float64(t.Now-time)), t.Least) }

// after is the latest time that an estimate can serve together with from, and before the
// earliest that one can serve together with to.
func (t Tolerance) after(from int64) int64 {
	middle := from + t.Of(from)
	return middle + max(int64(t.Share*float64(t.Now-middle)/(1+t.Share)), t.Least) - 2
}

func (t Tolerance) before(to int64) int64 {
	middle := to - t.Of(to)
	return middle - max(int64(t.Share*float64(t.Now-middle)/(1-t.Share)), t.Least) + 2
}

// Within reports whether Estimate is within the tolerance of every time in the range.
func (r Range) Within(t Tolerance) bool {
	return r.From > 0 && r.To-t.Of(r.To) <= r.From+t.Of(r.From)
}

// Estimate returns the likeliest timestamp, or 0 if the range is open towards the past.
func (r Range) Estimate(t Tolerance) int64 {
	guess := r.guess
	switch {
	case r.From == 0:
		return 0
	case r.Within(t):
		guess = min(max(guess, r.To-t.Of(r.To)), r.From+t.Of(r.From))
	case r.ceiling <= r.From:
		guess = r.To
	}
	return min(max(guess, r.From, r.NotBefore), r.To)
}

// Probe returns the time to search for next, unless the range is within the tolerance or no
// search can narrow it. Callers count their tries: offsets mislead on a bursty log, so every
// third try halves the range instead of trusting them.
func (r Range) Probe(t Tolerance, try int) (search int64, useful bool) {
	switch {
	case r.Hidden || r.Within(t) || r.From >= r.ceiling:
		return 0, false
	case r.From == 0:
		return dawn, true
	}
	up, down := t.after(r.From), t.before(r.ceiling)
	if up >= r.ceiling { // only a record between the ends can show that the offset is still there
		return r.From + max((r.ceiling-r.From)/4, 1), true
	}
	aim := r.guess
	switch {
	case try%3 == 2:
		aim = t.middle(r.From, r.ceiling)
	case r.offbeat:
		aim = r.From
	case r.afterPause: // the burst ended some time before the ceiling
		aim = min(aim, t.middle(r.From, r.ceiling))
	}
	switch {
	case aim <= up:
		search = up + 1
	case aim >= down:
		search = down
	default:
		search = aim + t.Of(aim)
	}
	return min(max(search, r.From+1), r.ceiling), true
}

// middle splits a range into two that take as many steps of the tolerance each.
func (t Tolerance) middle(from, to int64) int64 {
	horizon := max(t.Now, to) + int64(float64(t.Least)/t.Share)
	return horizon - int64(math.Sqrt(float64(horizon-from)*float64(horizon-to)))
}
