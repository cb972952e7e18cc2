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
	switch position := j.terms().Position; {
	case j.CommitsErr != nil:
		return "Its " + position + "s could not be read: " + sentence(j.CommitsErr.Error())
	case g.Verdict == Expiring:
		return j.expiryReason(e)
	case g.Verdict == Missing:
		return "It is required, and has no members and no " + position + "s."
	case g.Cause == RebalanceStorm:
		return "It keeps rebalancing: " + j.stormEvidence() + j.lateness(g) + "."
	case g.Verdict == Unknown && j.MembersErr != nil:
		return "Its members could not be read: " + sentence(j.MembersErr.Error())
	case len(g.Rows) == 0 && j.ProtocolType != "" && j.ProtocolType != cluster.ProtocolConsumer && !j.Share():
		return fmt.Sprintf("It is a %s group, with no offsets to judge.", j.ProtocolType)
	case len(g.Rows) == 0:
		return "It has no " + position + "s and no assigned partitions."
	case g.Verdict == OK:
		return j.healthReason(g)
	}
	worst := worstIndex(g.Rows)
	s := j.subject(worst, &g.Rows[worst])
	return sentence(j.evidence(&s) + j.causeEvidence(g, worst) + others(g))
}

func (j *evaluation) healthReason(g *Group) string {
	worst := g.Worst()
	switch {
	case g.caughtUp() && g.Lag != nil && *g.Lag > 0:
		return fmt.Sprintf("Nothing is unread: the lag of %s is only transaction markers, aborted or pending records, or compacted gaps.", text.Count(*g.Lag))
	case g.caughtUp():
		return "Nothing is unread."
	case worst.wait > j.MaxTimeLag && j.cadence > 0:
		return fmt.Sprintf("It %s about every %s, and no unread record has waited longer than %s.", j.terms().Commits, text.Duration(j.cadence), text.Duration(worst.wait))
	case g.TimeLag != nil && g.TimeLag.Duration() > j.allowance:
		return fmt.Sprintf("It is keeping up, though its unread records are dated up to %s ago: they were old when they were written.", text.Duration(g.TimeLag.Duration()))
	case g.TimeLag == nil || worst.wait > g.TimeLag.Duration()+time.Second || *g.TimeLag == 0 && g.Waited != nil:
		return fmt.Sprintf("No unread record was seen to wait longer than %s.", text.Duration(worst.wait))
	case !g.TimeLagExact:
		return fmt.Sprintf("No unread record is older than about %s.", text.Duration(g.TimeLag.Duration()))
	}
	return fmt.Sprintf("No unread record is older than %s.", text.Duration(g.TimeLag.Duration()))
}

func (j *evaluation) evidence(s *subject) string {
	p, r, say := s.Position, s.row, j.terms()
	where := fmt.Sprintf("%s:%d", r.Topic, r.Partition)
	switch r.Verdict {
	case DataLost:
		if j.Share() {
			return fmt.Sprintf("On %s the log now starts at %d, beyond what the group had acknowledged: at least %s went undelivered or unacknowledged",
				where, p.Log.Start, text.Plural(*r.Lost, "offset"))
		}
		return fmt.Sprintf("On %s the commit is %d but the log now starts at %d: %s went unread",
			where, p.Committed, p.Log.Start, text.Plural(*r.Lost, "offset"))
	case AtRisk:
		if r.Cause == RetentionBySize {
			return fmt.Sprintf("The backlog of %s on %s fills about %.0f%% of retention.bytes, so by estimate retention may delete unread records %s",
				text.Plural(p.Log.HighWatermark-p.Next(), "offset"), where, 100*r.filled, j.whenFull(p, r))
		}
		if r.Cause == Tombstones {
			return fmt.Sprintf("Compaction may remove tombstones that the group has not read on %s %s, as delete.retention.ms keeps them for %s; it would then miss those deletes, and %s",
				where, Deadline(r.LossAt.Sub(j.ReadAt)), text.Duration(p.Log.TombstoneRetention), j.progress(s))
		}
		return fmt.Sprintf("Retention (%s) may delete the oldest unread record of %s %s; it is %s old, and %s",
			text.Duration(p.Log.Retention), where, Deadline(r.LossAt.Sub(j.ReadAt)), age(r), j.progress(s))
	case PastEnd:
		return fmt.Sprintf("On %s the %s is %d but the log ends at %d, so a consumer will fall back on %s or pass over new records",
			where, say.Position, p.Committed, p.Log.HighWatermark, say.Reset)
	case Blocked:
		return fmt.Sprintf("A transaction that opened at offset %d of %s has held back %s for %s", p.Log.LastStable, where,
			text.Plural(p.Log.HighWatermark-max(p.Next(), p.Log.LastStable), "offset"), text.Duration(s.wait))
	case Uncommitted:
		return fmt.Sprintf("The group has no %s on %s, which holds %s, so %s decides where it starts", say.Position, where, unread(r), say.Reset)
	case Unknown:
		return fmt.Sprintf("Partition %s could not be judged: %s", where, strings.TrimSuffix(*r.Error, "."))
	}
	switch {
	case r.Cause == NeverCommits:
		return fmt.Sprintf("Records arrive on %s, which holds %s, and its owner, %s, has never %s there", where, unread(r), p.Owner.label(), say.Committed)
	case r.Unread == nil || *r.Unread == 0:
		return fmt.Sprintf("On %s the oldest unread record has waited %s, and %s", where, s.waitText(), j.progress(s))
	}
	return fmt.Sprintf("On %s the oldest of %s has waited %s, and %s", where, unread(r), s.waitText(), j.progress(s))
}

