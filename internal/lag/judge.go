package lag

import (
	"slices"
)

// Judge judges one reading after another, each in the light of those before. Its
// first report is that of a single reading.
type Judge struct {
	Rules Rules
	pasts map[string]*Past
}

// Evaluate judges every group, in the reading's order, and forgets the groups that
// it lacks. The report shares memory with the reading.
func (j *Judge) Evaluate(r *Reading) Report { return j.evaluate(r, false) }

// EvaluateAfterWindow is Evaluate for a caller that has waited out the window since the last reading.
func (j *Judge) EvaluateAfterWindow(r *Reading) Report { return j.evaluate(r, true) }

func (j *Judge) evaluate(r *Reading, waited bool) Report {
	report := Report{Groups: make([]Group, len(r.Groups)), Errors: append([]string{}, slices.Concat(r.Gaps, r.Notes)...)}
	pasts := make(map[string]*Past, len(r.Groups))
	for i := range r.Groups {
		state := &r.Groups[i]
		past := j.pasts[state.Name]
		if past == nil {
			past = new(Past)
		}
		policy := j.Rules.For(state)
		windowAge := policy.windowAge()
		if waited {
			windowAge = 0
		}
		history, _ := past.observe(state, policy.Window, windowAge)
		report.Groups[i], pasts[state.Name] = new(Evaluator).Group(state, j.Rules, history), past
	}
	j.pasts = pasts
	return report
}
