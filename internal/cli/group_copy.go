package cli

import (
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
		Args: namedArgs("FROM", "TO"),
		RunE: func(_ *cobra.Command, args []string) error {
			scope, err := parseScope(topics)
			if err != nil {
				return err
			}
			return c.run(change.Request{Group: args[1], Action: change.Copy{From: args[0], Scope: scope, Final: c.wait}})
		},
	}
	c = a.addChangeFlags(cmd)
	cmd.Flags().Lookup("wait").Usage = "hold on until both groups are empty; for ever,\nunless --timeout is given"
	addScopeFlag(cmd, &topics)
	return cmd
}
