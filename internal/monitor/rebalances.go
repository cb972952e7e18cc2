package monitor

import (
	"hash/fnv"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// noteMembers waits for a rebalance to end, since its steps are of no interest.
func (t *groupState) noteMembers(state *lag.GroupState, c *eventLog) {
	if !isSettled(state) {
		return
	}
	assignment := hashOfAssignment(state.Members)
	if assignment != t.assignment || len(t.roster) != t.members {
		roster := state.Roster()
		switch {
		case t.assignment == 0, t.assignment == assignment:
		case len(t.roster) != t.members: // the first release stored only their number
			c.add(t, c.moment(t).Event(timeline.Rebalance, nil, "It rebalanced, and now has "+text.Plural(len(roster), "member")+"."))
		default:
			c.add(t, c.moment(t).Rebalance(t.roster, roster, repeats(t.settled.Positions(), state)))
		}
		t.members, t.assignment, t.roster = len(roster), assignment, roster
	}
}

func isSettled(state *lag.GroupState) bool {
	return state.MembersErr == nil && (state.State == "Stable" || state.State == "Empty")
}

// repeats bounds what is read again on the partitions of the members that have left: none
// can have read past the present end of the log. It is nil if that cannot be told.
func repeats(before []lag.Position, now *lag.GroupState) []timeline.Range {
	if now.Share() { // Only the records that a member held are delivered again.
		return nil
	}
	stayed := make(map[string]bool, len(now.Members))
	for _, m := range now.Members {
		stayed[m.ID] = true
	}
	var ranges []timeline.Range
	current := lag.Observation{Places: make([]lag.Place, len(now.Positions))}
	for i, p := range now.Positions {
		current.Places[i] = lag.Place{Log: p.Log, Committed: p.Committed}
	}
	for _, was := range before {
		if was.Owner == nil || stayed[was.Owner.ID] {
			continue
		}
		is, found := current.Find(was.Log)
		if !found && len(now.Members) > 0 || found && !is.Readable() {
			return nil
		} else if !found { // it never committed on the topic, which has therefore no rows now
			is = lag.Place{Log: was.Log, Committed: lag.NoCommit}
		}
		from := was.Committed // a new owner may have moved the commit since
		if len(now.Members) == 0 {
			from = is.Committed
		}
		ranges = append(ranges, timeline.NewRange(was.Log.Name(), max(from, is.Log.Start), is.Log.HighWatermark))
	}
	return ranges
}

// hashOfAssignment does not depend on the members' order, and is never zero.
func hashOfAssignment(members []lag.Member) uint64 {
	var sum uint64
	for _, m := range members {
		h := fnv.New64a()
		h.Write([]byte(m.ID))
		for _, a := range m.Assignment {
			h.Write([]byte(a.Topic))
			for _, p := range a.Partitions {
				h.Write([]byte{byte(p >> 16), byte(p >> 8), byte(p)})
			}
		}
		sum += h.Sum64() >> 1
	}
	return sum<<1 | 1
}
