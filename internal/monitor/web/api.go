package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
)

// whyNotReady says why the snapshot is not the cluster's present state, or is empty if it is.
func whyNotReady(snapshot *monitor.Snapshot) string {
	switch {
	case snapshot.Seq == 0:
		return "the first sample has not been taken yet"
	case !snapshot.Reachable:
		return snapshot.Problem
	}
	return ""
}

// ready is content with one cluster of several: a proxy that dropped the monitor would hide them all.
func (s *site) ready(w http.ResponseWriter, _ *http.Request) {
	var reasons []string
	for _, one := range s.shown {
		why := whyNotReady(one.Monitor.Snapshot())
		if why == "" {
			fmt.Fprintln(w, "ok")
			return
		}
		if len(s.shown) > 1 {
			why = one.Name + ": " + why
		}
		reasons = append(reasons, why)
	}
	http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
}

func (s *site) apiClusters(w http.ResponseWriter, _ *http.Request) {
	type listed struct {
		Name *string `json:"name"`
		ID   *string `json:"cluster_id"`
		reportHead
	}
	clusters := make([]listed, len(s.shown))
	for i, one := range s.shown {
		snapshot := one.Monitor.Snapshot()
		clusters[i].reportHead = headOf(snapshot)
		if one.Name != "" {
			clusters[i].Name = &one.Name
		}
		if snapshot.ClusterID != "" {
			clusters[i].ID = &snapshot.ClusterID
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "%s\n", encode(map[string]any{"clusters": clusters}))
}

func (s *site) apiGroups(w http.ResponseWriter, _ *http.Request) {
	snapshot, status := s.Monitor.Snapshot(), http.StatusOK
	if len(snapshot.Groups) == 0 && !snapshot.Complete {
		status = http.StatusServiceUnavailable // an empty list would say that there are no groups
	}
	writeReport(w, status, snapshot, snapshot.Groups)
}

func (s *site) apiGroup(w http.ResponseWriter, r *http.Request) {
	snapshot, query := s.Monitor.Snapshot(), r.URL.Query()
	switch g := snapshot.Group(query.Get("name")); {
	case !query.Has("name"):
		writeReport(w, http.StatusBadRequest, snapshot, nil, "name the group, as in /api/v1/group?name=billing")
	case g != nil:
		writeReport(w, http.StatusOK, snapshot, []*monitor.Group{g})
	case !snapshot.Complete:
		writeReport(w, http.StatusServiceUnavailable, snapshot, nil, fmt.Sprintf("whether group %q exists is not known", query.Get("name")))
	default:
		writeReport(w, http.StatusNotFound, snapshot, nil, fmt.Sprintf("there is no group %q among those watched", query.Get("name")))
	}
}

// reportHead is all of a report but its groups.
type reportHead struct {
	Reachable bool       `json:"reachable"`
	ReadAt    *time.Time `json:"read_at"`
	Errors    []string   `json:"errors"`
}

func headOf(snapshot *monitor.Snapshot, errors ...string) reportHead {
	head := reportHead{Reachable: snapshot.Reachable, Errors: append(append([]string{}, errors...), snapshot.Errors...)}
	if why := whyNotReady(snapshot); why != "" && !slices.ContainsFunc(head.Errors, func(e string) bool { return strings.Contains(e, why) }) {
		head.Errors = append(head.Errors, why)
	}
	if !snapshot.ReadAt.IsZero() {
		head.ReadAt = new(snapshot.ReadAt.UTC())
	}
	return head
}

// writeReport encodes one group at a time, so that a million rows are never in memory at once.
func writeReport(w http.ResponseWriter, status int, snapshot *monitor.Snapshot, groups []*monitor.Group, errors ...string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	out := bufio.NewWriterSize(w, 32<<10)
	defer out.Flush()
	fmt.Fprint(out, `{"groups":[`)
	separator := ""
	for _, g := range groups {
		if _, err := fmt.Fprintf(out, "%s%s", separator, encode(g.WithRows())); err != nil {
			return
		}
		separator = ","
	}
	fmt.Fprintf(out, "],%s\n", encode(headOf(snapshot, errors...))[1:])
}

// encode panics on failure, which makes net/http drop the connection:
// the status has been sent, and what was written must not pass for a whole answer.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text.SafeJSON(data)
}
