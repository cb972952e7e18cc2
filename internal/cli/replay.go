package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change/replay"
	"example.com/tidemark/internal/cluster"
)

type replayCommand struct {
	*clientFlags
	request replay.Request
	execute bool
}

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay TOPIC[:0,1] [--to-topic TOPIC]",
		Short: "Copy a range of records to a topic, after showing the plan",
		Long: `Copy the committed records of a range to a topic that exists: keys, values and
headers byte for byte and in order, with new headers that name their origin.
Without --to-topic, dead letters from "group skip" go back where they came from.

Without --execute it only shows the plan: how many records, and which groups
will receive them. A replay cannot be undone. One that fails or is killed can
be resumed, with the command that it prints.

` + rangeHelp,
		Example: `  tidemark replay orders:0 --from-offset 200 --until-offset 1000 --to-topic orders
  tidemark replay orders --from-time 2h --to-topic orders.retry --execute
  tidemark replay orders.dead --execute`,
		Args: namedArgs("TOPIC"),
	}
	r := &replayCommand{clientFlags: a.addClientFlags(cmd)}
	span, f := addRangeFlags(cmd), cmd.Flags()
	f.Func("to-topic", "the `topic` that gets the copies", nonEmpty(&r.request.ToTopic))
	f.Func("resume", "leave out what the replay that printed this `token` has copied", nonEmpty(&r.request.Resume))
	f.BoolVar(&r.execute, "execute", false, "apply the plan; without this, nothing is written")
	f.Bool("dry-run", false, "only show the plan, which is the default")
	cmd.MarkFlagsMutuallyExclusive("execute", "dry-run")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.request.Selection, err = span.selection(args[0], a.Now()); err != nil {
			return err
		}
		if strings.Contains(r.request.ToTopic, ":") {
			return usageErrorf("--to-topic takes a topic's name, without partitions; got %q", r.request.ToTopic)
		}
		return r.run(cmd.Context())
	}
	return cmd
}

func (r *replayCommand) run(ctx context.Context) error {
	kafka, err := r.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	settings, _ := r.settings() // They have just served to connect.
	if _, err := settings.Compression(""); err != nil {
		return usageErrorf("%w", err)
	}
	replayer := &replay.Replayer{Cluster: kafka, Now: r.app.Now, Timeout: r.timeout, NoIdempotence: !wantsIdempotence(settings)}

	line, stop := r.app.startProgress(ctx)
	replayer.Progress = line.set
	plan, err := replayer.Plan(ctx, r.request)
	if stop(); err != nil {
		return fmt.Errorf("%w\nNothing was written.", interruptedOr(ctx, err)) //nolint:revive,staticcheck // It is shown as two lines.
	}
	out := r.newReplayOutput(plan, kafka.Name())
	if err := out.showPlan(); err != nil {
		return err
	}
	if err := kafka.Writable(ctx); err != nil || !r.execute {
		return errors.Join(out.unapplied(err), err)
	}
	if plan.Records > 0 {
		// Said first, since a process that is killed says nothing.
		fmt.Fprintf(r.app.Stderr, "If this is cut off, resume it with:\n  %s\n", r.commandFor(plan.Resumption(), "--execute"))
	}
	line, stop = r.app.startProgress(ctx)
	replayer.Progress = line.set
	result, err := replayer.Apply(ctx, plan)
	if stop(); result == nil {
		return errors.Join(out.unapplied(err), err)
	}
	if errors.Is(err, context.Canceled) || err != nil && errors.Is(err, context.Cause(ctx)) {
		err = errInterrupted
	}
	r.app.warnAll(result.Warnings)
	return errors.Join(out.outcome(result, err), err)
}

// commandFor returns the command for a request whose ranges are fixed.
func (r *replayCommand) commandFor(request replay.Request, last ...string) string {
	var ranges []cluster.Range
	for _, id := range request.Partitions {
		ranges = append(ranges, cluster.Range{Partition: cluster.Partition{Topic: request.Topic, ID: id}, From: request.From.Offsets[id], Until: request.Until.Offsets[id]})
	}
	var flags []string
	if request.ToTopic != "" {
		flags = append(flags, "--to-topic", request.ToTopic)
	}
	if request.Resume != "" {
		flags = append(flags, "--resume", request.Resume)
	}
	return r.target().Replay(ranges, append(flags, last...)...)
}
