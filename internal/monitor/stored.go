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
	for _, p := range t.past.Last.Places {
		if n := len(state.Topics); n == 0 || state.Topics[n-1].Topic != p.Log.Topic {
			state.Topics = append(state.Topics, history.Offsets{Topic: p.Log.Topic, TopicID: p.Log.TopicID[:]})
		}
		start := p.Log.Start
		if p.Log.Err != nil {
			start = -1
		}
		o := &state.Topics[len(state.Topics)-1]
		o.Partitions, o.Committed = append(o.Partitions, p.Log.Partition), append(o.Committed, p.Committed)
		o.Start, o.End = append(o.Start, start), append(o.End, p.Log.HighWatermark)
	}
	return state
}

var errNeverRead = errors.New("it was never read")

// restore is the reverse of stored. Equal logs are shared through the map.
func restore(state history.State, logs map[lag.Log]*lag.Log) *groupState {
	last := lag.Observation{At: state.ReadAt}
	for _, o := range state.Topics {
		for i, partition := range o.Partitions {
			log := lag.Log{Topic: o.Topic, Partition: partition, Start: o.Start[i], LastStable: o.End[i], HighWatermark: o.End[i]}
			copy(log.TopicID[:], o.TopicID)
			if log.Start < 0 {
				log.Err = errNeverRead
			}
			if logs[log] == nil {
				logs[log] = new(log)
			}
			last.Places = append(last.Places, lag.Place{Log: logs[log], Committed: o.Committed[i]})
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
