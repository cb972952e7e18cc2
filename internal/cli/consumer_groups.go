package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cli/dropin"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/text"
)

func (a *app) consumerGroupsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "consumer-groups",
		Short:              "Stand in for kafka-consumer-groups.sh",
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if code := a.consumerGroups(cmd.Context(), args); code != exitDone {
				return &exitError{code: code}
			}
			return nil
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { a.consumerGroups(cmd.Context(), []string{"--help"}) })
	return cmd
}

// isKafkaTool reports whether the binary runs under the name of Kafka's tool.
func isKafkaTool(program string) bool {
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	return name == "kafka-consumer-groups" || name == "kafka-consumer-groups.sh"
}

// runAsKafkaTool ignores the variables that choose a cluster: a script written
// for Kafka's tool does not expect them, and must not get another's credentials.
func runAsKafkaTool(ctx context.Context, args []string, env Env) int {
	a := &app{Env: env}
	return a.without(envBootstrap, envCommandConfig).consumerGroups(ctx, args)
}

// consumerGroups exits 1 for a mistake in the arguments too, as Kafka's tool does.
func (a *app) consumerGroups(ctx context.Context, args []string) int {
	c := &clientFlags{app: a.without(envCluster), loadedFile: config.Empty()} // It never reads tidemark.yaml.
	tool := dropin.Tool{
		Stdout: a.Stdout, Stderr: a.Stderr, Terminal: isTerminal(a.Stdout),
		Bootstrap: a.Getenv(envBootstrap), Connect: c.connectForTool,
	}
	outcome := tool.Run(ctx, args)
	// Scripts get no line that Kafka's tool would not have given them.
	if isTerminal(a.Stderr) {
		for _, group := range outcome.Changed {
			fmt.Fprintf(a.Stderr, "To take it back: %s\n", text.Safe(c.suggest("group undo", []string{group})))
		}
	}
	if outcome.Failed {
		return exitFailed
	}
	return exitDone
}

func (c *clientFlags) connectForTool(ctx context.Context, to dropin.Connection) (*change.Engine, error) {
	c.bootstrap, c.commandConfig, c.overrides, c.timeout = to.Bootstrap, to.ConfigFile, to.Properties, to.Timeout
	j, err := c.app.journal()
	if err != nil && to.Writes {
		return nil, err
	}
	cl, err := c.cluster(ctx)
	return c.engine(cl, j), err
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
