package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

type topicCreate struct {
	*clientFlags
	cluster.NewTopic
	set []string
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
	f.Int32Var(&c.Partitions, "partitions", 0, "`number` of partitions (else the broker's default)")
	f.Int16Var(&c.ReplicationFactor, "replication-factor", 0, "`number` of copies (else the broker's default)")
	f.StringArrayVar(&c.set, "set", nil, "topic setting as `key=value`; repeatable")
	f.BoolVar(&c.IfNotExists, "if-not-exists", false, "succeed, changing nothing, if the topic exists")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !f.Changed("partitions") {
			c.Partitions = cluster.BrokerDefault
		} else if c.Partitions < 1 {
			return usageErrorf("--partitions must be at least 1")
		}
		if !f.Changed("replication-factor") {
			c.ReplicationFactor = cluster.BrokerDefault
		} else if c.ReplicationFactor < 1 {
			return usageErrorf("--replication-factor must be at least 1")
		}
		settings, err := parseSettings(c.set)
		if err != nil {
			return err
		}
		c.Name, c.Settings = args[0], settings
		return c.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			topic, created, err := kafka.CreateTopic(ctx, c.NewTopic)
			if err != nil {
				return err
			}
			return c.print(topic, created)
		})
	}
	return cmd
}

// parseSettings reads --set flags.
func parseSettings(pairs []string) (map[string]*string, error) {
	settings := map[string]*string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, usageErrorf("--set %q is not of the form key=value", pair)
		}
		settings[key] = &value
	}
	return settings, nil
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
