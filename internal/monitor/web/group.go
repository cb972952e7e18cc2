package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/when"
)

const (
	chartPoints = 180
	chartEvents = 60
	defaultSpan = "1h"
	// shortPage keeps what follows the partitions and the members within reach on a phone.
	shortPage = 12
	mostCells = 600
)

var chartSpans = []string{"15m", defaultSpan, "6h", "1d", "7d", "30d"}

// groupView is a group's page.
type groupView struct {
	clock
	Name string
	// Group is nil if it is not, or no longer, in the snapshot. Its history may remain.
	Group   *monitor.Group
	Certain bool // the whole cluster was read, so a missing group does not exist
	Advice  []present.Step
	// Habits and Policy are sentences.
	Habits, Policy []string
	CatchUp        string // empty if it is not known

	Rows        []lag.Row
	Pager       pager
	Map         *partitionMap
	Loads       []memberLoad
	MemberPager pager

	Spans        []string
	Span         string
	Charts       *charts
	HistoryError error
	Timeline     eventList
	// PutBack is the command that goes back to a time, in the parts before and after that.
	PutBack [2]string

	AllowWrites, ShowRecords bool
	Demo                     *demoConsumer
}

type demoConsumer struct{ Running bool }

// partitionMap shows more partitions than fit on a page as a cell each, the troubled ones first.
type partitionMap struct {
	Cells   []cell
	LeftOut int
	Tallies []tally
}

type cell struct {
	Name, Link string
	Verdict    lag.Verdict
}

type memberLoad struct {
	lag.Load
	// Share is its percentage of the group's unread records.
	Share float64
}

func (s *site) groupPage(r *http.Request) (view, error) {
	snapshot := s.Monitor.Snapshot()
	v := groupView{
		Name: r.Form.Get("name"), clock: s.clock(r), Certain: snapshot.Complete, Spans: chartSpans, Span: defaultSpan,
		AllowWrites: s.AllowWrites, ShowRecords: s.ShowRecords,
	}
	if slices.Contains(chartSpans, r.Form.Get("span")) {
		v.Span = r.Form.Get("span")
	}
	if g := snapshot.Group(v.Name); g != nil {
		v.Group = new(g.WithRows())
		v.Advice = present.Advise(&v.Group.Group, s.Target)
		v.Habits, v.Policy = present.Habits(&g.Group, v.Now), present.PolicyFacts(&g.Policy)
		v.CatchUp = catchUp(&v.Group.Group, g.CatchUp)
		s.addPartitions(r, &v)
		v.Loads, v.MemberPager = paginate(s.paging(r, "members", shortPage, "members"), loads(&v.Group.Group))
	}
	v.Timeline = s.listEvents(r, history.EventQuery{Group: &v.Name})
	v.HistoryError = s.addCharts(&v)
	if v.Group == nil && v.Certain && len(v.Timeline.Events) == 0 && v.Timeline.Newest == "" && v.Timeline.Error == nil {
		return view{}, problem(http.StatusNotFound, "There is no such group",
			"The cluster has no group named “"+v.Name+"”, or this monitor's filters leave it out.")
	}
	if s.Demo != nil {
		if running, exists := s.Demo.State(v.Name); exists {
			v.Demo = &demoConsumer{running}
		}
	}
	return view{template: "group.html", title: v.Name, data: v, live: true}, nil
}

func (s *site) addPartitions(r *http.Request, v *groupView) {
	rows := slices.Clone(v.Group.Rows)
	slices.SortStableFunc(rows, func(a, b lag.Row) int { return cmp.Compare(b.Verdict, a.Verdict) })
	v.Rows, v.Pager = paginate(s.paging(r, "page", shortPage, "partitions"), rows)
	if len(rows) <= shortPage {
		return
	}
	v.Map = &partitionMap{LeftOut: max(0, len(rows)-mostCells)}
	counts, page := map[lag.Verdict]int{}, ""
	for i := range rows {
		row := &rows[i]
		if counts[row.Verdict]++; i >= mostCells {
			continue
		}
		if i%shortPage == 0 {
			page = s.varied(r, "page", strconv.Itoa(i/shortPage+1))
		}
		v.Map.Cells = append(v.Map.Cells, cell{present.RowName(row), page + "#" + key(row.Topic, row.Partition), row.Verdict})
	}
	v.Map.Tallies = tallies(counts)
}

func catchUp(g *lag.Group, in *lag.Seconds) string {
	switch {
	case in != nil && *in > 0:
		return "in " + present.Page.TimeLag(in, false)
	case in != nil && g.Verdict != lag.PastEnd:
		return "caught up"
	case slices.Contains([]lag.Verdict{lag.FallingBehind, lag.Stopped, lag.Stuck}, g.Verdict):
		return "no"
	}
	return ""
}

// loads lists the members, the troubled ones first.
func loads(g *lag.Group) (all []memberLoad) {
	for _, load := range g.Loads() {
		m := memberLoad{Load: load}
		if load.Unread != nil && g.Unread != nil && *g.Unread > 0 {
			m.Share = 100 * float64(*load.Unread) / float64(*g.Unread)
		}
		all = append(all, m)
	}
	slices.SortFunc(all, func(a, b memberLoad) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(a.Member.ID, b.Member.ID))
	})
	return all
}

func (s *site) addCharts(v *groupView) error {
	span, err := when.Duration(v.Span)
	if err != nil {
		return err
	}
	points, err := s.Monitor.Series(v.Name, v.Now.Add(-span), v.Now, chartPoints)
	first := slices.IndexFunc(points, hasFigures) // the charts begin where the group was first seen
	if err != nil || first < 0 {
		return err
	}
	// Rebalances get only the room that the rarer events leave.
	query := history.EventQuery{Group: &v.Name, Since: points[first].At, Kinds: notableKinds, Limit: chartEvents}
	notable, err := s.Monitor.Events(query)
	var rebalances history.EventPage
	if query.Kinds, query.Limit = []timeline.Kind{timeline.Rebalance}, chartEvents-len(notable.Events); err == nil && query.Limit > 0 {
		rebalances, err = s.Monitor.Events(query)
	}
	v.Charts = newCharts(points[first:], append(rebalances.Events, notable.Events...), v.clock)
	command := s.Target.Command("group reset", []string{v.Name}, "--all-topics", "--monitor", s.PublicURL(), "--as-of", "TIME")
	at := strings.LastIndex(command, "--as-of TIME") + len("--as-of ")
	v.PutBack = [2]string{command[:at], command[at+len("TIME"):]}
	if errors.Is(err, monitor.ErrNotWatched) {
		return nil
	}
	return err
}

func (s *site) switchConsumer(r *http.Request) (view, error) {
	if s.Demo == nil {
		return view{}, problem(http.StatusNotFound, "There is no demo", "")
	}
	if _, err := s.visitor(r); err != nil {
		return view{}, err
	}
	name := r.Form.Get("name")
	if err := s.Demo.Switch(r.Context(), name, r.Form.Get("on") == "true"); err != nil {
		return view{}, err
	}
	_, err := s.Monitor.SampleNow(r.Context())
	return view{redirect: s.link("/group", "name", name)}, err
}
