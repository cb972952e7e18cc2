package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	// staleVerdicts is the age from which a monitor's verdicts are not taken for the present.
	staleVerdicts = 5 * time.Minute
	shownSkips    = 10
)

// statusReport is a report, and what a monitor adds to it.
type statusReport struct {
	lag.Report
	// Monitor is set if the verdicts are a monitor's.
	Monitor *verdictSource `json:"monitor,omitempty"`
	// Skips is left out if there is no monitor to ask.
	Skips []timeline.Event `json:"skips,omitzero"`

	complete bool
	advice   map[string][]api.Step
}

type verdictSource struct {
	URL    string    `json:"url"`
	ReadAt time.Time `json:"read_at"`
}

// fromMonitor returns what a monitor knows, if one is named. The report has no Monitor if the
// groups are still to be judged here. Only a monitor that the flag names must answer.
func (s *statusCommand) fromMonitor(ctx context.Context, groups []string) (r statusReport, err error) {
	monitor, err := s.source.chosen()
	if monitor == nil {
		return r, err
	}
	ctx, cancel := s.withDeadline(ctx, 0)
	defer cancel()
	if monitor.ClusterID, err = s.chosenClusterID(ctx); err != nil {
		return r, err
	}
	status, err := monitor.Status(ctx, groups, s.target())
	if err != nil {
		if s.source.url != "" || errors.Is(err, api.ErrOtherCluster) {
			return r, err
		}
		r.Errors = []string{err.Error()}
		return r, nil
	}
	status.Pick(s.picked.Picks)
	r.Skips = status.Skips
	lacks := func(name string) bool {
		return !slices.ContainsFunc(status.Groups, func(g lag.Group) bool { return g.Name == name })
	}
	switch {
	case s.ownJudgement || slices.ContainsFunc(groups, lacks):
	case status.ReadAt == nil || !status.Reachable || s.app.Now().Sub(*status.ReadAt) > staleVerdicts:
		r.Errors = []string{monitor.String() + " has no recent sample, so the groups were judged here"}
	default:
		r.Report, r.complete = lag.Report{Groups: status.Groups, Errors: status.Errors}, status.Complete
		r.Monitor, r.advice = &verdictSource{monitor.URL(), *status.ReadAt}, map[string][]api.Step{}
		for i, g := range status.Groups {
			r.advice[g.Name] = status.Advice[i]
		}
	}
	return r, nil
}

// chosenClusterID is empty if nothing names a cluster, which then is whichever the monitor watches.
func (s *statusCommand) chosenClusterID(ctx context.Context) (string, error) {
	target, err := s.chosen()
	if err != nil {
		return "", err
	}
	if _, made, _ := s.explicitChoice(); !made && target.Name == "" {
		return "", nil
	}
	c, err := s.cluster(ctx)
	if err != nil {
		return "", err
	}
	defer c.Client().Close()
	metadata, err := c.Metadata(ctx)
	return metadata.ClusterID, err
}

func (r *statusReport) advise(g *lag.Group, target present.Target) (steps []present.Step) {
	if r.Monitor == nil {
		return present.Advise(g, target)
	}
	for _, step := range r.advice[g.Name] {
		steps = append(steps, present.Step{Why: step.Why, Command: step.Command, Entry: step.Entry})
	}
	return steps
}

// writeSkips tells of the last day's skips, which leave a group's verdict ok.
func (s *statusCommand) writeSkips(w io.Writer, screen screen, skips []timeline.Event) {
	if len(skips) == 0 {
		return
	}
	screen.paragraph(w, "", "Records that were skipped or lost in the last day:")
	for _, e := range skips[max(len(skips)-shownSkips, 0):] {
		screen.paragraph(w, "  ", fmt.Sprintf("%s, %s ago (%s): %s", e.Group, text.Duration(max(s.app.Now().Sub(e.Time), 0).Truncate(time.Second)), e.Kind, e.Summary))
	}
	var only []string
	if !slices.ContainsFunc(skips, func(e timeline.Event) bool { return e.Group != skips[0].Group }) {
		only = []string{skips[0].Group}
	}
	screen.paragraph(w, "  ", "See them all, with each range and the way back:")
	screen.command(w, "    ", s.suggest("group events", only, s.source.flags()...))
	fmt.Fprintln(w)
}

// origin says where the verdicts come from, if not from here.
func (r *statusReport) origin(now time.Time) string {
	if r.Monitor == nil {
		return ""
	}
	return fmt.Sprintf(" From the monitor at %s, %s ago.", r.Monitor.URL, text.Duration(max(now.Sub(r.Monitor.ReadAt), 0).Truncate(time.Second)))
}
