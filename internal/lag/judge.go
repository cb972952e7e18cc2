package lag

import (
	"slices"
	"time"
)

// Judge judges one reading after another, each in the light of those before. Its
// first report is that of a single reading.
type Judge struct {
	Rules    Rules
	arrivals Arrivals
	pasts    map[string]*Past
}

// Evaluate judges every group, in the reading's order and then the missing ones, and forgets
// the groups that it lacks. The report shares memory with the reading.
func (j *Judge) Evaluate(r *Reading) Report { return j.evaluate(r, false) }

// EvaluateAfterWindow is Evaluate for a caller that has waited out the window since the last reading.
func (j *Judge) EvaluateAfterWindow(r *Reading) Report { return j.evaluate(r, true) }

func (j *Judge) evaluate(r *Reading, waitedOut bool) Report {
	report := Report{Groups: make([]Group, len(r.Groups)), Errors: append([]string{}, slices.Concat(r.Gaps, r.Notes)...)}
	pasts := make(map[string]*Past, len(r.Groups))
	j.arrivals.Observe(r)
	for i := range r.Groups {
		state := &r.Groups[i]
		past := j.pasts[state.Name]
		if past == nil {
			past = new(Past)
		}
		history, _ := past.observe(state, j.Rules.For(state), waitedOut)
		report.Groups[i], pasts[state.Name] = new(Evaluator).Group(state, j.Rules, history), past
	}
	j.pasts = pasts
	report.Groups = append(report.Groups, j.Rules.Missing(r)...)
	return report
}

// ToWatch names the groups whose verdicts a second reading may change, and says how long to wait for it.
func (r *Report) ToWatch() (names []string, window time.Duration) {
	for i := range r.Groups {
		if g := &r.Groups[i]; g.unwatched && !g.Ignored {
			names, window = append(names, g.Name), max(window, g.Policy.Window)
		}
	}
	return names, window
}
