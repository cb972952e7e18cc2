package lag

import "time"

// closeWatch is the longest time between two readings that still dates what happened between them.
const closeWatch = time.Minute

// rowWatch is what watching has shown of one row. It holds ages and not times, so that a
// clock that is put right does it no harm. One is kept for every row, so it is small.
type rowWatch struct {
	// waited and slack are the arrival of what the row is waiting for.
	waited time.Duration
	trend  *trend // nil unless it moves while well behind
	slack  millis

	still millis // since the commit last moved, or at least so long
	owned millis // since its owner was first seen
	owner uint32 // a hash of that member's id; 0 for none

	inflow, outflow float32 // offsets a second: produced, and committed

	waiting  waiting
	owners   uint8 // how many have come in turn since the commit last moved
	moved    bool  // its last move is known
	restored bool  // it was stored, and has not been read since
	inferred bool  // its arrival was not seen, but follows from its commits
}

// waiting is what a row's commit has yet to pass.
type waiting uint8

const (
	forNothing waiting = iota
	forRecords
	forTransaction
)

func waitingOf(p *Position) waiting {
	log, b := p.Log, p.Backlog
	switch {
	case p.Next() < log.LastStable && b != nil && b.Obstacle == ReadFailed:
		return forRecords
	case p.Next() < log.LastStable && b != nil && (b.Count > 1 || b.Count == 1 && (b.CountExact || !b.Oldest.IsZero())):
		return forRecords // a lone offset that was not read is most likely a transaction marker
	case p.Reached() > log.LastStable && log.HighWatermark-p.Reached() > 1:
		return forRecords // it reads uncommitted records
	case p.Reached() <= log.LastStable && log.LastStable < log.HighWatermark:
		return forTransaction
	}
	return forNothing
}

// dated reports whether it is known, to about a reading, when its oldest unread record arrived.
func (w *rowWatch) dated() bool { return w.slack.duration() <= closeWatch && !w.inferred }

// lap is the time from one reading of a group to the next.
type lap struct {
	*GroupState
	policy *Policy
	// elapsed is the time on the clock, and watched is at least a window if that was waited out.
	elapsed, watched time.Duration
	second           bool          // the reading before was the first, or was stored
	allowance        time.Duration // as of that reading
	sameOwners       bool          // as when the group was stored
	jitter           float64       // the part of the lap by which the timing of a commit may be off
	weight           float32       // of this lap in a rate

	lastOwner     *Member
	lastOwnerHash uint32
}

// follow returns a row's watch, given its place at the reading before.
func (l *lap) follow(was Place, p *Position) rowWatch {
	w := was.watch
	moved := was.Log != nil && p.Committed != was.Committed
	if was.Log != nil {
		w.waited, w.still, w.owned = w.waited+l.elapsed, w.still.plus(l.watched), w.owned.plus(l.watched)
	}
	if w.restored {
		w.waited, w.slack, w.restored = 0, w.slack.plus(l.elapsed), false
		if l.sameOwners && p.Owner != nil {
			w.owner, w.owners = l.ownerHash(p.Owner), 1
		}
	}
	if moved {
		// A rewind with no owner is someone's reset, and no sign of a consumer.
		w.still, w.moved, w.owners = 0, p.Committed > was.Committed || p.Owner != nil, min(w.owners, 1)
	}
	l.followOwner(&w, p)
	switch {
	case p.Log.Err != nil && moved:
		w.waited, w.slack = 0, w.slack.plus(w.waited)
	case p.Log.Err != nil:
	case was.watch.restored && !moved:
		w.waiting = waitingOf(p)
		l.followFlow(&w, was, p)
	case !was.Readable():
		w.waiting, w.waited, w.slack = waitingOf(p), 0, forever
		l.lookUpArrival(&w, p)
	default:
		l.followWait(&w, was, p)
		l.followFlow(&w, was, p)
	}
	return w
}

