package monitor

import (
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/timeline"
)

const (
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
	diff    diff

	seenAt  func(group string) time.Time // as Monitor.seenAt
	explain explainer
}

func (c *eventLog) moment(t *groupState) timeline.Moment {
	return timeline.Moment{Group: t.name, At: c.at, Before: c.seenAt(t.name), Share: t.watch.Share}
}

func (c *eventLog) add(t *groupState, e timeline.Event) *history.Event {
	t.changed = true
	if n := len(c.events); n > 0 && c.events[n-1].Group == e.Group && c.events[n-1].Kind == e.Kind {
		e.Time = c.events[n-1].At.Add(time.Millisecond) // or it would replace that one in the history
	}
	c.events = append(c.events, history.EventOf(e))
	return &c.events[len(c.events)-1]
}

// observe notes all that has happened to a group whose commits were read, and
// returns the history to judge it by.
func (t *groupState) observe(state *lag.GroupState, rules lag.Rules, c *eventLog) lag.History {
	d, lastRead := &c.diff, t.readAt()
	d.compare(&t.past.Last, state.Positions)
	t.watch.Share = state.Share()
	t.noteDropped(d.dropped, c)
	in := t.interval(state, rules.For(state), d)
	h, jumped := t.past.Observe(state, rules)
	in.SelfAssigned = len(d.forward) > 0 && !jumped && !in.Attended && !in.WasAttended
	found := t.watch.Observe(in)
	if state.Share() {
		found = certainOfShareGroup(found, state.Positions)
	}

	t.dropOldSkips(c.at)
	t.settleJump(found.Settled, c)
	if len(d.back) > 0 {
		c.add(t, c.moment(t).Rewind(slices.Clone(d.back))).Offsets = new(timeline.Offsets(d.back))
		t.noteTakenBack()
	}
	if found.Mover >= timeline.Unclear || jumped && found.Mover == timeline.Nobody {
		t.noteJump(found, d.forward, lastRead, c)
	}
	t.noteSkips(found, c)
	t.noteMembers(state, c)
	recommitted := func(p lag.Place) bool { return slices.Contains(t.expiry.Topics, p.Log.Topic) }
	if t.expiry != nil && len(d.dropped) == 0 && slices.ContainsFunc(d.begun, recommitted) {
		t.expiry = nil
	}
	if d.changed {
		t.topics = lag.TopicsOf(t.past.Last.Places)
	}
	t.changed, t.gone, t.retention = t.changed || d.changed || in.WasAttended != t.past.Attended, false, state.OffsetRetention
	return h
}

// noteDropped tells of commits that are gone. Call it before the past has taken in their absence.
func (t *groupState) noteDropped(all []lag.Place, c *eventLog) {
	var dropped []timeline.Range
	var backlog int64
	for rest := all; len(rest) > 0; {
		topic, withTopic := rest[0].Log.Topic, []timeline.Range(nil)
		for ; len(rest) > 0 && rest[0].Log.Topic == topic; rest = rest[1:] {
			switch p := rest[0]; {
			case c.reading.Deleted(p.Log):
				withTopic = append(withTopic, timeline.NewRange(p.Log.Name(), p.Committed, p.Committed))
			case p.Readable():
				dropped = append(dropped, timeline.NewRange(p.Log.Name(), p.Committed, max(p.Log.HighWatermark, p.Committed)))
				backlog += max(p.Log.HighWatermark-max(p.Committed, p.Log.Start), 0)
			default:
				dropped = append(dropped, timeline.NewRange(p.Log.Name(), p.Committed, p.Committed))
			}
		}
		if withTopic != nil {
			c.add(t, c.moment(t).TopicDeleted(topic, withTopic))
			t.watch.ForgetTopic(topic)
		}
	}
	if len(dropped) == 0 {
		return
	}
	kind, how := t.fateOfCommits(c.at)
	e := c.add(t, c.moment(t).Dropped(kind, dropped, how, &backlog))
	e.Offsets = &backlog
	if kind == timeline.Expired && backlog > 0 && t.hadUnread {
		e.Text += " A consumer that returns starts where auto.offset.reset says."
		t.expiry = &history.Expiry{
			At: c.at.UTC(), Topics: timeline.Topics(dropped), Certain: !t.expireAt.IsZero(), Text: e.Text, AsOf: e.AsOf, Partitions: dropped,
		}
		t.watch.Expired(dropped)
	}
}

// fateOfCommits tells expiry from deletion, which look the same, by whether the
// commits were old enough to expire.
func (t *groupState) fateOfCommits(now time.Time) (timeline.Kind, string) {
	// Of a group that was new or active this recently, an expiry is far less likely than a deletion.
	young := watched
	if t.retention > 0 {
		young = min(t.retention/2, time.Hour)
	}
	switch {
	case t.watch.Share, t.expireAt.After(now.Add(clockSkew)):
		return timeline.Deleted, timeline.WereDeleted
	case !t.expireAt.IsZero():
		return timeline.Expired, timeline.DidExpire
	case t.past.Attended && now.Sub(t.readAt()) <= watched:
		return timeline.Deleted, timeline.RemovedWhileActive
	case now.Sub(t.firstSeen) < young || now.Sub(t.past.ActiveAt) < young:
		return timeline.Deleted, timeline.WereDeleted
	}
	return timeline.Expired, timeline.ExpiredOrDeleted
}

// noteVerdict records a change of verdict, and what later samples are judged by.
func (t *groupState) noteVerdict(g *Group, state *lag.GroupState, c *eventLog) {
	if !g.Provisional && (t.since.IsZero() || g.Verdict != t.verdict) {
		c.add(t, c.moment(t).Event(timeline.Verdict, nil, g.Reason)).Verdict = new(g.Verdict)
		t.verdict, t.since = g.Verdict, c.at.UTC().Truncate(time.Millisecond)
	}
	if g.Verdict == t.verdict && !t.since.IsZero() {
		g.Since = new(t.since)
	}
	if state.CommitsErr == nil {
		t.hadUnread, t.expireAt = g.Unreadable || g.Unread == nil || *g.Unread > 0, time.Time{}
		if g.OffsetsExpireAt != nil {
			t.expireAt = *g.OffsetsExpireAt
		}
	}
}

// vanish notes that the coordinator no longer knows the group.
func (t *groupState) vanish(c *eventLog) {
	c.diff.compare(&t.past.Last, nil)
	if t.noteDropped(c.diff.dropped, c); len(c.diff.dropped) == 0 {
		c.add(t, c.moment(t).Event(timeline.Deleted, nil, "The group no longer exists."))
	}
	*t = groupState{name: t.name, expiry: t.expiry, watch: timeline.Watch{Openings: t.watch.Openings}, gone: true, changed: true}
}
