package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

type topicDescription struct {
	topicSummary
	ID         *string           `json:"id"`
	Settings   map[string]string `json:"settings"` // those set on the topic itself; null if unknown
	Partitions []topicPartition  `json:"partitions"`
}

type topicPartition struct {
	Partition     int32   `json:"partition"`
	Leader        *int32  `json:"leader"`
	Replicas      []int32 `json:"replicas"`
	InSync        []int32 `json:"in_sync"`
	LogStart      *int64  `json:"log_start"`
	HighWatermark *int64  `json:"high_watermark"`
	Error         *string `json:"error"`
}

func (a *app) topicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe NAME...",
		Short: "Show topics' own settings, and their partitions' replicas and offsets",
		Example: `  tidemark topic describe orders
  tidemark topic describe orders prices -o json`,
		Args: namedArgs("NAME..."),
	}
	c := a.addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return c.withTopics(cmd.Context(), func(ctx context.Context, kafka *cluster.Cluster) error {
			topics, err := kafka.DescribeTopics(ctx, names...)
			if err != nil {
				return c.explain(err)
			}
			described, failures := c.describeTopics(ctx, kafka, topics)
			if c.json() {
				err = writeJSON(a.Stdout, map[string]any{"topics": described, "errors": errorTexts(failures)})
			} else {
				_, err = a.Stdout.Write(renderTopics(described))
			}
			return errors.Join(append(failures, err)...)
		})
	}
	return cmd
}

func (c *clientFlags) describeTopics(ctx context.Context, kafka *cluster.Cluster, topics []kmsg.MetadataResponseTopic) (described []*topicDescription, failures []error) {
	described = []*topicDescription{}
	var names []string
	var partitions []cluster.Partition
	for _, t := range topics {
		if t.ErrorCode != 0 {
			failures = append(failures, cluster.TopicError(t))
			continue
		}
		described, names = append(described, newTopicDescription(t)), append(names, *t.Topic)
		for _, p := range t.Partitions {
			partitions = append(partitions, cluster.Partition{Topic: *t.Topic, ID: p.Partition})
		}
	}
	settings, bounds := kafka.TopicOverrides(ctx, names), kafka.Bounds(ctx, partitions)
	for _, d := range described {
		if own := settings[d.Topic]; own.Err != nil {
			failures = append(failures, fmt.Errorf("topic %q: cannot read its settings: %w", d.Topic, c.explain(own.Err)))
		} else {
			d.Settings = own.Value
		}
		if unknown := d.setBounds(bounds); len(unknown) > 0 {
			failures = append(failures, fmt.Errorf("topic %q: cannot read the offsets of %s: %w", d.Topic, text.Plural(len(unknown), "partition"), unknown[0]))
		}
	}
	return described, failures
}

func newTopicDescription(t kmsg.MetadataResponseTopic) *topicDescription {
	d := &topicDescription{topicSummary: summarizeTopic(t)}
	if t.TopicID != [16]byte{} {
		d.ID = new(base64.RawURLEncoding.EncodeToString(t.TopicID[:]))
	}
	for _, p := range t.Partitions {
		row := topicPartition{Partition: p.Partition, Replicas: append([]int32{}, p.Replicas...), InSync: append([]int32{}, p.ISR...)}
		if p.Leader >= 0 {
			row.Leader = &p.Leader
		}
		d.Partitions = append(d.Partitions, row)
	}
	slices.SortFunc(d.Partitions, func(a, b topicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
	return d
}

func (d *topicDescription) setBounds(bounds map[cluster.Partition]cluster.Result[cluster.Bounds]) (unknown []error) {
	for i := range d.Partitions {
		p := &d.Partitions[i]
		if b := bounds[cluster.Partition{Topic: d.Topic, ID: p.Partition}]; b.Err != nil {
			p.Error, unknown = new(b.Err.Error()), append(unknown, b.Err)
		} else {
			p.LogStart, p.HighWatermark = &b.Value.Start, &b.Value.HighWatermark
		}
	}
	return unknown
}

func renderTopics(described []*topicDescription) []byte {
	var out bytes.Buffer
	for i, d := range described {
		if i > 0 {
			out.WriteByte('\n')
		}
		fmt.Fprintf(&out, "Topic %s: %s", text.Safe(d.Topic), text.Plural(len(d.Partitions), "partition"))
		if d.ID != nil {
			fmt.Fprintf(&out, ", id %s", *d.ID)
		}
		out.WriteByte('\n')
		for _, key := range slices.Sorted(maps.Keys(d.Settings)) {
			fmt.Fprintf(&out, "  %s\n", text.Safe(key+"="+d.Settings[key]))
		}
		out.WriteByte('\n')
		table := text.NewTable("PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "LOG-START", "LOG-END").
			AlignRight("PARTITION", "LEADER", "LOG-START", "LOG-END")
		for _, p := range d.Partitions {
			table.Add(fmt.Sprint(p.Partition), numberCell(p.Leader), brokersCell(p.Replicas), brokersCell(p.InSync),
				numberCell(p.LogStart), numberCell(p.HighWatermark))
		}
		_ = table.Write(&out) // a buffer does not fail
	}
	return out.Bytes()
}

func brokersCell(ids []int32) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = fmt.Sprint(id)
	}
	return cmp.Or(strings.Join(names, ","), "none")
}
