package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor/api"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/timeline/offsetslog"
	"example.com/tidemark/internal/when"
)

type groupEvents struct {
	*clientFlags
	monitor     *monitorSource
	since, zone string
}

type eventsView struct {
	Events []present.Event `json:"events"` // newest first
	Source string          `json:"source"`
	Notes  []string        `json:"notes"` // what the source cannot tell
	Errors []string        `json:"errors"`
}

func (a *app) groupEventsCommand() *cobra.Command {
	g := &groupEvents{}
	cmd := &cobra.Command{
		Use:   "events [GROUP]",
		Short: "Show what happened to a group, and how to take it back",
		Long: `Show the rewinds, jumps, deletions, expiries and rebalances of one group or of all,
newest first, whichever tool made them. Each has its partitions' offsets, and the
command that takes it back.

They come from __consumer_offsets, with no set-up. A monitor, named by --monitor,
remembers further back, and also knows verdicts and lost or skipped records.`,
		Example: `  tidemark group events billing
  tidemark group events --since 2h --monitor http://lag.internal:9380`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return g.run(cmd.Context(), args) },
	}
	g.clientFlags = a.addClientFlags(cmd)
	g.monitor = g.addMonitorSource(cmd)
	cmd.Flags().StringVar(&g.since, "since", "", "only events at or after this `time`, such as 2h or \"today 09:00\"")
	addZoneFlag(cmd, &g.zone)
	return cmd
}

func (g *groupEvents) run(ctx context.Context, groups []string) error {
	since, err := g.sinceTime()
	if err != nil {
		return err
	}
	c, err := g.cluster(ctx)
	if err != nil {
		return err
	}
	defer c.Client().Close()
	line, stop := g.app.startProgress(ctx)
	view, err := g.read(ctx, c, groups, since, line.set)
	if stop(); err != nil || ctx.Err() != nil {
		return interruptedOr(ctx, err)
	}
	if g.json() {
		err = writeJSON(g.app.Stdout, view)
	} else {
		err = view.write(g.app.Stdout, g.app.screen(g.app.Stdout))
	}
	if g.app.warnAll(view.Errors); err == nil && len(view.Errors) > 0 {
		return &exitError{code: exitFailed}
	}
	return err
}

func (g *groupEvents) sinceTime() (since time.Time, err error) {
	zone, err := when.Zone(g.zone)
	if err == nil && g.since != "" {
		since, err = when.Parse(g.since, g.app.Now(), zone)
	}
	if err != nil {
		return since, usageErrorf("--since: %w", err)
	}
	return since, nil
}

func (g *groupEvents) read(ctx context.Context, c *cluster.Cluster, groups []string, since time.Time, progress func(string)) (*eventsView, error) {
	monitor, err := g.monitor.open(ctx, c)
	if err != nil {
		return nil, err
	}
	view := &eventsView{Events: []present.Event{}, Source: cluster.OffsetsTopic, Notes: []string{}, Errors: []string{}}
	var found offsetslog.Timeline
	if monitor != nil {
		view.Source = monitor.String()
		found.Events, found.Notes, err = g.fromMonitor(ctx, monitor, groups, since)
	} else if found, err = (offsetslog.Source{Cluster: c, Progress: progress}).Events(ctx, groups, since, g.app.Now()); err != nil && !errors.Is(err, offsetslog.ErrNoRecord) {
		err = fmt.Errorf("%w\n%s", err, "A monitor keeps events of its own: name one with --monitor URL.")
	}
	if err != nil {
		return nil, err
	}
	view.Notes = append(view.Notes, found.Notes...)
	for _, gap := range found.Gaps {
		view.Errors = append(view.Errors, gap.Error())
	}
	g.describe(ctx, c, found.Events, view)
	return view, nil
}

func (g *groupEvents) fromMonitor(ctx context.Context, monitor *api.Client, groups []string, since time.Time) ([]timeline.Event, []string, error) {
	ctx, cancel := g.withTimeout(ctx)
	defer cancel()
	query := api.EventQuery{Since: since}
	if len(groups) > 0 {
		query.Group = &groups[0]
	}
	return monitor.Events(ctx, query)
}

// describe adds what the logs still hold, the way back, and the journal's part in each event.
func (g *groupEvents) describe(ctx context.Context, c *cluster.Cluster, events []timeline.Event, view *eventsView) {
	ctx, cancel := g.withTimeout(ctx)
	defer cancel()
	passed := map[cluster.Partition]bool{}
	for _, e := range events {
		for _, r := range e.Partitions {
			passed[r.Name()] = passed[r.Name()] || present.PassesOver(e)
		}
	}
	maps.DeleteFunc(passed, func(_ cluster.Partition, wanted bool) bool { return !wanted })
	logs := c.Bounds(ctx, slices.Collect(maps.Keys(passed)))
	j, _ := g.app.journal() // With no home directory, there may still be a shared one.
	explain, err := g.engine(c, j).Explainer(ctx)
	if err != nil {
		view.Notes = append(view.Notes, fmt.Sprintf("The undo journal could not be read, so no event is traced to it: %v.", err))
	}
	for _, e := range events {
		shown := g.target().Event(e, logs, g.monitor.flags()...)
		if entry := explain.Find(e); entry != nil {
			shown.ChangeID = &entry.ID
			shown.Summary += fmt.Sprintf(" This was change %d of the journal, by %s on %s: %s %s.", entry.ID, entry.User, entry.Host, entry.Action, entry.Summary)
		}
		view.Events = append(view.Events, shown)
	}
}

func (v *eventsView) write(w io.Writer, s screen) error {
	var out bytes.Buffer
	for _, e := range v.Events {
		fmt.Fprintln(&out, s.paint(bold, text.Safe(fmt.Sprintf("%s  %s  %s", timeline.Stamp(e.Time.Truncate(time.Millisecond)), e.Group, e.Kind))))
		s.paragraph(&out, "  ", e.Summary)
		if len(e.Partitions) > 0 {
			var table bytes.Buffer
			if err := rangeTable(e).Write(&table); err != nil {
				return err
			}
			for line := range bytes.Lines(table.Bytes()) {
				fmt.Fprintf(&out, "    %s", line)
			}
		}
		if e.TakeBack != nil {
			out.WriteString("  To take it back:\n")
			s.command(&out, "    ", *e.TakeBack)
		}
		if len(e.Replay) > 0 {
			out.WriteString("  To replay only what was skipped, to every group of the topic:\n")
		}
		for _, command := range e.Replay {
			s.command(&out, "    ", command)
		}
		out.WriteString("\n")
	}
	s.paragraph(&out, "", fmt.Sprintf("%s from %s.", text.Plural(len(v.Events), "event"), v.Source))
	for _, note := range v.Notes {
		s.paragraph(&out, "", note)
	}
	_, err := out.WriteTo(w)
	return err
}

func rangeTable(e present.Event) *text.Table {
	columns := []string{"PARTITION", "FROM", "TO", "OFFSETS", "STILL IN THE LOG"}
	if !present.PassesOver(e.Event) {
		columns = columns[:len(columns)-1]
	}
	table := text.NewTable(columns...).AlignRight("FROM", "TO", "OFFSETS")
	for _, r := range e.Partitions {
		cells := []string{r.Name().String(), strconv.FormatInt(r.From, 10), strconv.FormatInt(r.To, 10), text.Count(r.Size()), r.InLog()}
		table.Add(cells[:len(columns)]...)
	}
	return table
}
