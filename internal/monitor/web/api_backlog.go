package web

import (
	"fmt"
	"math"
	"net/http"
	"slices"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
)

// backlog has whole numbers, as KEDA takes no others.
type backlog struct {
	Unread  int64 `json:"unread"`
	TimeLag int64 `json:"time_lag_seconds"`
}

func (s *site) apiBacklog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !query.Has("name") || len(query["name"]) > 1 || len(query["topic"]) > 1 {
		s.refuse(w, r, &failure{status: http.StatusBadRequest, Title: "Name one group, and at most one topic", Details: "For example, /api/v1/backlog?name=billing&topic=orders."})
		return
	}
	b, refusal := backlogOf(s.Monitor.Snapshot(), query.Get("name"), query.Get("topic"))
	if refusal != nil {
		s.refuse(w, r, refusal)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "%s\n", encode(b))
}

func backlogNotKnown(format string, args ...any) *failure {
	return &failure{status: http.StatusServiceUnavailable, Title: "The backlog is not known", Details: fmt.Sprintf(format, args...)}
}

func noBacklog(format string, args ...any) *failure {
	return &failure{status: http.StatusNotFound, Title: "There is no such backlog", Details: fmt.Sprintf(format, args...)}
}

// backlogOf gives no partial sum, on which an autoscaler would remove consumers. An empty topic means all.
func backlogOf(snapshot *monitor.Snapshot, name, topic string) (backlog, *failure) {
	g := snapshot.Group(name)
	switch why := whyNotReady(snapshot); {
	case why != "":
		return backlog{}, backlogNotKnown("The cluster has not been read: %s.", why)
	case g == nil && !snapshot.Complete:
		return backlog{}, backlogNotKnown("Whether group %q exists could not be read.", name)
	case g == nil || g.Verdict == lag.Missing:
		return backlog{}, noBacklog("No group %q is among those watched.", name)
	}
	rows := g.WithRows().Rows
	// An unreadable row spoils only its own topic.
	if g.Unreadable && !slices.ContainsFunc(rows, func(r lag.Row) bool { return r.Error != nil }) {
		return backlog{}, backlogNotKnown("%s", g.Reason)
	}
	rows = slices.DeleteFunc(rows, func(r lag.Row) bool { return topic != "" && r.Topic != topic })
	switch {
	case len(rows) > 0:
		return sumBacklog(rows)
	case topic != "" && !g.Unreadable:
		return backlog{}, noBacklog("Group %q has no commit or assignment on a watched topic %q.", name, topic)
	}
	return backlog{}, backlogNotKnown("Group %q has no commit or assignment that could be read.", name)
}

func sumBacklog(rows []lag.Row) (b backlog, refusal *failure) {
	for _, r := range rows {
		switch {
		case r.Unread != nil && *r.Unread == 0:
		case r.Unread != nil && r.TimeLag != nil:
			b.Unread, b.TimeLag = b.Unread+*r.Unread, max(b.TimeLag, int64(math.Ceil(float64(*r.TimeLag))))
		case r.Error != nil:
			return backlog{}, backlogNotKnown("On %s:%d: %s.", r.Topic, r.Partition, *r.Error)
		case r.Committed != nil && r.Unread == nil:
			return backlog{}, backlogNotKnown("On %s:%d the unread records could not be counted.", r.Topic, r.Partition)
		case r.Committed != nil:
			return backlog{}, backlogNotKnown("On %s:%d the oldest unread record has no usable timestamp.", r.Topic, r.Partition)
		default:
			return backlog{}, backlogNotKnown("On %s:%d the group has no valid commit, so where it will start is not known.", r.Topic, r.Partition)
		}
	}
	return b, nil
}