func (s *subject) waitText() string {
	switch wait := text.Duration(s.wait); {
	case s.stamped && s.Backlog.Later.IsZero():
		return age(s.row)
	case !s.watch.dated():
		return "at least " + wait
	default:
		return wait
	}
}

func (j *evaluation) whenFull(p *Position, r *Row) string {
	if wait, known := j.untilFull(p, r); known {
		return Deadline(wait)
	}
	return "if more is produced"
}

// progress says who reads a partition, and how its commit moved.
func (j *evaluation) progress(s *subject) string {
	w, say := s.watch, j.terms()
	stood := min(w.still.duration(), j.watched)
	tenure, looping := j.crashLoop(s)
	switch {
	case j.moving(w):
		return movement(w.trend, say.Position)
	case j.workOf(s.Owner).busy:
		work := j.workOf(s.Owner)
		return fmt.Sprintf("its owner, %s, is busy with the backlog of another partition, and reads %.1f offsets a second while %.1f arrive", s.Owner.label(), work.outflow, work.inflow)
	case looping && j.stormReaches(s):
		return fmt.Sprintf("the %s has stayed at %d while %s", say.Position, s.Committed, j.stormEvidence())
	case looping:
		return fmt.Sprintf("%d owners in turn, one about every %s, have left the %s at %d%s", w.owners, text.Duration(tenure), say.Position, s.Committed, latest(s.Owner))
	case j.rebalancing():
		return fmt.Sprintf("the group is held in a rebalance (%s)", j.State)
	case s.Owner != nil && j.ownerHadItsChance(w):
		return fmt.Sprintf("its owner, %s, left the %s at %d for the %s watched", s.Owner.label(), say.Position, s.Committed, text.Duration(min(stood, w.owned.duration())))
	case s.Owner != nil && j.watched > 0:
		return fmt.Sprintf("its owner, %s, has not yet had time to %s", s.Owner.label(), say.Commit)
	case s.Owner != nil:
		return fmt.Sprintf("its owner, %s, was not watched for progress", s.Owner.label())
	case j.mayBeBetweenCheckpoints(s):
		return "its consumers assign their own partitions, and have not yet shown how often they commit"
	case j.cadence > j.MaxTimeLag/2 && w.still.duration() > missedTwo(j.cadence):
		return fmt.Sprintf("%s; it used to %s about every %s, and has not for %s", j.whyUnowned(), say.Commit, text.Duration(j.cadence), text.Duration(w.still.duration()))
	case j.Window > 0 && stood >= j.windowAge():
		return fmt.Sprintf("%s; the %s did not move in %s", j.whyUnowned(), say.Position, text.Duration(stood))
	}
	return j.whyUnowned()
}

func movement(t *trend, position string) string {
	if t == nil || t.motion().moved == 0 {
		return "the " + position + " is moving"
	}
	m := t.motion()
	over := text.Duration(m.over)
	switch {
	case m.moved < 0:
		return fmt.Sprintf("the %s went back by %s in %s", position, text.Count(-m.moved), over)
	case m.grew > 0 && t.growing():
		return fmt.Sprintf("in %s the %s advanced by %s but the backlog grew by %s", over, position, text.Count(m.moved), text.Count(m.grew))
	case m.grew < 0:
		return fmt.Sprintf("in %s the backlog shrank by %s", over, text.Count(-m.grew))
	}
	return fmt.Sprintf("in %s the %s moved but the backlog did not shrink", over, position)
}

func latest(owner *Member) string {
	if owner == nil {
		return ""
	}
	return "; the latest is " + owner.label()
}

func (j *evaluation) stormEvidence() string {
	s := j.rebalances.Storm
	if s.Host == "" {
		return fmt.Sprintf("it has done so %d times, about every %s, and no member was seen to leave", s.Times, text.Duration(s.Period))
	}
	who := Member{ClientID: s.ClientID, Host: s.Host}
	return fmt.Sprintf("%s has left and joined again %d times, about every %s", who.label(), s.Times, text.Duration(s.Period))
}

// lateness adds what a storm costs.
func (j *evaluation) lateness(g *Group) string {
	if r := g.Worst(); r != nil && r.Verdict >= Behind {
		return fmt.Sprintf("; records on %s:%d have waited %s", r.Topic, r.Partition, text.Duration(r.wait))
	}
	return ""
}

// causeEvidence says what the rest of the group shows about its worst row.
func (j *evaluation) causeEvidence(g *Group, worst int) string {
	var s string
	switch g.Cause {
	case PoisonRecord:
		s = "; that member goes on committing its other partitions"
	case OwnerHangs:
		s = "; that member commits on none of its partitions"
	case HotPartition:
		s = "; it is a hot partition, which gets all of its topic's records"
		if share := j.shareOfOthers(g, worst); share < 1000 {
			s = fmt.Sprintf("; it is a hot partition, which gets %.0f times the records of the others", share)
		}
	case SlowMember:
		s = fmt.Sprintf("; only its owner, %s, is slow", j.Positions[worst].Owner.label())
	case TooFewConsumers:
		s = fmt.Sprintf("; there are too few consumers: %s for %s", text.Plural(len(g.Members), "member"), text.Plural(len(g.Rows), "partition"))
	}
	if idle := g.IdleMembers(); idle > 0 && g.Verdict == FallingBehind {
		s += fmt.Sprintf("; %d of its %d members %s idle, with no partition", idle, len(g.Members), map[bool]string{true: "is", false: "are"}[idle == 1])
	}
	return s
}

func (j *evaluation) whyUnowned() string {
	switch {
	case !j.ownersKnown:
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
