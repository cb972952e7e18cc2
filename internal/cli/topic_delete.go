package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

func (a *app) topicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete topics, with their records and every group's offsets on them",
		Long: `Delete topics, with their records and every group's offsets on them. This
happens at once and cannot be undone. Names are exact, never patterns. If one
does not exist, or is one of Kafka's own topics, nothing is deleted.`,
		Example: "  tidemark topic delete scratch",
		Args:    namedArgs("NAME..."),
	}
	c := a.addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return c.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			deleted, failures, err := kafka.DeleteTopics(ctx, names...)
			if err != nil {
				return err
			}
			if c.json() {
				err = writeJSON(a.Stdout, map[string]any{"deleted": append([]string{}, deleted...), "errors": errorTexts(failures)})
			} else {
				for _, name := range deleted {
					_, err = fmt.Fprintf(a.Stdout, "Deleted topic %s.\n", text.Safe(name))
				}
			}
			return errors.Join(append(failures, err)...)
		})
	}
	return cmd
}
