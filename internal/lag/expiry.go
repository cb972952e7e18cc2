package lag

import (
	"regexp"
	"slices"
	"time"
)

// ExpiryClock is the moment from which the coordinator ages a commit.
type ExpiryClock int

// The clocks that Kafka's coordinator uses.
const (
	NeverExpires ExpiryClock = iota
	FromCommit
	FromEmptying
)

// ExpiryClocks returns, for each topic on which the group has a commit, how the
// coordinator ages it at present. Topics that never expire are left out.
func (g *GroupState) ExpiryClocks() map[string]ExpiryClock {
	clocks := map[string]ExpiryClock{}
	last := ""
	for _, p := range g.Positions {
		if p.Committed != NoCommit && p.Log.Topic != last {
			last = p.Log.Topic
			if clock := g.expiryClock(last); clock != NeverExpires {
				clocks[last] = clock
			}
		}
	}
	return clocks
}

func (g *GroupState) expiryClock(topic string) ExpiryClock {
	classic := g.Type == "classic"
	switch {
	case !g.ownersKnown(), g.Share():
		return NeverExpires
	case classic && g.ProtocolType == "":
		return FromCommit
	case classic && g.State == "Empty":
		return FromEmptying
	case classic && g.State != "Stable":
		return NeverExpires
	case slices.ContainsFunc(g.Members, func(m Member) bool { return m.subscribes(topic) }):
		return NeverExpires
	}
	return FromCommit
}

func (m Member) subscribes(topic string) bool {
	if slices.Contains(m.Topics, topic) {
		return true
	}
	if m.Pattern == "" {
		return false
	}
	// The coordinator uses RE2 as well, on the whole name.
	matched, err := regexp.MatchString("^(?:"+m.Pattern+")$", topic)
	return matched || err != nil
}

// expiry is when one commit may be forgotten.
type expiry struct {
	topic  string
	at     time.Time
	period time.Duration
	clock  ExpiryClock
	// estimated is set if the group's last sign of life stood in for a stored time.
	estimated bool
}

// expirySlack is how long Kafka may take to act on an expiry, with room to spare.
const expirySlack = time.Hour

// expiry returns the first expiry of the group's commits. Where the offsets topic does
// not tell it, the commits of a group with no members age from when it was last seen active.
func (j *evaluation) expiry() *expiry {
	if e := j.firstExpiry(time.Time{}); e != nil || j.ActiveAt.IsZero() || len(j.Members) > 0 {
		return e
	}
	if j.ReadAt.Sub(j.ActiveAt)-expirySlack > j.OffsetRetention {
		return nil // something keeps them alive, unseen
	}
	e := j.firstExpiry(j.ActiveAt)
	if e != nil {
		e.estimated = true
	}
	return e
}

// firstExpiry returns the earliest expiry of the group's commits. It is nil if
// none can expire, or if one that can is not known, as that may be the earliest.
// A guess that is not zero stands in for the times that were not read.
func (g *GroupState) firstExpiry(guess time.Time) *expiry {
	clocks := g.ExpiryClocks()
	var first *expiry
	for _, p := range g.Positions {
		clock := clocks[p.Log.Topic]
		if clock == NeverExpires || p.Committed == NoCommit {
			continue
		}
		e, known := g.expiryOf(p, clock, guess)
		if !known {
			return nil
		}
		if first == nil || e.at.Before(first.at) {
			first = new(e)
		}
	}
	return first
}

func (g *GroupState) expiryOf(p Position, clock ExpiryClock, guess time.Time) (e expiry, known bool) {
	e = expiry{topic: p.Log.Topic, period: g.OffsetRetention, clock: clock}
	switch {
	case p.Stored != nil && !p.Stored.ExpiresAt.IsZero():
		e.at, e.period, e.clock = p.Stored.ExpiresAt, p.Stored.ExpiresAt.Sub(p.Stored.At), FromCommit
		return e, e.at.Year() <= 9999
	case g.OffsetRetention == 0:
		return e, false
	case !guess.IsZero() && (clock == FromEmptying || p.Stored == nil):
		e.at = guess.Add(e.period)
	case clock == FromEmptying && g.Emptied == nil:
		return e, false
	case clock == FromEmptying && !g.Emptied.At.IsZero():
		e.at = g.Emptied.At.Add(e.period)
	case p.Stored != nil:
		e.at, e.clock = p.Stored.At.Add(e.period), FromCommit
	default:
		return e, false
	}
	return e, true
}

// ExpiryKnown reports whether enough was read to tell when, if ever, the
// group's commits expire.
func (g *GroupState) ExpiryKnown() bool {
	return g.firstExpiry(time.Time{}) != nil || len(g.ExpiryClocks()) == 0
}
