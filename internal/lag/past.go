package lag

import (
	"slices"
	"time"
)

const (
	// observationsPerWindow bounds the memory that a short interval takes.
	observationsPerWindow = 4
	// rateSpan is about how far back a rate looks.
	rateSpan = time.Minute
	// A group whose commits advance this many times with no member, and no pause of
	// unattendedRun, is read by consumers that assign their own partitions.
	unattendedReading = 3
	unattendedRun     = time.Hour
)

// Past is what earlier readings showed of one group. Its exported fields are those
// worth storing across a restart.
type Past struct {
	// Last has each row as it was last read, however long ago.
	Last Observation
	// ActiveAt is when the group was last seen to have members or to commit.
	ActiveAt time.Time
	// Attended is set if it had members at the last reading, or may have had.
	Attended bool
	// Unattended counts a run of advances that no member made.
	Unattended int

	earlier []*Observation // oldest first: those that may yet open a window
	tallies []tally
}

// History is what a group's past adds to the judging of one reading. It never changes.
type History struct {
	// WindowStart is the latest observation that is a window old; nil if there is none.
	WindowStart *Observation
	ActiveAt    time.Time

	oldest *Observation // the oldest that is kept, for the pace of single logs
	pace   *pace
}

// tally is how many offsets had been produced and consumed at one time, counted
// from any start.
type tally struct {
	at                 time.Time
	produced, consumed int64
}

// pace is offsets a second.
type pace struct{ produce, consume float64 }

// Observe takes in a reading, and returns the history to judge it by. It also tells
// whether the commits jumped: went forward with, it seems, nobody reading.
func (p *Past) Observe(state *GroupState, rules Rules) (h History, jumped bool) {
	policy := rules.For(state)
	return p.observe(state, policy.Window, policy.windowAge())
}

func (p *Past) observe(state *GroupState, window, windowAge time.Duration) (h History, jumped bool) {
	if state.CommitsErr != nil {
		return History{}, false
	}
	now, step := state.ReadAt, stepFrom(&p.Last, state.Positions)
	if jumped = p.attend(state, step); jumped {
		step.consumed = 0
	}
	h = History{ActiveAt: p.ActiveAt, pace: p.count(now, step)}

	if n := len(p.earlier); !p.Last.At.IsZero() && (n == 0 || p.Last.At.Sub(p.earlier[n-1].At) >= window/observationsPerWindow) {
		p.earlier = append(p.earlier, new(p.Last))
	}
	for len(p.earlier) > 1 && now.Sub(p.earlier[1].At) >= windowAge {
		p.earlier = slices.Delete(p.earlier, 0, 1)
	}
	if len(p.earlier) > 0 {
		h.oldest = p.earlier[0]
		if window > 0 && now.Sub(h.oldest.At) >= windowAge {
			h.WindowStart = h.oldest
		}
	}
	p.Last = Observation{now, step.places}
	return h, jumped
}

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
	p.Attended = attended
	return jumped
}

// count adds a step's progress. What cannot be compared starts the count anew.
func (p *Past) count(at time.Time, s step) *pace {
	if len(p.tallies) == 0 || s.partial {
		p.tallies = append(p.tallies[:0], tally{at: at})
		return nil
	}
	last := p.tallies[len(p.tallies)-1]
	last = tally{at, last.produced + s.produced, last.consumed + s.consumed}
	p.tallies = append(p.tallies, last)
	for len(p.tallies) > 2 && at.Sub(p.tallies[1].at) >= rateSpan {
		p.tallies = p.tallies[1:]
	}
	first := p.tallies[0]
	seconds := at.Sub(first.at).Seconds()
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
}

func stepFrom(last *Observation, positions []Position) step {
	s := step{places: make([]Place, 0, len(positions))}
	for was, is := range last.Against(positions) {
		if is.Log == nil {
			continue
		}
		s.addCommit(was, is)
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

func (s *step) addCommit(was, is Place) {
	if is.Committed == was.Committed || is.Committed == NoCommit {
		return
	}
	s.committed = true
	if was.Committed == NoCommit || is.Committed < was.Committed {
		return
	}
	s.advanced = true
	if is.Readable() { // what was deleted, or lies past the end, was not consumed
		from := was.Committed
		if was.Readable() {
			from = max(from, was.Log.Start)
		}
		s.consumed += max(min(is.Committed, is.Log.HighWatermark)-from, 0)
	}
}
