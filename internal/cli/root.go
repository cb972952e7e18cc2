package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) rootCommand() *cobra.Command {
	root := parentCommand("tidemark", "See where Kafka consumers stand, and move them safely",
		`  tidemark up
  tidemark status -b kafka:9092
  tidemark group describe billing -b kafka:9092`,
		a.statusCommand(),
		a.groupCommand(),
		a.consumerGroupsCommand(),
		a.topicCommand(),
		a.journalCommand(),
		a.clusterCommand(),
		a.upCommand(),
		a.brokerCommand(),
		a.monitorCommand(),
		a.produceCommand(),
		a.consumeCommand(),
		a.findCommand(),
		a.replayCommand(),
		a.versionCommand(),
	)
	root.Version = version()
	root.SetVersionTemplate("tidemark {{.Version}}\n")
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetHelpCommand(helpCommand())
	addCompletion(root)
	markFailures(root)
	return root
}

func (a *app) groupCommand() *cobra.Command {
	return parentCommand("group", "Inspect consumer groups and move their offsets",
		`  tidemark group list
  tidemark group describe billing`,
		a.groupListCommand(),
		a.groupDescribeCommand(),
		a.groupPeekCommand(),
		a.groupWaitCommand(),
		a.groupResetCommand(),
		a.groupSkipCommand(),
		a.groupBackupCommand(),
		a.groupRestoreCommand(),
		a.groupCopyCommand(),
		a.groupMigrateCommand(),
		a.groupDeleteCommand(),
		a.groupDeleteOffsetsCommand(),
		a.groupEventsCommand(),
		a.groupHistoryCommand(),
		a.groupUndoCommand(),
	)
}

// parentCommand holds subcommands. Left to cobra, a misspelt subcommand would
// print the help and exit 0.
func parentCommand(name, short, example string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Example:                    example,
		Args:                       cobra.ArbitraryArgs,
		DisableFlagsInUseLine:      true,
		SuggestionsMinimumDistance: 2,
		RunE:                       runParent,
	}
	cmd.AddCommand(children...)
	// The flags of a misspelt subcommand are unknown here; its name is the better clue.
	cmd.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		if c == cmd && c.Flags().NArg() > 0 {
			return runParent(c, c.Flags().Args())
		}
		return explainFlag(c, err)
	})
	return cmd
}

func runParent(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.PrintErr(cmd.Short, "\n\n", cmd.UsageString())
		return &exitError{code: exitUsage}
	}
	if near := nearCommands(cmd, args[0]); len(near) > 0 {
		return usageErrorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usageErrorf("unknown command %q", args[0])
}

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Show the help of a command",
		Example: "  tidemark help group describe",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, _ := cmd.Root().Find(args)
			if len(rest) > 0 {
				return runParent(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// addCompletion adds cobra's completion command and makes it behave as ours do.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Args, cmd.RunE = cobra.ArbitraryArgs, runParent
	cmd.Example = "  source <(tidemark completion bash)"
	for _, shell := range cmd.Commands() {
		shell.Example = "  tidemark completion " + shell.Name() + " > tidemark." + shell.Name()
	}
}

// markFailures lets Run tell a command's own errors from cobra's.
func markFailures(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error { return withExitCode(run(cmd, args)) }
	}
	for _, child := range cmd.Commands() {
		markFailures(child)
	}
}

// namedArgs requires the named arguments, and names the one that is missing. A
// last name that ends in "..." may repeat.
func namedArgs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		repeats := len(names) > 0 && strings.HasSuffix(names[len(names)-1], "...")
		switch {
		case len(args) < len(names):
			return usageErrorf("missing %s", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !repeats:
			return usageErrorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
