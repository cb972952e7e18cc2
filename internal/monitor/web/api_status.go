package web

import (
	"bufio"
	"fmt"
	"net/http"
	"slices"

	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
)

// apiStatus encodes one group at a time, as writeReport does.
func (s *site) apiStatus(w http.ResponseWriter, r *http.Request) {
	snapshot, query, target := s.Monitor.Snapshot(), r.URL.Query(), s.Target
	if query.Has("bootstrap_server") {
		target = present.Target{Bootstrap: query.Get("bootstrap_server")}
	}
	head := headOf(snapshot)
	notes := api.StatusNotes{
		Advice: [][]api.Step{}, Skips: []timeline.Event{},
		Reachable: head.Reachable, Complete: snapshot.Complete, ReadAt: head.ReadAt, Errors: head.Errors,
	}
	if snapshot.Filtered && !query.Has("name") {
		notes.Errors = append(notes.Errors, "the monitor watches only some of the groups or topics")
	}
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(w, 32<<10)
	defer out.Flush()
	fmt.Fprint(out, `{"groups":[`)
	separator := ""
	for _, g := range snapshot.Groups {
		if query.Has("name") && !slices.Contains(query["name"], g.Name) {
			continue
		}
		whole, steps := g.WithRows(), []api.Step{}
		for _, step := range present.Advise(&whole.Group, target) {
			steps = append(steps, api.Step{Why: step.Why, Command: step.Command, Entry: step.Entry})
		}
		notes.Advice, notes.Skips = append(notes.Advice, steps), append(notes.Skips, standingSkips(g)...)
		if _, err := fmt.Fprintf(out, "%s%s", separator, encode(whole)); err != nil {
			return
		}
		separator = ","
	}
	slices.SortStableFunc(notes.Skips, func(a, b timeline.Event) int { return a.Time.Compare(b.Time) })
	fmt.Fprintf(out, "],%s\n", encode(notes)[1:])
}

// standingSkips leaves out those that were taken back, and jumps that may have been reading.
func standingSkips(g *monitor.Group) (events []timeline.Event) {
	for _, skip := range g.Skips {
		if !skip.TakenBack && !skip.InDoubt {
			events = append(events, timeline.Event{
				Time: skip.At, Group: g.Name, Kind: skip.Kind, Summary: skip.Text, Partitions: append([]timeline.Range{}, skip.Partitions...), AsOf: skip.AsOf,
			})
		}
	}
	return events
}
