package monitor

import (
	"math"
	"time"

	"example.com/tidemark/internal/lag"
)

// rateSpan is about how far back a rate looks.
const rateSpan = time.Minute

// tally is how many offsets had been produced and consumed at one time, counted
// from any start.
type tally struct {
	at                 time.Time
	produced, consumed int64
}

// count adds a sample's progress. What cannot be compared starts the count anew.
func (t *track) count(at time.Time, d *diff) {
	if len(t.tallies) == 0 || d.partial {
		t.tallies = append(t.tallies[:0], tally{at: at})
		return
	}
	last := t.tallies[len(t.tallies)-1]
	t.tallies = append(t.tallies, tally{at, last.produced + d.produced, last.consumed + d.consumed})
	for len(t.tallies) > 2 && at.Sub(t.tallies[1].at) >= rateSpan {
		t.tallies = t.tallies[1:]
	}
}

func (t *track) addRates(g *Group) {
	if g.Lag == nil || len(t.tallies) == 0 {
		return
	}
	if g.TimeLag != nil && g.Unread != nil && *g.Unread == 0 && !g.Unreadable {
		g.CatchUp = new(lag.Seconds(0))
	}
	first, last := t.tallies[0], t.tallies[len(t.tallies)-1]
	seconds := last.at.Sub(first.at).Seconds()
	if seconds <= 0 {
		return
	}
	produce, consume := float64(last.produced-first.produced)/seconds, float64(last.consumed-first.consumed)/seconds
	g.ProduceRate, g.ConsumeRate = new(round(produce)), new(round(consume))
	// A group that is stuck on one partition never catches up, whatever the others do.
	if g.CatchUp == nil && consume > produce && !g.Unreadable && g.Verdict != lag.Stuck && g.Verdict != lag.Stopped {
		g.CatchUp = new(lag.Seconds(math.Ceil(backlog(g.state) / (consume - produce))))
	}
}

// backlog counts the offsets, and not the records, as the rates do.
func backlog(state *lag.GroupState) (offsets float64) {
	for _, p := range state.Positions {
		if p.Committed != lag.NoCommit {
			offsets += float64(max(p.Log.HighWatermark-p.Next(), 0))
		}
	}
	return offsets
}

// produceRate is one log's offsets a second since the oldest sight; 0 if unknown.
func (t *track) produceRate(log *lag.Log, now time.Time) float64 {
	if len(t.sights) == 0 {
		return 0
	}
	oldest := t.sights[0]
	if was, ok := oldest.find(log.Topic, log.Partition); ok && was.log.Err == nil && now.After(oldest.at) {
		return float64(max(log.HighWatermark-was.log.HighWatermark, 0)) / now.Sub(oldest.at).Seconds()
	}
	return 0
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }
