package lag

import (
	"slices"
	"time"
)

const (
	// rateSpan is about how far back a rate looks, unless commits are too rare for that.
	rateSpan = time.Minute
	// talliesPerSpan bounds the memory that a short interval takes.
	talliesPerSpan = 12
	// A group whose commits advance this many times with no member, and no pause of
	// unattendedRun, is read by consumers that assign their own partitions.
	unattendedReading = 3
	unattendedRun     = time.Hour
)

// Past is what earlier readings showed of one group. Its exported fields, and its
// Habits, are those worth storing across a restart.
type Past struct {
	// Last has each row as it was last read, however long ago.
	Last Observation
	// ActiveAt is when the group was last seen to have members or to commit.
	ActiveAt time.Time
	// Attended is set if it had members at the last reading, or may have had.
	Attended bool
	// Unattended counts a run of advances that no member made.
	Unattended int

	habits   Habits
	churn    churn
	tallies  []tally
	readings int
	watched  time.Duration // since the first of them
	pausedAt time.Duration // on that clock, when the last pause ended
}

// History is what a group's past adds to the judging of one reading. It lasts until the next is observed.
type History struct {
	ActiveAt time.Time

	places  []Place // by position
	watched time.Duration
	// waitedOut is set if the reading ends the one window of a single command.
	waitedOut     bool
	justCommitted bool
	// cadence is the longest that it usually leaves records waiting, and interval the usual
	// time between its commits. Each is 0 if it is not known.
	cadence, interval time.Duration
	paced             bool // some time between two commits has been measured
	lastCommit        time.Time
	rebalances        Rebalances
	pace              *pace
}

// tally is how many offsets had been produced and consumed at one time, counted
// from any start.
type tally struct {
	at                 time.Duration
	produced, consumed int64
}

// pace is offsets a second.
type pace struct{ produce, consume float64 }

// Observe takes in a reading, and returns the history to judge it by. It also tells
// whether the commits jumped: went forward with, it seems, nobody reading.
func (p *Past) Observe(state *GroupState, rules Rules) (h History, jumped bool) {
	return p.observe(state, rules.For(state), false)
}

func (p *Past) observe(state *GroupState, policy Policy, waitedOut bool) (h History, jumped bool) {
	if state.CommitsErr != nil {
		return History{}, false
	}
	now := state.ReadAt
	if now.Before(p.Last.At) {
		p.putClockBack(now)
	}
	l := p.startLap(state, &policy, waitedOut)
	step := l.step(&p.Last)
	if jumped = p.attend(state, step); jumped {
		step.consumed = 0
	}
	p.learn(l, step)
	p.churn.observe(state)
	h = History{
		ActiveAt: p.ActiveAt, places: step.places, watched: p.watched, waitedOut: waitedOut, justCommitted: step.advanced,
		cadence: p.habits.Pauses.usual(), interval: p.habits.interval(), lastCommit: p.habits.LastCommit,
		paced:      len(p.habits.Pauses) > 0 || p.habits.Interval > 0,
		rebalances: p.churn.report(now, min(policy.MaxTimeLag, closeWatch)), pace: p.count(step),
	}
	p.Last = Observation{now, step.places}
	return h, jumped
}

// putClockBack moves the times that would otherwise lie in the future.
func (p *Past) putClockBack(now time.Time) {
	back := now.Sub(p.Last.At)
	for _, t := range []*time.Time{&p.Last.At, &p.ActiveAt, &p.habits.LastCommit} {
		if t.After(now) {
			*t = t.Add(back)
		}
	}
	p.churn = churn{total: p.churn.total}
	for i := range p.Last.Places {
		p.Last.Places[i].watch.trend = nil
	}
}

func (p *Past) startLap(state *GroupState, policy *Policy, waitedOut bool) *lap {
	l := &lap{GroupState: state, policy: policy, second: p.readings <= 1, allowance: policy.allowance(p.habits.Pauses.usual()), weight: 1}
	if !p.Last.At.IsZero() {
		l.elapsed = state.ReadAt.Sub(p.Last.At)
	}
	if l.watched = l.elapsed; waitedOut {
		l.watched = max(l.elapsed, policy.Window)
	}
	if p.readings == 0 && p.habits.Assignment != 0 {
		_, assignment := fingerprints(state.Members)
		l.sameOwners = assignment == p.habits.Assignment
	}
	p.readings, p.watched = p.readings+1, p.watched+l.watched
	l.jitter = min(float64(max(p.habits.interval(), closeWatch/4))/float64(l.elapsed+1), 1)
	if span := min(p.watched, p.rateSpan()); span > l.watched {
		l.weight = float32(l.watched) / float32(span)
	}
	return l
}

