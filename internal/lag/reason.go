package lag

import (
	"fmt"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// reason gives the evidence for a group's verdict, in one sentence.
func (j *evaluation) reason(g *Group, e *expiry) string {
	switch {
	case j.CommitsErr != nil:
		return "Its commits could not be read: " + sentence(j.CommitsErr.Error())
	case g.Verdict == Expiring:
		return j.expiryReason(e)
	case g.Verdict == Unknown && j.MembersErr != nil:
		return "Its members could not be read: " + sentence(j.MembersErr.Error())
	case j.Type == cluster.TypeShare:
		return "It is a share group, whose offsets are not read."
	case len(g.Rows) == 0 && j.ProtocolType != "" && j.ProtocolType != "consumer":
		return fmt.Sprintf("It is a %s group, with no offsets to judge.", j.ProtocolType)
	case len(g.Rows) == 0:
		return "It has no commits and no assigned partitions."
	case g.Verdict == OK && g.caughtUp() && g.Lag != nil && *g.Lag > 0:
		return fmt.Sprintf("Nothing is unread: the lag of %s is only transaction markers, aborted or pending records, or compacted gaps.", text.Count(*g.Lag))
	case g.Verdict == OK && g.caughtUp():
		return "Nothing is unread."
	case g.Verdict == OK:
		return fmt.Sprintf("No unread record is older than %s.", age(g.Worst()))
	}
	worst := worstIndex(g.Rows)
	return sentence(j.evidence(&j.Positions[worst], &g.Rows[worst]) + others(g))
}

func (j *evaluation) evidence(p *Position, r *Row) string {
	where := fmt.Sprintf("%s:%d", r.Topic, r.Partition)
	switch r.Verdict {
	case DataLost:
		return fmt.Sprintf("On %s the commit is %d but the log now starts at %d: %s went unread",
			where, p.Committed, p.Log.Start, text.Plural(*r.Lost, "offset"))
	case AtRisk:
		if r.Cause == RetentionBySize {
			return fmt.Sprintf("The backlog of %s on %s fills about %.0f%% of retention.bytes, so by estimate retention may delete unread records %s",
				text.Plural(p.Log.HighWatermark-p.Next(), "offset"), where, 100*r.filled, j.whenFull(p, r))
		}
		return fmt.Sprintf("Retention (%s) may delete the oldest unread record of %s %s; it is %s old, and %s",
			text.Duration(p.Log.Retention), where, Deadline(r.LossAt.Sub(j.ReadAt)), age(r), j.progress(p))
	case PastEnd:
		return fmt.Sprintf("On %s the commit is %d but the log ends at %d, so a consumer will fall back on auto.offset.reset or pass over new records",
			where, p.Committed, p.Log.HighWatermark)
	case Blocked:
		return fmt.Sprintf("A transaction that opened at offset %d of %s has held back %s for %s", p.Log.LastStable, where,
			text.Plural(p.Log.HighWatermark-max(p.Next(), p.Log.LastStable), "offset"), text.Duration(j.ReadAt.Sub(p.Log.HeldSince)))
	case Uncommitted:
		return fmt.Sprintf("The group has no commit on %s, which holds %s, so auto.offset.reset decides where it starts", where, unread(r))
	case Unknown:
		return fmt.Sprintf("Partition %s could not be judged: %s", where, strings.TrimSuffix(*r.Error, "."))
	}
	if r.Unread == nil {
		return fmt.Sprintf("On %s the oldest unread record has waited %s, and %s", where, age(r), j.progress(p))
	}
	return fmt.Sprintf("On %s the oldest of %s has waited %s, and %s", where, unread(r), age(r), j.progress(p))
}

func (j *evaluation) whenFull(p *Position, r *Row) string {
	if wait, known := j.untilFull(p, r); known {
		return Deadline(wait)
	}
	return "if more is produced"
}

// progress says who reads a partition, and how its commit moved.
func (j *evaluation) progress(p *Position) string {
	m := j.motion(p)
	window := text.Duration(m.window)
	switch {
	case m.moved < 0:
		return fmt.Sprintf("the commit went back by %s in %s", text.Count(-m.moved), window)
	case m.moved > 0 && m.grew > 0:
		return fmt.Sprintf("in %s the commit advanced by %s but the backlog grew by %s", window, text.Count(m.moved), text.Count(m.grew))
	case m.moved > 0 && m.grew < 0:
		return fmt.Sprintf("in %s the backlog shrank by %s", window, text.Count(-m.grew))
	case m.moved > 0:
		return fmt.Sprintf("in %s the commit moved but the backlog did not shrink", window)
	case p.Owner != nil && m.window > 0:
		return fmt.Sprintf("its owner, %s, left the commit at %d for the %s watched", p.Owner.label(), p.Committed, window)
	case p.Owner != nil:
		return fmt.Sprintf("its owner, %s, was not watched for progress", p.Owner.label())
	case m.window > 0:
		return fmt.Sprintf("%s; the commit did not move in %s", j.whyUnowned(), window)
	}
	return j.whyUnowned()
}

func (j *evaluation) whyUnowned() string {
	switch {
	case !j.ownersKnown():
		return "it is not known whether a member owns it"
	case len(j.Members) == 0:
		return "the group has no members"
	case j.State != "Stable":
		return fmt.Sprintf("no member owns it while the group is in %s", j.State)
	}
	return "no member owns it"
}

func (m *Member) label() string { return m.ClientID + " at " + strings.TrimPrefix(m.Host, "/") }

// others counts the rows that the evidence leaves out.
func others(g *Group) string {
	alike, unreadable := -1, 0
	for i := range g.Rows {
		if g.Rows[i].Verdict == g.Verdict {
			alike++
		} else if g.Rows[i].Error != nil {
			unreadable++
		}
	}
	s := ""
	if alike > 0 {
		s += fmt.Sprintf("; likewise on %s", text.Plural(alike, "more partition"))
	}
	if unreadable > 0 {
		s += fmt.Sprintf("; %s could not be judged", text.Plural(unreadable, "partition"))
	}
	return s
}

func (j *evaluation) expiryReason(e *expiry) string {
	since := "they were made"
	if e.clock == FromEmptying {
		since = "the last member left"
	}
	if e.estimated {
		since += " (an estimate, from when the group was last seen active)"
	}
	return fmt.Sprintf("The broker may forget the commits on %s %s, as it keeps them for %s after %s.",
		e.topic, Deadline(e.at.Sub(j.ReadAt)), text.Duration(e.period), since)
}

// Deadline words the time that is left until something may happen.
func Deadline(left time.Duration) string {
	if left < time.Second {
		return "at any moment"
	}
	return "in " + text.Duration(left)
}

func age(r *Row) string {
	if !r.TimeLagExact {
		return "about " + text.Duration(r.TimeLag.Duration())
	}
	return text.Duration(r.TimeLag.Duration())
}

func unread(r *Row) string {
	switch {
	case r.Unread == nil:
		return "records"
	case r.UnreadExact:
		return text.Plural(*r.Unread, "unread record")
	}
	return "up to " + text.Plural(*r.Unread, "unread record")
}

func sentence(s string) string { return strings.TrimSuffix(s, ".") + "." }
