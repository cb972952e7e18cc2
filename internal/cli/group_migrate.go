package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/translate"
	"example.com/tidemark/internal/cli/pacer"
	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/text"
)

type groupMigrate struct {
	*changeFlags
	many                             *selectionFlags
	toCluster, toBootstrap, toConfig string
	topics                           []string
	fromCheckpoints                  bool
	migration                        change.Migration
}

func (a *app) groupMigrateCommand() *cobra.Command {
	m := &groupMigrate{}
	cmd := &cobra.Command{
		Use:   "migrate GROUP... --to-cluster NAME",
		Short: "Give groups their places on another cluster",
		Long: `Give groups, on a cluster that has copies of their topics, the places that they
have on this one. Offsets differ between copies, so each commit is found by the
records around it, whatever made the copy. No unread record is skipped, repeats
are counted, and what cannot be told is refused.

The usual client flags name the source, which is only read. The change is made,
journalled and undone on the target.

If the source is gone, --from-checkpoints takes MirrorMaker's checkpoints from
the target. They are approximate.`,
		Example: `  tidemark group migrate billing --cluster old --to-cluster new
  tidemark group migrate --match 'shop-*' -b old:9092 \
    --to-bootstrap-server new:9092 --topic-prefix old. --wait --execute
  tidemark group migrate billing --to-cluster new --from-checkpoints`,
		RunE: func(cmd *cobra.Command, groups []string) error { return m.migrate(cmd.Context(), groups) },
	}
	m.changeFlags, m.many = a.addChangeFlags(cmd), addMatchFlag(cmd)
	m.addForceFlag()
	addScopeFlag(cmd, &m.topics)
	f := cmd.Flags()
	f.Lookup("wait").Usage = "hold on until the groups have stopped and the mirror\nhas caught up; for ever, unless --timeout is given"
	f.Func("to-cluster", "`name` of the target in tidemark.yaml", nonEmpty(&m.toCluster))
	_ = cmd.RegisterFlagCompletionFunc("to-cluster", m.completeCluster) // The flag exists.
	f.StringVar(&m.toBootstrap, "to-bootstrap-server", "", "the target's brokers as `host:port`")
	f.StringVar(&m.toConfig, "to-command-config", "", "client properties `file` for the target")
	f.StringVar(&m.migration.Prefix, "topic-prefix", "", "`text` before each copy's name, such as old. (with its dot)")
	f.Func("map-topic", "a topic and its copy, as `a=b`; repeatable", m.addRename)
	f.BoolVar(&m.fromCheckpoints, "from-checkpoints", false, "use MirrorMaker's checkpoints, and not the source")
	cmd.MarkFlagsMutuallyExclusive("to-cluster", "to-bootstrap-server")
	cmd.MarkFlagsMutuallyExclusive("from-checkpoints", "map-topic")
	return cmd
}

func (m *groupMigrate) addRename(value string) error {
	from, to, _ := strings.Cut(value, "=")
	switch earlier, given := m.migration.Renames[from]; {
	case from == "" || to == "":
		return errors.New("want a topic and its copy, as in orders=orders-v2")
	case given && earlier != to:
		return errors.New("that topic already has a copy")
	case m.migration.Renames == nil:
		m.migration.Renames = map[string]string{}
	}
	m.migration.Renames[from] = to
	return nil
}

func (m *groupMigrate) migrate(ctx context.Context, groups []string) (err error) {
	if (len(groups) == 0) == (len(m.many.patterns) == 0) {
		return usageErrorf("give either GROUP or --match")
	}
	m.migration.Groups, m.migration.Selection.Match, m.migration.Final = groups, m.many.patterns, m.wait
	if m.migration.Scope, err = parseScope(m.topics); err != nil {
		return err
	}
	var request change.Request
	source := m.clientFlags
	// From here on the flags stand for the target, so that the suggested undo reaches it.
	if m.clientFlags, err = m.targetFlags(); err != nil {
		return err
	}
	if err := m.complete(&request); err != nil {
		return err
	}
	if !m.fromCheckpoints {
		conn, err := source.cluster(ctx)
		if err != nil {
			return err
		}
		defer conn.Client().Close()
		pacer.Streaming()
		m.migration.Source = source.engine(conn, nil)
	}
	out := m.newChangeOutput()
	if len(groups) == 0 {
		out = m.newSummaryOutput("")
	}
	return m.carryOut(out, func(ctx context.Context, engine *change.Engine) ([]*change.Plan, []change.LeftOut, error) {
		m.migration.Progress = m.progress.set
		return engine.PlanMigration(ctx, m.migration, request)
	})
}

// targetFlags takes nothing from the source's flags and variables, which may hold its login.
func (m *groupMigrate) targetFlags() (to *clientFlags, err error) {
	to = &clientFlags{
		app: m.app, configPath: m.configPath, timeout: m.timeout, output: m.output,
		clusterName: m.toCluster, bootstrap: m.toBootstrap, commandConfig: m.toConfig,
	}
	switch {
	case m.toCluster != "" || m.timeout <= 0:
		_, err = to.chosen()
	case m.toBootstrap == "" && m.toConfig == "":
		err = usageErrorf("name the target, with --to-cluster or --to-bootstrap-server")
	default:
		to.chosenTarget, err = to.addressedTarget(connect.Sources{Bootstrap: m.toBootstrap, File: m.toConfig, NeedsBootstrap: true})
	}
	return to, err
}

func migrationTable(r change.Report) *text.Table {
	table := text.NewTable("PARTITION", "SOURCE", "RECORD THERE", "OLD", "NEW", "RECORD THERE", "METHOD", "COMPARED", "REPEATS").
		AlignRight("SOURCE", "OLD", "NEW", "COMPARED", "REPEATS")
	for _, p := range r.Partitions {
		atSource := text.Unknown
		if p.SourceTime != nil {
			atSource = p.SourceTime.Format(time.RFC3339)
		} else if p.Method == translate.CaughtUp {
			atSource = "(the end)"
		}
		table.Add(p.Name(), strconv.FormatInt(p.SourceOffset, 10), atSource, numberCell(p.OldOffset), numberCell(p.NewOffset),
			recordCell(p, p.NewOffset, p.NewTime), string(p.Method), text.Count(p.Compared), repeatsCell(p))
	}
	return table
}

// repeatsCell sums the repeats, and never shows a lower bound as the count.
func repeatsCell(partitions ...change.PartitionReport) string {
	sum, all := int64(0), true
	for _, p := range partitions {
		sum, all = sum+p.RepeatedAtLeast, all && p.Repeated != nil
	}
	switch {
	case all:
		return text.Count(sum)
	case sum > 0:
		return "at least " + text.Count(sum)
	}
	return "unknown"
}

func migrationEffect(r change.Report) string {
	if r.Partitions[0].Method == translate.Checkpoint {
		return "approximate"
	}
	return "repeats " + repeatsCell(r.Partitions...)
}
