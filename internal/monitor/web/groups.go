package web

import (
	"net/http"
	"slices"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

// groupList is the front page.
type groupList struct {
	*monitor.Snapshot
	Search, Verdict string
	// Troubled counts the groups that are known not to be ok, and Unknown those that could not be read.
	Troubled, Unknown int
	Tallies           []tally
	Shown             []*monitor.Group
	Pager             pager
}

type tally struct {
	Verdict lag.Verdict
	Groups  int
}

func (s *Server) groupsPage(r *http.Request) (view, error) {
	list := groupList{Snapshot: s.Monitor.Snapshot(), Search: r.Form.Get("q"), Verdict: r.Form.Get("verdict")}
	search := strings.ToLower(strings.TrimSpace(list.Search))
	matches := func(name string) bool { return strings.Contains(strings.ToLower(name), search) }
	var found []*monitor.Group
	for _, g := range list.Groups {
		list.count(g.Verdict)
		if (list.Verdict == "" || list.Verdict == g.Verdict.String()) && (matches(g.Name) || slices.ContainsFunc(g.Topics, matches)) {
			found = append(found, g)
		}
	}
	list.Shown, list.Pager = paginate(r, found)
	return view{template: "groups.html", title: "Consumer groups", data: list, live: true}, nil
}

// count adds a group to the tallies. Calls must come sorted by verdict.
func (l *groupList) count(v lag.Verdict) {
	if len(l.Tallies) == 0 || l.Tallies[len(l.Tallies)-1].Verdict != v {
		l.Tallies = append(l.Tallies, tally{Verdict: v})
	}
	l.Tallies[len(l.Tallies)-1].Groups++
	switch v {
	case lag.OK:
	case lag.Unknown:
		l.Unknown++
	default:
		l.Troubled++
	}
}