func (l *lap) followOwner(w *rowWatch, p *Position) {
	if l.MembersErr != nil {
		return
	}
	owner := l.ownerHash(p.Owner)
	if w.owner != 0 && w.owned.duration() > shortLife {
		w.owners = 1
	}
	if owner != w.owner {
		if w.owner, w.owned = owner, 0; owner != 0 {
			w.owners = min(w.owners, 100) + 1
		}
	}
}

// ownerHash is 0 for no owner. Neighbouring rows mostly have the same one.
func (l *lap) ownerHash(m *Member) uint32 {
	if m == nil {
		return 0
	}
	if m != l.lastOwner {
		l.lastOwner, l.lastOwnerHash = m, uint32(hashOf(m.ID))|1
	}
	return l.lastOwnerHash
}

func (l *lap) lookUpArrival(w *rowWatch, p *Position) {
	if w.inferred = false; w.waiting == forRecords && p.Committed != NoCommit && p.Next() < p.Log.LastStable {
		a := l.arrivals.of(p.Log, p.Next())
		w.waited, w.slack = a.age, a.slack
	}
}

func (l *lap) followWait(w *rowWatch, was Place, p *Position) {
	before, from := *w, max(was.Committed, was.Log.Start)
	w.waiting = waitingOf(p)
	fresh := func() { w.waited, w.slack, w.inferred = 0, toMillis(l.elapsed), false }
	switch {
	case w.waiting == forNothing:
		fresh()
		w.owners = min(w.owners, 1)
	case p.Next() < from:
		w.waited, w.slack = 0, forever
		l.lookUpArrival(w, p)
	case w.waiting != before.waiting, w.waiting == forTransaction && p.Log.LastStable != was.Log.LastStable:
		fresh()
	case w.waiting == forTransaction:
	case p.Committed == NoCommit:
		l.followUncommitted(w, was, p)
	case p.Next() == from && was.Committed != NoCommit:
	case p.Next() >= was.Log.LastStable:
		fresh()
	default:
		// What comes later in a log arrived no earlier.
		if l.lookUpArrival(w, p); before.slack != forever && was.Committed != NoCommit && (w.slack == forever || w.waited > before.waited) {
			w.waited = min(w.waited, before.waited)
			w.slack, w.inferred = before.slack.plus(before.waited-w.waited), before.inferred
		}
	}
}

// followUncommitted counts from the first record that is seen to arrive, as a consumer that starts
// at the end has no reason to commit before that.
func (l *lap) followUncommitted(w *rowWatch, was Place, p *Position) {
	if w.slack == forever && p.Log.LastStable > was.Log.LastStable && !l.policy.readsFromStart() {
		w.waited, w.slack, w.inferred = 0, toMillis(l.elapsed), true
	}
}

func (l *lap) followFlow(w *rowWatch, was Place, p *Position) {
	if l.elapsed <= 0 && l.watched <= 0 {
		return
	}
	seconds := float32(max(l.elapsed, time.Millisecond).Seconds())
	produced := max(p.Log.HighWatermark-was.Log.HighWatermark, 0)
	w.inflow += l.weight * (float32(produced)/seconds - w.inflow)
	if consumed := consumed(was, Place{Log: p.Log, Committed: p.Committed}); consumed > 0 || !l.second {
		w.outflow += l.weight * (float32(consumed)/seconds - w.outflow)
	}
	if p.Committed == was.Committed {
		return
	}
	now := trendPoint{p.Committed, p.Log.HighWatermark}
	switch {
	case w.waiting != forRecords || was.Committed == NoCommit || w.dated() && w.waited <= l.allowance/2:
		w.trend = nil
	case l.second && w.trend == nil || p.Committed < was.Committed:
		w.trend = firstTrend(trendPoint{was.Committed, was.Log.HighWatermark}, now, l.ReadAt, l.elapsed)
	case w.trend == nil:
		w.trend = firstTrend(now, now, l.ReadAt, 0)
	default:
		w.trend.advance(now, l.ReadAt, int64(float64(produced)*l.jitter), 2*l.allowance)
	}
}
