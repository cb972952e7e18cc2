package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/when"
)

const (
	chartPoints    = 180
	timelineEvents = 50
	defaultSpan    = "1h"
)

var chartSpans = []string{"15m", defaultSpan, "6h", "1d", "7d", "30d"}

// groupView is a group's page.
type groupView struct {
	Name string
	Now  time.Time
	// Group is nil if it is not, or no longer, in the snapshot. Its history may remain.
	Group   *monitor.Group
	Certain bool // the whole cluster was read, so a missing group does not exist
	Advice  []present.Step
	Rows    []lag.Row
	Pager   pager

	Spans        []string
	Span         string
	Charts       []chart
	Timeline     []history.Event
	HistoryError error
	// NewestEvents and OlderEvents are links, or empty.
	NewestEvents, OlderEvents string

	AllowWrites, ShowRecords bool
	Demo                     *demoConsumer
}

type demoConsumer struct{ Running bool }

func (s *site) groupPage(r *http.Request) (view, error) {
	snapshot := s.Monitor.Snapshot()
	v := groupView{
		Name: r.Form.Get("name"), Now: s.Now(), Certain: snapshot.Complete, Spans: chartSpans, Span: defaultSpan,
		AllowWrites: s.AllowWrites, ShowRecords: s.ShowRecords,
	}
	if slices.Contains(chartSpans, r.Form.Get("span")) {
		v.Span = r.Form.Get("span")
	}
	if g := snapshot.Group(v.Name); g != nil {
		v.Group = new(g.WithRows())
		v.Advice = present.Advise(&v.Group.Group, s.Target)
		rows := slices.Clone(v.Group.Rows)
		slices.SortStableFunc(rows, func(a, b lag.Row) int { return cmp.Compare(b.Verdict, a.Verdict) })
		v.Rows, v.Pager = paginate(r, rows)
	}
	v.HistoryError = s.addHistory(r, &v)
	if v.Group == nil && v.Certain && len(v.Timeline) == 0 {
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

func (s *site) addHistory(r *http.Request, v *groupView) error {
	span, err := when.Duration(v.Span)
	if err != nil {
		return err
	}
	points, err := s.Monitor.Series(v.Name, v.Now.Add(-span), v.Now, chartPoints)
	if err != nil {
		return err
	}
	// The charts begin where the group was first seen.
	if first := slices.IndexFunc(points, func(p history.Point) bool { return p.Unread != nil || p.TimeLag != nil }); first >= 0 {
		for _, f := range figures {
			v.Charts = append(v.Charts, f.chart(points[first:], v.Now))
		}
	}
	page, err := s.Monitor.Events(history.EventQuery{Group: &v.Name, Before: r.Form.Get("before"), Limit: timelineEvents})
	if errors.Is(err, monitor.ErrNotWatched) {
		return nil
	}
	v.Timeline, v.NewestEvents, v.OlderEvents = page.Events, eventsLink(r, "", r.Form.Has("before")), eventsLink(r, page.Next, page.Next != "")
	return err
}

func eventsLink(r *http.Request, before string, wanted bool) string {
	if !wanted {
		return ""
	}
	query := r.URL.Query()
	if query.Set("before", before); before == "" {
		query.Del("before")
	}
	return r.URL.Path + "?" + query.Encode() + "#timeline"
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
