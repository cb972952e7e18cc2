package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/monitor/service"
)

func (a *app) monitorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Watch consumer groups: dashboard, metrics and alerts",
		Long: `Sample every consumer group in the background, with the figures and verdicts
of status, and keep their history on disk.

It watches every cluster in tidemark.yaml, unless a flag or a variable chooses
one. It reloads groups and alerts when the file changes, and on SIGHUP.

It starts even if a cluster is down. While it cannot read the cluster it says
so, and the groups that it last saw stay listed, as unknown.

A pattern is a whole name in which * stands for any text, or a /regular
expression/ between slashes.`,
		Example: `  tidemark monitor -b kafka:9092
  tidemark monitor -b kafka:9092 --config tidemark.yaml
  tidemark monitor --config tidemark.yaml --test-alerts
  tidemark monitor --exclude-groups 'console-*' --metrics-compat kafka_exporter`,
		Args: namedArgs(),
	}
	m := a.addMonitorFlags(cmd)
	cmd.Flags().StringVar(&m.DataDir, "data-dir", "", "`directory` for the history (else the user's data directory)")
	testAlerts := cmd.Flags().Bool("test-alerts", false, "send a test alert to each route, report how it went,\nand exit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := m.check(); err != nil {
			return err
		}
		if *testAlerts {
			return m.testAlerts(cmd.Context())
		}
		return m.serve(cmd.Context())
	}
	return cmd
}

// serve runs the service until ctx ends. The flags must have passed check.
func (m *monitorFlags) serve(ctx context.Context) error {
	opts, err := m.options()
	if err != nil {
		return err
	}
	if opts.ConfigFile != "" { // with no file to reload, a closed terminal still ends the process
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, syscall.SIGHUP)
		defer signal.Stop(hangUps)
		opts.Reload = hangUps
	}
	s, err := service.New(opts)
	if err != nil {
		return err
	}
	fmt.Fprintf(m.client.app.Stdout, "Dashboard on %s\n", s.URL())
	return s.Run(ctx)
}
