package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/when"
)

const rangeHelp = `A range includes its start and excludes its end, which is fixed when the command
starts. An offset is one number for every partition, or one for each as in
0=120,1=87. A time is written as "2026-03-01 09:00", "yesterday 09:00" or "2h",
in UTC unless it, or --timezone, says otherwise.`

// rangeFlags are the flags that pick part of a topic.
type rangeFlags struct {
	cmd                       *cobra.Command
	from, until               cluster.Edge
	fromTime, untilTime, zone string
}

func addRangeFlags(cmd *cobra.Command) *rangeFlags {
	r := &rangeFlags{cmd: cmd}
	f := cmd.Flags()
	f.Func("from-offset", "start at this `offset`", func(s string) error { return parseOffsets(s, &r.from) })
	f.Func("until-offset", "end before this `offset`", func(s string) error { return parseOffsets(s, &r.until) })
	f.StringVar(&r.fromTime, "from-time", "", "start at the first record at or after this `time`")
	f.StringVar(&r.untilTime, "until-time", "", "end before the first record at or after this `time`")
	f.StringVar(&r.zone, "timezone", "", "`zone` of a time that names none: local, +05:30,\nEurope/Berlin (default UTC)")
	return r
}

func parseOffsets(arg string, edge *cluster.Edge) error {
	malformed := errors.New("want an offset that is not negative, or one for each partition as in 0=120,1=87")
	if !strings.Contains(arg, "=") {
		offset, err := strconv.ParseUint(arg, 10, 63)
		if *edge = (cluster.Edge{Offset: new(int64(offset))}); err != nil {
			return malformed
		}
		return nil
	}
	*edge = cluster.Edge{Offsets: map[int32]int64{}}
	for pair := range strings.SplitSeq(arg, ",") {
		left, right, _ := strings.Cut(strings.TrimSpace(pair), "=")
		partition, err := strconv.ParseUint(left, 10, 31)
		offset, err2 := strconv.ParseUint(right, 10, 63)
		if _, repeated := edge.Offsets[int32(partition)]; err != nil || err2 != nil || repeated {
			return malformed
		}
		edge.Offsets[int32(partition)] = int64(offset)
	}
	return nil
}

// selection reads the argument TOPIC[:P,Q] and the flags.
func (r *rangeFlags) selection(arg string, now time.Time) (cluster.Selection, error) {
	scope, err := parseScope([]string{arg})
	if err != nil {
		return cluster.Selection{}, usageErrorf("want a topic, or some of its partitions as in orders:0,1; got %q", arg)
	}
	s := cluster.Selection{From: r.from, Until: r.until}
	s.Topic, _, _ = strings.Cut(arg, ":")
	for _, p := range scope.Partitions {
		s.Partitions = append(s.Partitions, p.ID)
	}
	if s.From.Time, err = r.instant("from", r.fromTime, now); err != nil {
		return s, err
	}
	if s.Until.Time, err = r.instant("until", r.untilTime, now); err != nil {
		return s, err
	}
	if s.Backwards() {
		return s, usageErrorf("the range ends before it starts")
	}
	return s, nil
}

func (r *rangeFlags) instant(edge, value string, now time.Time) (time.Time, error) {
	changed := r.cmd.Flags().Changed
	zone, err := when.Zone(r.zone)
	switch {
	case err != nil:
		return time.Time{}, usageErrorf("--timezone: %w", err)
	case !changed(edge + "-time"):
		return time.Time{}, nil
	case changed(edge + "-offset"):
		return time.Time{}, usageErrorf("give --%s-offset or --%[1]s-time, not both", edge)
	}
	at, err := when.Parse(value, now, zone)
	if err != nil {
		return at, usageErrorf("--%s-time: %w", edge, err)
	}
	return at, nil
}

// timesAsRead lets the user catch a time that was read in the wrong zone.
func timesAsRead(s cluster.Selection) (notes []string) {
	if !s.From.Time.IsZero() {
		notes = append(notes, "The range starts at "+s.From.Time.UTC().Format(time.RFC3339)+".")
	}
	if !s.Until.Time.IsZero() {
		notes = append(notes, "The range ends at "+s.Until.Time.UTC().Format(time.RFC3339)+".")
	}
	return notes
}
