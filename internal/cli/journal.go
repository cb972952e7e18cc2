package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/text"
)

func (a *app) journalCommand() *cobra.Command {
	return parentCommand("journal", "Share the undo journal with a team", "  tidemark journal share -b kafka:9092", a.journalShareCommand())
}

func (a *app) journalShareCommand() *cobra.Command {
	var client *clientFlags
	var execute bool
	cmd := &cobra.Command{
		Use:   "share",
		Short: "Keep the journal in the cluster, for everyone",
		Long: `Create the topic ` + journal.TopicName + `. Where it exists, every change to a group is
recorded there before it is made, with the user, the host and --reason. Anyone's
"tidemark group history" and "undo" then see it, from any machine, and of two
people who change one group at once, the second is refused.

Without --execute it only shows the plan. To stop sharing, delete the topic.`,
		Example: `  tidemark journal share -b kafka:9092
  tidemark journal share -b kafka:9092 --execute`,
		Args: namedArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			j, _ := a.journal() // Without one, there are no earlier changes to mention.
			return client.withEngine(ctx, j, func(engine *change.Engine) error {
				sharing, err := engine.PlanSharing(ctx)
				if err == nil && execute {
					err = engine.Share(ctx, sharing)
				}
				switch {
				case err != nil:
					return interruptedOr(ctx, err)
				case client.json():
					return writeJSON(a.Stdout, sharing)
				}
				return a.writeSharing(sharing)
			})
		},
	}
	client = a.addClientFlags(cmd)
	addExecuteFlags(cmd, &execute)
	return cmd
}

func (a *app) writeSharing(s *change.Sharing) error {
	var out bytes.Buffer
	screen, name := a.screen(a.Stdout), text.Safe(cmp.Or(s.Cluster, s.ClusterID))
	if s.Status == change.AlreadyShared {
		fmt.Fprintf(&out, "Cluster %s already shares its journal, in topic %s. Nothing was changed.\n", name, s.Topic)
	} else {
		fmt.Fprintf(&out, "%s\n\n", screen.paint(bold, fmt.Sprintf("Plan for cluster %s: share the journal", name)))
		text.WriteField(&out, "Create", fmt.Sprintf("topic %s, with 1 partition and %s", s.Topic, text.Plural(int(*s.ReplicationFactor), "replica")))
		var settings []string
		for _, key := range slices.Sorted(maps.Keys(s.Settings)) {
			settings = append(settings, key+"="+s.Settings[key])
		}
		text.WriteField(&out, "Settings", settings...)
		out.WriteString("\n")
	}
	for _, note := range s.Notes {
		screen.paragraph(&out, "", note)
	}
	switch s.Status {
	case change.Planned:
		out.WriteString("\nNothing was changed. To apply this, run it again with --execute.\n")
	case journal.Done:
		fmt.Fprintf(&out, "\n%s the journal is shared.\n", screen.paint(green, "Done:"))
	}
	_, err := out.WriteTo(a.Stdout)
	return err
}
