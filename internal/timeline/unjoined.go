package timeline

import "time"

const (
	// steadyRun is the number of forward commits with no member that make a reader.
	steadyRun = 4
	// A run ends with a pause of runPause. A reader's ends sooner, with a pause that is
	// pauseFactor times its longest so far and at least shortestPause.
	runPause      = time.Hour
	pauseFactor   = 10
	shortestPause = time.Minute
)

// unjoinedRun tells jumps from the commits of a consumer that reads without joining, as
// Flink does. A commit does not say who made it, but a reader's keep coming.
type unjoinedRun struct {
	held    []*finding // jumps, unless more follow
	length  int
	last    time.Time
	longest time.Duration
}

// add takes a forward move, and returns the earlier ones that are now known to be jumps.
func (u *unjoinedRun) add(move *finding) (jumps []*finding) {
	pause, limit := move.At.Sub(u.last), runPause
	if u.length >= steadyRun {
		limit = max(pauseFactor*u.longest, shortestPause)
	}
	if u.length > 0 && pause > limit {
		jumps = u.end()
	}
	if u.length > 0 {
		u.longest = max(u.longest, pause)
	}
	u.held, u.length, u.last = append(u.held, move), u.length+1, move.At
	if u.length >= steadyRun {
		u.held = nil
	}
	return jumps
}

// end returns the moves of a run that was too short to be reading.
func (u *unjoinedRun) end() []*finding {
	jumps := u.held
	*u = unjoinedRun{}
	return jumps
}
