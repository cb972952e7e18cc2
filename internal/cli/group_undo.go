package cli

import (
	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
)

func (a *app) groupUndoCommand() *cobra.Command {
	var c *changeFlags
	var id decimal
	cmd := &cobra.Command{
		Use:   "undo GROUP [--id ID]",
		Short: "Take back a change to a group",
		Long: `Put back exactly the offsets, metadata and missing commits that a change replaced,
even if it failed in part or was killed. Without --id it takes the group's latest
change that still stands, so repeating it walks back through the history.

It needs --force if the group has moved on, if retention has passed an old
offset, or if a topic has been deleted or created again.`,
		Example: `  tidemark group undo billing
  tidemark group undo billing --id 7 --execute`,
		Args: namedArgs("GROUP"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkChangeID(cmd, id); err != nil {
				return err
			}
			return c.pointToHistory(args[0], c.run(change.Request{Group: args[0], Action: change.Undo{ID: int(id)}}))
		},
	}
	c = a.addChangeFlags(cmd)
	c.addForceFlag()
	cmd.Flags().Var(&id, "id", "the change to take back, by its `number` in the history")
	return cmd
}

func checkChangeID(cmd *cobra.Command, id decimal) error {
	if cmd.Flags().Changed("id") && id < 1 {
		return usageErrorf("--id takes a number from \"tidemark group history\"; they start at 1")
	}
	return nil
}
