package timeline

import "time"

// Mover is who moved a group's commits forward between two samples.
type Mover uint8

// The movers. From Unclear on, the move is a jump.
const (
	Nobody  Mover = iota
	Reader        // its members, or a consumer that assigns its own partitions
	Visitor       // a member that joined and left between the samples
	Unclear       // a tool, or a consumer that was not seen
	Tool          // a reset
)

// A jump in doubt is a tool's once records have waited this long with no further commit. The
// shorter time is two of the five-minute intervals at which Flink is often set to commit.
const shortestDoubt, longestDoubt = 11 * time.Minute, 2 * time.Hour

// Signs are what tells a group's consumers from a tool. A commit names neither.
type Signs struct {
	Seen bool `json:"seen,omitempty"`
	// Joined and EmptiedAt are as last known.
	Joined    bool      `json:"joined,omitempty"`
	EmptiedAt time.Time `json:"emptied_at,omitzero"`
	// Epochs is set if its consumers commit a leader epoch, which Kafka's tool does not.
	Epochs bool `json:"epochs,omitempty"`
	// Written is set if records have come since its commits last moved.
	Written bool `json:"written,omitempty"`
	// Wait is set while a jump is in doubt, and WaitingSince once there are records to read.
	Wait         time.Duration `json:"wait,omitempty"`
	WaitingSince time.Time     `json:"waiting_since,omitzero"`
}

// move sums up the commits that advanced in an interval.
type move struct{ any, back, epochs, toEnd bool }

// mover says who made this interval's move, and who made an earlier one that was in doubt.
func (w *Watch) mover(in *Interval, leapt bool) (now, earlier Mover) {
	m := move{toEnd: true}
	for i := range in.Steps {
		s := &in.Steps[i]
		if s.advanced() {
			m.any, m.epochs, m.toEnd = true, m.epochs || s.Epoch, m.toEnd && s.Is.Commit == s.Is.End
		}
		m.back = m.back || s.Is.Commit < s.Was.Commit
		w.Written = w.Written || s.Is.End > s.Was.End
		w.Epochs = w.Epochs || s.Was.Commit < 0 && s.Epoch
	}
	earlier = w.settle(in, m)
	if m.any {
		now = w.identify(in, m, leapt)
		w.Written = false
	}
	switch now {
	case Reader, Visitor:
		w.Epochs = m.epochs
	case Unclear:
		w.Wait, w.WaitingSince = min(max(2*in.Until.Sub(w.MovedAt)+time.Minute, shortestDoubt), longestDoubt), time.Time{}
	case Nobody, Tool:
	}
	w.Seen, w.Joined, w.Written = true, in.Joined, w.Written || in.WrittenSinceCommit
	// While a jump is in doubt, only a time from before it can tell.
	if w.Wait == 0 && (!in.EmptiedAt.IsZero() || in.Attended || now == Visitor || earlier == Reader || m.back) {
		w.EmptiedAt = in.EmptiedAt
	}
	return now, earlier
}

func (w *Watch) identify(in *Interval, m move, leapt bool) Mover {
	lostEpochs := w.Epochs && !m.epochs
	switch known, visited := w.visit(in); {
	case in.SelfAssigned && in.Stalled && lostEpochs: // stopped, and then reset
		return Tool
	case in.Attended || in.SelfAssigned:
		return Reader
	case in.WasAttended && lostEpochs && leapt: // stopped and reset within one interval
		return Tool
	case in.WasAttended:
		return Reader
	case visited && (!lostEpochs || !w.Joined):
		return Visitor
	case known, lostEpochs:
		return Tool
	case !in.Joined && m.toEnd && !w.Written: // it had left this very backlog unread
		return Tool
	}
	return Unclear
}

// visit reports whether a member has come and gone since the last sample that could tell.
func (w *Watch) visit(in *Interval) (known, visited bool) {
	if w.Seen && in.Joined && !w.Joined {
		return true, true
	}
	known = !in.EmptiedAt.IsZero() && !w.EmptiedAt.IsZero()
	return known, known && !in.EmptiedAt.Equal(w.EmptiedAt)
}

// settle ends the doubt about a jump, if it can. One that was taken back counts as read.
func (w *Watch) settle(in *Interval, m move) (by Mover) {
	if w.Wait == 0 {
		return Nobody
	}
	if !in.HadUnread {
		w.WaitingSince = time.Time{}
	} else if w.WaitingSince.IsZero() {
		w.WaitingSince = in.Until
	}
	switch known, visited := w.visit(in); {
	case !w.Joined && in.Joined: // it is read by members, and had none
		by = Tool
	case m.any || m.back || visited:
		by = Reader
	case known, !in.Joined && in.HadUnread && in.Until.Sub(w.WaitingSince) >= w.Wait:
		by = Tool
	case in.Attended: // the record of its last emptying is gone
		by = Unclear
	default:
		return Nobody
	}
	w.Wait, w.WaitingSince = 0, time.Time{}
	return by
}

// Explained ends the doubt about the latest jump, whose maker has become known.
func (w *Watch) Explained() { w.Wait, w.WaitingSince = 0, time.Time{} }
