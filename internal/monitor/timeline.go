package monitor

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/history"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

const (
	// lossRun is the pause after which a further loss is a new event.
	lossRun = time.Hour
	// watched is the longest pause between samples across which it is taken that
	// no member came and went.
	watched = 5 * time.Minute
	// A group whose commits advance this often with no member, and no pause of
	// unattendedRun, is read by consumers that assign their own partitions.
	unattendedReading = 3
	unattendedRun     = time.Hour
	// ExpiryShown is how long an expiry stays in snapshots and alerts.
	ExpiryShown = 24 * time.Hour
	clockSkew   = time.Minute
)

// chronicle collects the events of one sample.
type chronicle struct {
	at     time.Time
	events []history.Event
	// topicGone reports whether a topic that had commits has been deleted.
	topicGone func(name string) bool
}

func (c *chronicle) add(t *track, kind history.Kind, format string, args ...any) *history.Event {
	t.changed = true
	e := history.Event{Group: string(t.Group), At: c.at, Kind: kind, Text: fmt.Sprintf(format, args...)}
	if n := len(c.events); n > 0 && c.events[n-1].Group == e.Group && c.events[n-1].Kind == kind {
		e.At = c.events[n-1].At.Add(time.Millisecond) // or it would replace that one in the history
	}
	c.events = append(c.events, e)
	return &c.events[len(c.events)-1]
}

// observe notes all that has happened to a group whose commits were read.
func (t *track) observe(state *lag.GroupState, c *chronicle) {
	d := compare(t.last.places, state.Positions)
	attended := len(state.Members) > 0 || state.MembersErr != nil
	t.noteMoves(d, attended, c)
	t.noteLosses(d, c)
	t.noteDropped(d.dropped, c)
	t.noteMembers(state, c)
	switch {
	case len(state.Members) > 0:
		t.ActiveAt = state.ReadAt
	case d.committed && !t.ReadAt.IsZero():
		t.ActiveAt = t.ReadAt // the earliest that it can have been
	}
	if t.Expiry != nil && len(d.dropped) == 0 && slices.ContainsFunc(d.places, t.recommitted) {
		t.Expiry = nil
	}
	t.count(state.ReadAt, d)
	t.changed = t.changed || d.changed || attended != t.Attended
	if d.changed {
		t.topics = topicsOf(d.places)
	}
	t.last, t.ReadAt, t.Attended, t.Gone = sight{state.ReadAt, d.places}, state.ReadAt, attended, false
}

// recommitted reports whether a row has a commit where there was none, on a topic
// whose commits had expired.
func (t *track) recommitted(is place) bool {
	if is.committed == lag.NoCommit || !slices.Contains(t.Expiry.Topics, is.log.Topic) {
		return false
	}
	was, ok := t.last.find(is.log.Topic, is.log.Partition)
	return !ok || was.committed == lag.NoCommit
}

func (t *track) noteMoves(d *diff, attended bool, c *chronicle) {
	if m := d.back; m.rows > 0 {
		c.add(t, history.Rewind, "Its commits went back by %s: %s.", text.Plural(m.offsets, "offset"), m.where()).Offsets = &m.offsets
	}
	if attended || c.at.Sub(t.ActiveAt) > unattendedRun {
		t.Unattended = 0
	}
	m := d.forward
	if m.rows == 0 || attended || t.Attended {
		return
	}
	if t.Unattended = min(t.Unattended+1, unattendedReading); t.Unattended == unattendedReading {
		return
	}
	how := "with no member in the group"
	if c.at.Sub(t.ReadAt) > watched {
		how = "while it was not watched"
	}
	c.add(t, history.Jump, "Its commits went forward by %s %s: %s.", text.Plural(m.offsets, "offset"), how, m.where()).Offsets = &m.offsets
	d.consumed = 0
}

