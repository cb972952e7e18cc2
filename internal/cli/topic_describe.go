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
	"sync"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/text"
)

type topicDescription struct {
	topicSummary
	ID         *string            `json:"id"`
	Settings   map[string]*string `json:"settings"` // those set on the topic itself; null if unknown
	Partitions []topicPartition   `json:"partitions"`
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
		return c.withTopicClient(cmd.Context(), func(ctx context.Context, client *kgo.Client) error {
			topics, err := topicMetadata(ctx, client, names...)
			if err != nil {
				return c.explain(err)
			}
			described, failures := c.describeTopics(ctx, client, topics)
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

// describeTopics asks everything side by side, so that a silent broker costs
// only its own partitions.
func (c *clientFlags) describeTopics(ctx context.Context, client *kgo.Client, topics []kmsg.MetadataResponseTopic) (described []*topicDescription, failures []error) {
	described = []*topicDescription{}
	problems := make([][2]error, len(topics))
	var wg sync.WaitGroup
	for i, t := range topics {
		if t.ErrorCode != 0 {
			problems[i][0] = topicError(*t.Topic, kerr.ErrorForCode(t.ErrorCode), "")
			continue
		}
		d := newTopicDescription(t)
		described = append(described, d)
		wg.Go(func() { problems[i][0] = c.readTopicSettings(ctx, client, d) })
		wg.Go(func() { problems[i][1] = c.readTopicBounds(ctx, client, d) })
	}
	wg.Wait()
	for _, pair := range problems {
		failures = append(failures, pair[:]...)
	}
	return described, slices.DeleteFunc(failures, func(err error) bool { return err == nil })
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

func (c *clientFlags) readTopicSettings(ctx context.Context, client *kgo.Client, d *topicDescription) error {
	settings, err := topicSettings(ctx, client, d.Topic)
	if err != nil {
		return fmt.Errorf("topic %q: cannot read its settings: %w", d.Topic, c.explain(err))
	}
	d.Settings = map[string]*string{}
	for _, s := range settings {
		if s.Source == kmsg.ConfigSourceDynamicTopicConfig {
			d.Settings[s.Key] = s.Value
		}
	}
	return nil
}

func (c *clientFlags) readTopicBounds(ctx context.Context, client *kgo.Client, d *topicDescription) error {
	const earliest, latest = -2, -1
	var starts map[int32]listedOffset
	var wg sync.WaitGroup
	wg.Go(func() { starts = listTopicOffsets(ctx, client, d, earliest) })
	ends := listTopicOffsets(ctx, client, d, latest)
	wg.Wait()

	var unknown []error
	for i := range d.Partitions {
		p := &d.Partitions[i]
		start, end := starts[p.Partition], ends[p.Partition]
		p.LogStart, p.HighWatermark = start.offset, end.offset
		if start.offset == nil || end.offset == nil {
			err := c.explain(cmp.Or(start.err, end.err, errors.New("the partition has no leader")))
			p.Error = new(err.Error())
			unknown = append(unknown, err)
		}
	}
	if len(unknown) > 0 {
		return fmt.Errorf("topic %q: cannot read the offsets of %s: %w", d.Topic, text.Plural(len(unknown), "partition"), unknown[0])
	}
	return nil
}

type listedOffset struct {
	offset *int64
	err    error
}

// listTopicOffsets asks the leaders of a topic's partitions, where they have one.
func listTopicOffsets(ctx context.Context, client *kgo.Client, d *topicDescription, position int64) map[int32]listedOffset {
	asked := kmsg.ListOffsetsRequestTopic{Topic: d.Topic}
	for _, p := range d.Partitions {
		if p.Leader != nil {
			asked.Partitions = append(asked.Partitions,
				kmsg.ListOffsetsRequestTopicPartition{Partition: p.Partition, CurrentLeaderEpoch: -1, Timestamp: position, MaxNumOffsets: 1})
		}
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = append(req.Topics, asked)
	listed := map[int32]listedOffset{}
	for _, shard := range client.RequestSharded(ctx, req) {
		if shard.Err != nil {
			for _, t := range shard.Req.(*kmsg.ListOffsetsRequest).Topics {
				for _, p := range t.Partitions {
					listed[p.Partition] = listedOffset{err: shard.Err}
				}
			}
			continue
		}
		for _, t := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				result := listedOffset{err: kerr.ErrorForCode(p.ErrorCode)}
				if result.err == nil && p.Offset >= 0 {
					result.offset = &p.Offset
				}
				listed[p.Partition] = result
			}
		}
	}
	return listed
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
			fmt.Fprintf(&out, "  %s\n", text.Safe(key+"="+*cmp.Or(d.Settings[key], new(text.Unknown))))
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
