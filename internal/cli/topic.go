package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

func (a *app) topicCommand() *cobra.Command {
	return parentCommand("topic", "Create, list, describe, alter and delete topics",
		`  tidemark topic create orders --partitions 3
  tidemark topic describe orders`,
		a.topicCreateCommand(), a.topicListCommand(), a.topicDescribeCommand(), a.topicAlterCommand(), a.topicDeleteCommand(),
	)
}

// withTopics connects and runs work, all within one --timeout.
func (c *clientFlags) withTopics(ctx context.Context, work func(context.Context, *cluster.Cluster) error) error {
	ctx, cancel := c.withTimeout(ctx)
	defer cancel()
	kafka, err := c.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	return work(ctx, kafka)
}

// replicationFactor is the fewest replicas that a partition has: during a
// reassignment some have more.
func replicationFactor(t kmsg.MetadataResponseTopic) *int {
	var fewest *int
	for _, p := range t.Partitions {
		if n := len(p.Replicas); n > 0 && (fewest == nil || n < *fewest) {
			fewest = &n
		}
	}
	return fewest
}

// numberCell prints a number that may be unknown.
func numberCell[N int | int32 | int64](n *N) string {
	if n == nil {
		return text.Unknown
	}
	return fmt.Sprint(*n)
}

// errorTexts is errs for a JSON document: never null.
func errorTexts(errs []error) []string {
	texts := make([]string, len(errs))
	for i, err := range errs {
		texts[i] = err.Error()
	}
	return texts
}
