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
	// Groups are those of every cluster shown, worst first.
	Groups  []listedGroup
	Expired []listedExpiry
	// Sampled is set once any cluster has been tried, and Complete if all were read in full.
	Sampled, Complete bool
	// Clusters are all that the monitor watches, if it watches several. Cluster is the one shown, if only one is.
	Clusters []health
	Cluster  string

	Search, Verdict string
	// Troubled counts the groups that are known not to be ok, and Unknown those that could not be read.
	Troubled, Unknown int
	Tallies           []tally
	Shown             []listedGroup
	Pager             pager
}

type listedGroup struct {
	*monitor.Group
	Cluster string
}

type listedExpiry struct {
	monitor.Expiry
	Cluster string
}

type tally struct {
	Verdict lag.Verdict
	Groups  int
}

func (s *site) groupsPage(r *http.Request) (view, error) {
	list := s.rankGroups()
	list.Search, list.Verdict = r.Form.Get("q"), r.Form.Get("verdict")
	search := strings.ToLower(strings.TrimSpace(list.Search))
	matches := func(name string) bool { return strings.Contains(strings.ToLower(name), search) }
	var found []listedGroup
	for _, g := range list.Groups {
		list.count(g.Verdict)
		if (list.Verdict == "" || list.Verdict == g.Verdict.String()) && (matches(g.Name) || slices.ContainsFunc(g.Topics, matches)) {
			found = append(found, g)
		}
	}
	list.Shown, list.Pager = paginate(r, found)
	return view{template: "groups.html", title: "Consumer groups", data: list, live: true}, nil
}

func (s *site) rankGroups() groupList {
	list := groupList{Complete: true, Cluster: s.key()}
	for _, one := range s.shown {
		snapshot := one.Monitor.Snapshot()
		list.Sampled, list.Complete = list.Sampled || snapshot.Seq > 0, list.Complete && snapshot.Complete
		for _, g := range snapshot.Groups {
			list.Groups = append(list.Groups, listedGroup{g, one.key()})
		}
		for _, e := range snapshot.Expired {
			list.Expired = append(list.Expired, listedExpiry{e, one.key()})
		}
	}
	if len(s.shown) > 1 {
		slices.SortStableFunc(list.Groups, func(a, b listedGroup) int { return lag.WorstFirst(&a.Group.Group, &b.Group.Group) })
	}
	if s.several() {
		for _, one := range s.sites {
			list.Clusters = append(list.Clusters, one.health())
		}
	}
	return list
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
