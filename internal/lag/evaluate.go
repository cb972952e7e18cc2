package lag

import (
	"slices"
	"time"
)

// evaluation applies the rules to one reading of one group.
type evaluation struct {
	*GroupState
	Policy
	History

	// allowance is how long a record may wait, and stall how long a commit may stand still.
	allowance, stall time.Duration
	ownersKnown      bool
	commits          bool                    // it has a commit somewhere
	work             map[*Member]backlogWork // made when it is first needed
	doubtful         bool                    // some row is late or undated, or blocked on the word of a timestamp
}

func newEvaluation(state *GroupState, rules Rules, history History) *evaluation {
	policy := rules.For(state)
	if history.places == nil {
		history, _ = new(Past).observe(state, policy, false)
	}
	return &evaluation{
		GroupState: state, Policy: policy, History: history, ownersKnown: state.ownersKnown(),
		allowance: policy.allowance(history.cadence),
		stall:     max(policy.windowAge(), min(missedTwo(history.cadence), policy.allowance(history.cadence))),
		commits:   slices.ContainsFunc(state.Positions, func(p Position) bool { return p.Committed != NoCommit }),
	}
}

func (j *evaluation) watchOf(row int) *rowWatch { return &j.places[row].watch }

func (j *evaluation) group(rows []Row) Group {
	g := Group{Name: j.Name, Type: nonEmpty(j.Type), State: nonEmpty(j.State), Members: j.Members, Rows: rows, Policy: j.Policy, Ignored: j.Ignored}
	if j.MembersErr == nil && g.Members == nil {
		g.Members = []Member{}
	}
	g.sum()
	g.Unreadable = j.MembersErr != nil || j.CommitsErr != nil
	if g.Unreadable {
		g.Verdict = max(g.Verdict, Unknown)
	}
	g.Unreadable = g.Unreadable || slices.ContainsFunc(j.Positions, Position.Unreadable)
	expiry := j.expiry()
	if expiry != nil {
		g.OffsetsExpireAt, g.Trend.OffsetsExpireExact = new(expiry.at.UTC()), !expiry.estimated
		if lastQuarter(expiry.at.Sub(j.ReadAt), expiry.period) {
			g.Verdict = max(g.Verdict, Expiring)
		}
	}
	j.addHabits(&g)
	j.judgeWhole(&g)
	g.unwatched = j.doubtful && j.Window > 0 && j.watched < j.windowAge()
	g.Provisional = g.unwatched && g.Verdict < Missing && g.Verdict != Blocked
	j.addRates(&g)
	j.addForecast(&g)
	g.Reason = j.reason(&g, expiry)
	return g
}

func (j *evaluation) addHabits(g *Group) {
	g.Allowance, g.Rebalances = j.allowance, j.rebalances
	if !j.lastCommit.IsZero() && j.lastCommit.Year() <= 9999 {
		g.LastCommitAt = new(j.lastCommit.UTC().Truncate(time.Millisecond))
	}
	if j.interval > 0 {
		g.CommitInterval = new(toSeconds(j.interval))
	}
}

// judgeWhole applies the rules that are about the group, and not one of its rows.
func (j *evaluation) judgeWhole(g *Group) {
	switch {
	case j.Required && !j.commits && len(j.Members) == 0 && !g.Unreadable && g.Verdict < Missing:
		g.Verdict, g.Cause = Missing, NoCause
	case j.rebalances.Storm != nil && g.Verdict < Rebalancing:
		g.Verdict, g.Cause = Rebalancing, RebalanceStorm
	case j.Share(): // Its members share partitions, so no one member or record can be blamed.
	case g.Verdict == Stuck || g.Verdict == FallingBehind:
		j.refineCause(g, worstIndex(g.Rows))
	}
}

func (g *Group) sum() {
	g.Verdict, g.UnreadExact, g.TimeLagExact = OK, len(g.Rows) > 0, true
	for i := range g.Rows {
		r := &g.Rows[i]
		g.Verdict = max(g.Verdict, r.Verdict)
		if r.Verdict == AtRisk && r.Cause != RetentionBySize && (g.urgency == nil || -r.LossAt.UnixMilli() > *g.urgency) {
			g.urgency = new(-r.LossAt.UnixMilli())
		}
		add(&g.Lag, r.Lag)
		add(&g.Unread, r.Unread)
		add(&g.Lost, r.Lost)
		if compareKnown(r.TimeLag, g.TimeLag) > 0 {
			g.TimeLag = new(*r.TimeLag)
		}
		g.UnreadExact = g.UnreadExact && r.UnreadExact
		g.TimeLagExact = g.TimeLagExact && (r.TimeLagExact || r.Committed == nil)
	}
	g.TimeLagExact = g.TimeLagExact && g.TimeLag != nil
	g.sumBounds()
	g.sumWaited()
	if g.Verdict > OK {
		g.Cause = g.Worst().Cause
	}
}

// sumWaited takes the longest wait. If some row's is not known, that one may be longer.
func (g *Group) sumWaited() {
	var longest *Seconds
	for i := range g.Rows {
		if r := &g.Rows[i]; r.Waited == nil && r.Committed != nil {
			return
		} else if compareKnown(r.Waited, longest) > 0 {
			longest = r.Waited
		}
	}
	if longest != nil {
		g.Waited = new(*longest)
	}
}

