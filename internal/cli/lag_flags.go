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
	"example.com/tidemark/internal/lag/policy"
	"example.com/tidemark/internal/pattern"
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
	// picked is the groups that the command is about, if none is named.
	picked pattern.Filter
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
	if !l.picked.All() {
		collector.PickGroup, collector.PicksSome = l.picked.Picks, true
	}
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

// rules joins the flags with the entries of tidemark.yaml for the chosen cluster.
func (l *lagFlags) rules() (lag.Rules, error) {
	target, err := l.chosen()
	if err != nil {
		return lag.Rules{}, err
	}
	policies, err := policy.Read(l.loadedFile, target.Name)
	return lag.Rules{MaxTimeLag: l.maxTimeLag, Window: l.window, Policies: policies}, err
}

// required names the groups that must be asked for even if they are not listed.
func (l *lagFlags) required(rules lag.Rules, collector *collect.Collector) collect.Known {
	if len(collector.Groups)+len(collector.Topics) > 0 {
		return collect.Known{}
	}
	return collect.Known{Groups: slices.DeleteFunc(rules.Required(), func(name string) bool { return !l.picked.Picks(name) })}
}

// judge reads the groups within --timeout. If some are late, it reads those
// again after the window, to see whether they move.
func (l *lagFlags) judge(parent context.Context, collector *collect.Collector) (report lag.Report, complete bool, err error) {
	rules, err := l.rules()
	if err != nil {
		return report, false, err
	}
	began := time.Now()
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

	snapshot, err := collector.Collect(first, c, l.required(rules, collector))
	if err != nil {
		return report, false, interruptedOr(parent, err)
	}
	judge := &lag.Judge{Rules: rules}
	report = judge.Evaluate(snapshot)
	report.Errors = append(report.Errors, nearGroups(first, c, collector.Groups, snapshot)...)
	if late, window := report.ToWatch(); len(late) > 0 {
		how := "--window 0 skips this"
		if window != l.window {
			how = "as tidemark.yaml says"
		}
		progress.announce(fmt.Sprintf("watching %s for %s (%s)", text.Plural(len(late), "late group"), text.Duration(window), how))
		whole, cancel := l.withDeadline(parent, window-time.Since(began))
		defer cancel()
		pause(whole, window)
		report.Update(judge.EvaluateAfterWindow(collector.Refresh(whole, c, snapshot, late)))
	}
	complete = len(snapshot.Gaps) == 0
	if l.exact && slices.ContainsFunc(report.Groups, hasInexactCount) {
		complete = false
		report.Errors = append(report.Errors, "some counts are upper bounds, in spite of --exact: try a longer --timeout")
	}
	return report, complete, interruptedOr(parent, nil)
}

// nearGroups suggests a group for each name that was given and is none.
func nearGroups(ctx context.Context, c *cluster.Cluster, named []string, reading *lag.Reading) (hints []string) {
	if len(named) == 0 || len(reading.Absent) == 0 {
		return nil
	}
	listing, _ := c.ListGroups(ctx) // With no listing there is no hint.
	names := make([]string, len(listing.Groups))
	for i, g := range listing.Groups {
		names[i] = g.Name
	}
	for _, name := range reading.Absent {
		if near, found := text.Nearest(name, names); found {
			hints = append(hints, fmt.Sprintf("there is no group %q: did you mean %q?", name, near))
		}
	}
	return hints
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
