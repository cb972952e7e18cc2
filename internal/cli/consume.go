package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/consumer"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/connect"
)

type consume struct {
	*clientFlags
	selection     cluster.Selection
	tail          int64
	fromBeginning bool
	following     bool
	hasStart      bool            // a flag says where to start
	ranged        bool            // it ends by itself
	starts        map[int32]int64 // by partition, when following from a start

	showHeaders bool
	group       string
	max         int64 // zero for no limit
	untilEOF    bool
	store       bool

	unfinished map[consumer.TopicPartition]bool // held, and without an EOF so far
	finished   context.CancelFunc               // ends the printing
}

func (a *app) consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC[:0,1]",
		Short: "Print the records of a topic",
		Long: `Print the value of each record on a line, until Ctrl-C. Without --group it
reads every partition from the oldest record and commits nothing. With --group
it joins that group, resumes at its commits, and commits what it has printed.

With --tail or a range it ends by itself, at the end of the range or of the log.

` + rangeHelp + `

-X takes librdkafka's consumer properties, such as auto.offset.reset,
enable.auto.commit, enable.auto.offset.store, enable.partition.eof,
statistics.interval.ms, isolation.level and group.protocol. They are not read
from --command-config, so an application's file cannot make this join its group.

With -o json each line is one event: a record, an eof or stats. Otherwise the
last two go to standard error.`,
		Example: `  tidemark consume orders --until-eof
  tidemark consume orders:0 --from-offset 200 --until-offset 300 --headers
  tidemark consume orders --tail 5 --follow
  tidemark consume orders --group billing --max 10 -o json
  tidemark consume orders -X auto.offset.reset=by_duration:PT1H
  tidemark consume orders --group billing -X statistics.interval.ms=1000 -o json`,
		Args: namedArgs("TOPIC"),
	}
	c := &consume{clientFlags: a.addClientFlags(cmd), unfinished: make(map[consumer.TopicPartition]bool)}
	f := cmd.Flags()
	f.StringVarP(&c.group, "group", "g", "", "join the consumer group with this `name`")
	f.Int64VarP(&c.max, "max", "n", 0, "stop after this `number` of records")
	f.BoolVarP(&c.untilEOF, "until-eof", "e", false, "stop once every assigned partition has been read to its end")
	f.BoolVar(&c.store, "store", false, "store each printed record although enable.auto.offset.store is false")
	span := addRangeFlags(cmd)
	c.addRegistryFlag(cmd)
	f.BoolVar(&c.fromBeginning, "from-beginning", false, "start at the oldest record, as is the default; a group's commits come first")
	f.Int64Var(&c.tail, "tail", 0, "print only this `number` of last records of each partition")
	f.BoolVarP(&c.following, "follow", "f", false, "go on past the end of the log after --tail, --from-offset or --from-time")
	f.BoolVar(&c.showHeaders, "headers", false, "print each record's headers, and a tab, before its value; JSON always has them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case f.Changed("max") && c.max < 1:
			return usageErrorf("--max must be at least 1")
		case f.Changed("group") && c.group == "":
			return usageErrorf("--group is empty")
		}
		if err := c.choose(cmd, span, args[0]); err != nil {
			return err
		}
		return c.run(cmd.Context())
	}
	return cmd
}

// config also settles c.group and c.store. The library's AutoStore stays off, because it
// would store a record before it is printed.
func (c *consume) config() (consumer.Config, error) {
	cfg := consumer.Config{Topics: []string{c.selection.Topic}, Group: c.group, AutoStore: true}
	for _, override := range c.overrides {
		if err := c.set(&cfg, override); err != nil {
			return cfg, usageErrorf("-X: %w", err)
		}
	}
	if c.group != "" && cfg.Group != c.group {
		return cfg, usageErrorf("--group is %q but -X group.id is %q", c.group, cfg.Group)
	}
	c.group = cfg.Group
	c.store, cfg.AutoStore = c.store || cfg.AutoStore, false
	cfg.DisableAutoCommit = cfg.DisableAutoCommit || !c.store
	cfg.PartitionEOF = cfg.PartitionEOF || c.untilEOF
	cfg.OnAssigned = c.assigned
	if c.untilEOF {
		cfg.OnRevoked = c.revoked
		cfg.OnLost = func(context.Context, *consumer.Consumer, []consumer.TopicPartition) { clear(c.unfinished) }
	}
	return cfg, nil
}

