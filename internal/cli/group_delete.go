package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
)

func (a *app) groupDeleteCommand() *cobra.Command {
	var c *changeFlags
	var many *selectionFlags
	cmd := &cobra.Command{
		Use:   "delete (GROUP... | --match PATTERN | --idle-for DURATION)",
		Short: "Delete empty groups with their offsets",
		Long: `Delete empty groups with all their offsets. If one of them is active or does not
exist, none is deleted. "tidemark group undo" brings the offsets back.

--match and --idle-for choose the groups in place of names. --idle-for leaves out
those that have members, and those whose idle time is not known.`,
		Example: `  tidemark group delete billing-old
  tidemark group delete test-1 test-2 --execute
  tidemark group delete --match 'console-consumer-*' --idle-for 2d`,
		Args: namedArgsUnless([]string{"match", "idle-for"}, "GROUP..."),
		RunE: func(_ *cobra.Command, groups []string) error {
			if len(groups) == 0 {
				return c.runMatching(many, change.Request{Action: change.Delete{}})
			}
			var requests []change.Request
			for _, group := range slices.Compact(slices.Sorted(slices.Values(groups))) {
				requests = append(requests, change.Request{Group: group, Action: change.Delete{}})
			}
			return c.run(requests...)
		},
	}
	c = a.addChangeFlags(cmd)
	many = addMatchFlag(cmd)
	many.addIdleFlags(cmd, c.clientFlags)
	return cmd
}

func (a *app) groupDeleteOffsetsCommand() *cobra.Command {
	var c *changeFlags
	var topics []string
	cmd := &cobra.Command{
		Use:   "delete-offsets GROUP --topic TOPIC[:0,1]",
		Short: "Remove a group's offsets on a topic",
		Long: `Remove a group's commits on a topic that it no longer reads. The group may be
active, as long as no member subscribes to that topic. If it reads the topic
again, auto.offset.reset decides where it starts.`,
		Example: `  tidemark group delete-offsets billing --topic legacy-orders
  tidemark group delete-offsets billing --topic orders:3,4 --execute`,
		Args: namedArgs("GROUP"),
		RunE: func(_ *cobra.Command, args []string) error {
			scope, err := parseScope(topics)
			if err != nil {
				return err
			}
			if len(topics) == 0 {
				return usageErrorf("say which offsets to remove, with --topic")
			}
			return c.run(change.Request{Group: args[0], Action: change.DeleteOffsets{Scope: scope}})
		},
	}
	c = a.addChangeFlags(cmd)
	addScopeFlag(cmd, &topics)
	return cmd
}
