package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
)

func (a *app) groupUndoCommand() *cobra.Command {
	var c *changeFlags
	var id, batch decimal
	cmd := &cobra.Command{
		Use:   "undo (GROUP [--id ID] | --batch ID)",
		Short: "Take back a change to a group",
		Long: `Put back exactly the offsets, metadata and missing commits that a change replaced,
even if it failed in part or was killed. Without --id it takes the group's latest
change that still stands, so repeating it walks back through the history. With
--batch it takes back all that one command changed, in every group.

It needs --force if the group has moved on, if retention has passed an old
offset, or if a topic has been deleted or created again.`,
		Example: `  tidemark group undo billing
  tidemark group undo billing --id 7 --execute
  tidemark group undo --batch 8 --execute`,
		Args: namedArgsUnless([]string{"batch"}, "GROUP"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(checkChangeID(cmd, "id", id), checkChangeID(cmd, "batch", batch)); err != nil {
				return err
			}
			if batch != 0 {
				return c.undoBatch(int(batch))
			}
			return c.pointToHistory(args[0], c.run(change.Request{Group: args[0], Action: change.Undo{ID: int(id)}}))
		},
	}
	c = a.addChangeFlags(cmd)
	c.addForceFlag()
	cmd.Flags().Var(&id, "id", "the change to take back, by its `number` in the history")
	cmd.Flags().Var(&batch, "batch", "the command to take back, by the `number` of its batch")
	cmd.MarkFlagsMutuallyExclusive("id", "batch")
	return cmd
}

func (c *changeFlags) undoBatch(batch int) error {
	var r change.Request
	if err := c.complete(&r); err != nil {
		return err
	}
	return c.carryOut(c.newSummaryOutput(fmt.Sprintf("undo batch %d", batch)), func(ctx context.Context, engine *change.Engine) ([]*change.Plan, []change.LeftOut, error) {
		return engine.PlanUndoBatch(ctx, batch, r)
	})
}

func checkChangeID(cmd *cobra.Command, flag string, id decimal) error {
	if cmd.Flags().Changed(flag) && id < 1 {
		return usageErrorf("--%s takes a number from \"tidemark group history\"; they start at 1", flag)
	}
	return nil
}
