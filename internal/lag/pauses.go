package lag

import (
	"slices"
	"time"
)

const (
	// habitAfter pauses of some length make it the group's habit. Fewer are outages.
	habitAfter = 3
	// A pause is forgotten after keptPauses that are about as long, or longer.
	keptPauses = 16
)

// Pauses are the recent times for which a group left records waiting before it
// committed. They tell its cadence, even if it runs in batches with quick commits in each.
type Pauses []Pause

// Pause is one wait for a commit. Its length is zero if it was too short to be measured.
type Pause struct {
	Length time.Duration `json:"length"`
	// Alike counts the later pauses of at least half its length, and Quicker is the
	// time that the group has since spent on shorter ones.
	Alike   int           `json:"alike,omitempty"`
	Quicker time.Duration `json:"quicker,omitempty"`
}

// add notes a pause, for which the group spent some time committing.
func (ps Pauses) add(length, spent time.Duration) Pauses {
	kept := ps[:0]
	for _, p := range ps {
		if length >= p.Length/2 {
			p.Alike++
		} else {
			p.Quicker += spent
		}
		// Of those too short to measure, a few say as much as many.
		if p.Alike < keptPauses && p.Quicker <= 2*p.Length && (p.Length > 0 || p.Alike < habitAfter) {
			kept = append(kept, p)
		}
	}
	return append(kept, Pause{Length: length})
}

// longest returns the longest few, longest first.
func (ps Pauses) longest() (top [habitAfter]time.Duration) {
	for _, p := range ps {
		if i := slices.IndexFunc(top[:], func(d time.Duration) bool { return p.Length > d }); i >= 0 {
			copy(top[i+1:], top[i:])
			top[i] = p.Length
		}
	}
	return top
}

// usual is the longest pause that is a habit. While there are too few for that, it is the shortest.
func (ps Pauses) usual() time.Duration {
	if len(ps) == 0 {
		return 0
	}
	return ps.longest()[min(len(ps), habitAfter)-1]
}

func habitOf(length time.Duration) Pauses { return slices.Repeat(Pauses{{Length: length}}, habitAfter) }
