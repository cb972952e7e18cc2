package cli

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/survey"
	"example.com/tidemark/internal/text"
)

// peeked is the result of a peek. With no record to read, its fields are null.
type peeked struct {
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed"`
	recordView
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
	next, err := survey.Peek(ctx, c, group, partition)
	if err != nil {
		return err
	}
	p := peeked{Group: group, Topic: partition.Topic, Partition: partition.ID, Committed: next.Committed, Note: peekNote(next)}
	if next.Record != nil {
		p.recordView = newRecordView(next.Record)
	}
	if client.json() {
		return writeJSON(client.app.Stdout, p)
	}
	var out bytes.Buffer
	writeField(&out, "Group", text.Safe(group))
	writeField(&out, "Partition", text.Safe(partition.String()))
	writeField(&out, "Committed", numberCell(p.Committed))
	if next.Record != nil {
		p.write(&out, client.app.Now())
	}
	if p.Note != nil {
		out.WriteString("\n")
		client.app.screen(client.app.Stdout).paragraph(&out, "", *p.Note)
	}
	_, err = out.WriteTo(client.app.Stdout)
	return err
}

// peekNote says what a reader of the bare record, or of none, would miss.
func peekNote(next survey.Next) *string {
	const reset = "auto.offset.reset decides where a consumer starts."
	switch {
	case next.Committed != nil && *next.Committed > next.HighWatermark:
		return new(fmt.Sprintf("The commit lies past the end of the log, at %d, so %s", next.HighWatermark, reset))
	case next.Record == nil && next.LastStable < next.HighWatermark:
		return new("There is nothing to read until the transaction that opened at offset " + strconv.FormatInt(next.LastStable, 10) + " ends.")
	case next.Record == nil:
		return new("There is nothing to read.")
	case next.Committed == nil:
		return new("This is the oldest record. The group has no commit here, so " + reset)
	case *next.Committed < next.Start:
		return new("This is the oldest record that is left. The commit lies before it, so " + reset)
	case *next.Committed < next.Record.Offset:
		return new("The offsets before it hold no records for a consumer: they are transaction markers, aborted or compacted away.")
	}
	return nil
}
