package cli

import "github.com/spf13/cobra"

func (a *app) upCommand() *cobra.Command {
	cmd := a.brokerCommand()
	cmd.Use, cmd.Short = "up", "Start a local Kafka to work against"
	cmd.Example = `  tidemark up
  tidemark up --topic orders:3 --data-dir ./data`
	return cmd
}
