package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/text"
)

const waitInterval = 500 * time.Millisecond

type groupWait struct {
	*clientFlags
	topics []string
}

// waited is the result of a wait: the last that was seen of the group.
type waited struct {
	Group      string             `json:"group"`
	Done       bool               `json:"done"`
	Partitions []collect.Progress `json:"partitions"`
	Error      *string            `json:"error"`
}

func (a *app) groupWaitCommand() *cobra.Command {
	w := &groupWait{}
	cmd := &cobra.Command{
		Use:   "wait GROUP",
		Short: "Wait until a group has read all that exists now",
		Long: `Wait until the group's commits have passed every record that exists now. Later
records do not count, and nor do transaction markers or aborted records. A
transaction that is open now is waited for.

It exits 0 when the group is there, and 3 if --timeout passes first.`,
		Example: `  tidemark group wait billing --timeout 10m && ./deploy.sh
  tidemark group wait billing --topic orders`,
		Args: namedArgs("GROUP"),
		RunE: func(cmd *cobra.Command, args []string) error { return w.run(cmd.Context(), args[0]) },
	}
	w.clientFlags = a.addClientFlags(cmd)
	cmd.Flags().Lookup("timeout").Usage = "how long to wait"
	cmd.Flags().StringSliceVar(&w.topics, "topic", nil, "wait only for this `topic`; repeatable")
	return cmd
}

func (w *groupWait) run(ctx context.Context, group string) error {
	if err := checkTopicNames(w.topics); err != nil {
		return err
	}
	result, err := w.await(ctx, group)
	if err != nil {
		return err
	}
	if w.json() {
		err = writeJSON(w.app.Stdout, result)
	} else {
		err = w.write(result)
	}
	if err != nil || result.Done {
		return err
	}
	err = fmt.Errorf("group %q was not seen to catch up within %s", group, text.Duration(w.timeout))
	if result.Error != nil {
		err = fmt.Errorf("%w: %s", err, *result.Error)
	}
	return &exitError{code: exitNotMet, err: err}
}

func (w *groupWait) await(parent context.Context, group string) (waited, error) {
	result := waited{Group: group, Partitions: []collect.Progress{}}
	ctx, cancel := w.withDeadline(parent, 0)
	defer cancel()
	c, err := w.cluster(ctx)
	if err != nil {
		return result, err
	}
	defer c.Client().Close()
	line, stop := w.app.startProgress(ctx)
	defer stop()

	drain := collect.NewDrain(c, group, w.topics)
	for say := line.announce; ; say = line.set {
		progress, err := drain.Check(ctx)
		switch {
		case errors.Is(err, collect.ErrPermanent):
			return result, fmt.Errorf("group %q: %w", group, err)
		case err == nil && len(unfinished(progress)) == 0:
			return waited{Group: group, Done: true, Partitions: progress}, nil
		case ctx.Err() != nil: // the check before this one was not cut short, and says more
		case err != nil:
			result.Error = new(err.Error())
			say("waiting: " + err.Error())
		default:
			result.Partitions, result.Error = progress, nil
			say(waitingFor(unfinished(progress)))
		}
		if !pause(ctx, waitInterval) {
			return result, interruptedOr(parent, nil)
		}
	}
}

func unfinished(all []collect.Progress) []collect.Progress {
	return slices.DeleteFunc(slices.Clone(all), func(p collect.Progress) bool { return p.Done })
}

func waitingFor(open []collect.Progress) string {
	var offsets int64
	for _, p := range open {
		if p.Committed == nil || p.Target == nil || *p.Committed > *p.Target {
			return "waiting for " + text.Plural(len(open), "partition")
		}
		offsets += *p.Target - *p.Committed
	}
	return fmt.Sprintf("waiting for %s on %s", text.Plural(offsets, "offset"), text.Plural(len(open), "partition"))
}

func (w *groupWait) write(result waited) error {
	if result.Done {
		_, err := fmt.Fprintf(w.app.Stdout, "%s has caught up on %s.\n", text.Safe(result.Group), text.Plural(len(result.Partitions), "partition"))
		return err
	}
	if len(result.Partitions) == 0 {
		return nil
	}
	table := text.NewTable("PARTITION", "COMMITTED", "TARGET", "NOT DONE BECAUSE").AlignRight("COMMITTED", "TARGET")
	for _, p := range unfinished(result.Partitions) {
		table.Add(p.Topic+":"+strconv.Itoa(int(p.Partition)), numberCell(p.Committed), numberCell(p.Target), *p.Reason)
	}
	return table.Write(w.app.Stdout)
}
