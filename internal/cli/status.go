package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

type statusCommand struct {
	*lagFlags
	check bool
}

func (a *app) statusCommand() *cobra.Command {
	s := &statusCommand{}
	cmd := &cobra.Command{
		Use:   "status [GROUP...]",
		Short: "Show which groups are in trouble, why, and what to run next",
		Long: `Show every consumer group, worst first. For each one in trouble, give the
evidence and the next command to run.

UNREAD counts the records that a read_committed consumer would still receive,
and TIME LAG is the age of the oldest of them. LOST counts the offsets that
retention deleted before the group read them. A figure that is not known is -,
an upper bound starts with <=, an estimate with ~, and one that leaves out
partitions that could not be read ends with +.

It only reads, and exits 0 whatever it finds. With --check it exits 3 if any
verdict is not ok, and 1 if all are ok but some groups could not be read.`,
		Example: `  tidemark status -b kafka:9092
  tidemark status --topic orders --max-time-lag 5m
  tidemark status billing shipping --check --window 0`,
		RunE: func(cmd *cobra.Command, groups []string) error { return s.run(cmd.Context(), groups) },
	}
	s.lagFlags = a.addLagFlags(cmd)
	cmd.Flags().DurationVar(&s.window, "window", defaultWindow, "how long to watch late groups; 0 skips that")
	cmd.Flags().BoolVar(&s.check, "check", false, "exit 3 unless every verdict is ok")
	return cmd
}

func (s *statusCommand) run(ctx context.Context, groups []string) error {
	collector, err := s.collector(groups)
	if err != nil {
		return err
	}
	report, complete, err := s.judge(ctx, collector)
	if err != nil {
		return err
	}
	report.SortWorstFirst()
	if s.json() {
		err = writeJSON(s.app.Stdout, report)
	} else {
		err = s.write(report.Groups, complete)
		s.app.warnAll(report.Errors)
	}
	switch {
	case err != nil || !s.check:
		return err
	case len(report.Groups) > 0 && report.Groups[0].Verdict != lag.OK:
		return &exitError{code: exitNotMet}
	case !complete:
		return &exitError{code: exitFailed}
	}
	return nil
}

func (s *statusCommand) write(groups []lag.Group, complete bool) error {
	screen, out := s.app.screen(s.app.Stdout), bufio.NewWriter(s.app.Stdout)
	if len(groups) > 0 {
		if err := statusTable(groups, screen).Write(out); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	troubled := 0
	for ; troubled < len(groups) && groups[troubled].Verdict != lag.OK; troubled++ {
		g := &groups[troubled]
		writeVerdict(out, screen, g)
		for _, step := range present.Advise(g, s.target()) {
			screen.paragraph(out, "  ", step.Why+":")
			screen.command(out, "    ", step.Command)
		}
		fmt.Fprintln(out)
	}
	screen.paragraph(out, "", statusSummary(groups, troubled, complete))
	return out.Flush()
}

func statusTable(groups []lag.Group, screen screen) *text.Table {
	const verdictColumn = 1
	table := text.NewTable("GROUP", "VERDICT", "TIME LAG", "UNREAD", "LOST", "MEMBERS").AlignRight("TIME LAG", "UNREAD", "LOST", "MEMBERS")
	for i := range groups {
		g := &groups[i]
		members := text.Unknown
		if g.Members != nil {
			members = text.Count(int64(len(g.Members)))
		}
		totals := present.Terminal.Totals(*g)
		table.Add(g.Name, g.Verdict.String(), totals.TimeLag, totals.Unread, totals.Lost, members)
	}
	table.Fit(screen.columns)
	table.Paint = func(row, column int, cell string) string {
		if row >= 0 && column == verdictColumn {
			return screen.paint(verdictColour(groups[row].Verdict), cell)
		}
		return cell
	}
	return table
}

// statusSummary comes last, where it is seen however much has scrolled by.
func statusSummary(groups []lag.Group, troubled int, complete bool) string {
	var summary string
	switch {
	case len(groups) == 0 && complete:
		return "There are no consumer groups."
	case len(groups) == 0:
		return "No groups were found."
	case troubled == 0:
		summary = text.Plural(len(groups), "group") + ", none in trouble."
	default:
		summary = fmt.Sprintf("%s, %s not ok. Worst: %s (%s).",
			text.Plural(len(groups), "group"), text.Count(int64(troubled)), groups[0].Name, groups[0].Verdict)
	}
	if !complete {
		summary += " Not everything could be read."
	}
	return summary
}

// writeVerdict prints a group's name and verdict, and below them the reason.
func writeVerdict(w io.Writer, screen screen, g *lag.Group) {
	name, gap := text.Safe(g.Name), " "
	if text.Width(name+": "+g.Verdict.String()) > screen.columns {
		gap = "\n  "
	}
	fmt.Fprintf(w, "%s:%s%s\n", screen.paint(bold, name), gap, screen.paint(verdictColour(g.Verdict), g.Verdict.String()))
	screen.paragraph(w, "  ", g.Reason)
}

func verdictColour(v lag.Verdict) string { return toneColours[present.ToneOf(v)] }

var toneColours = map[present.Tone]string{present.Good: green, present.Unknown: yellow, present.Warn: yellow, present.Bad: red}
