package cli

import (
	"bytes"
	"context"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
)

// peeked is the result of a peek. With no record to read, its fields are null.
type peeked struct {
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed"`
	present.Record
	Note *string `json:"note"`
}

func (a *app) groupPeekCommand() *cobra.Command {
	var client *clientFlags
	var topic string
	cmd := &cobra.Command{
		Use:   "peek GROUP --topic TOPIC:PARTITION",
		Short: "Show the next record that a group would read",
		Long: `Show the next record that a read_committed consumer of the group would receive
from one partition. It does not join the group, and moves nothing.`,
		Example: `  tidemark group peek billing --topic orders:0
  tidemark group peek billing --topic orders:0 -o json | jq -r .value`,
		Args: namedArgs("GROUP"),
		RunE: func(cmd *cobra.Command, args []string) error {
			partition, err := parsePartition(topic)
			if err != nil {
				return err
			}
			return peek(cmd.Context(), client, args[0], partition)
		},
	}
	client = a.addClientFlags(cmd)
	client.addRegistryFlag(cmd)
	cmd.Flags().StringVar(&topic, "topic", "", "the `topic:partition` to look at")
	return cmd
}

func peek(ctx context.Context, client *clientFlags, group string, partition cluster.Partition) error {
	ctx, cancel := client.withDeadline(ctx, 0)
	defer cancel()
	c, err := client.cluster(ctx)
	if err != nil {
		return err
	}
	defer c.Client().Close()
	next, err := collect.Peek(ctx, c, group, partition)
	if err != nil {
		return err
	}
	p := peeked{Group: group, Topic: partition.Topic, Partition: partition.ID, Committed: next.Committed, Note: present.PeekNote(next)}
	if next.Record != nil {
		p.Record = present.NewRecord(next.Record).DecodedInTime(ctx, client.decoder())
	}
	if client.json() {
		return writeJSON(client.app.Stdout, p)
	}
	var out bytes.Buffer
	text.WriteField(&out, "Group", text.Safe(group))
	text.WriteField(&out, "Partition", text.Safe(partition.String()))
	text.WriteField(&out, "Committed", numberCell(p.Committed))
	if next.Record != nil {
		out.WriteString(p.Text(client.app.Now()))
	}
	if p.Note != nil {
		out.WriteString("\n")
		client.app.screen(client.app.Stdout).paragraph(&out, "", *p.Note)
	}
	_, err = out.WriteTo(client.app.Stdout)
	return err
}
