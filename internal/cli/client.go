package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/connect"
)

const (
	envBootstrap     = "TIDEMARK_BOOTSTRAP_SERVER"
	envCommandConfig = "TIDEMARK_COMMAND_CONFIG"
	defaultTimeout   = 30 * time.Second
)

// clientFlags are the flags of every command that talks to a cluster.
type clientFlags struct {
	app        *app
	bootstrap  string
	configFile string
	overrides  []string
	timeout    time.Duration
	output     outputFormat

	loaded *connect.Settings
}

// addClientFlags gives cmd the client flags.
func (a *app) addClientFlags(cmd *cobra.Command) *clientFlags {
	c := &clientFlags{app: a}
	f := cmd.Flags()
	f.StringVarP(&c.bootstrap, "bootstrap-server", "b", "",
		"brokers as `host:port`, comma-separated (else $"+envBootstrap+", the file's bootstrap.servers, localhost:9092)")
	f.StringVar(&c.configFile, "command-config", "",
		"client properties `file`, as for Kafka's tools or kcat (else $"+envCommandConfig+")")
	f.StringArrayVarP(&c.overrides, "property", "X", nil, "client property as `key=value`, over the file's; repeatable")
	f.DurationVar(&c.timeout, "timeout", defaultTimeout, "how long to wait for the cluster")
	addOutputFlag(cmd, &c.output)
	return c
}

// json reports whether the result is wanted as JSON.
func (c *clientFlags) json() bool { return c.output == outputJSON }

// settings loads the connection settings, once, and prints their warnings.
func (c *clientFlags) settings() (*connect.Settings, error) {
	if c.loaded != nil {
		return c.loaded, nil
	}
	if c.timeout <= 0 {
		return nil, usageErrorf("--timeout must be above zero")
	}
	s, err := connect.Load(connect.Sources{
		Bootstrap:        c.bootstrap,
		DefaultBootstrap: c.app.Getenv(envBootstrap),
		File:             cmp.Or(c.configFile, c.app.Getenv(envCommandConfig)),
		Overrides:        c.overrides,
		Getenv:           c.app.Getenv,
	})
	if err != nil {
		return nil, err
	}
	for _, w := range s.Warnings() {
		c.app.warnf("%s", w)
	}
	c.loaded = s
	return s, nil
}

// withTimeout bounds ctx by --timeout.
func (c *clientFlags) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.timeout)
}

// connect returns a client that has reached the cluster within --timeout. The
// caller closes it.
func (c *clientFlags) connect(ctx context.Context, extra ...kgo.Opt) (*kgo.Client, error) {
	s, err := c.settings()
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	return s.Connect(ctx, extra...)
}

// explain turns an error from the cluster into a one-line cause.
func (c *clientFlags) explain(err error) error {
	if err == nil || c.loaded == nil {
		return err
	}
	return c.loaded.Explain(err)
}
