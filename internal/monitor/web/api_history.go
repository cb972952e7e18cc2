package web

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/when"
)

const usualEvents, mostEvents = 100, 1000

// aboutCluster says which cluster an answer is about, so that a client can refuse another's.
func (s *site) aboutCluster(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.ClusterHeader, s.Monitor.Snapshot().ClusterID)
		next(w, r)
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, "%s\n", encode(value))
}

func (s *site) apiEvents(w http.ResponseWriter, r *http.Request) {
	answer, status := api.Events{Events: []timeline.Event{}, Errors: []string{}}, http.StatusBadRequest
	var page history.EventPage
	q, err := s.eventQuery(r.URL.Query())
	if err == nil {
		switch page, err = s.Monitor.Events(q); {
		case errors.Is(err, monitor.ErrNotWatched):
			status = http.StatusNotFound
		case !errors.Is(err, history.ErrBadPage):
			status = http.StatusInternalServerError
		}
	}
	if err != nil {
		answer.Errors = append(answer.Errors, err.Error())
		writeJSON(w, status, answer)
		return
	}
	for i := range page.Events {
		answer.Events = append(answer.Events, page.Events[i].Shown())
	}
	snapshot := s.Monitor.Snapshot()
	if why := whyNotReady(snapshot); why != "" {
		answer.Errors = append(answer.Errors, "the latest events may be missing: "+why)
	} else if snapshot.Unsaved {
		answer.Errors = append(answer.Errors, "the latest events may be missing: the history cannot be written")
	}
	if page.Nameless > 0 {
		answer.Errors = append(answer.Errors, "left out, as an earlier release stored no name for their groups, which are gone: "+text.Plural(page.Nameless, "event"))
	}
	answer.Next = page.Next
	writeJSON(w, http.StatusOK, answer)
}

func (s *site) eventQuery(query url.Values) (q history.EventQuery, err error) {
	q = history.EventQuery{Before: query.Get("before"), Limit: usualEvents}
	if names := query["name"]; len(names) > 1 {
		return q, errors.New("give one name, or none for all groups")
	} else if len(names) == 1 {
		q.Group = &names[0]
	}
	if query.Has("limit") {
		if q.Limit, err = strconv.Atoi(query.Get("limit")); err != nil || q.Limit < 1 || q.Limit > mostEvents {
			return q, fmt.Errorf("limit must be from 1 to %d", mostEvents)
		}
	}
	for _, kind := range query["kind"] {
		if q.Kinds = append(q.Kinds, timeline.Kind(kind)); !slices.Contains(timeline.Kinds, timeline.Kind(kind)) {
			return q, fmt.Errorf("kind must be one of %v", timeline.Kinds)
		}
	}
	if query.Has("since") {
		if q.Since, err = when.Parse(query.Get("since"), s.Now(), time.UTC); err != nil {
			return q, fmt.Errorf("since: %w", err)
		}
	}
	return q, nil
}

func (s *site) apiHistory(w http.ResponseWriter, _ *http.Request) {
	snapshot := s.Monitor.Snapshot()
	recorded := snapshot.Recorded
	reach := api.Reach{Bytes: recorded.Bytes, Recording: snapshot.Recording.Seconds(), Errors: append([]string{}, recorded.Damage...)}
	if !recorded.From.IsZero() {
		reach.From, reach.Until = &recorded.From, &recorded.Until
	}
	writeJSON(w, http.StatusOK, reach)
}

// apiCommits streams lines of JSON, since a month of a large group does not fit in memory.
func (s *site) apiCommits(w http.ResponseWriter, r *http.Request) {
	groups := slices.Compact(slices.Sorted(slices.Values(r.URL.Query()["name"])))
	if len(groups) == 0 || len(groups) > api.MostGroups {
		writeJSON(w, http.StatusBadRequest, map[string][]string{"errors": {fmt.Sprintf("name from 1 to %d groups, as in /api/v1/commits?name=billing", api.MostGroups)}})
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	out := bufio.NewWriterSize(w, 32<<10)
	defer out.Flush()
	var change api.Change
	flush := func() {
		if len(change.Partitions) > 0 {
			fmt.Fprintf(out, "%s\n", encode(api.Line{Change: &change}))
		}
		change = api.Change{}
	}
	covered := s.Monitor.Replay(r.Context(), groups, func(record *timeline.Record) {
		if !change.Takes(record) {
			flush()
		}
		change.Add(record)
	})
	flush()
	for _, group := range groups {
		fmt.Fprintf(out, "%s\n", encode(api.Line{Coverage: api.CoverageOf(group, covered[group])}))
	}
}
