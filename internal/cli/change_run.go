package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/change/translate"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

const replanInterval = time.Second

// changeFlags are the flags of every command that changes a group.
type changeFlags struct {
	*clientFlags
	cmd                  *cobra.Command
	execute, wait, force bool
	reason               string
	progress             *progressLine // while planning
}

func (a *app) addChangeFlags(cmd *cobra.Command) *changeFlags {
	c := &changeFlags{clientFlags: a.addClientFlags(cmd), cmd: cmd}
	f := cmd.Flags()
	addExecuteFlags(cmd, &c.execute)
	f.BoolVar(&c.wait, "wait", false, "hold on until the group is empty; for ever,\nunless --timeout is given")
	f.StringVar(&c.reason, "reason", "", "`text` to keep with the change in the journal")
	return c
}

func addExecuteFlags(cmd *cobra.Command, execute *bool) {
	cmd.Flags().BoolVar(execute, "execute", false, "apply the plan; without this, nothing changes")
	cmd.Flags().Bool("dry-run", false, "only show the plan, which is the default")
	cmd.MarkFlagsMutuallyExclusive("execute", "dry-run")
}

func (c *changeFlags) addForceFlag() {
	c.cmd.Flags().BoolVar(&c.force, "force", false, "go ahead despite the risks that the plan lists")
}

func (a *app) journal() (*journal.Journal, error) {
	dir, err := journal.StateDir(a.Getenv)
	if err != nil {
		return nil, err
	}
	return journal.At(dir), nil
}

func (c *clientFlags) engine(cl *cluster.Cluster, j *journal.Journal) *change.Engine {
	return change.NewEngine(cl, j, c.app.Now, c.timeout)
}

// withEngine connects for the length of work.
func (c *clientFlags) withEngine(ctx context.Context, j *journal.Journal, work func(*change.Engine) error) error {
	cl, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	defer cl.Client().Close()
	return work(c.engine(cl, j))
}

// planner makes the plans of a command. It is called again after each wait.
type planner func(context.Context, *change.Engine) ([]*change.Plan, []change.LeftOut, error)

// complete adds what the flags say to a request, and checks it.
func (c *changeFlags) complete(r *change.Request) error {
	r.Force, r.Reason = c.force, c.reason
	return asUsage(r.Validate())
}

// run changes the groups that the user named, and shows each plan in full.
func (c *changeFlags) run(requests ...change.Request) error {
	for i := range requests {
		if err := c.complete(&requests[i]); err != nil {
			return err
		}
	}
	return c.carryOut(c.newChangeOutput(), func(ctx context.Context, engine *change.Engine) ([]*change.Plan, []change.LeftOut, error) {
		plans, err := engine.PlanAll(ctx, requests...)
		if len(requests) == 1 && err == nil {
			requests[0] = plans[0].Request() // The wait must not end on another record or change.
		}
		return plans, nil, err
	})
}

// carryOut plans, shows the plans, and with --execute applies them. If any group is
// refused, none is changed.
func (c *changeFlags) carryOut(out changeOutput, plan planner) error {
	ctx := c.cmd.Context()
	j, err := c.app.journal()
	if err != nil && (c.execute || c.cmd.Name() == "undo") {
		return err
	}
	return c.withEngine(ctx, j, func(engine *change.Engine) error {
		plans, leftOut, err := c.planWhenIdle(ctx, engine, plan)
		if isBusy(err) {
			err = c.explainRefusal(err)
		}
		if err != nil {
			return interruptedOr(ctx, asUsage(err))
		}
		engine.Review(ctx, plans...)
		if err := out.show(plans, leftOut); err != nil {
			return err
		}
		refused := interruptedOr(ctx, change.Refusals(plans))
		if refused != nil || !c.execute || len(plans) == 0 {
			return errors.Join(out.unapplied(plans, refused != nil), c.explainRefusal(refused))
		}
		return c.apply(ctx, engine, plans, out)
	})
}

// asUsage gives a mistake in a request the exit code of a mistake in the arguments.
func asUsage(err error) error {
	if _, invalid := errors.AsType[change.InvalidError](err); invalid {
		return usageErrorf("%w", err)
	}
	return err
}

func isBusy(err error) bool {
	_, active := errors.AsType[*change.ActiveError](err)
	return active || errors.Is(err, change.ErrPending) || errors.Is(err, translate.ErrBehind)
}

func isRisky(err error) bool {
	_, risky := errors.AsType[*change.RiskError](err)
	return risky
}

// planWhenIdle plans afresh after waiting, since consumers commit as they leave.
func (c *changeFlags) planWhenIdle(ctx context.Context, engine *change.Engine, plan planner) ([]*change.Plan, []change.LeftOut, error) {
	patience := ctx
	if c.cmd.Flags().Changed("timeout") {
		var cancel context.CancelFunc
		patience, cancel = c.withTimeout(ctx)
		defer cancel()
	}
	line, stop := c.app.startProgress(ctx)
	defer stop()
	c.progress = line
	line.set("planning")
	for say := line.announce; ; say = line.set {
		plans, leftOut, err := plan(ctx, engine)
		obstacle := cmp.Or(err, change.Refusals(plans))
		if !c.wait || !isBusy(obstacle) || isRisky(obstacle) {
			return plans, leftOut, err
		}
		say("waiting, because " + strings.Join(strings.Fields(obstacle.Error()), " "))
		if !pause(patience, replanInterval) {
			return plans, leftOut, interruptedOr(ctx, err)
		}
	}
}

// explainRefusal adds the way out.
func (c *changeFlags) explainRefusal(err error) error {
	var advice string
	switch {
	case err == nil:
		return nil
	case isRisky(err) && isBusy(err) && !c.wait:
		advice = " Add --force to accept the risks, and --wait to hold on until the group can be changed."
	case isRisky(err):
		advice = " Add --force to go ahead all the same."
	case isBusy(err) && c.wait:
		advice = " The wait ended first."
	case errors.Is(err, translate.ErrBehind):
		advice = " Add --wait to hold on until the mirror has caught up."
	case errors.Is(err, change.ErrPending):
		advice = " Add --wait to hold on until the transaction ends."
	case isBusy(err):
		advice = " Stop its consumers first; --wait holds on until they have left."
	case errors.Is(err, change.ErrStale), errors.Is(err, change.ErrRival):
		advice = " Run the command again for a new plan."
	}
	return fmt.Errorf("%w\nNothing was changed.%s", err, advice)
}

func (c *changeFlags) apply(ctx context.Context, engine *change.Engine, plans []*change.Plan, out changeOutput) error {
	var failures []error
	var unchanged tally
	for a := range engine.NewBatch().Apply(ctx, plans) {
		group := a.Plan.Request().Group
		if a.Result != nil {
			c.app.warnAll(a.Result.Warnings())
		}
		switch {
		case a.Err == nil:
		case a.Result != nil && a.Result.Status != journal.Failed:
			failures = append(failures, fmt.Errorf("change %d to group %q is %s: %w", a.Result.ID, group, statusPhrases[a.Result.Status], a.Err))
		// Next to other groups, or a record that may have been kept, "nothing" would be untrue.
		case len(plans) == 1 && (a.Result == nil || a.Plan.Skipped() == nil):
			failures = append(failures, c.explainRefusal(a.Err))
		default:
			unchanged.add(a.Err.Error(), group)
		}
		failures = append(failures, out.outcome(a))
	}
	for cause, groups := range unchanged.all() {
		if len(groups) == 1 {
			failures = append(failures, fmt.Errorf("group %q was not changed: %s", groups[0], cause))
		} else {
			failures = append(failures, fmt.Errorf("%s were not changed (%s): %s", text.Plural(len(groups), "group"), text.Some(groups), cause))
		}
	}
	return errors.Join(append(failures, out.finish())...)
}

var statusPhrases = map[journal.Status]string{journal.Partial: "only partly done", journal.Unknown: "not confirmed"}

func addScopeFlag(cmd *cobra.Command, topics *[]string) {
	cmd.Flags().StringArrayVar(topics, "topic", nil, "a `topic`, or some of its partitions as topic:0,1; repeatable")
}

// parseScope reads --topic flags. With none, the scope is the group's commits.
func parseScope(topics []string) (change.Scope, error) {
	scope := change.Scope{Committed: len(topics) == 0}
	for _, arg := range topics {
		topic, numbers, some := strings.Cut(arg, ":")
		if !some && topic != "" {
			scope.Topics = append(scope.Topics, topic)
			continue
		}
		for number := range strings.SplitSeq(numbers, ",") {
			p, err := parsePartition(topic + ":" + strings.TrimSpace(number))
			if err != nil {
				return scope, usageErrorf("--topic takes a topic, or partitions as in orders:0,1; got %q", arg)
			}
			scope.Partitions = append(scope.Partitions, p)
		}
	}
	return scope, nil
}

// decimal is a flag's whole number. pflag's own would read 010 as 8.
type decimal int64

func (d *decimal) String() string { return strconv.FormatInt(int64(*d), 10) }
func (d *decimal) Type() string   { return "int" }

func (d *decimal) Set(s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return errors.New("want a whole number")
	}
	*d = decimal(n)
	return nil
}
