package lag

import (
	"fmt"
	"slices"

	"example.com/tidemark/internal/pattern"
)

// Required lists the groups that the entries require by their full names.
func (r Rules) Required() (names []string) {
	for _, p := range r.requiredPatterns() {
		if p.Literal() {
			names = append(names, p.String())
		}
	}
	return names
}

func (r Rules) requiredPatterns() (patterns []pattern.Pattern) {
	for _, e := range r.Policies {
		for _, p := range e.Match {
			seen := slices.ContainsFunc(patterns, func(q pattern.Pattern) bool { return q.String() == p.String() })
			if e.Requires && !seen && (!p.Literal() || r.For(&GroupState{Name: p.String()}).Required) {
				patterns = append(patterns, p)
			}
		}
	}
	return patterns
}

// Missing returns a group for each required one that a reading shows not to exist. A required
// pattern that matches no group at all is missing under its own text.
func (r Rules) Missing(reading *Reading) (missing []Group) {
	for _, p := range r.requiredPatterns() {
		name := p.String()
		if p.Literal() && !slices.Contains(reading.Absent, name) || !p.Literal() && !reading.hasNoGroupLike(p) {
			continue
		}
		g := Group{Name: name, Members: []Member{}, Rows: []Row{}, Verdict: Missing, Policy: r.For(&GroupState{Name: name, ReadAt: reading.At})}
		g.Ignored, g.Reason = g.Policy.Ignored, "It is required, and does not exist."
		if !p.Literal() {
			g.Reason = fmt.Sprintf("A group that matches %s is required, and none exists.", name)
		}
		missing = append(missing, g)
	}
	return missing
}

func (r *Reading) hasNoGroupLike(p pattern.Pattern) bool {
	for name := range r.Unpicked {
		if p.Matches(name) {
			return false
		}
	}
	return r.AllGroups && !r.MayLackGroups && !slices.ContainsFunc(r.Groups, func(g GroupState) bool { return p.Matches(g.Name) })
}
