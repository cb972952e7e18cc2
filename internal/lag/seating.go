package lag

import (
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

// seating is who has come and gone in one group.
type seating struct {
	known     bool
	seats     map[string]seat // by member id; replaced, never changed
	vacated   []seat
	changedAt time.Time // when a member last came or went

	times   []time.Time // of rebalances
	repeats run         // of those in which no member came or went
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

func (c *seating) clone() *seating {
	copied := *c
	copied.vacated, copied.times = slices.Clone(c.vacated), slices.Clone(c.times)
	return &copied
}

func (c *seating) count(at time.Time) {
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
func (c *seating) reseat(members []timeline.Member, at time.Time) {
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
func (c *seating) join(m timeline.Member, at time.Time) seat {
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
