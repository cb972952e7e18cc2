package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// gathering is the delay before the first generation of a group that was empty.
// It is renewed while members keep arriving, up to the rebalance timeout.
type gathering struct {
	active   bool
	arrivals bool
	left     time.Duration
}

func (s *classicStep) enter(next state) { s.state, s.since = next, s.now }

// joined counts the members that wait for the next generation.
func (c *classic) joined() int {
	n := 0
	for i := range c.members {
		if c.members[i].joining != 0 {
			n++
		}
	}
	return n
}

func (c *classic) rebalanceTimeout() time.Duration {
	var longest int32
	for i := range c.members {
		longest = max(longest, c.members[i].rebalanceMillis)
	}
	return millis(longest)
}

// rebalance starts a rebalance unless one is under way, and ends its join phase
// if nobody is missing.
func (s *classicStep) rebalance() {
	if s.state != statePreparing {
		s.prepare()
	}
	if !s.gathering.active {
		s.completeIfAllJoined()
	}
}

func (s *classicStep) prepare() {
	for i := range s.members {
		m := &s.members[i]
		m.owesSync = false
		if s.state == stateCompleting {
			m.assignment = nil
		}
		if m.syncing != 0 {
			s.answer(&m.syncing, RefusedSync(kerr.RebalanceInProgress))
			m.renew(s.now)
		}
	}
	wait := s.rebalanceTimeout()
	if s.state == stateEmpty {
		delay := s.group.env.Settings.InitialRebalanceDelay
		s.gathering = gathering{active: true, left: wait - delay}
		wait = delay
	}
	s.joinBy, s.syncBy = s.now.Add(wait), time.Time{}
	s.enter(statePreparing)
}

func (s *classicStep) completeIfAllJoined() {
	if s.state == statePreparing && s.joined() == len(s.members) && len(s.invited) == 0 {
		s.completeJoin()
	}
}

// completeJoin starts the next generation with those who have joined, and with
// static members, who stay until their sessions end.
func (s *classicStep) completeJoin() {
	s.expel("it did not join again within the rebalance timeout", func(m *classicMember) bool {
		return m.joining == 0 && m.instanceID == nil
	})
	s.joinBy, s.gathering = time.Time{}, gathering{}
	if len(s.members) == 0 {
		s.nextGeneration(stateEmpty, "")
		s.save()
		return
	}
	if !s.electLeader() {
		// Without a minimum, a rebalance timeout of zero would make the timer fire in a loop.
		s.joinBy = s.now.Add(max(s.rebalanceTimeout(), 100*time.Millisecond))
		return
	}
	s.nextGeneration(stateCompleting, s.electProtocol())
	s.syncBy = s.now.Add(s.rebalanceTimeout())
	for i := range s.members {
		m := &s.members[i]
		s.answer(&m.joining, s.welcome(m))
		m.renew(s.now)
		m.newcomer, m.owesSync = false, true
	}
}

// electLeader keeps the leader if it has joined, and fails if nobody has.
func (c *classic) electLeader() bool {
	m := c.member(c.leader)
	if m == nil || m.joining == 0 {
		m = c.find(func(m *classicMember) bool { return m.joining != 0 })
	}
	if m != nil {
		c.leader = m.id
	}
	return m != nil
}

func (s *classicStep) nextGeneration(next state, protocol string) {
	s.generation++
	s.protocol = protocol
	s.subscribed = s.readSubscriptions()
	s.enter(next)
}

// expel removes the members that match, and reports whether there were any.
func (s *classicStep) expel(reason string, atFault func(*classicMember) bool) (found bool) {
	for m := s.find(atFault); m != nil; m = s.find(atFault) {
		s.change.Expelled = append(s.change.Expelled, Expulsion{m.id, reason})
		s.remove(m.id)
		found = true
	}
	return found
}

// sessionEnd is when a member's session times out. It is the zero time while the member waits
// for a JoinGroup or SyncGroup reply, unless that is its first join.
func (m *classicMember) sessionEnd() time.Time {
	if !m.newcomer && (m.joining != 0 || m.syncing != 0) {
		return time.Time{}
	}
	return m.expires
}

func (c *classic) deadline() time.Time {
	next := Earlier(c.joinBy, c.syncBy)
	for i := range c.members {
		next = Earlier(next, c.members[i].sessionEnd())
	}
	for _, i := range c.invited {
		next = Earlier(next, i.lapses)
	}
	return next
}

func (s *classicStep) expire() {
	// The join goes first: after a jump of the clock, it was due before the sessions that it renews.
	if Passed(s.joinBy, s.now) {
		s.joinTimeIsUp()
	}
	lapsed := s.uninvite(func(i invitation) bool { return Passed(i.lapses, s.now) })
	lost := s.expel("its session timed out", func(m *classicMember) bool { return Passed(m.sessionEnd(), s.now) })
	if Passed(s.syncBy, s.now) {
		s.syncBy = time.Time{}
		lost = s.expel("it did not ask for its assignment within the rebalance timeout", owesSync) || lost
	}
	if lost && s.state != statePreparing {
		s.prepare()
	}
	if lost || lapsed {
		s.completeIfAllJoined()
	}
}

func owesSync(m *classicMember) bool { return m.owesSync }

func (s *classicStep) joinTimeIsUp() {
	g := &s.gathering
	if !g.active || !g.arrivals || g.left <= 0 {
		s.completeJoin()
		return
	}
	delay := min(s.group.env.Settings.InitialRebalanceDelay, g.left)
	g.arrivals, g.left = false, g.left-delay
	s.joinBy = s.now.Add(delay)
}

func (s *classicStep) resume() {
	for i := range s.members {
		s.members[i].renew(s.now)
	}
	if len(s.members) > s.group.env.Settings.MaxSize {
		s.prepare()
	}
}
