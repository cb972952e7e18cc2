package lag

import "time"

// surges is how many times in a row a backlog must turn up from a higher low for it to count
// as growing while it falls. Records that come in bursts make such a saw.
const surges = 2

// trend is where a row's backlog is heading. It is looked at only when the commit has just moved,
// so that it does not rise and fall with the commit interval. It never changes.
type trend struct {
	rising bool
	// from is where the backlog last turned, and peak is the furthest that it has gone since.
	from, peak, last       trendPoint
	fromAt, peakAt, lastAt time.Time
	// low is the backlog at which it last turned up, and higherLows counts those in a row that were each higher.
	low        trendPoint
	lowAt      time.Time
	higherLows int
}

type trendPoint struct{ committed, end int64 }

func (p trendPoint) backlog() int64 { return p.end - p.committed }

func firstTrend(from, to trendPoint, now time.Time, elapsed time.Duration) *trend {
	rising := to.committed > from.committed && to.backlog() > from.backlog()
	return &trend{rising: rising, from: from, peak: to, last: to, fromAt: now.Add(-elapsed), peakAt: now, lastAt: now}
}

// next turns only on a change that is more than the chance of timing: two readings' worth of records.
// A backlog that has not set a new high for some time is level.
func (t trend) next(p trendPoint, now time.Time, produced int64, level time.Duration) *trend {
	change, noise := p.backlog()-t.peak.backlog(), 2*produced+2
	if !t.rising {
		change = -change
	}
	switch {
	case change > 0:
		t.peak, t.peakAt = p, now
	case -change > noise, t.rising && now.Sub(t.peakAt) > level:
		if t.rising = !t.rising; t.rising {
			t.turnUp(noise)
		}
		t.from, t.fromAt, t.peak, t.peakAt = t.peak, t.peakAt, p, now
	}
	if p.backlog() < t.low.backlog() || now.Sub(t.peakAt) > level {
		t.higherLows = 0
	}
	t.last, t.lastAt = p, now
	return &t
}

func (t *trend) turnUp(noise int64) {
	if !t.lowAt.IsZero() && t.peak.backlog() > t.low.backlog()+noise/2 {
		t.higherLows++
	} else {
		t.higherLows = 0
	}
	t.low, t.lowAt = t.peak, t.peakAt
}

// growing reports whether the backlog is on its way up. The receiver may be nil.
func (t *trend) growing() bool { return t != nil && (t.rising || t.higherLows >= surges) }

// motion is how a row changed over some time.
type motion struct {
	over        time.Duration
	moved, grew int64
}

func (t *trend) motion() motion {
	from, at := t.from, t.fromAt
	if t.growing() && !t.rising {
		from, at = t.low, t.lowAt
	}
	return motion{max(t.lastAt.Sub(at), time.Millisecond), t.last.committed - from.committed, t.last.backlog() - from.backlog()}
}
