package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/when"
)

// asOfFlags are --as-of, and the flags of the monitor that it may need.
type asOfFlags struct {
	*monitorSource
	time string
}

func (c *clientFlags) addAsOfFlags(cmd *cobra.Command, usage string) *asOfFlags {
	f := &asOfFlags{monitorSource: c.addMonitorSource(cmd)}
	cmd.Flags().StringVar(&f.time, "as-of", "", usage)
	return f
}

func addZoneFlag(cmd *cobra.Command, zone *string) {
	cmd.Flags().StringVar(zone, "timezone", "", "`zone` of a time that names none: local, +05:30,\nEurope/Berlin (default UTC)")
}

// past reads the flags, and returns a note on how the time was read.
func (f *asOfFlags) past(zoneName string) (past *change.Past, note string, err error) {
	now := f.client.app.Now().Truncate(time.Millisecond)
	zone, err := when.Zone(zoneName)
	if err != nil {
		return nil, "", usageErrorf("--timezone: %w", err)
	}
	at, err := when.Parse(f.time, now, zone)
	if err != nil {
		return nil, "", usageErrorf("--as-of: %w", err)
	}
	past = &change.Past{Time: at}
	past.Monitor, err = f.history()
	return past, describeInstant(at, now, zone), err
}

// pointToMonitor adds the way out, where only the offsets topic was asked.
func pointToMonitor(past *change.Past, err error) error {
	if past.Monitor == nil && errors.Is(err, change.ErrNoHistory) {
		return fmt.Errorf("%w\n%s", err, "A monitor that was running then may know: name it with --monitor URL.")
	}
	return err
}

func (r *groupReset) resetAsOf(groups []string, scope change.Scope) error {
	past, note, err := r.asOf.past(r.zone)
	if err != nil {
		return err
	}
	past.Progress = func(doing string) { r.progress.set(doing) }
	return pointToMonitor(past, r.request(groups, change.Request{Action: change.AsOf{Past: past, Scope: scope}, Notes: []string{note}}))
}

// backup takes all groups if none is named and there is no pattern.
func (f *asOfFlags) backup(ctx context.Context, groups []string, many *selectionFlags, zone string) error {
	past, note, err := f.past(zone)
	if err != nil {
		return err
	}
	a := f.client.app
	return f.client.withEngine(ctx, nil, func(engine *change.Engine) error {
		line, stop := a.startProgress(ctx)
		past.Progress = line.set
		var file *offsetfile.File
		var notes []string
		groups, err := many.orNamed(ctx, engine, past, groups)
		if err == nil {
			file, notes, err = engine.BackupAsOf(ctx, past, groups)
		}
		if stop(); err != nil {
			return interruptedOr(ctx, asUsage(pointToMonitor(past, err)))
		}
		for _, note := range append([]string{note}, notes...) {
			fmt.Fprintln(a.Stderr, text.Safe(note))
		}
		return offsetfile.Write(a.Stdout, file)
	})
}

// pointToHistory tells someone with nothing to undo that other tools' changes can be taken back too.
func (c *clientFlags) pointToHistory(group string, err error) error {
	if !errors.Is(err, change.ErrNothingToUndo) {
		return err
	}
	return fmt.Errorf("%w\nIf something else moved or deleted the group, find when, and go back to just before:\n  %s\n  %s", err,
		c.suggest("group events", []string{group}), c.suggest("group reset", []string{group}, "--all-topics", "--as-of", "TIME"))
}