func toSeconds(d time.Duration) Seconds { return Seconds(d.Milliseconds()) / 1000 }

func add(sum **int64, n *int64) {
	switch {
	case n == nil:
	case *sum == nil:
		*sum = new(*n)
	default:
		if total := **sum + *n; (total > **sum) == (*n > 0) { // commits near the largest offset would wrap
			**sum = total
		}
	}
}

func (j *evaluation) fillRow(i int, r *Row, f *figures) {
	p := &j.Positions[i]
	*r = Row{Topic: p.Log.Topic, Partition: p.Log.Partition}
	if p.Committed != NoCommit {
		r.Committed = set(&f.committed, p.Committed)
	}
	r.setOwner(p.Owner)
	if p.Log.Err != nil {
		r.Verdict, r.Error = Unknown, new(p.Log.Err.Error())
		return
	}
	r.fillOffsets(f, p)
	if p.untold() {
		r.Lag, r.Lost, r.Verdict, r.Error = nil, nil, Unknown, new(notToldError)
		return
	}
	r.fillBacklog(f, p, j.ReadAt)
	r.allowForAcknowledged(p)
	s := j.subject(i, r)
	r.fillWatched(f, &s)
	if p.Log.AgesByArrival && r.LossAt != nil {
		r.LossAt = j.lossByArrival(f, &s)
	}
	r.Verdict, r.Cause = j.verdict(&s)
	switch {
	case r.Cause == Tombstones:
		left, _ := j.untilTombstonesGo(&s)
		r.LossAt = set(&f.lossAt, j.ReadAt.Add(left).UTC().Truncate(time.Millisecond))
	case r.Verdict == Unknown && r.Error == nil:
		r.Error = new("its oldest unread record is dated in the future, and was not seen to arrive")
	}
	j.doubtful = j.doubtful || j.late(&s) && (r.Committed != nil || p.Owner != nil && (j.commits || j.Required)) || s.undated && r.Committed != nil || r.Verdict == Blocked && s.stamped
}

func (r *Row) fillWatched(f *figures, s *subject) {
	w := s.watch
	r.wait, r.ProduceRate, r.ConsumeRate = s.wait, float64(w.inflow), float64(w.outflow)
	switch {
	case r.Committed == nil:
	case w.waiting == forRecords && w.dated():
		r.Waited = set(&f.waited, toSeconds(w.waited))
	case w.waiting != forRecords && r.TimeLag != nil && *r.TimeLag == 0:
		r.Waited = set(&f.waited, 0)
	}
}

func (r *Row) setOwner(m *Member) {
	if m != nil {
		r.MemberID, r.ClientID, r.Host = &m.ID, &m.ClientID, &m.Host
	}
}

func (r *Row) setBounds(log *Log) {
	r.LogStart, r.LastStable, r.HighWatermark = &log.Start, &log.LastStable, &log.HighWatermark
}

func (r *Row) fillOffsets(f *figures, p *Position) {
	log := p.Log
	r.setBounds(log)
	if r.Committed != nil {
		r.Lag = set(&f.lag, log.HighWatermark-p.Reached())
	}
	switch {
	case log.CompactOnly || log.Start == 0:
		r.Lost = set(&f.lost, 0)
	case r.Committed != nil:
		r.Lost = set(&f.lost, max(log.Start-p.Reached(), 0))
	}
}

func (r *Row) fillBacklog(f *figures, p *Position, now time.Time) {
	b := p.Backlog
	if p.Next() >= p.Log.LastStable {
		b = &Backlog{CountExact: true}
	}
	if b.Obstacle == ReadFailed || b.Obstacle == ReadRefused {
		r.Error = new(b.Err.Error())
	} else {
		r.Unread, r.UnreadExact = set(&f.unread, b.Count), b.CountExact
	}
	if p.Log.Capacity > 0 && r.Committed != nil && (r.Unread == nil || *r.Unread > 0) {
		r.filled = float64(p.Log.HighWatermark-p.Next()) / p.Log.Capacity
	}
	if r.held() && p.Log.HeldErr != nil {
		r.Error = new(p.Log.HeldErr.Error())
	}
	switch {
	case r.Committed == nil, b.Obstacle == ReadFailed:
	case b.Count == 0:
		r.TimeLag, r.TimeLagExact = set(&f.timeLag, 0), true
		r.fillBounds(f, b, now)
	case b.Oldest.IsZero():
		r.Error = new(b.Err.Error())
	default:
		r.TimeLag, r.TimeLagExact = set(&f.timeLag, ageAt(now, b.Oldest.Time())), b.OldestExact
		r.fillBounds(f, b, now)
		// JSON cannot hold the year of a timestamp that was written in microseconds.
		if at := b.Oldest.Time().Add(p.Log.Retention).UTC(); p.Log.Retention > 0 && at.Year() <= 9999 {
			r.LossAt = set(&f.lossAt, at)
		}
	}
}

// held reports whether all that the group has left lies behind an open transaction.
func (r *Row) held() bool {
	return r.Unread != nil && *r.Unread == 0 && *r.LastStable < *r.HighWatermark && (r.Committed == nil || *r.Committed <= *r.LastStable)
}

func (g *GroupState) ownersKnown() bool {
	return g.MembersErr == nil && !slices.ContainsFunc(g.Members, func(m Member) bool { return m.Opaque })
}

func nonEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
