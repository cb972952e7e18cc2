package lag

import (
	"slices"
	"time"
)

// Habits is what has been learnt of how a group commits, in the shape in which a monitor stores it.
type Habits struct {
	Pauses Pauses `json:"pauses,omitempty"`
	// Interval is the usual time between its commits, as its history last gave it.
	Interval   time.Duration `json:"interval,omitempty"`
	LastCommit time.Time     `json:"last_commit,omitzero"`
	// Assignment is a hash of who owned what.
	Assignment uint64 `json:"assignment,omitempty"`
	// Waited is the most that any unread record had been in its log; nil if that was not known.
	Waited *time.Duration `json:"waited,omitempty"`
}

// interval prefers the history's figure, which is exact, for as long as watching agrees with it.
func (h *Habits) interval() time.Duration {
	if usual := h.Pauses.usual(); usual > 0 && (usual > 2*h.Interval || usual < h.Interval/3) {
		return usual
	}
	return h.Interval
}

func (p *Past) learn(l *lap, s step) {
	h := &p.habits
	if s.paused {
		spent := min(max(s.pause, l.elapsed), p.watched-p.pausedAt)
		if s.standing > max(s.pause, l.elapsed) {
			spent = 0 // some of its members may commit less often than others
		}
		h.Pauses, p.pausedAt = h.Pauses.add(s.pause, spent), p.watched
	}
	if s.committed && !p.Last.At.IsZero() {
		if h.LastCommit = l.ReadAt; l.elapsed > closeWatch {
			h.LastCommit = time.Time{}
		}
	}
	for i := range l.Positions {
		if stored := l.Positions[i].Stored; stored != nil && stored.At.After(h.LastCommit) && (!s.committed || l.elapsed == 0) {
			h.LastCommit = stored.At
		}
	}
	r := l.Recent
	if r == nil {
		return
	}
	if interval, measured := r.cadence.Interval(); measured >= 2 {
		h.Interval = interval
	}
	if r.lastCommit.After(h.LastCommit.Add(-l.elapsed - time.Millisecond)) {
		h.LastCommit = r.lastCommit
	}
	if habit := r.habit(l.neverJoined()); habit > 0 && len(h.Pauses) < habitAfter {
		h.Pauses = habitOf(habit)
	}
}

// Habits returns what is to be stored beside the exported fields.
func (p *Past) Habits() Habits {
	h, waited := p.habits, time.Duration(0)
	h.Pauses, h.Waited, h.Assignment = slices.Clone(h.Pauses), &waited, p.churn.assignment
	for i := range p.Last.Places {
		switch place := &p.Last.Places[i]; {
		case place.watch.waiting == forNothing || place.Committed == NoCommit:
		case place.watch.slack == forever:
			h.Waited = nil
		default:
			waited = max(waited, place.watch.waited+place.watch.slack.duration())
		}
	}
	return h
}

// Restore takes back stored habits, once the exported fields are set.
func (p *Past) Restore(h Habits) {
	slack := forever
	if h.Waited != nil {
		slack = toMillis(*h.Waited)
	}
	p.habits, p.habits.Waited = h, nil
	for i := range p.Last.Places {
		switch place := &p.Last.Places[i]; {
		case !place.Readable():
		case place.Committed == NoCommit:
			place.watch = rowWatch{waiting: forRecords, slack: forever}
		case place.Committed < place.Log.HighWatermark:
			// Which rows held only markers was not stored, so no wait is taken to be proven.
			place.watch = rowWatch{waiting: forRecords, slack: slack, restored: true}
		}
	}
}
