package cli

import (
	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/offsetfile"
)

func (a *app) groupBackupCommand() *cobra.Command {
	var client *clientFlags
	var all bool
	var asOf *asOfFlags
	var zone string
	var many *selectionFlags
	cmd := &cobra.Command{
		Use:   "backup (GROUP... | --match PATTERN | --all-groups)",
		Short: "Print groups' offsets, for restore",
		Long: `Print the committed offsets and their metadata as JSON, which "tidemark group
restore" reads. The groups may be active. If one cannot be read, nothing is
printed. With --as-of it prints the offsets that they had at that time.`,
		Example: `  tidemark group backup billing > billing.json
  tidemark group backup billing --as-of "today 10:02" > before.json
  tidemark group backup --match 'billing-*' > billing.json
  tidemark group backup --all-groups > offsets.json`,
		RunE: func(cmd *cobra.Command, groups []string) error {
			if named, matching := len(groups) > 0, len(many.patterns) > 0; all == (named || matching) || named && matching {
				return usageErrorf("name the groups, or give --all-groups or --match")
			}
			if cmd.Flags().Changed("as-of") {
				return asOf.backup(cmd.Context(), groups, many, zone)
			}
			return client.withEngine(cmd.Context(), nil, func(engine *change.Engine) (err error) {
				var file *offsetfile.File
				if all {
					file, err = engine.BackupAll(cmd.Context())
				} else if groups, err = many.orNamed(cmd.Context(), engine, nil, groups); err == nil {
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
	asOf = client.addAsOfFlags(cmd, "the offsets that the groups had committed at this `time`")
	many = addMatchFlag(cmd)
	addZoneFlag(cmd, &zone)
	return cmd
}
