package cli

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
)

type groupDescribe struct {
	*lagFlags
	all, watch bool
	interval   time.Duration
}

func (a *app) groupDescribeCommand() *cobra.Command {
	d := &groupDescribe{}
	cmd := &cobra.Command{
		Use:   "describe GROUP...",
		Short: "Show groups' members, offsets and lag",
		Long: `Show each group's members, and where it stands on every partition.

LAG is the log's end minus the commit, as Kafka's own tool prints it. UNREAD
counts only the records that a read_committed consumer would still receive, and
TIME LAG is the age of the oldest of them. A figure that is not known is -, an
upper bound starts with <=, and an estimate with ~.

It exits 1 if a group or a partition could not be read.`,
		Example: `  tidemark group describe billing
  tidemark group describe billing --watch
  tidemark group describe --all-groups -o json`,
		RunE: func(cmd *cobra.Command, groups []string) error {
			if d.watch && !cmd.Flags().Changed("window") {
				d.window = defaultWindow
			}
			return d.run(cmd.Context(), groups)
		},
	}
	d.lagFlags = a.addLagFlags(cmd)
	f := cmd.Flags()
	f.BoolVar(&d.all, "all-groups", false, "describe every group")
	f.BoolVar(&d.watch, "watch", false, "describe again and again, until interrupted")
	f.DurationVar(&d.interval, "interval", 2*time.Second, "pause between refreshes of --watch")
	f.DurationVar(&d.window, "window", 0, "how long to watch late groups for movement (default none, or 10s with --watch)")
	return cmd
}

func (d *groupDescribe) run(ctx context.Context, groups []string) error {
	switch {
	case d.all && len(groups) > 0:
		return usageErrorf("give either GROUP or --all-groups, not both")
	case !d.all && len(groups) == 0:
		return usageErrorf("missing GROUP, or --all-groups")
	case d.interval <= 0:
		return usageErrorf("--interval must be above zero")
	}
	collector, err := d.collector(groups)
	if err != nil {
		return err
	}
	if d.watch {
		return d.follow(ctx, collector)
	}
	report, complete, err := d.judge(ctx, collector)
	if err != nil {
		return err
	}
	if d.json() {
		err = writeJSON(d.app.Stdout, report)
	} else {
		err = writeDescriptions(d.app.Stdout, d.app.screen(d.app.Stdout), report.Groups, d.app.Now())
	}
	if !d.json() || !complete {
		d.app.warnAll(report.Errors)
	}
	if err == nil && !complete {
		return &exitError{code: exitFailed}
	}
	return err
}

// follow describes the groups until it is interrupted. It rides out failures,
// and shows them in place of figures that would be stale.
func (d *groupDescribe) follow(ctx context.Context, collector *collect.Collector) error {
	rules, err := d.rules()
	if err != nil {
		return err
	}
	c, err := d.cluster(ctx)
	if err != nil {
		return err
	}
	defer c.Client().Close()
	judge := &lag.Judge{Rules: rules}
	for {
		report := d.refresh(ctx, c, collector, judge)
		if ctx.Err() != nil {
			return nil
		}
		if err := d.show(report); err != nil || !pause(ctx, d.interval) {
			return err
		}
	}
}

func (d *groupDescribe) refresh(ctx context.Context, c *cluster.Cluster, collector *collect.Collector, judge *lag.Judge) lag.Report {
	ctx, cancel := d.withDeadline(ctx, 0)
	defer cancel()
	snapshot, err := collector.Collect(ctx, c, d.required(judge.Rules, collector))
	if err != nil {
		snapshot = &lag.Reading{Gaps: []string{err.Error()}}
	}
	return judge.Evaluate(snapshot)
}

// show prints one refresh in one piece, so that a terminal does not flicker.
func (d *groupDescribe) show(report lag.Report) error {
	if d.json() {
		return writeJSONLine(d.app.Stdout, report)
	}
	var frame bytes.Buffer
	screen, now := d.app.screen(d.app.Stdout), d.app.Now()
	if screen.interactive {
		frame.WriteString("\x1b[H\x1b[2J")
	}
	fmt.Fprintf(&frame, "At %s\n\n", now.UTC().Format(time.RFC3339))
	if err := writeDescriptions(&frame, screen, report.Groups, now); err != nil {
		return err
	}
	frame.WriteString("\n")
	_, err := frame.WriteTo(d.app.Stdout)
	d.app.warnAll(report.Errors)
	return err
}
