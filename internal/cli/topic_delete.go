package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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
			topics, err := kafka.Layouts(ctx, names...)
			if err != nil {
				return c.explain(err)
			}
			if err := checkDeletable(topics); err != nil {
				return fmt.Errorf("%w; nothing was deleted", err)
			}
			deleted, failures := c.deleteTopics(ctx, kafka, topics)
			if c.json() {
				err = writeJSON(a.Stdout, map[string]any{"deleted": deleted, "errors": errorTexts(failures)})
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

func checkDeletable(topics []kmsg.MetadataResponseTopic) error {
	for _, t := range topics {
		if t.IsInternal {
			return fmt.Errorf("topic %q holds the cluster's own state", *t.Topic)
		}
		if t.ErrorCode != 0 && t.ErrorCode != kerr.LeaderNotAvailable.Code {
			return topicError(*t.Topic, kerr.ErrorForCode(t.ErrorCode), "")
		}
	}
	return nil
}

func (c *clientFlags) deleteTopics(ctx context.Context, kafka *cluster.Cluster, topics []kmsg.MetadataResponseTopic) (deleted []string, failures []error) {
	deleted = []string{}
	for _, t := range topics {
		name := *t.Topic
		results, err := kadm.NewClient(kafka.Client()).DeleteTopics(ctx, name)
		if err != nil {
			failures = append(failures, fmt.Errorf("topic %q may or may not have been deleted: %w", name, c.explain(err)))
			continue
		}
		result, err := results.On(name, nil)
		if err == nil {
			err = result.Err
		}
		if err != nil {
			failures = append(failures, topicError(name, err, result.ErrMessage))
			continue
		}
		deleted = append(deleted, name)
		// The deletion stands whatever comes of this wait, which only spares the
		// next command of a script from still seeing the topic.
		_, _ = awaitTopic(ctx, kafka, name, 2*time.Second, func(now kmsg.MetadataResponseTopic) bool {
			return topicIsMissing(now) || now.TopicID != t.TopicID
		})
	}
	return deleted, failures
}
