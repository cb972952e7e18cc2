package cli

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
)

func (a *app) groupCopyCommand() *cobra.Command {
	var c *changeFlags
	var topics []string
	cmd := &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Give a group the offsets of another",
		Long: `Give the group TO exactly the commits of the group FROM, metadata included. TO is
created if need be, and must be empty. FROM is only read. To rename a group, stop
it, copy it, and then delete it.`,
		Example: `  tidemark group copy billing billing-v2
  tidemark group copy billing audit --topic orders --execute`,
		Args: groupArgs("FROM", "TO"),
		RunE: func(_ *cobra.Command, args []string) error {
			scope, err := parseScope(topics)
			if err != nil {
				return err
			}
			if args[0] == args[1] {
				return usageErrorf("FROM and TO are the same group")
			}
			return c.run(func(ctx context.Context, engine *change.Engine) ([]*change.Plan, error) {
				if c.wait {
					// The copy that is wanted is of where FROM ends up.
					if err := engine.Idle(ctx, args[0]); err != nil {
						return nil, err
					}
				}
				return onePlan(engine.PlanCopy(ctx, args[0], args[1], scope))
			})
		},
	}
	c = a.addChangeFlags(cmd)
	cmd.Flags().Lookup("wait").Usage = "hold on until both groups are empty; for ever,\nunless --timeout is given"
	addScopeFlag(cmd, &topics)
	return cmd
}
