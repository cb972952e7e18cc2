package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
)

const eventsPerPage, changesPerPage = 50, 20

// notableKinds leave out the events that healthy groups have all day.
var notableKinds = slices.DeleteFunc(slices.Clone(timeline.Kinds), func(k timeline.Kind) bool { return k == timeline.Verdict || k == timeline.Rebalance })

// activityView is the page of recent changes and events, of all groups, deleted ones too.
type activityView struct {
	Clusters, Filters []tab
	Changes           changeList
	Timeline          eventList
}

func (s *site) activityPage(r *http.Request) (view, error) {
	all := r.Form.Get("events") == "all"
	v := activityView{Clusters: s.clusterTabs(r), Changes: s.listChanges(r, nil), Filters: []tab{
		{Name: "moves and losses", Link: s.varied(r, "events", "", "before", "") + "#timeline", Current: !all},
		{Name: "all", Link: s.varied(r, "events", "all", "before", "") + "#timeline", Current: all},
	}}
	var query history.EventQuery
	if !all {
		query.Kinds = notableKinds
	}
	v.Timeline = s.listEvents(r, query)
	return view{template: "activity.html", title: "Activity", data: v}, nil
}

// eventList is a page of events, newest first.
type eventList struct {
	clock
	Events []listedEvent
	Error  error
	// Nameless counts those left out, as in history.EventPage.
	Nameless int
	// Newest and Older are links, or empty.
	Newest, Older         string
	OfAllGroups, Writable bool
}

type listedEvent struct {
	history.Event
	// Command plans to take it back, as does a reset of Scope as of BackTo. It is empty if nothing can.
	Command, BackTo, Scope string
}

func (s *site) listEvents(r *http.Request, query history.EventQuery) eventList {
	query.Before, query.Limit = r.Form.Get("before"), eventsPerPage
	page, err := s.Monitor.Events(query)
	list := eventList{clock: s.clock(r), Nameless: page.Nameless, OfAllGroups: query.Group == nil, Writable: s.AllowWrites}
	if !errors.Is(err, monitor.ErrNotWatched) {
		list.Error = err
	}
	for _, e := range page.Events {
		listed := listedEvent{Event: e}
		if e.AsOf != nil {
			listed.Command, listed.BackTo, listed.Scope = s.Target.TakeBack(e.Shown(), "--monitor", s.PublicURL()), timeline.Stamp(*e.AsOf), strings.Join(present.Scope(e.Partitions), " ")
		}
		list.Events = append(list.Events, listed)
	}
	if query.Before != "" {
		list.Newest = s.varied(r, "before", "") + "#timeline"
	}
	if page.Next != "" {
		list.Older = s.varied(r, "before", page.Next) + "#timeline"
	}
	return list
}

// changeList is a page of the journal, newest first.
type changeList struct {
	clock
	Changes               []pastChange
	Pager                 pager
	Faults                []error // why the changes may not be all
	OfAllGroups, Writable bool
}

type pastChange struct {
	journal.Entry
	Name     string
	UndoneBy int
	Expired  bool // from the shared journal, as its undo may have
}

// Undoable reports whether an undo would have something to do.
func (c pastChange) Undoable() bool { return c.Changed() && (c.InDoubt() || c.UndoneBy == 0) }

// listChanges takes one group's, or with nil those of all.
func (s *site) listChanges(r *http.Request, group *string) changeList {
	list := changeList{clock: s.clock(r), OfAllGroups: group == nil, Writable: s.AllowWrites}
	list.Changes, list.Faults = s.changes(r.Context())
	list.Changes = slices.DeleteFunc(list.Changes, func(c pastChange) bool { return group != nil && c.Name != *group })
	paging := s.paging(r, "page", changesPerPage, "changes")
	if group != nil { // the request may be a form's
		paging.link = func(n int) string { return s.link("/change", "name", *group, "page", fmt.Sprint(n)) + "#changes" }
	}
	list.Changes, list.Pager = paginate(paging, list.Changes)
	return list
}

// changes returns the cluster's, newest first. It falls back on this machine's journal while the cluster cannot be reached.
func (s *site) changes(ctx context.Context) (changes []pastChange, faults []error) {
	var read change.Explainer
	var err error
	snapshot, unreached := s.Monitor.Snapshot(), errors.New("the monitor cannot reach the cluster")
	if snapshot.Reachable || snapshot.Seq == 0 {
		unreached = s.WithEngine(ctx, func(engine *change.Engine) error {
			if read, err = engine.Explainer(ctx); read.ClusterID == "" {
				return err
			}
			return nil
		})
	}
	if unreached != nil {
		if read.ClusterID = snapshot.ClusterID; s.Journal != nil {
			read.History, err = s.Journal.Read()
		}
		err = cmp.Or(err, fmt.Errorf("only the changes made from this machine are listed: %w", unreached))
	}
	if faults = read.History.PassedOver; err != nil {
		faults = append(faults, err)
	}
	for _, u := range read.History.Unreadable {
		faults = append(faults, u.Err)
	}
	return pastChanges(read.History, read.ClusterID), faults
}

func pastChanges(h journal.History, clusterID string) (changes []pastChange) {
	undoneBy := h.UndoneBy()
	for _, e := range slices.Backward(h.Entries) {
		if e.ClusterID == clusterID {
			changes = append(changes, pastChange{e, string(e.Group), undoneBy[e.ID], h.Expired.Has(e.ID)})
		}
	}
	return changes
}
