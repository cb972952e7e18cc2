package lag

import "time"

// Window remembers a run of snapshots, for a reader that samples again and again.
type Window struct {
	Length time.Duration // 0 for no window
	sights []sight
}

type sight struct {
	at      time.Time
	history History
}

// Add notes a snapshot, and returns the history to judge it by: the latest
// snapshot that is at least Length older. That is nil until there is one.
func (w *Window) Add(at time.Time, s *Snapshot) History {
	if w.Length == 0 {
		return nil
	}
	w.sights = append(w.sights, sight{at, s.History()})
	for len(w.sights) > 1 && at.Sub(w.sights[1].at) >= w.Length {
		w.sights = w.sights[1:]
	}
	if at.Sub(w.sights[0].at) < w.Length {
		return nil
	}
	return w.sights[0].history
}
