package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

type statusCommand struct {
	*lagFlags
	source     *monitorSource
	check, all bool
	// ownJudgement is set by the flags that a monitor's verdicts cannot follow.
	ownJudgement bool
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
verdict is not ok, and 1 if all are ok but some groups could not be read.

An entry under groups in tidemark.yaml wins over the flag of the same name.
Groups that it ignores take one line, and do not fail --check.

With a monitor, it gives that monitor's verdicts with no wait, and the records
that groups skipped or lost in the last day.`,
		Example: `  tidemark status -b kafka:9092
  tidemark status --topic orders --max-time-lag 5m
  tidemark status billing shipping --check --window 0`,
		RunE: func(cmd *cobra.Command, groups []string) error {
			s.ownJudgement = slices.ContainsFunc([]string{"topic", "exact", "max-time-lag"}, cmd.Flags().Changed)
			return s.run(cmd.Context(), groups)
		},
	}
	s.lagFlags = a.addLagFlags(cmd)
	s.source = s.addMonitorSource(cmd)
	cmd.Flags().DurationVar(&s.window, "window", defaultWindow, "how long to watch late groups; 0 skips that")
	cmd.Flags().BoolVar(&s.check, "check", false, "exit 3 unless every verdict is ok")
	cmd.Flags().BoolVar(&s.all, "all", false, "show each group in full, with none folded away")
	cmd.Flags().Func("include-groups", "show only groups that match this `pattern`; repeatable", appendParsed(&s.picked.Include, pattern.Parse))
	cmd.Flags().Func("exclude-groups", "leave out groups that match this `pattern`; repeatable", appendParsed(&s.picked.Exclude, pattern.Parse))
	return cmd
}

func (s *statusCommand) run(ctx context.Context, groups []string) error {
	if len(groups) > 0 && !s.picked.All() {
		return usageErrorf("give either GROUP or --include-groups and --exclude-groups, not both")
	}
	s.all = s.all || len(groups) > 0
	collector, err := s.collector(groups)
	if err != nil {
		return err
	}
	report, err := s.fromMonitor(ctx, groups)
	if remarks := report.Errors; err == nil && report.Monitor == nil {
		report.Report, report.complete, err = s.judge(ctx, collector)
		report.Errors = append(report.Errors, remarks...)
		report.SortWorstFirst()
	}
	if err != nil {
		return err
	}
	if s.json() {
		err = writeJSON(s.app.Stdout, report)
	} else {
		err = s.write(&report)
		s.app.warnAll(report.Errors)
	}
	switch {
	case err != nil || !s.check:
		return err
	case slices.ContainsFunc(report.Groups, func(g lag.Group) bool { return g.Verdict != lag.OK && !g.Ignored }):
		return &exitError{code: exitNotMet}
	case !report.complete:
		return &exitError{code: exitFailed}
	}
	return nil
}

func (s *statusCommand) write(report *statusReport) error {
	groups, screen, out := report.Groups, s.app.screen(s.app.Stdout), bufio.NewWriter(s.app.Stdout)
	var shown, ignored []*lag.Group
	for i := range groups {
		if g := &groups[i]; g.Ignored && !s.all {
			ignored = append(ignored, g)
		} else {
			shown = append(shown, g)
		}
	}
	kinds, rows := kindsOf(shown), shown
	long := len(shown) > longTable && !s.all
	if long {
		rows = nil
		for _, k := range kinds {
			rows = append(rows, k[:min(len(k), foldedRows)]...)
		}
	}
	if len(rows) > 0 {
		if err := statusTable(rows, screen).Write(out); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	for _, k := range kinds {
		s.writeKind(out, screen, report, k, long)
	}
	if len(ignored) > 0 {
		screen.paragraph(out, "", fmt.Sprintf("Ignored: %s.", names(ignored, 2)))
	}
	s.writeSkips(out, screen, report.Skips)
	screen.paragraph(out, "", statusSummary(groups, report.complete, !s.picked.All())+report.origin(s.app.Now()))
	return out.Flush()
}

// writeKind explains groups that are in trouble. Of many alike, the worst speaks for all.
func (s *statusCommand) writeKind(out io.Writer, screen screen, report *statusReport, k kind, folded bool) {
	limit := 0
	if screen.interactive {
		limit = mostNames
	}
	if k[0].Verdict == lag.OK {
		if folded && len(k) > foldedRows {
			screen.paragraph(out, "", fmt.Sprintf("Also ok: %s.", names(k[foldedRows:], limit)))
		}
		return
	}
	for _, g := range k {
		writeVerdict(out, screen, g)
		if g.Ignored {
			screen.paragraph(out, "  ", "It is ignored.")
		}
		for _, step := range report.advise(g, s.target()) {
			screen.paragraph(out, "  ", step.Why+":")
			screen.command(out, "    ", step.Command+step.Entry)
		}
		if len(k) >= foldFrom && !s.all {
			screen.paragraph(out, "  ", fmt.Sprintf("Likewise %s (--all shows each): %s.", text.Plural(len(k)-1, "more group"), names(k[1:], limit)))
			fmt.Fprintln(out)
			return
		}
		fmt.Fprintln(out)
	}
}

func statusTable(groups []*lag.Group, screen screen) *text.Table {
	const verdictColumn = 1
	table := text.NewTable("GROUP", "VERDICT", "TIME LAG", "UNREAD", "LOST", "MEMBERS").AlignRight("TIME LAG", "UNREAD", "LOST", "MEMBERS")
	for _, g := range groups {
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
func statusSummary(groups []lag.Group, complete, filtered bool) string {
	var troubled []*lag.Group
	ignored := 0
	for i := range groups {
		if g := &groups[i]; g.Ignored {
			ignored++
		} else if g.Verdict != lag.OK {
			troubled = append(troubled, g)
		}
	}
	summary := text.Plural(len(groups), "group")
	if ignored > 0 {
		summary += ", " + text.Count(int64(ignored)) + " ignored"
	}
	switch {
	case len(groups) == 0 && complete && !filtered:
		return "There are no consumer groups."
	case len(groups) == 0:
		return "No groups were found."
	case len(troubled) == 0:
		summary += ", none in trouble."
	default:
		summary += fmt.Sprintf(", %s not ok. Worst: %s (%s).", text.Count(int64(len(troubled))), troubled[0].Name, troubled[0].Verdict)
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
