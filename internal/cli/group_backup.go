package cli

import (
	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/offsetfile"
)

func (a *app) groupBackupCommand() *cobra.Command {
	var client *clientFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "backup (GROUP... | --all-groups)",
		Short: "Print groups' offsets, for restore",
		Long: `Print the committed offsets and their metadata as JSON, which "tidemark group
restore" reads. The groups may be active. If one cannot be read, nothing is
printed.`,
		Example: `  tidemark group backup billing > billing.json
  tidemark group backup --all-groups > offsets.json`,
		RunE: func(cmd *cobra.Command, groups []string) error {
			if all == (len(groups) > 0) {
				return usageErrorf("name the groups, or give --all-groups")
			}
			return client.withEngine(cmd.Context(), nil, func(engine *change.Engine) (err error) {
				var file *offsetfile.File
				if all {
					file, err = engine.BackupAll(cmd.Context())
				} else {
					file, err = engine.Backup(cmd.Context(), groups)
				}
				if err != nil {
					return interruptedOr(cmd.Context(), asUsage(err))
				}
				return offsetfile.Write(a.Stdout, file)
			})
		},
	}
	client = a.addClientFlags(cmd)
	cmd.Flags().Lookup("output").Usage = "a backup is JSON in either format"
	cmd.Flags().BoolVar(&all, "all-groups", false, "every group that has commits")
	return cmd
}
