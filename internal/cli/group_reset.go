package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/when"
)

type groupReset struct {
	*changeFlags
	topics                         []string
	allTopics                      bool
	offset, shift                  decimal
	datetime, duration, zone, file string
	many                           *selectionFlags
	asOf                           *asOfFlags
}

func (a *app) groupResetCommand() *cobra.Command {
	r := &groupReset{}
	cmd := &cobra.Command{
		Use:   "reset (GROUP | --match PATTERN) (--topic TOPIC[:0,1] | --all-topics) MODE",
		Short: "Move a group's offsets, after showing the plan",
		Long: `Move an empty group's offsets. Without --execute it only shows the plan: each
partition's old and new offset, the time of the record there, and how much is
replayed or skipped. "tidemark group undo" takes a reset back.

MODE is one of --to-earliest, --to-latest, --to-current, --to-offset, --shift-by,
--to-datetime, --by-duration, --from-file and --as-of.

--as-of goes to where the group stood at a time, and --to-datetime to the records
written then. After a bad deploy, or a reset by another tool, use --as-of. It also
brings back a group that was deleted or has expired.

--match resets every group that fits a pattern and has a commit in the scope.

A time may be written as "2026-03-01 09:00", "yesterday 09:00", "2h" or epoch
time. It is in UTC unless it, or --timezone, says otherwise.`,
		Example: `  tidemark group reset billing --all-topics --as-of "today 10:02"
  tidemark group reset billing --topic orders --to-datetime "yesterday 09:00"
  tidemark group reset billing --topic orders:0,1 --shift-by -100 --execute
  tidemark group reset billing --all-topics --by-duration 2h --wait --execute
  tidemark group reset --match 'billing-*' --all-topics --to-earliest
  tidemark group reset billing --from-file offsets.csv`,
		Args: namedArgsUnless([]string{"match"}, "GROUP"),
		RunE: func(_ *cobra.Command, groups []string) error { return r.reset(groups) },
	}
	r.changeFlags = a.addChangeFlags(cmd)
	r.addForceFlag()
	r.many = addMatchFlag(cmd)
	addScopeFlag(cmd, &r.topics)
	f := cmd.Flags()
	f.BoolVar(&r.allTopics, "all-topics", false, "every partition on which the group has a commit")
	f.Bool("to-earliest", false, "go to the oldest record")
	f.Bool("to-latest", false, "go to the end, skipping all that is unread")
	f.Bool("to-current", false, "commit the same offset again; the end if there is none")
	f.Var(&r.offset, "to-offset", "go to this `offset`, clamped to the log")
	f.Var(&r.shift, "shift-by", "move by `n` offsets, back if negative, clamped to the log")
	f.StringVar(&r.datetime, "to-datetime", "", "go to the first record at or after this `time`")
	f.StringVar(&r.duration, "by-duration", "", "go back this `duration` from now: 90m, 2d or PT2H")
	addZoneFlag(cmd, &r.zone)
	f.StringVar(&r.file, "from-file", "", "go to the offsets in a CSV `file` or a backup")
	r.asOf = r.addAsOfFlags(cmd, "go to the offsets that the group had committed at this `time`")
	return cmd
}

// reset takes one group, or with --match none.
func (r *groupReset) reset(groups []string) error {
	flag, err := r.modeFlag()
	if err != nil {
		return err
	}
	scope, err := parseScope(r.topics)
	switch {
	case err != nil:
		return err
	case r.allTopics && len(r.topics) > 0:
		return usageErrorf("give --topic or --all-topics, not both")
	case flag == "--from-file" && len(groups) == 0:
		return usageErrorf("--from-file takes one group; for all the groups of a file, use \"tidemark group restore\"")
	case flag == "--from-file":
		return r.restore(change.Restore{AsReset: true}, r.file, groups, scope)
	case !r.allTopics && len(r.topics) == 0:
		return usageErrorf("say what to reset, with --topic or --all-topics")
	case flag == "--as-of":
		return r.resetAsOf(groups, scope)
	}
	mode, notes, err := r.mode(flag)
	if err != nil {
		return usageErrorf("%s: %w", flag, err)
	}
	return r.request(groups, change.Request{Action: change.Reset{Scope: scope, Mode: mode}, Notes: notes})
}

func (r *groupReset) request(groups []string, request change.Request) error {
	if len(groups) == 0 {
		return r.runMatching(r.many, request)
	}
	request.Group = groups[0]
	return r.run(request)
}

// modeFlag returns the one mode that was given.
func (r *groupReset) modeFlag() (string, error) {
	var all, given []string
	for _, name := range []string{"to-earliest", "to-latest", "to-current", "to-offset", "shift-by", "to-datetime", "by-duration", "from-file", "as-of"} {
		all = append(all, "--"+name)
		if f := r.cmd.Flags().Lookup(name); f.Changed && (f.Value.Type() != "bool" || f.Value.String() == "true") {
			given = append(given, "--"+name)
		}
	}
	switch len(given) {
	case 0:
		return "", usageErrorf("say where to go, with one of %s", strings.Join(all, ", "))
	case 1:
		return given[0], nil
	}
	return "", usageErrorf("give one mode, not %s", strings.Join(given, " and "))
}

func (r *groupReset) mode(flag string) (mode change.Mode, notes []string, err error) {
	switch flag {
	case "--to-earliest":
		return change.ToEarliest(), nil, nil
	case "--to-latest":
		return change.ToLatest(), nil, nil
	case "--to-current":
		return change.ToCurrent(), nil, nil
	case "--shift-by":
		return change.ShiftBy(int64(r.shift)), nil, nil
	case "--to-offset":
		return change.ToOffset(int64(r.offset)), nil, nil
	}
	now := r.app.Now()
	zone, err := when.Zone(r.zone)
	if err != nil {
		return mode, nil, err
	}
	var at time.Time
	if flag == "--to-datetime" {
		at, err = when.Parse(r.datetime, now, zone)
	} else {
		var ago time.Duration
		ago, err = when.Duration(r.duration)
		at = now.Add(-ago)
	}
	at = at.Truncate(time.Millisecond)
	return change.ToTime(at), []string{describeInstant(at, now, zone)}, err
}

// describeInstant lets the user catch a time that was read in the wrong zone.
func describeInstant(at, now time.Time, zone *time.Location) string {
	const layout = "2006-01-02T15:04:05.999"
	readings := at.UTC().Format(layout+"Z07:00") + " in UTC, " + at.In(now.Location()).Format(layout+"-07:00") + " in local time"
	if zone != time.UTC && zone != time.Local {
		readings += ", " + at.In(zone).Format(layout+"-07:00") + " in " + zone.String()
	}
	if at.After(now) {
		return "The time is " + readings + ". That is in the future."
	}
	return "The time is " + readings + ": " + text.Duration(now.Sub(at).Truncate(time.Second)) + " ago."
}
