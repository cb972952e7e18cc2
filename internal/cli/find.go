package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag/find"
	"example.com/tidemark/internal/text"
)

func (a *app) findCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find TOPIC[:0,1] (--key KEY | --header NAME=VALUE | --contains TEXT)",
		Short: "Find records, and see which groups have passed them",
		Long: `Search the committed records of a topic, or of a range, for those that meet
every condition, and show which groups have committed past each. It joins no
group. It says how much it searched, and stops at --max-mib.

The exit code is 0 with a match, 3 if the whole range has none, and 1 if some
of the range could not be searched.

` + rangeHelp,
		Example: `  tidemark find orders --key order-12345
  tidemark find orders --header trace-id=7f3a --from-time 2h
  tidemark find orders:0 --contains 12345 --schema-registry https://registry:8081`,
		Args: namedArgs("TOPIC"),
	}
	client, span, f := a.addClientFlags(cmd), addRangeFlags(cmd), cmd.Flags()
	client.addRegistryFlag(cmd)
	var search find.Search
	f.FuncP("key", "k", "the whole `key`, as bytes or decoded", func(key string) error {
		if search.Key != nil {
			return errors.New("a record has one key")
		}
		search.Key = append([]byte{}, key...)
		return nil
	})
	f.FuncP("header", "H", "a header as `name=value`; repeatable", appendParsed(&search.Headers, parseHeader))
	f.Func("contains", "`text` in the key, the value or a header's value, as bytes or decoded; repeatable", appendParsed(&search.Contains, func(s string) ([]byte, error) {
		return []byte(s), nonEmpty(new(string))(s)
	}))
	f.Int64VarP(&search.Max, "max", "n", 0, "stop after this `number` of matches")
	limit := f.Int64("max-mib", find.DefaultBudget/mebibyte, "most `MiB` to search, after decompression; 0 for no limit")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case search.Key == nil && search.Headers == nil && search.Contains == nil:
			return usageErrorf("say what to find, with --key, --header or --contains")
		case f.Changed("max") && search.Max < 1:
			return usageErrorf("--max must be at least 1")
		case *limit < 0:
			return usageErrorf("--max-mib cannot be negative")
		}
		if search.Selection, err = span.selection(args[0], a.Now()); err != nil {
			return err
		}
		search.Budget, search.Timeout = min(*limit, math.MaxInt64/mebibyte)*mebibyte, client.timeout
		return runFind(cmd.Context(), client, search)
	}
	return cmd
}

func runFind(ctx context.Context, client *clientFlags, search find.Search) error {
	kafka, err := client.cluster(ctx)
	if err != nil {
		return err
	}
	defer kafka.Client().Close()
	search.Decoder = client.decoder()
	out := &findOutput{clientFlags: client, search: &search}
	line, stop := client.app.startProgress(ctx)
	line.set("searching")
	search.Progress = func(offsets, of, bytes, matches int64) {
		line.set(fmt.Sprintf("searched %.0f%% (%s); matches: %s", math.Floor(100*float64(offsets)/float64(max(of, 1))), text.Bytes(bytes), text.Count(matches)))
	}
	search.Found = func(m find.Match) (err error) {
		line.beside(func() { err = out.match(ctx, m) })
		return err
	}
	outcome, err := search.Run(ctx, kafka)
	if stop(); errors.Is(err, syscall.EPIPE) {
		return nil
	} else if err != nil {
		return interruptedOr(ctx, err)
	}
	failures := searchFailures(ctx, search, outcome)
	if err := errors.Join(out.summary(outcome, failures), errors.Join(failures...)); err != nil || outcome.Matches > 0 {
		return err
	}
	return &exitError{code: exitNotMet}
}

// searchFailures says why the answer is not whole.
func searchFailures(ctx context.Context, search find.Search, outcome find.Outcome) (failures []error) {
	var cutOff error
	for _, p := range outcome.Partitions {
		switch {
		case p.Err == nil || errors.Is(p.Err, find.ErrEnough):
		case ctx.Err() != nil:
			cutOff = errInterrupted
		case errors.Is(p.Err, cluster.ErrBudget):
			cutOff = fmt.Errorf("the search stopped at its limit of %s: narrow the range, or lift the limit with --max-mib 0", text.Bytes(search.Budget))
		default:
			failures = append(failures, fmt.Errorf("cannot search all of %s: %w", p.Partition, p.Err))
		}
	}
	if cutOff != nil {
		failures = append(failures, cutOff)
	}
	if outcome.RegistryFailed() {
		failures = append(failures, outcome.Cause)
	}
	for _, gap := range outcome.GroupGaps {
		failures = append(failures, fmt.Errorf("more groups may read the topic: %w", gap))
	}
	return failures
}
