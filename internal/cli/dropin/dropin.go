// Package dropin stands in for kafka-consumer-groups.sh: it takes the same
// arguments and prints the same standard output. Scripts match on that output,
// so its wording, padding and Java class names are an interface, oddities
// included. Standard error is ours to word.
package dropin

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
)

// KafkaVersion is the release whose tool is matched.
const KafkaVersion = "4.4.0"

// Tool is the command with its surroundings.
type Tool struct {
	Stdout, Stderr io.Writer
	// Terminal says that Stdout is one, so that control characters are escaped.
	// Anywhere else, names keep their bytes.
	Terminal bool
	// Bootstrap stands in for a missing --bootstrap-server, unless it is empty.
	Bootstrap string
	// Connect returns an engine, whose client Run closes.
	Connect func(context.Context, Connection) (*change.Engine, error)
}

// Connection is what the arguments say about reaching the cluster.
type Connection struct {
	Bootstrap  string
	ConfigFile string
	Properties []string // key=value
	Timeout    time.Duration
	Writes     bool // the engine needs a journal
}

// Outcome is what an invocation did.
type Outcome struct {
	Failed  bool     // wholly or in part
	Changed []string // the groups that have a new entry in the journal to undo
}

// run is one invocation.
type run struct {
	Tool
	*output
	opts    options
	engine  *change.Engine
	batch   *change.Batch
	cluster *cluster.Cluster
	changed []string
}

// Run carries out a command line and prints its results and errors.
func (t Tool) Run(ctx context.Context, args []string) Outcome {
	r := &run{Tool: t, output: newOutput(t)}
	if err := r.dispatch(ctx, args); err != nil {
		r.abort(err)
	}
	if err := r.stdout.Flush(); err != nil {
		r.notef("Error: %v", err)
		r.failed = true
	}
	return Outcome{Failed: r.failed, Changed: r.changed}
}

func (r *run) dispatch(ctx context.Context, args []string) (err error) {
	if len(args) == 0 {
		return usageError(help())
	}
	if r.opts, err = parse(args); err != nil {
		return err
	}
	if r.opts.has("help") {
		r.printf("%s", help())
		return nil
	}
	if r.opts.has("version") {
		r.printf("%s\n", KafkaVersion)
		r.notef("This is Tidemark, standing in for the tool of Apache Kafka %s.", KafkaVersion)
		return nil
	}
	if !r.opts.has("bootstrap-server") && r.Bootstrap != "" {
		r.opts["bootstrap-server"] = []string{r.Bootstrap}
	}
	if err := r.opts.check(); err != nil {
		return err
	}
	if r.opts.has("validate-regex") {
		r.validateRegex(r.opts.first("validate-regex"))
		return nil
	}
	return r.online(ctx)
}

func (r *run) online(ctx context.Context) error {
	connection, err := r.opts.connection()
	if err != nil {
		return err
	}
	if _, err := os.Stat(connection.ConfigFile); r.opts.has("command-config") && errors.Is(err, os.ErrNotExist) {
		return &javaError{"java.nio.file.NoSuchFileException: " + connection.ConfigFile, err}
	}
	if r.engine, err = r.Connect(ctx, connection); err != nil {
		return err
	}
	r.cluster, r.batch = r.engine.Cluster, r.engine.NewBatch()
	defer r.cluster.Client().Close()
	switch {
	case r.opts.has("list"):
		return r.list(ctx)
	case r.opts.has("describe"):
		return r.describe(ctx)
	case r.opts.has("reset-offsets"):
		return r.reset(ctx)
	case r.opts.has("delete"):
		return r.deleteGroups(ctx)
	}
	return r.deleteOffsets(ctx)
}

// abort reports the error that ended the command.
func (r *run) abort(err error) {
	if usage, ok := errors.AsType[usageError](err); ok {
		r.failed = true
		r.notef("%s", usage)
		return
	}
	r.failf("Executing consumer group command failed due to %s", exceptionText(err))
	// Kafka's tool has a stack trace here.
	r.notef("Cause: %v", err)
}

func (r *run) plan(ctx context.Context, group string, action change.Action) (*change.Plan, error) {
	return r.engine.Plan(ctx, change.Request{Group: group, Action: action, KafkaTool: true})
}

// apply carries out a plan through the journal.
func (r *run) apply(ctx context.Context, p *change.Plan) (*change.Result, error) {
	result, err := r.batch.ApplyOne(ctx, p)
	if result == nil {
		return nil, err
	}
	for _, warning := range result.Warnings() {
		r.notef("warning: %s", warning)
	}
	if group := p.Request().Group; result.Changed {
		r.changed = append(r.changed, group)
		if err != nil {
			r.notef("warning: change %d to group %q may have taken effect, wholly or in part: %v", result.ID, group, err)
		}
	}
	return result, err
}
