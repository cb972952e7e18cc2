package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/pattern"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/when"
)

// selectionFlags choose groups in place of names.
type selectionFlags struct {
	patterns []pattern.Pattern
	idleFor  time.Duration
	monitor  *monitorSource // nil if the command has no --idle-for
}

func addMatchFlag(cmd *cobra.Command) *selectionFlags {
	s := &selectionFlags{}
	cmd.Flags().Func("match", "the groups that fit this `pattern`, with * and ? or as /regexp/; repeatable", func(value string) error {
		p, err := pattern.Parse(value)
		s.patterns = append(s.patterns, p)
		return err
	})
	return s
}

func (s *selectionFlags) addIdleFlags(cmd *cobra.Command, client *clientFlags) {
	s.monitor = client.addMonitorSource(cmd)
	cmd.Flags().Func("idle-for", "only groups with no member and no commit for this `duration`: 12h, 3d", func(value string) (err error) {
		if s.idleFor, err = when.Duration(value); err == nil && s.idleFor <= 0 {
			return errors.New("it must be above zero")
		}
		return err
	})
}

func (s *selectionFlags) selection() (selection change.Selection, err error) {
	selection = change.Selection{Match: s.patterns, IdleFor: s.idleFor}
	if s.monitor == nil {
		return selection, nil
	}
	monitor, err := s.monitor.chosen()
	if monitor != nil {
		selection.Monitor = func(ctx context.Context, c *cluster.Cluster) (change.Watcher, error) { return s.monitor.open(ctx, c) }
	}
	return selection, err
}

// orNamed returns the groups that match, now or in the past, or with no pattern those that were named.
func (s *selectionFlags) orNamed(ctx context.Context, engine *change.Engine, past *change.Past, named []string) ([]string, error) {
	if len(s.patterns) == 0 {
		return named, nil
	}
	groups, leftOut, err := engine.Matching(ctx, change.Selection{Match: s.patterns}, past)
	if err == nil && len(groups) == 0 {
		err = change.AllLeftOut(leftOut)
	}
	return groups, err
}

// runMatching makes the change to every group that the flags choose, and shows a summary.
func (c *changeFlags) runMatching(many *selectionFlags, r change.Request) error {
	selection, err := many.selection()
	if err == nil {
		err = c.complete(&r)
	}
	if err != nil {
		return err
	}
	return c.carryOut(c.newSummaryOutput(""), func(ctx context.Context, engine *change.Engine) ([]*change.Plan, []change.LeftOut, error) {
		plans, leftOut, err := engine.PlanMatching(ctx, selection, r)
		if errors.Is(err, change.ErrIdleUnknown) && selection.Monitor == nil {
			err = fmt.Errorf("%w\n%s", err, "Nothing was changed. A monitor may know: name it with --monitor URL.")
		}
		return plans, leftOut, err
	})
}

// namedArgsUnless is namedArgs, except that any of the flags takes the arguments' place.
func namedArgsUnless(flags []string, names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch given := slices.IndexFunc(flags, cmd.Flags().Changed); {
		case given < 0:
			return namedArgs(names...)(cmd, args)
		case len(args) > 0:
			return usageErrorf("unexpected argument %q: --%s chooses the groups in place of names", args[0], flags[given])
		}
		return nil
	}
}

func agoCell(at *time.Time, now time.Time) string {
	if at == nil {
		return text.Unknown
	}
	age := max(0, now.Sub(*at)).Truncate(time.Second)
	if age > time.Minute {
		age = age.Truncate(time.Minute)
	}
	return text.Duration(age) + " ago"
}
