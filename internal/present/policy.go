package present

import (
	"fmt"
	"strconv"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Habits says how a group commits and rebalances, in a sentence each. It leaves out what is not known.
func Habits(g *lag.Group, now time.Time) (facts []string) {
	say := lag.TermsOf(g.Share())
	if g.LastCommitAt != nil {
		fact := "It last " + say.Committed + " " + text.Duration(max(now.Sub(*g.LastCommitAt), 0)) + " ago"
		if g.CommitInterval != nil {
			fact += ", and usually does every " + text.Duration(g.CommitInterval.Duration())
		}
		facts = append(facts, fact+".")
	}
	if g.Allowance > g.Policy.MaxTimeLag {
		facts = append(facts, fmt.Sprintf("As it seldom %s, its records may wait %s.", say.Commits, text.Duration(g.Allowance)))
	}
	if r := g.Rebalances; r.Recent > 1 {
		facts = append(facts, fmt.Sprintf("It rebalanced %d times in the last %s.", r.Recent, text.Duration(lag.RebalanceSpan)))
	}
	return facts
}

// PolicyFacts says which entries of tidemark.yaml apply to a group, and whether it is ignored.
func PolicyFacts(p *lag.Policy) (facts []string) {
	for _, s := range p.Settings {
		facts = append(facts, fmt.Sprintf("Line %d of tidemark.yaml, for %s, sets %s: %s.", s.Line, s.Match, s.Key, s.Value))
	}
	switch {
	case !p.IgnoredUntil.IsZero():
		facts = append(facts, "It is ignored until "+p.IgnoredUntil.Format(time.RFC3339)+".")
	case p.Ignored && !p.Sets("ignore"):
		facts = append(facts, "It is ignored, as a console consumer with no members.")
	case p.Ignored:
		facts = append(facts, "It is ignored.")
	}
	return facts
}

// entry writes an entry of tidemark.yaml for one group, on one line.
func entry(group, setting string) string {
	return "groups: [{match: [" + strconv.Quote(group) + "], " + setting + "}]"
}
