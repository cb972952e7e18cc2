package lag

import (
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"example.com/tidemark/internal/timeline"
)

const (
	// shortLife is a little over the default max.poll.interval.ms. A member that stays longer has settled in.
	shortLife = 7 * time.Minute
	// stormReturns short lives in a row are a storm. A deploy makes one, and its rollback a second.
	stormReturns = 3
	// stormRepeats is the same for rebalances in which no member was seen to come or go.
	stormRepeats = 4
	// aftermath is how long the rebalances that follow a change of members are put down to it.
	// A group that stays empty for longer is a job that runs now and then.
	aftermath = 30 * time.Second
	// RebalanceSpan is how far back Rebalances.Recent counts.
	RebalanceSpan = 15 * time.Minute
	// mostChurn bounds the rebalances and the departed members that are remembered.
	mostChurn = 256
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

// churn follows who comes and goes in one group.
type churn struct {
	known     bool
	seats     map[string]seat // by member id
	vacated   []seat
	changedAt time.Time // when a member last came or went

	// These are as the last rebalance left them.
	roster, assignment uint64
	epoch              int32
	unsettled          bool

	total   int64
	times   []time.Time
	repeats run
	storm   *Storm
}

// seat is a member, and the short-lived ones on its host that it follows.
type seat struct {
	clientID, host string
	at             time.Time // when it joined, or in vacated when it left; zero if that was not seen
	emptied        bool      // the group has been empty since it left
	returns        run
}

// run counts something that happens again and again.
type run struct {
	times       int
	first, last time.Time
}

func (r run) next(at time.Time) run {
	if r.times == 0 {
		r.first = at
	}
	return run{r.times + 1, r.first, at}
}

func (r run) storm(clientID, host string) *Storm {
	return &Storm{Times: r.times, Period: r.last.Sub(r.first) / time.Duration(r.times-1), Last: r.last, ClientID: clientID, Host: host}
}

// rebalancing reports whether the group is between two assignments.
func (g *GroupState) rebalancing() bool {
	switch g.State {
	case "PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling":
		return true
	}
	return false
}

func (c *churn) observe(g *GroupState) {
	if g.MembersErr != nil {
		return
	}
	roster, assignment := fingerprints(g.Members)
	if !c.known || len(g.Members) != len(c.seats) || slices.ContainsFunc(g.Members, func(m Member) bool { _, ok := c.seats[m.ID]; return !ok }) {
		members := make([]timeline.Member, len(g.Members))
		for i, m := range g.Members {
			members[i] = timeline.Member{ID: m.ID, ClientID: m.ClientID, Host: m.Host}
		}
		c.reseat(members, g.ReadAt)
	}
	if g.rebalancing() {
		c.unsettled = true
		return
	}
	steps := max(g.Epoch-c.epoch, 0)
	if c.roster != 0 && (c.unsettled || steps > 0 || roster != c.roster || assignment != c.assignment) {
		c.total += int64(max(steps, 1))
		c.count(g.ReadAt)
	}
	c.roster, c.assignment, c.epoch, c.unsettled = roster, assignment, g.Epoch, false
}

// replay takes a rebalance from the group's history.
func (c *churn) replay(r *timeline.Record) {
	wasEmpty := len(c.seats) == 0
	if c.reseat(r.Members, r.At); !wasEmpty || len(r.Members) > 0 {
		c.count(r.At)
	}
}

// adopt takes over what a history shows, which misses nothing between two readings.
func (c *churn) adopt(told *churn) {
	if n := len(told.times); n == 0 || len(c.times) > 0 && told.times[n-1].Before(c.times[len(c.times)-1].Add(-aftermath)) {
		return
	}
	storm, repeats, before := c.storm, c.repeats, slices.AppendSeq(slices.Clone(c.vacated), maps.Values(c.seats))
	c.known, c.seats, c.vacated, c.changedAt, c.times, c.repeats, c.storm = true, told.seats, told.vacated, told.changedAt, told.times, told.repeats, told.storm
	// The history may be too short to show a storm, so it must not cut short what was counted before.
	if c.storm == nil || storm != nil && storm.Last.After(c.storm.Last) {
		c.storm = storm
	}
	if repeats.times > c.repeats.times {
		c.repeats = repeats
	}
	before = slices.DeleteFunc(before, func(s seat) bool { return s.returns.times == 0 })
	for i, s := range c.vacated {
		c.vacated[i].returns = s.longestRun(before)
	}
	for id, s := range c.seats {
		own := s.returns
		if s.returns = s.longestRun(before); s.returns != own && s.at.After(s.returns.last) {
			s.returns = s.returns.next(s.at) // only the history saw it come back
		}
		if c.seats[id] = s; s.returns.times >= stormReturns && (c.storm == nil || s.returns.last.After(c.storm.Last)) {
			c.storm = s.returns.storm(s.clientID, s.host)
		}
	}
}

// longestRun is the seat's own run of returns, or a longer one of the same client that leads up to it.
func (s seat) longestRun(earlier []seat) run {
	longest := s.returns
	for _, e := range earlier {
		if e.clientID == s.clientID && e.host == s.host && e.returns.times > longest.times && s.at.Sub(e.returns.last) <= shortLife {
			longest = e.returns
		}
	}
	return longest
}

func (c *churn) count(at time.Time) {
	c.times = slices.DeleteFunc(c.times, func(t time.Time) bool { return at.Sub(t) > RebalanceSpan })
	c.times = append(c.times[max(len(c.times)+1-mostChurn, 0):], at)
	if at.Sub(c.changedAt) <= aftermath {
		return
	}
	if at.Sub(c.repeats.last) > shortLife {
		c.repeats = run{}
	}
	if c.repeats = c.repeats.next(at); c.repeats.times >= stormRepeats {
		var named Storm
		if c.storm != nil && at.Sub(c.storm.Last) <= shortLife {
			named = *c.storm
		}
		c.storm = c.repeats.storm(named.ClientID, named.Host)
	}
}

// reseat notes who has left and who has joined.
func (c *churn) reseat(members []timeline.Member, at time.Time) {
	seats := make(map[string]seat, len(members))
	for _, m := range members {
		if s, stays := c.seats[m.ID]; stays {
			seats[m.ID] = s
		} else if !c.known {
			seats[m.ID] = seat{clientID: m.ClientID, host: m.Host}
		}
	}
	c.vacated = slices.DeleteFunc(c.vacated, func(s seat) bool { return at.Sub(s.at) > shortLife || s.emptied && at.Sub(s.at) > aftermath })
	for id, s := range c.seats {
		if _, stays := seats[id]; !stays {
			if at.Sub(s.at) > shortLife {
				s.returns = run{}
			}
			s.at, c.changedAt = at, at
			c.vacated = append(c.vacated[max(len(c.vacated)+1-mostChurn, 0):], s)
		}
	}
	for _, m := range members {
		if _, stays := seats[m.ID]; !stays {
			seats[m.ID], c.changedAt = c.join(m, at), at
		}
	}
	for i := range c.vacated {
		c.vacated[i].emptied = c.vacated[i].emptied || len(members) == 0
	}
	c.seats, c.known = seats, true
}

// join seats a new member in the place of one that left its host. Client ids
// may be made up at each start, so they only choose among those.
func (c *churn) join(m timeline.Member, at time.Time) seat {
	s, best, rank := seat{clientID: m.ClientID, host: m.Host, at: at}, -1, -1
	for i, left := range c.vacated {
		fit := left.returns.times
		if left.clientID == m.ClientID {
			fit += 1 << 30
		}
		if left.host == m.Host && fit > rank {
			best, rank = i, fit
		}
	}
	if best >= 0 {
		s.returns = c.vacated[best].returns.next(at)
		c.vacated = slices.Delete(c.vacated, best, best+1)
	}
	if s.returns.times >= stormReturns {
		c.storm = s.returns.storm(m.ClientID, m.Host)
	}
	return s
}

// report says how things stand. A storm is over once it has missed two turns, and been calm for a while.
func (c *churn) report(now time.Time, calm time.Duration) Rebalances {
	r := Rebalances{Total: c.total}
	for _, t := range c.times {
		if r.Last = t; now.Sub(t) <= RebalanceSpan {
			r.Recent++
		}
	}
	if s := c.storm; s != nil && now.Sub(s.Last) <= max(missedTwo(s.Period), calm) {
		r.Storm = s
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
