package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) monitorCommand() *cobra.Command {
	var dataDir, configFile string
	cmd := &cobra.Command{
		Use:   "monitor",
		Short: "Watch a cluster's groups: dashboard, metrics and alerts",
		Long: `Sample every consumer group in the background, with the figures and verdicts
of status, and keep their history on disk.

It starts even if the cluster is down. While it cannot read the cluster it says
so, and the groups that it last saw stay listed, as unknown.

A pattern is a whole name in which * stands for any text, or a /regular
expression/ between slashes.`,
		Example: `  tidemark monitor -b kafka:9092
  tidemark monitor -b kafka:9092 --config tidemark.yaml
  tidemark monitor --exclude-groups 'console-*' --metrics-compat kafka_exporter`,
		Args: namedArgs(),
	}
	client, flags, dashboard := a.addClientFlags(cmd), addMonitorFlags(cmd), addDashboardFlags(cmd)
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "`directory` for the history (else the user's data directory)")
	cmd.Flags().StringVar(&configFile, "config", "", "YAML `file` that says where alerts go")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		service, err := flags.start(client, dataDir, configFile)
		if err != nil {
			return err
		}
		return dashboard.run(cmd.Context(), service, client, flags.clusterName)
	}
	return cmd
}
