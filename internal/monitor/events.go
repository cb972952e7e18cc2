package monitor

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	// lossRun is the pause after which a further loss is a new event.
	lossRun = time.Hour
	// watched is the longest pause between samples across which it is taken that
	// no member came and went.
	watched = 5 * time.Minute
	// ExpiryShown is how long an expiry stays in snapshots and alerts.
	ExpiryShown = 24 * time.Hour
	clockSkew   = time.Minute
)

// eventLog collects the events of one sample.
type eventLog struct {
	at      time.Time
	events  []history.Event
	reading *lag.Reading
}

func (c *eventLog) add(t *groupState, kind timeline.Kind, format string, args ...any) *history.Event {
	t.changed = true
	e := history.Event{Group: t.name, At: c.at, Kind: kind, Text: fmt.Sprintf(format, args...)}
	if n := len(c.events); n > 0 && c.events[n-1].Group == e.Group && c.events[n-1].Kind == kind {
		e.At = c.events[n-1].At.Add(time.Millisecond) // or it would replace that one in the history
	}
	c.events = append(c.events, e)
	return &c.events[len(c.events)-1]
}

// observe notes all that has happened to a group whose commits were read, and
// returns the history to judge it by.
func (t *groupState) observe(state *lag.GroupState, rules lag.Rules, c *eventLog) lag.History {
	d, lastRead, wasAttended := compare(&t.past.Last, state.Positions), t.readAt(), t.past.Attended
	kind, how := t.fateOfCommits(c.at)
	h, jumped := t.past.Observe(state, rules)
	t.noteMoves(d, jumped, lastRead, c)
	t.noteLosses(d, c)
	t.noteDropped(d.dropped, kind, how, c)
	t.noteMembers(state, c)
	recommitted := func(p lag.Place) bool { return slices.Contains(t.expiry.Topics, p.Log.Topic) }
	if t.expiry != nil && len(d.dropped) == 0 && slices.ContainsFunc(d.begun, recommitted) {
		t.expiry = nil
	}
	if d.changed {
		t.topics = lag.TopicsOf(t.past.Last.Places)
	}
	t.changed, t.gone = t.changed || d.changed || wasAttended != t.past.Attended, false
	return h
}

func (t *groupState) noteMoves(d *diff, jumped bool, lastRead time.Time, c *eventLog) {
	if m := d.back; m.rows > 0 {
		c.add(t, timeline.Rewind, "Its commits went back by %s: %s.", text.Plural(m.offsets, "offset"), m.where()).Offsets = &m.offsets
	}
	if m := d.forward; jumped {
		how := "with no member in the group"
		if c.at.Sub(lastRead) > watched {
			how = "while it was not watched"
		}
		c.add(t, timeline.Jump, "Its commits went forward by %s %s: %s.", text.Plural(m.offsets, "offset"), how, m.where()).Offsets = &m.offsets
	}
}

func (t *groupState) noteLosses(d *diff, c *eventLog) {
	// A group that was reading most likely read them, and then deleted them itself.
	if m := d.maybeLost; m.rows > 0 && t.verdict.Severity() >= lag.Serious {
		c.add(t, timeline.MaybeLost, "Between two samples both the log start and the commit passed %s, which may not have been read: %s.",
			text.Plural(m.offsets, "offset"), m.where()).Offsets = &m.offsets
	}
	m := d.lost
	if m.rows == 0 {
		return
	}
	loss, where := history.Loss{Since: c.at}, m.where()
	if t.loss != nil && t.verdict == lag.DataLost && c.at.Sub(t.loss.Until) < lossRun {
		loss, where = *t.loss, "most recently "+where
	}
	loss.Until, loss.Offsets = c.at, loss.Offsets+min(m.offsets, math.MaxInt64-loss.Offsets)
	t.loss, t.lostTotal = &loss, t.lostTotal+min(m.offsets, math.MaxInt64-t.lostTotal)
	e := c.add(t, timeline.Lost, "Retention deleted %s before the group read them: %s.", text.Plural(loss.Offsets, "offset"), where)
	e.At, e.Offsets = loss.Since, new(loss.Offsets)
}

