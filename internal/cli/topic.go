package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

func (a *app) topicCommand() *cobra.Command {
	return parentCommand("topic", "Create, list, describe and delete topics",
		`  tidemark topic create orders --partitions 3
  tidemark topic describe orders`,
		a.topicCreateCommand(), a.topicListCommand(), a.topicDescribeCommand(), a.topicDeleteCommand(),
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

// awaitTopic asks about a topic until settled accepts the answer or patience
// runs out, and returns the last answer. Brokers learn of a change to a topic
// a moment after it is confirmed.
func awaitTopic(ctx context.Context, kafka *cluster.Cluster, name string, patience time.Duration,
	settled func(kmsg.MetadataResponseTopic) bool,
) (kmsg.MetadataResponseTopic, error) {
	for deadline := time.Now().Add(patience); ; {
		topics, err := kafka.Layouts(ctx, name)
		if err != nil {
			return kmsg.MetadataResponseTopic{}, err
		}
		if settled(topics[0]) || time.Now().After(deadline) {
			return topics[0], nil
		}
		select {
		case <-ctx.Done():
			return topics[0], nil
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func topicIsMissing(t kmsg.MetadataResponseTopic) bool {
	return t.ErrorCode == kerr.UnknownTopicOrPartition.Code
}

// topicError words a refusal, with the broker's own message where it gave one.
func topicError(name string, err error, message string) error {
	var refusal *kerr.Error
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %q does not exist", name)
	case errors.Is(err, kerr.TopicAlreadyExists):
		return fmt.Errorf("topic %q already exists", name)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("topic %q: not authorized (%s)", name, kerr.TopicAuthorizationFailed.Message)
	case message != "" && errors.As(err, &refusal):
		return fmt.Errorf("topic %q: %s (%s)", name, text.Safe(message), refusal.Message)
	}
	return fmt.Errorf("topic %q: %w", name, err)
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
