package cli

import (
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

const (
	// foldFrom groups with the same trouble are explained once.
	foldFrom = 4
	// A table of over longTable groups has foldedRows for each kind, and names the rest.
	longTable  = 50
	foldedRows = 5
	// mostNames is how many are named on a terminal. A pipe gets all, for grep.
	mostNames = 20
)

// kind is the groups that have one verdict for one cause, worst first.
type kind []*lag.Group

// kindsOf keeps the order of the groups' first appearance.
func kindsOf(groups []*lag.Group) (kinds []kind) {
	type trouble struct {
		lag.Verdict
		lag.Cause
	}
	places := map[trouble]int{}
	for _, g := range groups {
		key := trouble{g.Verdict, g.Cause}
		if _, seen := places[key]; !seen {
			places[key], kinds = len(kinds), append(kinds, nil)
		}
		kinds[places[key]] = append(kinds[places[key]], g)
	}
	return kinds
}

// names lists groups, up to a limit unless that is 0.
func names(groups []*lag.Group, limit int) string {
	var listed []string
	for _, g := range groups {
		if len(listed) == limit && limit > 0 {
			return strings.Join(listed, ", ") + " and " + text.Count(int64(len(groups)-limit)) + " more"
		}
		listed = append(listed, g.Name)
	}
	return strings.Join(listed, ", ")
}
