package monitor

import (
	"errors"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
)

// stored returns all that is to outlive the process.
func (t *groupState) stored() history.State {
	state := history.State{
		Group: []byte(t.name), ReadAt: t.readAt(), Verdict: t.verdict, Since: t.since, Members: t.members, Assignment: t.assignment,
		Attended: t.past.Attended, ActiveAt: t.past.ActiveAt, Unattended: t.past.Unattended, Habits: t.past.Habits(),
		Unread: t.hadUnread, ExpireAt: t.expireAt, LostTotal: t.lostTotal, Loss: t.loss, Expiry: t.expiry, Gone: t.gone,
		Roster: t.roster, Watch: t.watch, Skips: t.skips, SkippedTotal: t.skippedTotal, MaybeSkippedTotal: t.maybeSkippedTotal,
	}
	for places := t.past.Last.Places; len(places) > 0; {
		n := 1
		for n < len(places) && places[n].Log.Topic == places[0].Log.Topic {
			n++
		}
		state.Topics, places = append(state.Topics, packed(places[:n])), places[n:]
	}
	return state
}

// packed takes the places on one topic.
func packed(places []lag.Place) history.Offsets {
	first := places[0].Log
	return history.Offsets{Topic: first.Topic, TopicID: first.TopicID[:], Packed: history.Pack(len(places), func(i int) history.Row {
		p := &places[i]
		row := history.Row{Partition: p.Log.Partition, Committed: p.Committed, Start: p.Log.Start, End: p.Log.HighWatermark}
		if p.Log.Err != nil {
			row.Start = -1
		}
		return row
	})}
}

var errNeverRead = errors.New("it was never read")

// restore is the reverse of stored. Equal logs are shared through the map.
func restore(state history.State, logs map[lag.Log]*lag.Log) *groupState {
	last := lag.Observation{At: state.ReadAt}
	for _, o := range state.Topics {
		for row := range o.Rows() {
			log := lag.Log{Topic: o.Topic, Partition: row.Partition, Start: row.Start, LastStable: row.End, HighWatermark: row.End}
			copy(log.TopicID[:], o.TopicID)
			if log.Start < 0 {
				log.Err = errNeverRead
			}
			if logs[log] == nil {
				logs[log] = new(log)
			}
			last.Places = append(last.Places, lag.Place{Log: logs[log], Committed: row.Committed})
		}
	}
	past := lag.Past{Last: last, ActiveAt: state.ActiveAt, Attended: state.Attended, Unattended: state.Unattended}
	past.Restore(state.Habits)
	return &groupState{
		name: string(state.Group), topics: lag.TopicsOf(last.Places), savedAt: state.ReadAt,
		past:    past,
		verdict: state.Verdict, since: state.Since, members: state.Members, assignment: state.Assignment,
		hadUnread: state.Unread, expireAt: state.ExpireAt, lostTotal: state.LostTotal, loss: state.Loss, expiry: state.Expiry, gone: state.Gone,
		roster: state.Roster, watch: state.Watch, skips: state.Skips, skippedTotal: state.SkippedTotal, maybeSkippedTotal: state.MaybeSkippedTotal,
	}
}
