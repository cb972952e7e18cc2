package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/text"
)

const defaultWindow = 10 * time.Second

// lagFlags are shared by the commands that judge groups.
type lagFlags struct {
	*clientFlags
	topics     []string
	maxTimeLag time.Duration
	window     time.Duration
	exact      bool
}

func (a *app) addLagFlags(cmd *cobra.Command) *lagFlags {
	l := &lagFlags{clientFlags: a.addClientFlags(cmd)}
	f := cmd.Flags()
	f.StringSliceVar(&l.topics, "topic", nil, "show only this `topic`; repeatable")
	f.DurationVar(&l.maxTimeLag, "max-time-lag", time.Minute, "how long a record may wait before it is late")
	f.BoolVar(&l.exact, "exact", false, fmt.Sprintf("count every unread record, beyond the budget of %s", text.Bytes(collect.DefaultBudget)))
	return l
}

// collector checks the flags, and returns one for what they ask.
func (l *lagFlags) collector(groups []string) (*collect.Collector, error) {
	collector := &collect.Collector{Groups: groups, Topics: l.topics, Budget: collect.DefaultBudget, MaxTimeLag: l.maxTimeLag, Now: l.app.Now}
	if l.exact {
		collector.Budget = cluster.NoBudget
	}
	switch {
	case l.maxTimeLag < 0:
		return nil, usageErrorf("--max-time-lag cannot be negative")
	case l.window < 0:
		return nil, usageErrorf("--window cannot be negative")
	}
	return collector, checkTopicNames(l.topics)
}

func (l *lagFlags) newJudge() *lag.Judge {
	return &lag.Judge{Rules: lag.Rules{MaxTimeLag: l.maxTimeLag, Window: l.window}}
}

// judge reads the groups within --timeout. If some are late, it reads those
// again after the window, to see whether they move.
func (l *lagFlags) judge(parent context.Context, collector *collect.Collector) (report lag.Report, complete bool, err error) {
	whole, cancel := l.withDeadline(parent, l.window)
	defer cancel()
	first, cancel := l.withDeadline(parent, 0)
	defer cancel()
	c, err := l.cluster(first)
	if err != nil {
		return report, false, err
	}
	defer c.Client().Close()
	progress, stop := l.app.startProgress(parent)
	defer stop()
	collector.Progress = progress.set

	snapshot, err := collector.Collect(first, c, collect.Known{})
	if err != nil {
		return report, false, interruptedOr(parent, err)
	}
	judge := l.newJudge()
	report = judge.Evaluate(snapshot)
	if late := report.Late(l.maxTimeLag); len(late) > 0 && l.window > 0 {
		progress.announce(fmt.Sprintf("watching %s for %s (--window 0 skips this)", text.Plural(len(late), "late group"), text.Duration(l.window)))
		pause(whole, l.window)
		report.Update(judge.EvaluateAfterWindow(collector.Refresh(whole, c, snapshot, late)))
	}
	complete = len(snapshot.Gaps) == 0
	if l.exact && slices.ContainsFunc(report.Groups, hasInexactCount) {
		complete = false
		report.Errors = append(report.Errors, "some counts are upper bounds, in spite of --exact: try a longer --timeout")
	}
	return report, complete, interruptedOr(parent, nil)
}

func hasInexactCount(g lag.Group) bool {
	return slices.ContainsFunc(g.Rows, func(r lag.Row) bool { return r.Unread != nil && !r.UnreadExact })
}

// interruptedOr keeps a reading that Ctrl-C cut short from being shown as a result.
func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// warnAll prints a report's errors, which a table has no place for.
func (a *app) warnAll(errs []string) {
	for _, e := range errs {
		a.screen(a.Stderr).paragraph(a.Stderr, "", "warning: "+e)
	}
}
