package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/present"
)

const (
	// onlyIgnored is the filter that shows the groups which all the others leave out.
	onlyIgnored   = "ignored"
	offeredTopics = 8
	namedExpiries = 20
)

// groupList is the front page.
type groupList struct {
	// Groups are those of every cluster shown.
	Groups []listedGroup
	// Expired are the first of Expiries.
	Expired  []listedExpiry
	Expiries int
	// Sampled is set once any cluster has been tried, and Complete if all were read in full.
	Sampled, Complete bool
	Clusters          []tab
	// Cluster is the one shown, if the monitor watches several and only one is.
	Cluster string

	// Troubled counts the groups that are known not to be ok, and Unknown those that could not be read.
	Troubled, Unknown int
	// Silenced is set if an ignored group is not ok.
	Silenced bool
	Search   string
	// Kept are the parameters that a search keeps.
	Kept    map[string]string
	Filters []filter
	Sorts   map[string]tab
	// Topics are the first that match the search.
	Topics []listedTopic
	Shown  []groupRow
	Pager  pager

	// Broker and FirstSteps are set for the broker of `tidemark up`.
	Broker     string
	FirstSteps []string
}

type listedGroup struct {
	*monitor.Group
	Cluster string
}

type listedExpiry struct {
	monitor.Expiry
	Cluster string
}

type listedTopic struct{ Name, Cluster string }

type filter struct {
	tab
	Groups int
}

type tally struct {
	Verdict lag.Verdict
	Count   int
}

// tallies are worst first.
func tallies(counts map[lag.Verdict]int) (all []tally) {
	for _, v := range slices.Backward(slices.Sorted(maps.Keys(counts))) {
		all = append(all, tally{v, counts[v]})
	}
	return all
}

func searchFor(words string) func(name string) bool {
	words = strings.ToLower(strings.TrimSpace(words))
	return func(name string) bool { return words == "" || strings.Contains(strings.ToLower(name), words) }
}

func (s *site) groupsPage(r *http.Request) (view, error) {
	sort, at, verdict := r.Form.Get("sort"), r.Form.Get("at"), r.Form.Get("verdict")
	if figureSorts[sort] != nil && at == "" {
		return view{redirect: s.varied(r, "at", strconv.FormatInt(s.Now().UnixMilli(), 10))}, nil
	}
	list := s.listGroups()
	list.Search, list.Clusters = r.Form.Get("q"), s.clusterTabs(r)
	list.Kept = map[string]string{"cluster": list.Cluster, "verdict": verdict, "sort": sort, "at": at}
	list.Sorts = map[string]tab{}
	for column, name := range map[string]string{"name": "Group", "": "Verdict", "time-lag": "Time lag", "unread": "Unread"} {
		list.Sorts[column] = tab{Name: name, Link: s.varied(r, "sort", column, "at", "", "page", ""), Current: sort == column}
	}
	matches := searchFor(list.Search)
	found := slices.DeleteFunc(slices.Clone(list.Groups), func(g listedGroup) bool { return !matches(g.Name) && !slices.ContainsFunc(g.Topics, matches) })
	if strings.TrimSpace(list.Search) != "" {
		list.Topics = matchingTopics(found, matches)
	}
	list.Filters = s.filters(r, list.Groups, found)
	found = slices.DeleteFunc(found, func(g listedGroup) bool { return !passes(g, verdict) })
	switch {
	case figureSorts[sort] != nil:
		slices.SortFunc(found, s.rankings.order(sort, at, list.Groups))
	case sort == "name":
		slices.SortFunc(found, byName)
	default:
		slices.SortFunc(found, byVerdict)
	}
	found, list.Pager = paginate(s.paging(r, "page", pageSize, ""), found)
	list.Shown = s.listedRows(found)
	if s.Embedded {
		list.Broker, list.FirstSteps = s.Target.Bootstrap, []string{
			s.Target.Command("topic create", []string{"orders"}),
			"echo hello | " + s.Target.Command("produce", []string{"orders"}),
			s.Target.Command("consume", []string{"orders"}, "--group", "first", "--max", "1"),
		}
	}
	return view{template: "groups.html", title: "Consumer groups", data: list, live: true}, nil
}

func (s *site) listGroups() groupList {
	list := groupList{Complete: true, Cluster: s.key()}
	for _, one := range s.shown {
		snapshot := one.Monitor.Snapshot()
		list.Sampled, list.Complete = list.Sampled || snapshot.Seq > 0, list.Complete && snapshot.Complete
		list.Groups = slices.Grow(list.Groups, len(snapshot.Groups))
		for _, g := range snapshot.Groups {
			list.Groups = append(list.Groups, listedGroup{g, one.key()})
			switch {
			case g.Verdict == lag.OK:
			case g.Ignored:
				list.Silenced = true
			case g.Verdict == lag.Unknown:
				list.Unknown++
			default:
				list.Troubled++
			}
		}
		for _, e := range snapshot.Expired {
			if snapshot.Ignores(e.Group) {
				continue
			}
			if list.Expiries++; len(list.Expired) < namedExpiries {
				list.Expired = append(list.Expired, listedExpiry{e, one.key()})
			}
		}
	}
	return list
}

func passes(g listedGroup, filter string) bool {
	if g.Ignored {
		return filter == onlyIgnored
	}
	return filter == "" || filter == g.Verdict.String()
}

// filters count the groups that the search found. One that it empties stays, as does the one in use.
func (s *site) filters(r *http.Request, all, found []listedGroup) (filters []filter) {
	chosen := r.Form.Get("verdict")
	counts := map[string]int{chosen: 0}
	for name := range countByFilter(all) {
		counts[name] = 0
	}
	maps.Copy(counts, countByFilter(found))
	counts[""] = len(found) - counts[onlyIgnored]
	add := func(name, tone string) {
		if count, wanted := counts[name]; wanted {
			filters = append(filters, filter{tab{name, s.varied(r, "verdict", name, "page", ""), tone, name == chosen}, count})
		}
	}
	add("", "")
	for _, v := range slices.Backward(lag.Verdicts()) {
		add(v.String(), string(present.ToneOf(v)))
	}
	add(onlyIgnored, "plain")
	return filters
}

func countByFilter(groups []listedGroup) map[string]int {
	counts, verdicts := map[string]int{}, make([]int, len(lag.Verdicts()))
	for _, g := range groups {
		if g.Ignored {
			counts[onlyIgnored]++
		} else {
			verdicts[g.Verdict-lag.OK]++
		}
	}
	for _, v := range lag.Verdicts() {
		if count := verdicts[v-lag.OK]; count > 0 {
			counts[v.String()] = count
		}
	}
	return counts
}

// matchingTopics puts short names first, so that one which was typed in full is among them.
func matchingTopics(groups []listedGroup, matches func(string) bool) []listedTopic {
	found := map[listedTopic]bool{}
	for _, g := range groups {
		for _, topic := range g.Topics {
			if matches(topic) {
				found[listedTopic{topic, g.Cluster}] = true
			}
		}
	}
	topics := slices.SortedFunc(maps.Keys(found), func(a, b listedTopic) int {
		return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	return topics[:min(len(topics), offeredTopics)]
}