func (p *Past) rateSpan() time.Duration { return max(rateSpan, 4*p.habits.Pauses.usual()) }

// attend notes who, if anyone, is reading, and reports whether the commits jumped.
func (p *Past) attend(state *GroupState, s step) (jumped bool) {
	attended := len(state.Members) > 0 || state.MembersErr != nil
	if attended || state.ReadAt.Sub(p.ActiveAt) > unattendedRun {
		p.Unattended = 0
	}
	if s.advanced && !attended && !p.Attended {
		p.Unattended = min(p.Unattended+1, unattendedReading)
		jumped = p.Unattended < unattendedReading
	}
	switch {
	case len(state.Members) > 0:
		p.ActiveAt = state.ReadAt
	case s.committed && !p.Last.At.IsZero():
		p.ActiveAt = p.Last.At // the earliest that it can have been
	}
	if p.Last.At.IsZero() && state.Recent != nil && state.neverJoined() && state.Recent.keepsHabit(state.ReadAt) {
		p.Unattended, p.ActiveAt = unattendedReading, state.Recent.lastCommit
	}
	p.Attended = attended
	return jumped
}

// count adds a step's progress. What cannot be compared starts the count anew.
func (p *Past) count(s step) *pace {
	n, span := len(p.tallies), p.rateSpan()
	if n == 0 || s.partial {
		p.tallies = append(p.tallies[:0], tally{at: p.watched})
		return nil
	}
	last := tally{p.watched, p.tallies[n-1].produced + s.produced, p.tallies[n-1].consumed + s.consumed}
	if n > 1 && p.tallies[n-1].at-p.tallies[n-2].at < span/talliesPerSpan {
		p.tallies = p.tallies[:n-1]
	}
	p.tallies = append(p.tallies, last)
	for len(p.tallies) > 2 && last.at-p.tallies[1].at >= span {
		p.tallies = slices.Delete(p.tallies, 0, 1)
	}
	first := p.tallies[0]
	seconds := (last.at - first.at).Seconds()
	if seconds <= 0 {
		return nil
	}
	return &pace{float64(last.produced-first.produced) / seconds, float64(last.consumed-first.consumed) / seconds}
}

// step is how a group's rows have moved since they were last read.
type step struct {
	places             []Place
	produced, consumed int64
	committed          bool // some commit is new or has moved
	advanced           bool // some commit went forward
	partial            bool // some log cannot be compared with its past

	// pause is the longest wait that a commit ended, if paused. standing is the longest that goes on.
	pause, standing time.Duration
	paused          bool
}

func (l *lap) step(last *Observation) step {
	s := step{places: last.Places[:0]} // each place is read before it is overwritten
	if !last.hasRowsOf(l.Positions) {
		s.places = make([]Place, 0, len(l.Positions))
	}
	for was, is := range last.Against(l.Positions) {
		if is.Log == nil {
			continue
		}
		i := len(s.places)
		if is.watch = l.follow(was, &l.Positions[i]); l.Recent != nil && is.Readable() {
			l.Recent.seed(&is.watch, i, &l.Positions[i], l.ReadAt)
		}
		s.addCommit(was, is, l.elapsed)
		s.partial = s.partial || !is.Readable()
		switch {
		case !was.Readable():
		case is.Readable():
			s.produced += max(is.Log.HighWatermark-was.Log.HighWatermark, 0)
		default:
			is.Log = was.Log
		}
		s.places = append(s.places, is)
	}
	return s
}

func (s *step) addCommit(was, is Place, elapsed time.Duration) {
	if is.Committed == was.Committed || is.Committed == NoCommit {
		if is.Committed != NoCommit {
			s.standing = max(s.standing, is.watch.pause())
		}
		return
	}
	s.committed = true
	if was.Committed == NoCommit || is.Committed < was.Committed {
		return
	}
	s.advanced, s.consumed = true, s.consumed+consumed(was, is)
	if was.watch.moved { // else the start of the pause was not seen
		pause := was.watch.pause()
		s.pause, s.paused = max(s.pause, pause+min(pause, elapsed)), true
	}
}

// pause is how long the commit has stood with records waiting.
func (w *rowWatch) pause() time.Duration {
	switch {
	case w.waiting != forRecords, w.waited == 0 && w.slack != forever:
		return 0
	case w.slack == forever:
		return w.still.duration()
	}
	return min(w.still.duration(), w.waited+w.slack.duration())
}

// consumed leaves out what was deleted, or lies past the end.
func consumed(was, is Place) int64 {
	if was.Committed == NoCommit || !is.Readable() {
		return 0
	}
	from := was.Committed
	if was.Readable() {
		from = max(from, was.Log.Start)
	}
	return max(min(is.Committed, is.Log.HighWatermark)-from, 0)
}
