package lag

import (
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
)

// evaluation applies the rules to one reading of one group.
type evaluation struct {
	*GroupState
	Policy
	History
}

func (j *evaluation) group(rows []Row) Group {
	g := Group{Name: j.Name, Type: nonEmpty(j.Type), State: nonEmpty(j.State), Members: j.Members, Rows: rows, Policy: j.Policy, Ignored: j.Ignored}
	if j.MembersErr == nil && g.Members == nil {
		g.Members = []Member{}
	}
	g.sum()
	g.Unreadable = j.MembersErr != nil || j.CommitsErr != nil
	if g.Unreadable || j.Type == cluster.TypeShare {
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
	g.Provisional = j.Window > 0 && j.WindowStart == nil && over(g.TimeLag, j.MaxTimeLag) && g.Verdict < PastEnd
	j.addRates(&g)
	j.addForecast(&g)
	g.Reason = j.reason(&g, expiry)
	return g
}

func (g *Group) sum() {
	g.Verdict, g.UnreadExact, g.TimeLagExact = OK, len(g.Rows) > 0, true
	for i := range g.Rows {
		r := &g.Rows[i]
		g.Verdict = max(g.Verdict, r.Verdict)
		if r.Cause == RetentionByTime && (g.urgency == nil || -r.LossAt.UnixMilli() > *g.urgency) {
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
	if g.Verdict > OK {
		g.Cause = g.Worst().Cause
	}
}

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

func (j *evaluation) fillRow(r *Row, f *figures, p *Position) {
	*r = Row{Topic: p.Log.Topic, Partition: p.Log.Partition}
	if p.Committed != NoCommit {
		r.Committed = &p.Committed
	}
	if p.Owner != nil {
		r.MemberID, r.ClientID, r.Host = &p.Owner.ID, &p.Owner.ClientID, &p.Owner.Host
	}
	if p.Log.Err != nil {
		r.Verdict, r.Error = Unknown, new(p.Log.Err.Error())
		return
	}
	r.fillOffsets(f, p)
	r.fillBacklog(f, p, j.ReadAt)
	r.Verdict, r.Cause = j.verdict(p, r)
}

func (r *Row) fillOffsets(f *figures, p *Position) {
	log := p.Log
	r.LogStart, r.LastStable, r.HighWatermark = &log.Start, &log.LastStable, &log.HighWatermark
	if r.Committed != nil {
		r.Lag = set(&f.lag, log.HighWatermark-p.Committed)
	}
	switch {
	case log.CompactOnly || log.Start == 0:
		r.Lost = set(&f.lost, 0)
	case r.Committed != nil:
		r.Lost = set(&f.lost, max(log.Start-p.Committed, 0))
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
		r.TimeLag, r.TimeLagExact = set(&f.timeLag, ageAt(now, b.Oldest)), b.OldestExact
		r.fillBounds(f, b, now)
		// JSON cannot hold the year of a timestamp that was written in microseconds.
		if at := b.Oldest.Add(p.Log.Retention).UTC(); p.Log.Retention > 0 && at.Year() <= 9999 {
			r.LossAt = set(&f.lossAt, at)
		}
	}
}

// held reports whether all that the group has left lies behind an open transaction.
func (r *Row) held() bool {
	return r.Unread != nil && *r.Unread == 0 && *r.LastStable < *r.HighWatermark && (r.Lag == nil || *r.Lag > 0)
}

func (j *evaluation) verdict(p *Position, r *Row) (Verdict, Cause) {
	switch {
	case r.Lost != nil && *r.Lost > 0:
		return DataLost, NoCause
	case r.LossAt != nil && lastQuarter(r.LossAt.Sub(j.ReadAt), p.Log.Retention):
		return AtRisk, RetentionByTime
	case r.filled > riskyShare:
		return AtRisk, RetentionBySize
	case p.Committed > p.Log.HighWatermark:
		return PastEnd, NoCause
	case over(r.TimeLag, j.MaxTimeLag):
		return j.lateVerdict(p), NoCause
	case r.held() && !p.Log.HeldSince.IsZero() && j.ReadAt.Sub(p.Log.HeldSince) > j.MaxTimeLag:
		return Blocked, NoCause
	case r.Committed == nil && (r.Unread == nil || *r.Unread > 0):
		return Uncommitted, NoCause
	case r.Error != nil && (r.Unread != nil || r.TimeLag == nil): // an estimate stands in for records that may not be read
		return Unknown, NoCause
	}
	return OK, NoCause
}

func (j *evaluation) lateVerdict(p *Position) Verdict {
	m := j.motion(p)
	switch {
	case m.moved != 0 && m.grew > 0:
		return FallingBehind
	case m.moved != 0:
		return Behind
	case p.Owner == nil && j.ownersKnown():
		return Stopped
	case p.Owner != nil && m.window > 0:
		return Stuck
	}
	return Behind
}

// motion is how a position changed during the window.
type motion struct {
	window      time.Duration // 0 if there was none
	moved, grew int64
}

func (j *evaluation) motion(p *Position) motion {
	was, ok := j.WindowStart.Find(p.Log)
	if !ok || was.Log.Err != nil {
		return motion{}
	}
	m := motion{window: max(j.ReadAt.Sub(j.WindowStart.At), time.Millisecond), moved: p.Committed - was.Committed}
	if was.Committed != NoCommit {
		m.grew = p.Log.HighWatermark - was.Log.HighWatermark - m.moved
	}
	return m
}

func (g *GroupState) ownersKnown() bool {
	return g.MembersErr == nil && !slices.ContainsFunc(g.Members, func(m Member) bool { return m.Opaque })
}

// riskyShare is where the last quarter of retention.bytes begins.
const riskyShare = 0.75

func lastQuarter(left, period time.Duration) bool { return left < period/4 }

func nonEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
