package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/survey"
	"example.com/tidemark/internal/text"
)

// evaluate judges one group.
func evaluate(e *lag.Evaluator, state *lag.GroupState, rules lag.Rules) lag.Group {
	g := e.Group(state, rules)
	if refused := hideRefused(g.Rows, state); !slices.ContainsFunc(g.Rows, func(r lag.Row) bool { return r.Unread != nil }) {
		g.Unread = nil
	} else {
		*g.Unread -= refused
	}
	return g
}

// hideRefused returns the sum of the counts that it takes out of the rows. Where records may not
// be read, their age is estimated but their number stays unknown, as it is for `status`.
func hideRefused(rows []lag.Row, state *lag.GroupState) (hidden int64) {
	for i := range rows {
		if err := survey.Refusal(state.Positions[i].Backlog); err != nil {
			hidden += *rows[i].Unread
			rows[i].Unread, rows[i].Error = nil, new(err.Error())
		}
	}
	return hidden
}

// judge gives a group the figures and verdict of `status`, then the estimates.
func (t *track) judge(e *lag.Evaluator, state *lag.GroupState, capacity map[*lag.Log]float64, opts *Options) *Group {
	g := &Group{state: state, rules: lag.Rules{MaxTimeLag: opts.MaxTimeLag, History: t.window(state.ReadAt, opts.Window)}}
	estimated := t.estimateExpiry(state)
	g.Group = evaluate(e, state, g.rules)
	g.OffsetsExpireExact = g.OffsetsExpireAt != nil && !estimated
	if estimated && g.Verdict == lag.Expiring {
		g.Reason = strings.TrimSuffix(g.Reason, ".") + " (an estimate, from when the group was last seen active)."
	}
	g.Partitions = len(g.Rows)
	g.Unreadable = state.MembersErr != nil || state.CommitsErr != nil || slices.ContainsFunc(state.Positions, unreadable)
	g.Provisional = opts.Window > 0 && g.rules.History == nil && g.Late(opts.MaxTimeLag) && g.Verdict < lag.PastEnd
	t.addRates(g)
	t.addForecast(g, capacity)
	g.Rows = nil
	return g
}

// unreadable leaves out what is never to be known: the age of a record with no
// timestamp, or of one that may not be read.
func unreadable(p lag.Position) bool {
	b := p.Backlog
	return p.Log.Err != nil || (b != nil && (b.Err != nil || (b.Oldest.IsZero() && survey.Unreached(b))))
}

// expirySlack is how long Kafka may take to act on an expiry, with room to spare.
const expirySlack = time.Hour

// estimateExpiry stands in for the offsets topic, by ageing the commits of a group
// with no members from when it was last seen active.
func (t *track) estimateExpiry(state *lag.GroupState) bool {
	if t.ActiveAt.IsZero() || state.OffsetRetention == 0 || len(state.Members) > 0 || state.ExpiryKnown() {
		return false
	}
	if state.ReadAt.Sub(t.ActiveAt)-expirySlack > state.OffsetRetention {
		return false // something keeps them alive, unseen
	}
	stored := &cluster.StoredCommit{At: t.ActiveAt}
	state.Emptied = &cluster.Emptied{At: t.ActiveAt}
	for i := range state.Positions {
		if p := &state.Positions[i]; p.Stored == nil {
			p.Stored = stored
		}
	}
	return true
}

// addForecast finds the row whose backlog fills most of retention.bytes.
func (t *track) addForecast(g *Group, capacity map[*lag.Log]float64) {
	var fullest *lag.Position
	var used float64
	for i := range g.state.Positions {
		p, r := &g.state.Positions[i], &g.Rows[i]
		if room := capacity[p.Log]; room > 0 && r.Committed != nil && (r.Unread == nil || *r.Unread > 0) {
			if share := float64(p.Log.HighWatermark-p.Next()) / room; share > used {
				fullest, used = p, share
			}
		}
	}
	if fullest == nil {
		return
	}
	g.SizeLoss = &Forecast{Topic: fullest.Log.Topic, Partition: fullest.Log.Partition, Used: round(used)}
	left := max(1-used, 0) * capacity[fullest.Log]
	when := "if more is produced"
	if rate := t.produceRate(fullest.Log, g.state.ReadAt); left == 0 || left < rate*longestForecast.Seconds() {
		wait := time.Duration(left / max(rate, 1e-9) * float64(time.Second))
		g.SizeLoss.At, when = new(g.state.ReadAt.Add(wait).UTC().Truncate(time.Second)), lag.Deadline(wait)
	}
	if g.SizeLoss.AtRisk() && g.Verdict < lag.AtRisk {
		g.Verdict, g.Provisional = lag.AtRisk, false
		g.Reason = fmt.Sprintf("The backlog of %s on %s:%d fills about %.0f%% of retention.bytes, so by estimate retention may delete unread records %s.",
			text.Plural(fullest.Log.HighWatermark-fullest.Next(), "offset"), fullest.Log.Topic, fullest.Log.Partition, 100*used, when)
	}
}

const longestForecast = 10 * 365 * 24 * time.Hour
