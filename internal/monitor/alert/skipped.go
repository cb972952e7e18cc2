package alert

import (
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	skippedAlert = "records_skipped"

	// skipFires is how long the alert lasts after the latest skip.
	skipFires = time.Hour
	// retellAfter is the least time between two notices of one group's skips.
	retellAfter = 10 * time.Minute
)

// skippedNotice tells of a group's recent skips, if it has any. A loss is left to the
// data_lost alert, on a route that sends those.
func (r *route) skippedNotice(g *monitor.Group, now time.Time) (n notice, found bool) {
	n = notice{Alert: skippedAlert, Group: new(g.Name), Severity: warning, Summary: "Group " + text.Safe(g.Name) + " may have skipped records"}
	var reasons []string
	for _, skip := range g.Skips {
		if skip.RaisedAt.IsZero() || skip.TakenBack || now.Sub(skip.RaisedAt).Abs() > skipFires ||
			skip.Kind == timeline.Lost && slices.Contains(r.verdicts, lag.DataLost) {
			continue
		}
		if skip.Kind != timeline.MaybeLost && skip.Kind != timeline.MaybeSkipped {
			n.Severity, n.Summary = critical, "Group "+text.Safe(g.Name)+" has skipped records"
		}
		if skip.RaisedAt.After(n.newest) {
			n.newest = skip.RaisedAt
		}
		reasons = append(reasons, skip.Text+r.wayBack("To plan taking it back", g.Name, skip.Partitions, skip.AsOf))
	}
	n.Reason = strings.Join(reasons[max(len(reasons)-3, 0):], " ")
	return n, len(reasons) > 0
}

// wayBack is a sentence with the command that puts a group back, or empty if none is known.
func (r *route) wayBack(purpose, group string, ranges []timeline.Range, asOf *time.Time) string {
	if asOf == nil || r.takeBack == nil {
		return ""
	}
	return " " + purpose + ": `" + r.takeBack(timeline.Event{Group: group, Partitions: ranges, AsOf: asOf}) + "`"
}

// retell sends a firing alert again, for skips that it has not told of. The first certain one
// does not wait, as the warning before it may have paged nobody.
func (m *machine) retell(i *incident, n notice, now time.Time) {
	confirms := n.Severity == critical && i.Notice.Severity != critical
	if !confirms && (!n.newest.After(i.ToldAt) || now.Sub(i.ToldAt) < retellAfter) {
		return
	}
	if confirms {
		i.Notice.Severity = critical
	}
	i.Notice.Summary, i.Notice.Reason, i.ToldAt = n.Summary, n.Reason, now
	told := i.Notice
	told.Confirms = confirms
	m.post(told)
}

func skippedOutcome(g *monitor.Group) string {
	raised := slices.DeleteFunc(slices.Clone(g.Skips), func(s history.Skip) bool { return s.RaisedAt.IsZero() })
	if len(raised) > 0 && !slices.ContainsFunc(raised, func(s history.Skip) bool { return !s.TakenBack }) {
		return "The group has been put back where it was."
	}
	return "Nothing more was skipped for an hour. What was skipped has not been read."
}

// endedBySkip words the end of a trouble that went away as the group passed over records,
// or is empty if it passed over none since the trouble began.
func endedBySkip(g *monitor.Group, began time.Time) string {
	for _, skip := range slices.Backward(g.Skips) {
		switch {
		case skip.At.Before(began) || skip.TakenBack:
		case skip.InDoubt || skip.Kind == timeline.MaybeLost || skip.Kind == timeline.MaybeSkipped:
			return "The trouble is over, but perhaps only because records were skipped. " + skip.Text
		default:
			return "The trouble is over, but records were skipped, and not read. " + skip.Text
		}
	}
	return ""
}
