package lag

import (
	"slices"
	"time"
)

// Rules say how to judge.
type Rules struct {
	// MaxTimeLag is how long a record may wait before its row is late.
	MaxTimeLag time.Duration
	// Window is how long a late commit must stand still to be stuck; 0 for no window.
	Window time.Duration
}

// Judge judges one reading after another, each in the light of those before. Its
// first report is that of a single reading.
type Judge struct {
	Rules Rules
	pasts map[string]*Past
}

// Evaluate judges every group, in the reading's order, and forgets the groups that
// it lacks. The report shares memory with the reading.
func (j *Judge) Evaluate(r *Reading) Report { return j.evaluate(r, j.Rules.windowAge()) }

// EvaluateAfterWindow is Evaluate for a caller that has waited out the window since the last reading.
func (j *Judge) EvaluateAfterWindow(r *Reading) Report { return j.evaluate(r, 0) }

func (j *Judge) evaluate(r *Reading, windowAge time.Duration) Report {
	report := Report{Groups: make([]Group, len(r.Groups)), Errors: append([]string{}, slices.Concat(r.Gaps, r.Notes)...)}
	pasts := make(map[string]*Past, len(r.Groups))
	for i := range r.Groups {
		state := &r.Groups[i]
		past := j.pasts[state.Name]
		if past == nil {
			past = new(Past)
		}
		history, _ := past.observe(state, j.Rules.Window, windowAge)
		report.Groups[i], pasts[state.Name] = new(Evaluator).Group(state, j.Rules, history), past
	}
	j.pasts = pasts
	return report
}

// windowAge is how old a reading must be to open the window. It is a little less than
// the window, as readings one interval apart are not exactly so.
func (r Rules) windowAge() time.Duration { return r.Window - r.Window/20 }