func (t *groupState) noteDropped(all []lag.Place, kind timeline.Kind, how string, c *eventLog) {
	var dropped, withTopic []lag.Place
	for _, p := range all {
		if c.reading.Deleted(p.Log) {
			withTopic = append(withTopic, p)
		} else {
			dropped = append(dropped, p)
		}
	}
	for _, topic := range lag.TopicsOf(withTopic) {
		c.add(t, timeline.Deleted, "Topic %s was deleted, and its commits with it.", topic)
	}
	if len(dropped) == 0 {
		return
	}
	var backlog int64
	for _, p := range dropped {
		if p.Log.Err == nil {
			backlog += max(p.Log.HighWatermark-max(p.Committed, p.Log.Start), 0)
		}
	}
	topics := lag.TopicsOf(dropped)
	e := c.add(t, kind, "Its commits on %s %s, with a backlog of %s.", strings.Join(topics, ", "), how, text.Plural(backlog, "offset"))
	e.Offsets = &backlog
	if kind == timeline.Expired && backlog > 0 && t.hadUnread {
		e.Text += " A consumer that returns starts where auto.offset.reset says."
		t.expiry = &history.Expiry{At: c.at.UTC(), Topics: topics, Certain: !t.expireAt.IsZero(), Text: e.Text}
	}
}

// fateOfCommits tells expiry from deletion, which look the same, by whether the
// commits were old enough to expire.
func (t *groupState) fateOfCommits(now time.Time) (timeline.Kind, string) {
	switch {
	case t.expireAt.IsZero() && (!t.past.Attended || now.Sub(t.readAt()) > watched):
		return timeline.Expired, "expired or were deleted"
	case t.expireAt.IsZero():
		return timeline.Deleted, "were removed while it was active"
	case t.expireAt.After(now.Add(clockSkew)):
		return timeline.Deleted, "were deleted"
	}
	return timeline.Expired, "expired"
}

// noteMembers waits for a rebalance to end, since its steps are of no interest.
func (t *groupState) noteMembers(state *lag.GroupState, c *eventLog) {
	if state.MembersErr != nil || (state.State != "Stable" && state.State != "Empty") {
		return
	}
	before, now := t.members, len(state.Members)
	assignment := hashOfAssignment(state.Members)
	switch {
	case t.assignment == 0, t.assignment == assignment:
	case now == 0:
		c.add(t, timeline.Rebalance, "Its last member left.")
	case now == before:
		c.add(t, timeline.Rebalance, "It rebalanced, and still has %s.", text.Plural(now, "member"))
	default:
		c.add(t, timeline.Rebalance, "It rebalanced from %d to %s.", before, text.Plural(now, "member"))
	}
	t.members, t.assignment = now, assignment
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

// noteVerdict records a change of verdict, and what later samples are judged by.
func (t *groupState) noteVerdict(g *Group, c *eventLog) {
	if !g.Provisional && (t.since.IsZero() || g.Verdict != t.verdict) {
		c.add(t, timeline.Verdict, "%s", g.Reason).Verdict = new(g.Verdict)
		t.verdict, t.since = g.Verdict, c.at.UTC().Truncate(time.Millisecond)
	}
	if g.Verdict == t.verdict && !t.since.IsZero() {
		g.Since = new(t.since)
	}
	if g.state.CommitsErr == nil {
		t.hadUnread, t.expireAt = g.Unreadable || g.Unread == nil || *g.Unread > 0, time.Time{}
		if g.OffsetsExpireAt != nil {
			t.expireAt = *g.OffsetsExpireAt
		}
	}
}

// vanish notes that the coordinator no longer knows the group.
func (t *groupState) vanish(c *eventLog) {
	dropped := compare(&t.past.Last, nil).dropped
	kind, how := t.fateOfCommits(c.at)
	if t.noteDropped(dropped, kind, how, c); len(dropped) == 0 {
		c.add(t, timeline.Deleted, "The group no longer exists.")
	}
	*t = groupState{name: t.name, expiry: t.expiry, gone: true, changed: true}
}
