package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

type topicCreate struct {
	*clientFlags
	partitions  int32
	replicas    int16
	set         []string
	ifNotExists bool
}

func (a *app) topicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  tidemark topic create orders --partitions 3
  tidemark topic create prices --set cleanup.policy=compact --if-not-exists`,
		Args: namedArgs("NAME"),
	}
	c := &topicCreate{clientFlags: a.addClientFlags(cmd)}
	f := cmd.Flags()
	f.Int32Var(&c.partitions, "partitions", 0, "`number` of partitions (else the broker's default)")
	f.Int16Var(&c.replicas, "replication-factor", 0, "`number` of copies (else the broker's default)")
	f.StringArrayVar(&c.set, "set", nil, "topic setting as `key=value`; repeatable")
	f.BoolVar(&c.ifNotExists, "if-not-exists", false, "succeed, changing nothing, if the topic exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		const brokerDefault = -1
		if !f.Changed("partitions") {
			c.partitions = brokerDefault
		} else if c.partitions < 1 {
			return usageErrorf("--partitions must be at least 1")
		}
		if !f.Changed("replication-factor") {
			c.replicas = brokerDefault
		} else if c.replicas < 1 {
			return usageErrorf("--replication-factor must be at least 1")
		}
		settings := map[string]*string{}
		for _, pair := range c.set {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" {
				return usageErrorf("--set %q is not of the form key=value", pair)
			}
			settings[key] = &value
		}
		return c.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			return c.run(ctx, kafka, args[0], settings)
		})
	}
	return cmd
}

func (c *topicCreate) run(ctx context.Context, kafka *cluster.Cluster, name string, settings map[string]*string) error {
	results, err := kadm.NewClient(kafka.Client()).CreateTopics(ctx, c.partitions, c.replicas, settings, name)
	if err != nil {
		return fmt.Errorf("topic %q may or may not have been created: %w", name, c.explain(err))
	}
	result, err := results.On(name, nil)
	if err == nil {
		err = result.Err
	}
	existed := c.ifNotExists && errors.Is(err, kerr.TopicAlreadyExists)
	if err != nil && !existed {
		return topicError(name, err, result.ErrMessage)
	}
	// Wait, so that the next command of a script finds the topic.
	topic, err := awaitTopic(ctx, kafka, name, c.timeout, func(t kmsg.MetadataResponseTopic) bool {
		leaderless := func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader < 0 }
		return !kerr.IsRetriable(kerr.ErrorForCode(t.ErrorCode)) && (existed || !slices.ContainsFunc(t.Partitions, leaderless))
	})
	if err == nil {
		err = kerr.ErrorForCode(topic.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("topic %q exists, but cannot be read yet: %w", name, c.explain(err))
	}
	return c.print(topic, !existed)
}

func (c *topicCreate) print(topic kmsg.MetadataResponseTopic, created bool) error {
	if c.json() {
		return writeJSON(c.app.Stdout, struct {
			topicSummary
			Created bool `json:"created"`
		}{summarizeTopic(topic), created})
	}
	format := "Created topic %s with %s.\n"
	if !created {
		format = "Topic %s already exists, with %s. Nothing was changed.\n"
	}
	_, err := fmt.Fprintf(c.app.Stdout, format, text.Safe(*topic.Topic), text.Plural(len(topic.Partitions), "partition"))
	return err
}
