package dropin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/when"
)

// planner plans one group's reset. It is safe for concurrent use.
type planner func(ctx context.Context, group string) (*change.Plan, error)

var errNotInFile = errors.New("the file does not name the group")

// resetPlanner checks the scope, then the mode.
func (r *run) resetPlanner(ctx context.Context) (planner, error) {
	scope, err := r.resetScope(ctx)
	if err != nil {
		return nil, err
	}
	if r.opts.has("from-file") {
		return r.filePlanner(r.opts.first("from-file"))
	}
	mode, err := r.resetMode()
	return func(ctx context.Context, group string) (*change.Plan, error) {
		return r.plan(ctx, group, change.Reset{Scope: scope, Mode: mode})
	}, err
}

func (r *run) resetScope(ctx context.Context) (change.Scope, error) {
	if r.opts.count("all-topics", "topic", "from-file") == 0 {
		return change.Scope{}, usagef("One of the reset scopes should be defined: --all-topics, --topic.")
	}
	if r.opts.has("topic") && r.opts.count("all-topics", "from-file") > 0 {
		r.notef("warning: --topic does not narrow --all-topics or --from-file, here or in Kafka's tool")
	}
	if r.opts.has("all-topics") {
		return change.Scope{Committed: true}, nil
	}
	scope, err := parseTopics(r.opts["topic"])
	if err != nil {
		return scope, err
	}
	topics, err := r.readLayout(ctx, scope)
	if err != nil {
		return scope, err
	}
	return scope, topics.resettable(scope)
}

func (r *run) resetMode() (change.Mode, error) {
	switch o := r.opts; {
	case o.has("to-earliest"):
		return change.ToEarliest(), nil
	case o.has("to-latest"):
		return change.ToLatest(), nil
	case o.has("to-current"):
		return change.ToCurrent(), nil
	case o.has("to-offset"):
		return change.ToOffset(o.number("to-offset")), nil
	case o.has("shift-by"):
		return change.ShiftBy(o.number("shift-by")), nil
	case o.has("to-datetime"):
		t, err := when.KafkaDatetime(o.first("to-datetime"))
		if err != nil {
			return change.Mode{}, &javaError{"java.text.ParseException: " + datetimeComplaint(o.first("to-datetime")), err}
		}
		return change.ToTime(t), nil
	case o.has("by-duration"):
		d, err := when.ISODuration(o.first("by-duration"))
		if err != nil {
			return change.Mode{}, &javaError{"Text cannot be parsed to a Duration", err}
		}
		return change.ToTime(r.engine.Now().Add(-d)), nil
	}
	return change.Mode{}, usagef("Option --reset-offsets requires one of %s", dashed(resetModes))
}

func datetimeComplaint(datetime string) string {
	parts := splitList(datetime, "T")
	if len(parts) < 2 {
		return "Error parsing timestamp. It does not contain a 'T' according to ISO8601 format"
	}
	if !strings.ContainsAny(parts[1], "+-Z") {
		datetime += "Z"
	}
	return `Unparseable date: "` + datetime + `"`
}

func (r *run) filePlanner(path string) (planner, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, &javaError{"java.io.IOException: Unable to read file " + path, err}
	}
	defer in.Close()
	file, err := offsetfile.Read(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if file.Unnamed && len(r.opts["group"]) == 1 {
		file.Groups[0].Name = r.opts.first("group")
	} else if file.Unnamed {
		file.Groups, file.Warnings = nil, []string{"it has no group column, so it needs exactly one --group"}
	}
	for _, warning := range file.Warnings {
		r.notef("warning: %s: %s", path, warning)
	}
	offsets := map[string][]offsetfile.Offset{}
	for _, g := range file.Groups {
		offsets[g.Name] = g.Offsets
	}
	return func(ctx context.Context, group string) (*change.Plan, error) {
		if len(offsets[group]) == 0 {
			return nil, errNotInFile
		}
		return r.plan(ctx, group, change.Restore{File: file, Source: path, Offsets: offsets[group], AsReset: true})
	}, nil
}
