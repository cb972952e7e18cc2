package lag

import (
	"hash/fnv"
	"slices"
	"time"

	"example.com/tidemark/internal/timeline"
)

// Rebalances is how often a group's members have changed, or been assigned anew.
type Rebalances struct {
	// Total counts those seen since watching began, and Recent those within RebalanceSpan.
	Total  int64
	Recent int
	// Last is zero if none is known.
	Last time.Time
	// Storm is nil unless it rebalances again and again.
	Storm *Storm
}

// Storm is a run of rebalances that keep coming.
type Storm struct {
	// Times is how often it has come round, about once in each Period, and last at Last.
	Times  int
	Period time.Duration
	Last   time.Time
	// ClientID and Host name the member that keeps leaving and joining. They are empty if none was seen to.
	ClientID, Host string
}

// churn follows a group's rebalances. Readings show them soon, but miss what happens between two.
// The group's history misses nothing, but is read seldom, and only its end. So what readings
// have shown is taken back whenever a history tells of the same time in as much detail.
type churn struct {
	seating
	// replayedUntil is the time of the last record of history that was taken or passed over.
	replayedUntil time.Time
	// unwatched is the seating before readings changed it, which they have done watchedChanges
	// times since. It is nil if they have not.
	unwatched      *seating
	watchedChanges int
	// stirredAt is when the storm last seemed to come round, with no member seen to.
	stirredAt time.Time

	// These are as the last rebalance left them.
	roster, assignment uint64
	epoch              int32
	unsettled          bool

	total int64
}

// rebalancing reports whether the group is between two assignments.
func (g *GroupState) rebalancing() bool {
	switch g.State {
	case "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling":
		return true
	}
	return false
}

// Roster lists its members as a history does.
func (g *GroupState) Roster() []timeline.Member {
	roster := make([]timeline.Member, len(g.Members))
	for i, m := range g.Members {
		roster[i] = timeline.Member{ID: m.ID, ClientID: m.ClientID, Host: m.Host}
	}
	return roster
}

// observe takes a reading. Its history comes last, as it was read after its members.
func (c *churn) observe(g *GroupState) {
	first := !c.known
	if g.MembersErr == nil {
		c.watch(g)
	}
	switch {
	case g.Recent != nil && first && len(g.Recent.turnovers) > 0:
		c.unwatched = new(seating)
		c.replay(g.Recent)
	case g.Recent != nil:
		c.replay(g.Recent)
	case first && c.known:
		c.replayedUntil = g.ReadAt
	}
}

func (c *churn) watch(g *GroupState) {
	roster, assignment := fingerprints(g.Members)
	steps := max(g.Epoch-c.epoch, 0)
	reseated := len(g.Members) != len(c.seats) || slices.ContainsFunc(g.Members, func(m Member) bool { _, ok := c.seats[m.ID]; return !ok })
	rebalanced := !g.rebalancing() && c.roster != 0 && (c.unsettled || steps > 0 || roster != c.roster || assignment != c.assignment)
	if c.known && (reseated || rebalanced) {
		c.beforeWatchedChange(reseated || steps > 0 && !c.unsettled)
	}
	if reseated || !c.known {
		c.reseat(g.Roster(), g.ReadAt)
	}
	if c.unsettled = g.rebalancing(); c.unsettled {
		return
	}
	if rebalanced {
		c.total += int64(max(steps, 1))
		c.count(g.ReadAt)
	}
	// A KIP-848 member keeps its id, so only the epoch shows that it left and came back between two readings.
	if steps > 1 && roster == c.roster && c.storming(g.ReadAt, closeWatch) {
		c.stirredAt = g.ReadAt
	}
	c.roster, c.assignment, c.epoch = roster, assignment, g.Epoch
}

// beforeWatchedChange keeps the way back. A change counts only if it has a record of its own in a history,
// which the end of a rebalance that was seen to begin has not.
func (c *churn) beforeWatchedChange(recorded bool) {
	if c.unwatched == nil {
		c.unwatched = c.clone()
	}
	if recorded {
		c.watchedChanges++
	}
}

// replay takes the rebalances of a history that are new, unless readings have shown more.
func (c *churn) replay(r *Recent) {
	isNew := func(t turnover) bool { return t.at.After(c.replayedUntil) }
	if from := slices.IndexFunc(r.turnovers, isNew); from >= 0 && len(r.turnovers)-from >= c.watchedChanges {
		if c.unwatched != nil {
			c.seating = *c.unwatched
		}
		for at, members := range r.rosters(from) {
			wasEmpty := len(c.seats) == 0
			if c.reseat(members, at); !wasEmpty || len(members) > 0 {
				c.count(at)
			}
		}
	}
	if c.unwatched, c.watchedChanges = nil, 0; r.until.After(c.replayedUntil) {
		c.replayedUntil = r.until
	}
}

// storming reports whether a storm goes on. It is over once it has missed two turns, and been calm for a while.
func (c *churn) storming(now time.Time, calm time.Duration) bool {
	return c.storm != nil && min(now.Sub(c.storm.Last), now.Sub(c.stirredAt)) <= max(missedTwo(c.storm.Period), calm)
}

func (c *churn) report(now time.Time, calm time.Duration) Rebalances {
	r := Rebalances{Total: c.total}
	for _, t := range c.times {
		if r.Last = t; now.Sub(t) <= RebalanceSpan {
			r.Recent++
		}
	}
	if c.storming(now, calm) {
		r.Storm = c.storm
	}
	return r
}

func hashOf(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

// fingerprints hash who the members are, and what they own, in any order. The roster's is never zero.
func fingerprints(members []Member) (roster, assignment uint64) {
	for _, m := range members {
		id := hashOf(m.ID)
		roster += id
		for _, a := range m.Assignment {
			topic := hashOf(a.Topic)
			for _, p := range a.Partitions {
				assignment += (id | 1) * (topic + uint64(p))
			}
		}
	}
	return roster | 1, assignment
}
