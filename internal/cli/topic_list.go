package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

type topicSummary struct {
	Topic             string `json:"topic"`
	Internal          bool   `json:"internal"`
	PartitionCount    *int   `json:"partition_count"`
	ReplicationFactor *int   `json:"replication_factor"`
}

func summarizeTopic(t kmsg.MetadataResponseTopic) topicSummary {
	summary := topicSummary{Topic: *t.Topic, Internal: t.IsInternal, ReplicationFactor: replicationFactor(t)}
	if n := len(t.Partitions); n > 0 {
		summary.PartitionCount = &n
	}
	return summary
}

func (a *app) topicListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the topics",
		Example: `  tidemark topic list
  tidemark topic list --internal -o json`,
		Args: namedArgs(),
	}
	c := a.addClientFlags(cmd)
	internal := cmd.Flags().Bool("internal", false, "include Kafka's own topics, such as __consumer_offsets")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			topics, err := kafka.DescribeTopics(ctx)
			if err != nil {
				return c.explain(err)
			}
			summaries := []topicSummary{}
			for _, t := range topics {
				if *internal || !t.IsInternal {
					summaries = append(summaries, summarizeTopic(t))
				}
			}
			if c.json() {
				return writeJSON(a.Stdout, map[string]any{"topics": summaries})
			}
			table := text.NewTable("TOPIC", "PARTITIONS", "REPLICAS").AlignRight("PARTITIONS", "REPLICAS")
			for _, s := range summaries {
				table.Add(s.Topic, numberCell(s.PartitionCount), numberCell(s.ReplicationFactor))
			}
			return table.Write(a.Stdout)
		})
	}
	return cmd
}
