package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/broker"
	"example.com/tidemark/internal/demo"
)

// up runs the broker and a monitor of it. They meet only over the Kafka protocol.
type up struct {
	cmd     *cobra.Command
	broker  brokerFlags
	client  *clientFlags
	monitor *monitorFlags
	configs []string
	demo    bool
}

func (a *app) upCommand() *cobra.Command {
	u := &up{}
	u.cmd = &cobra.Command{
		Use:   "up",
		Short: "Run a local Kafka broker and its dashboard",
		Long: `Run the embedded broker, and a monitor of it with its dashboard, until
interrupted. It takes the flags of both "broker" and "monitor".

--demo adds sample producers and consumers, some of them in trouble, and keeps
nothing afterwards.`,
		Example: `  tidemark up --demo --allow-writes --show-records
  tidemark up --topic orders:3 --data-dir ./data`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error { return u.run(cmd.Context()) },
	}
	f := u.cmd.Flags()
	f.StringArrayVar(&u.configs, "config", nil, "the monitor's .yaml `file`, or the broker's\nserver.properties; give it twice for both")
	u.broker.register(u.cmd)
	// The variable holds the login for another cluster, which this broker would refuse.
	u.monitor = a.without(envCommandConfig).addMonitorFlags(u.cmd)
	u.client = u.monitor.client
	f.Lookup("cluster").Hidden = true
	f.Lookup("bootstrap-server").Usage = "`host:port` at which the monitor finds the broker\n(default: its first listener)"
	f.Lookup("command-config").Usage = "client properties `file` for the monitor, if that\nlistener needs TLS or a login"
	f.BoolVar(&u.demo, "demo", false, "add sample consumers, in a throwaway directory")
	return u.cmd
}

func (u *up) run(ctx context.Context) (err error) {
	if err := u.assignConfigs(); err != nil {
		return err
	}
	if u.client.clusterName != "" {
		return usageErrorf("up watches its own broker, so it takes no --cluster")
	}
	// A file that was only found would tell those on call about a local broker.
	u.monitor.NoAlerts = u.client.configPath == ""
	if err := u.monitor.check(); err != nil {
		return err
	}
	if u.demo {
		if err := u.prepareDemo(); err != nil {
			return err
		}
		defer os.RemoveAll(u.broker.dataDir)
	}
	b, err := u.client.app.startBroker(&u.broker)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-b.Done()
		stop()
	}()
	return u.watch(ctx, b)
}

func (u *up) watch(ctx context.Context, b *broker.Broker) error {
	u.client.bootstrap = cmp.Or(u.client.bootstrap, reachableAddress(b.Addr()))
	if u.demo {
		samples, err := demo.Start(ctx, u.client.bootstrap)
		if err != nil {
			return interruptedOr(ctx, err)
		}
		defer samples.Close()
		u.monitor.Demo = samples
		fmt.Fprintf(u.client.app.Stderr, "The demo is running. In another terminal, try: %s\n", u.client.suggest("status", nil))
	}
	u.monitor.Cluster.Name = cmp.Or(u.monitor.Cluster.Name, "embedded")
	u.monitor.Cluster.Embedded = true
	u.monitor.DataDir = filepath.Join(b.DataDir(), "monitor")
	return u.monitor.serve(ctx)
}

// assignConfigs gives each --config file to the monitor or the broker, by its extension.
func (u *up) assignConfigs() error {
	for _, file := range u.configs {
		owner := &u.broker.config
		if slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(file))) {
			owner = &u.client.configPath
		}
		if *owner != "" {
			return usageErrorf("--config takes one .yaml file and one properties file, not both %q and %q", *owner, file)
		}
		*owner = file
	}
	return nil
}

func (u *up) prepareDemo() (err error) {
	if u.broker.dataDir != "" {
		return usageErrorf("--demo keeps its data in a throwaway directory, so it takes no --data-dir")
	}
	if u.client.bootstrap != "" {
		return usageErrorf("--demo writes topics and commits, and only to its own broker, so it takes no --bootstrap-server")
	}
	u.client.app.Environ = nil // KAFKA_ADVERTISED_LISTENERS could send the samples to another cluster
	for key, value := range demo.BrokerSettings {
		u.broker.settings = slices.Insert(u.broker.settings, 0, key+"="+value)
	}
	if !u.cmd.Flags().Changed("interval") {
		u.monitor.Cluster.Monitor.Interval = 2 * time.Second
	}
	if !u.cmd.Flags().Changed("window") {
		u.monitor.Cluster.Monitor.Window = 6 * time.Second
	}
	u.monitor.Cluster.Name = cmp.Or(u.monitor.Cluster.Name, "demo")
	u.broker.dataDir, err = os.MkdirTemp("", "tidemark-demo-")
	return err
}

// reachableAddress replaces a wildcard host, such as 0.0.0.0, with 127.0.0.1.
func reachableAddress(bound string) string {
	if host, port, _ := net.SplitHostPort(bound); host == "" || net.ParseIP(host).IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return bound
}