// tuningProperty matches those of librdkafka's properties that change nothing
// about which records are printed or committed.
var tuningProperty = regexp.MustCompile(`^(debug|check\.crcs|max\.poll\.records|(api\.version|broker|client|connections|coordinator|log|metadata|queued|reconnect|request|retry|socket|topic\.metadata)[._].+|fetch\..+\.backoff\.ms)$`)

// set refuses a name that nobody knows: a misspelt enable.auto.commit=false
// must not end in a commit.
func (c *consume) set(cfg *consumer.Config, override string) error {
	name, value, _ := strings.Cut(override, "=")
	name = strings.TrimSpace(name)
	err := cfg.Set(name, value)
	switch {
	case !errors.Is(err, consumer.ErrUnknownProperty):
		return err
	case connect.Knows(name):
		return nil
	case tuningProperty.MatchString(name):
		c.app.warnf("-X %s has no effect here", name)
		return nil
	}
	return err
}

func (c *consume) run(ctx context.Context) error {
	settings, err := c.settings()
	if err != nil {
		return err
	}
	cfg, err := c.config()
	if err != nil {
		return err
	}
	// Otherwise a closed pipe ends the process before it can commit and leave.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	defer signal.Stop(pipe)

	if c.ranged {
		return c.untilStopped(ctx, func(ctx context.Context) error { return c.printRange(ctx, cfg.PartitionEOF) })
	}
	if err := c.checkAccess(ctx, c.group != ""); err != nil { // Joining a group moves its partitions and commits.
		return err
	}
	reader, err := consumer.New(cfg, settings.Options()...)
	if err != nil {
		return usageErrorf("%w", err)
	}
	err = c.follow(ctx, reader)
	closeCtx, cancel := c.withTimeout(context.WithoutCancel(ctx))
	defer cancel()
	return errors.Join(err, c.explain(reader.Close(closeCtx)))
}

func (c *consume) follow(ctx context.Context, reader *consumer.Consumer) error {
	if c.hasStart || len(c.selection.Partitions) > 0 {
		if err := c.findStarts(ctx); err != nil {
			return err
		}
	}
	return c.untilStopped(ctx, func(ctx context.Context) error { return c.printEvents(ctx, reader) })
}

// untilStopped prints until it is done or interrupted, or nobody reads the output.
func (c *consume) untilStopped(ctx context.Context, printAll func(context.Context) error) error {
	printing, finished := context.WithCancel(ctx)
	defer finished()
	c.finished = finished
	var err error
	done := make(chan error, 1)
	go func() { done <- printAll(printing) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(2 * time.Second): // it is stuck writing to a full pipe
		}
	}
	if ctx.Err() != nil && c.ranged {
		return errInterrupted // The range was not printed whole.
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return c.explain(err)
}

func (c *consume) printEvents(ctx context.Context, reader *consumer.Consumer) error {
	out := c.newEventPrinter()
	for printed := int64(0); c.max == 0 || printed < c.max; {
		event, err := reader.Poll(ctx)
		if err != nil {
			return err
		}
		if warning, ok := event.(*consumer.Warning); ok {
			if errors.Is(warning.Err, kerr.UnknownTopicOrPartition) && len(reader.Assignment()) == 0 {
				return fmt.Errorf("topic %q does not exist", c.selection.Topic)
			}
			c.app.warnf("%v", c.explain(warning.Err))
		}
		if err := out.print(ctx, event); err != nil {
			return fmt.Errorf("writing the output: %w", err)
		}
		switch e := event.(type) {
		case *consumer.Record:
			printed++
			if err := c.storePrinted(reader, e); err != nil {
				return err
			}
		case *consumer.EOF:
			delete(c.unfinished, e.TopicPartition)
			if c.untilEOF && len(c.unfinished) == 0 {
				return nil
			}
		}
	}
	return nil
}

func (c *consume) storePrinted(reader *consumer.Consumer, r *consumer.Record) error {
	if !c.store {
		return nil
	}
	err := reader.Store(r)
	if errors.Is(err, consumer.ErrStaleRecord) {
		c.app.warnf("%v, so the group will read it again", err)
		return nil
	}
	return err
}

func (c *consume) assigned(_ context.Context, reader *consumer.Consumer, partitions []consumer.TopicPartition) {
	for _, tp := range partitions {
		if c.position(reader, tp) {
			c.unfinished[tp] = true
		}
	}
}

// revoked ends the command if all the partitions that it keeps are finished.
func (c *consume) revoked(_ context.Context, reader *consumer.Consumer, partitions []consumer.TopicPartition) {
	for _, tp := range partitions {
		delete(c.unfinished, tp)
	}
	if len(c.unfinished) == 0 && len(reader.Assignment()) > len(partitions) {
		c.finished()
	}
}