func (t *track) noteLosses(d *diff, c *chronicle) {
	// A group that was reading most likely read them, and then deleted them itself.
	if m := d.maybeLost; m.rows > 0 && t.Verdict >= lag.Stopped {
		c.add(t, history.MaybeLost, "Between two samples both the log start and the commit passed %s, which may not have been read: %s.",
			text.Plural(m.offsets, "offset"), m.where()).Offsets = &m.offsets
	}
	m := d.lost
	if m.rows == 0 {
		return
	}
	loss, where := history.Loss{Since: c.at}, m.where()
	if t.Loss != nil && t.Verdict == lag.DataLost && c.at.Sub(t.Loss.Until) < lossRun {
		loss, where = *t.Loss, "most recently "+where
	}
	loss.Until, loss.Offsets = c.at, loss.Offsets+min(m.offsets, math.MaxInt64-loss.Offsets)
	t.Loss, t.LostTotal = &loss, t.LostTotal+min(m.offsets, math.MaxInt64-t.LostTotal)
	e := c.add(t, history.Lost, "Retention deleted %s before the group read them: %s.", text.Plural(loss.Offsets, "offset"), where)
	e.At, e.Offsets = loss.Since, new(loss.Offsets)
}

// noteDropped tells expiry from deletion, which look the same, by whether the
// commits were old enough to expire.
func (t *track) noteDropped(dropped []place, c *chronicle) {
	for _, topic := range topicsOf(dropped) {
		if c.topicGone(topic) {
			dropped = slices.DeleteFunc(dropped, func(p place) bool { return p.log.Topic == topic })
			c.add(t, history.Deleted, "Topic %s was deleted, and its commits with it.", topic)
		}
	}
	if len(dropped) == 0 {
		return
	}
	var backlog int64
	for _, p := range dropped {
		if p.log.Err == nil {
			backlog += max(p.log.HighWatermark-max(p.committed, p.log.Start), 0)
		}
	}
	topics := topicsOf(dropped)
	kind, how := t.fateOfCommits(c.at)
	e := c.add(t, kind, "Its commits on %s %s, with a backlog of %s.", strings.Join(topics, ", "), how, text.Plural(backlog, "offset"))
	e.Offsets = &backlog
	if kind == history.Expired && backlog > 0 && t.Unread {
		e.Text += " A consumer that returns starts where auto.offset.reset says."
		t.Expiry = &history.Expiry{At: c.at.UTC(), Topics: topics, Certain: !t.ExpireAt.IsZero(), Text: e.Text}
	}
}

func (t *track) fateOfCommits(now time.Time) (history.Kind, string) {
	switch {
	case t.ExpireAt.IsZero() && (!t.Attended || now.Sub(t.ReadAt) > watched):
		return history.Expired, "expired or were deleted"
	case t.ExpireAt.IsZero():
		return history.Deleted, "were removed while it was active"
	case t.ExpireAt.After(now.Add(clockSkew)):
		return history.Deleted, "were deleted"
	}
	return history.Expired, "expired"
}

// noteMembers waits for a rebalance to end, since its steps are of no interest.
func (t *track) noteMembers(state *lag.GroupState, c *chronicle) {
	if state.MembersErr != nil || (state.State != "Stable" && state.State != "Empty") {
		return
	}
	before, now := t.Members, len(state.Members)
	assignment := hashOfAssignment(state.Members)
	switch {
	case t.Assignment == 0, t.Assignment == assignment:
	case now == 0:
		c.add(t, history.Rebalance, "Its last member left.")
	case now == before:
		c.add(t, history.Rebalance, "It rebalanced, and still has %s.", text.Plural(now, "member"))
	default:
		c.add(t, history.Rebalance, "It rebalanced from %d to %s.", before, text.Plural(now, "member"))
	}
	t.Members, t.Assignment = now, assignment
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
func (t *track) noteVerdict(g *Group, c *chronicle) {
	if !g.Provisional && (t.Since.IsZero() || g.Verdict != t.Verdict) {
		c.add(t, history.Verdict, "%s", g.Reason).Verdict = new(g.Verdict)
		t.Verdict, t.Since = g.Verdict, c.at.UTC().Truncate(time.Millisecond)
	}
	if g.Verdict == t.Verdict && !t.Since.IsZero() {
		g.Since = new(t.Since)
	}
	if g.state.CommitsErr == nil {
		t.Unread, t.ExpireAt = g.Unreadable || g.Unread == nil || *g.Unread > 0, time.Time{}
		if g.OffsetsExpireAt != nil {
			t.ExpireAt = *g.OffsetsExpireAt
		}
	}
}

// vanish notes that the coordinator no longer knows the group.
func (t *track) vanish(c *chronicle) {
	dropped := compare(t.last.places, nil).dropped
	if t.noteDropped(dropped, c); len(dropped) == 0 {
		c.add(t, history.Deleted, "The group no longer exists.")
	}
	*t = track{State: history.State{Group: t.Group, Expiry: t.Expiry, Gone: true}, changed: true}
}
