package cli

import (
	"bytes"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/present"
)

type groupSkip struct {
	*changeFlags
	topics []string
	offset decimal
	action change.Skip
}

func (a *app) groupSkipCommand() *cobra.Command {
	s := &groupSkip{action: change.Skip{Render: savedRecord}}
	cmd := &cobra.Command{
		Use:   "skip GROUP --topic TOPIC:PARTITION",
		Short: "Move a group past the one record that blocks it",
		Long: `Show the next record that the group would read from one partition, and with
--execute move past that record alone. With --save or --dead-letter, the group
moves only once the copy is safe.`,
		Example: `  tidemark group skip billing --topic orders:0
  tidemark group skip billing --topic orders:0 --offset 42 --save poison.json --execute
  tidemark group skip billing --topic orders:0 --dead-letter orders.dead --wait --execute`,
		Args: namedArgs("GROUP"),
		RunE: func(_ *cobra.Command, args []string) error { return s.skip(args[0]) },
	}
	s.changeFlags = a.addChangeFlags(cmd)
	s.addRegistryFlag(cmd)
	f := cmd.Flags()
	f.StringArrayVar(&s.topics, "topic", nil, "the `topic:partition` that is blocked")
	f.Var(&s.offset, "offset", "refuse unless the next record has this `offset`")
	f.StringVar(&s.action.File, "save", "", "first save the record, as JSON, to this new `file`")
	f.StringVar(&s.action.DeadLetter, "dead-letter", "", "first write the record to this `topic`, which must exist")
	return cmd
}

func (s *groupSkip) skip(group string) error {
	if len(s.topics) != 1 {
		return usageErrorf("give --topic once, with one partition, as in orders:0")
	}
	partition, err := parsePartition(s.topics[0])
	given := s.cmd.Flags().Changed
	switch {
	case err != nil:
		return err
	case given("save") && s.action.File == "", given("dead-letter") && s.action.DeadLetter == "":
		return usageErrorf("--save and --dead-letter cannot be empty")
	case given("offset"):
		s.action.Offset = new(int64(s.offset))
	}
	s.action.Partition = partition
	return s.run(change.Request{Group: group, Action: s.action})
}

// savedRecord is the content of a --save file.
func savedRecord(r *kgo.Record) []byte {
	var out bytes.Buffer
	_ = writeJSON(&out, struct { // Neither these fields nor a buffer can fail.
		Format    string `json:"format"`
		Version   int    `json:"version"`
		Topic     string `json:"topic"`
		Partition int32  `json:"partition"`
		present.Record
	}{"tidemark-record", 1, r.Topic, r.Partition, present.NewRecord(r)})
	return out.Bytes()
}
