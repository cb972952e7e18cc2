package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// topicAltered is the result of topic alter. A setting's null is the broker's default.
type topicAltered struct {
	Topic         string           `json:"topic"`
	OldPartitions int32            `json:"old_partitions"`
	Partitions    int32            `json:"partitions"`
	Settings      []alteredSetting `json:"settings"`
	Warnings      []string         `json:"warnings"`
}

type alteredSetting struct {
	Name string  `json:"name"`
	Old  *string `json:"old"`
	New  *string `json:"new"`
}

func (a *app) topicAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter NAME",
		Short: "Change a topic's settings, or add partitions",
		Long: `Change a topic at once. Settings that are not named stay as they are. A lower
retention deletes records, and partitions cannot be taken away again.`,
		Example: `  tidemark topic alter orders --set retention.ms=1209600000
  tidemark topic alter orders --unset retention.ms
  tidemark topic alter orders --partitions 12`,
		Args: namedArgs("NAME"),
	}
	client, f := a.addClientFlags(cmd), cmd.Flags()
	set := f.StringArray("set", nil, "topic setting as `key=value`; repeatable")
	unset := f.StringArray("unset", nil, "`key` of a setting that goes back to the broker's default; repeatable")
	partitions := f.Int32("partitions", 0, "new total `number` of partitions")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := parseSettings(*set)
		switch {
		case err != nil:
			return err
		case f.Changed("partitions") && *partitions < 1:
			return usageErrorf("--partitions must be at least 1")
		case len(settings)+len(*unset) == 0 && *partitions == 0:
			return usageErrorf("say what to change, with --set, --unset or --partitions")
		}
		for _, key := range *unset {
			if settings[key] != nil || key == "" || strings.Contains(key, "=") {
				return usageErrorf("--unset takes the key of a setting that --set does not name; got %q", key)
			}
			settings[key] = nil
		}
		return client.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			return alterTopic(ctx, client, kafka, cluster.TopicChange{Name: args[0], Settings: settings, Partitions: *partitions})
		})
	}
	return cmd
}

func alterTopic(ctx context.Context, client *clientFlags, kafka *cluster.Cluster, change cluster.TopicChange) error {
	before, after, failure := kafka.AlterTopic(ctx, change)
	result := topicAltered{Topic: change.Name, OldPartitions: before.Partitions, Partitions: after.Partitions, Settings: []alteredSetting{}, Warnings: []string{}}
	for _, key := range slices.Sorted(maps.Keys(change.Settings)) {
		if was, is := ownSetting(before, key), ownSetting(after, key); settingCell(was) != settingCell(is) {
			result.Settings = append(result.Settings, alteredSetting{key, was, is})
		}
	}
	if failure != nil && len(result.Settings) == 0 {
		return failure
	}
	if after.Partitions > before.Partitions {
		result.Warnings = newPartitionWarnings(ctx, kafka, change.Name)
	}
	client.app.warnAll(result.Warnings)
	if client.json() {
		return errors.Join(failure, writeJSON(client.app.Stdout, result))
	}
	var out bytes.Buffer
	name := text.Safe(change.Name)
	for _, s := range result.Settings {
		fmt.Fprintf(&out, "Changed %s of topic %s from %s to %s.\n", text.Safe(s.Name), name, settingCell(s.Old), settingCell(s.New))
	}
	if after.Partitions > before.Partitions {
		fmt.Fprintf(&out, "Topic %s now has %d partitions, up from %d.\n", name, after.Partitions, before.Partitions)
	}
	if out.Len() == 0 {
		fmt.Fprintf(&out, "Topic %s is already so. Nothing was changed.\n", name)
	}
	_, err := out.WriteTo(client.app.Stdout)
	return errors.Join(failure, err)
}

func ownSetting(state cluster.TopicState, key string) *string {
	if value, ok := state.Settings[key]; ok {
		return &value
	}
	return nil
}

func settingCell(value *string) string {
	if value == nil {
		return "the broker's default"
	}
	return text.ShellQuote(*value)
}

// newPartitionWarnings names every group that reads the topic, since no broker knows a consumer's auto.offset.reset.
func newPartitionWarnings(ctx context.Context, kafka *cluster.Cluster, topic string) []string {
	latest := "a consumer with auto.offset.reset=latest, the usual default, skips what is written to a new partition before it is assigned that partition"
	readers, gaps := kafka.TopicReaders(ctx, topic)
	var groups []string
	for _, reader := range readers[topic] {
		groups = append(groups, reader.Group)
	}
	if len(gaps) > 0 {
		groups = append(groups, "any that could not be read")
	}
	if len(groups) > 0 {
		latest += "; check these groups: " + strings.Join(groups, ", ")
	}
	return []string{latest, "most keys now go to another partition, so their new records may be read before their old ones"}
}
