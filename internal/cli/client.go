package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/present"
)

const (
	envBootstrap     = "TIDEMARK_BOOTSTRAP_SERVER"
	envCommandConfig = "TIDEMARK_COMMAND_CONFIG"
	envCluster       = "TIDEMARK_CLUSTER"
	defaultTimeout   = 30 * time.Second
)

// clientFlags are the flags of every command that talks to a cluster.
type clientFlags struct {
	app           *app
	configPath    string
	clusterName   string
	bootstrap     string
	commandConfig string
	overrides     []string
	registryURL   string
	timeout       time.Duration
	output        outputFormat

	loadedFile   *config.File
	chosenTarget *connect.Target
}

// addClientFlags gives cmd the client flags. A command that has a --config of its own registers that first.
func (a *app) addClientFlags(cmd *cobra.Command) *clientFlags {
	c := &clientFlags{app: a}
	f := cmd.Flags()
	f.StringVarP(&c.bootstrap, "bootstrap-server", "b", "",
		"brokers as `host:port`, comma-separated (else $"+envBootstrap+", the file's bootstrap.servers, localhost:9092)")
	f.StringVar(&c.commandConfig, "command-config", "",
		"client properties `file`, as for Kafka's tools or kcat (else $"+envCommandConfig+")")
	f.StringArrayVarP(&c.overrides, "property", "X", nil, "client property as `key=value`, over the file's; repeatable")
	f.Func("cluster", "`name` of a cluster in tidemark.yaml (else $"+envCluster+")", nonEmpty(&c.clusterName))
	_ = cmd.RegisterFlagCompletionFunc("cluster", c.completeCluster) // The flag exists.
	if f.Lookup("config") == nil {
		f.StringVar(&c.configPath, "config", "", "tidemark.yaml `file` (else $"+config.EnvFile+", the user's own)")
	}
	f.DurationVar(&c.timeout, "timeout", defaultTimeout, "how long to wait for the cluster")
	addOutputFlag(cmd, &c.output)
	return c
}

// json reports whether the result is wanted as JSON.
func (c *clientFlags) json() bool { return c.output == outputJSON }

// settings returns the connection settings of the chosen cluster.
func (c *clientFlags) settings() (*connect.Settings, error) {
	target, err := c.chosen()
	if err != nil {
		return nil, err
	}
	return target.Settings()
}

// withTimeout bounds ctx by --timeout.
func (c *clientFlags) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.timeout)
}

// withDeadline bounds a whole reading by --timeout, plus any time that is to be
// spent watching. What it cuts off says so.
func (c *clientFlags) withDeadline(ctx context.Context, watching time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.timeout+watching, fmt.Errorf("not read within --timeout %s", c.timeout))
}

// checkAccess is for a command that makes a client of its own. It fails if the chosen
// cluster cannot be reached, or may not be written to when the command writes.
func (c *clientFlags) checkAccess(ctx context.Context, writes bool) error {
	kafka, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	if writes {
		return kafka.Writable(ctx)
	}
	return nil
}

// cluster opens the chosen cluster for batched reads. The caller closes its Client.
func (c *clientFlags) cluster(ctx context.Context, extra ...kgo.Opt) (*cluster.Cluster, error) {
	target, err := c.chosen()
	if err != nil {
		return nil, err
	}
	return cluster.Open(ctx, target, extra...)
}

// explain turns an error from the cluster into a one-line cause.
func (c *clientFlags) explain(err error) error {
	if err == nil || c.chosenTarget == nil {
		return err
	}
	if s, failure := c.chosenTarget.Settings(); failure == nil {
		return s.Explain(err)
	}
	return err
}

// target is how a suggested command reaches the chosen cluster. It has the cluster's
// name however that was chosen, since the default may change before it is pasted.
func (c *clientFlags) target() present.Target {
	t := present.Target{Config: c.configPath, Bootstrap: c.bootstrap, CommandConfig: c.commandConfig, Properties: c.overrides}
	if c.chosenTarget != nil {
		t.Cluster = c.chosenTarget.Name
	}
	return t
}

func (c *clientFlags) suggest(command string, operands []string, flags ...string) string {
	return c.target().Command(command, operands, flags...)
}
