package lag

import "time"

// surges is how many times in a row a backlog must turn up from a higher low for it to count
// as growing while it falls. Records that come in bursts make such a saw.
const surges = 2

// trend is where a row's backlog is heading. It is looked at only when the commit has just moved,
// so that it does not rise and fall with the commit interval.
type trend struct {
	// from is where the backlog last turned, and peak is the furthest that it has gone since.
	// low is the backlog at which it last turned up.
	from, peak, low, last trendPoint
	// One is kept for most rows of a busy cluster, so the other times are ages as of lastAt.
	lastAt                   Timestamp
	fromAge, peakAge, lowAge millis

	rising, hasLow bool
	// higherLows counts the lows in a row that were each higher.
	higherLows uint8
}

type trendPoint struct{ committed, end int64 }

func (p trendPoint) backlog() int64 { return p.end - p.committed }

func firstTrend(from, to trendPoint, now time.Time, elapsed time.Duration) *trend {
	rising := to.committed > from.committed && to.backlog() > from.backlog()
	return &trend{rising: rising, from: from, peak: to, last: to, fromAge: toMillis(elapsed), lastAt: TimestampOf(now)}
}

// advance turns only on a change that is more than the chance of timing: two readings' worth of records.
// A backlog that has not set a new high for some time is level.
func (t *trend) advance(p trendPoint, now time.Time, produced int64, level time.Duration) {
	elapsed := now.Sub(t.lastAt.Time())
	t.fromAge, t.peakAge, t.lowAge = t.fromAge.plus(elapsed), t.peakAge.plus(elapsed), t.lowAge.plus(elapsed)
	change, noise := p.backlog()-t.peak.backlog(), 2*produced+2
	if !t.rising {
		change = -change
	}
	switch {
	case change > 0:
		t.peak, t.peakAge = p, 0
	case -change > noise, t.rising && t.peakAge.duration() > level:
		if t.rising = !t.rising; t.rising {
			t.turnUp(noise)
		}
		t.from, t.fromAge, t.peak, t.peakAge = t.peak, t.peakAge, p, 0
	}
	if p.backlog() < t.low.backlog() || t.peakAge.duration() > level {
		t.higherLows = 0
	}
	t.last, t.lastAt = p, TimestampOf(now)
}

func (t *trend) turnUp(noise int64) {
	if t.hasLow && t.peak.backlog() > t.low.backlog()+noise/2 {
		t.higherLows = min(t.higherLows+1, surges)
	} else {
		t.higherLows = 0
	}
	t.low, t.lowAge, t.hasLow = t.peak, t.peakAge, true
}

// growing reports whether the backlog is on its way up. The receiver may be nil.
func (t *trend) growing() bool { return t != nil && (t.rising || t.higherLows >= surges) }

// motion is how a row changed over some time.
type motion struct {
	over        time.Duration
	moved, grew int64
}

func (t *trend) motion() motion {
	from, age := t.from, t.fromAge
	if t.growing() && !t.rising {
		from, age = t.low, t.lowAge
	}
	return motion{max(age.duration(), time.Millisecond), t.last.committed - from.committed, t.last.backlog() - from.backlog()}
}
