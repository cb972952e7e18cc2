package monitor

import (
	"math"
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	// SkipShown is how long a skip stays in snapshots.
	SkipShown = 24 * time.Hour
	mostSkips = 8 // of one group

	// lossRun is the pause after which a further loss is a new event.
	lossRun       = time.Hour
	mostRunRanges = 10_000
)

// interval is what the timeline's rules need of a group's last two samples. Call it before
// the past has taken in the new one.
func (t *groupState) interval(state *lag.GroupState, policy lag.Policy, d *diff) *timeline.Interval {
	in := &timeline.Interval{
		Until: state.ReadAt, Steps: d.steps, Reset: string(policy.AutoOffsetReset),
		Attended: len(state.Members) > 0 || state.MembersErr != nil, WasAttended: t.past.Attended,
		Joined:  state.ProtocolType != "" || state.MembersErr != nil && t.watch.Joined,
		Stalled: t.verdict.Severity() >= lag.Serious, HadUnread: t.hadUnread, WrittenSinceCommit: d.writtenSinceCommit,
	}
	if state.Emptied != nil {
		in.EmptiedAt = state.Emptied.At
	}
	return in
}

// noteJump tells of commits that went forward with nobody seen to read.
func (t *groupState) noteJump(f timeline.Findings, moved []timeline.Range, lastRead time.Time, c *eventLog) {
	how := timeline.WithNoMember
	if c.at.Sub(lastRead) > watched {
		how = timeline.WhileUnwatched
	}
	jump := c.moment(t).Jump(slices.Clone(moved), how)
	change := c.explain(t.name, jump.Partitions, lastRead)
	switch {
	case change != "":
		jump.Summary += " " + change
		t.watch.Explained()
	case f.Mover == timeline.Tool:
	case t.watch.Share:
		jump.Summary += " A consumer that joined only briefly may have read them."
	default:
		jump.Summary += " A consumer that assigns its own partitions, or joined only briefly, may have read them."
	}
	untold := f.LikelyRead && change == ""
	if !untold {
		c.add(t, jump).Offsets = new(timeline.Offsets(moved))
	}
	if len(f.Jumped) > 0 && t.hadUnread {
		t.addSkip(jump, timeline.Offsets(f.Jumped), change == "" && f.Mover == timeline.Tool)
		skip := &t.skips[len(t.skips)-1]
		skip.InDoubt, skip.Untold = change == "" && f.Mover != timeline.Tool, untold
	}
}

// settleJump raises or drops the jump that was in doubt.
func (t *groupState) settleJump(by timeline.Mover, c *eventLog) {
	i := slices.IndexFunc(t.skips, func(s history.Skip) bool { return s.InDoubt })
	if i < 0 || by == timeline.Nobody {
		return
	}
	t.skips, t.changed = slices.Clone(t.skips), true
	if by != timeline.Tool {
		t.skips = slices.Delete(t.skips, i, i+1)
		return
	}
	s := &t.skips[i]
	if s.Untold {
		jump := timeline.Event{Time: s.At, Group: t.name, Kind: s.Kind, Summary: s.Text, Partitions: s.Partitions, AsOf: s.AsOf}
		c.add(t, jump).Offsets = new(timeline.Offsets(s.Partitions))
	}
	s.InDoubt, s.Untold = false, false
	t.raise(s, c.at)
}

func (t *groupState) toldSkips() []history.Skip {
	untold := func(s history.Skip) bool { return s.Untold }
	if !slices.ContainsFunc(t.skips, untold) {
		return t.skips
	}
	return slices.DeleteFunc(slices.Clone(t.skips), untold)
}

func (t *groupState) noteSkips(f timeline.Findings, c *eventLog) {
	if len(f.MaybeLost) > 0 {
		e := c.moment(t).MaybeLost(f.MaybeLost)
		if most := timeline.Offsets(f.MaybeLost); f.Reach > 0 && f.Reach < most {
			e.Summary += " At its pace, it lost between " + text.Count(most-f.Reach) + " and " + text.Count(most) + "."
		}
		t.notePassed(e, c)
	}
	if len(f.Skipped) > 0 {
		word := c.moment(t).MaybeSkipped
		if f.SkipCertain {
			word = c.moment(t).Skipped
		}
		t.notePassed(word(f.Skipped), c)
	}
	if len(f.Lost) > 0 {
		t.noteLoss(f.Lost, c)
	}
}

func (t *groupState) notePassed(e timeline.Event, c *eventLog) {
	offsets := timeline.Offsets(e.Partitions)
	c.add(t, e).Offsets = &offsets
	t.addSkip(e, offsets, true)
}

// noteLoss makes one event of a run of losses.
func (t *groupState) noteLoss(lost []timeline.Range, c *eventLog) {
	loss, offsets := history.Loss{Since: c.at}, timeline.Offsets(lost)
	e := c.moment(t).Lost(lost)
	if t.loss != nil && t.verdict == lag.DataLost && c.at.Sub(t.loss.Until) < lossRun && len(t.loss.Partitions) < mostRunRanges {
		loss = *t.loss
		e.Time, e.Summary = loss.Since.UTC(), "Retention deleted "+text.Plural(sum(loss.Offsets, offsets), "offset")+
			" before the group read them: most recently "+timeline.Where(lost)+"."
	}
	loss.Until, loss.Offsets, loss.Partitions = c.at, sum(loss.Offsets, offsets), timeline.Extend(loss.Partitions, lost)
	t.loss, t.lostTotal, e.Partitions = &loss, sum(t.lostTotal, offsets), loss.Partitions
	c.add(t, e).Offsets = new(loss.Offsets)
	t.skips = slices.DeleteFunc(slices.Clone(t.skips), func(s history.Skip) bool { return s.Kind == timeline.Lost })
	e.Time = c.at.UTC()
	t.addSkip(e, loss.Offsets, true)
}

// addSkip leaves the slice of earlier snapshots as it is.
func (t *groupState) addSkip(e timeline.Event, offsets int64, raised bool) {
	skip := history.Skip{At: e.Time, Kind: e.Kind, Text: e.Summary, Offsets: offsets, AsOf: e.AsOf, Partitions: e.Partitions}
	if raised {
		t.raise(&skip, e.Time)
	}
	t.skips = slices.Concat(t.skips[max(len(t.skips)+1-mostSkips, 0):], []history.Skip{skip})
}

func (t *groupState) raise(s *history.Skip, now time.Time) {
	switch s.RaisedAt = now.UTC(); s.Kind {
	case timeline.Jump, timeline.Skipped:
		t.skippedTotal = sum(t.skippedTotal, s.Offsets)
	case timeline.MaybeLost, timeline.MaybeSkipped:
		t.maybeSkippedTotal = sum(t.maybeSkippedTotal, s.Offsets)
	}
}

// noteTakenBack marks the skips after which every partition is back where it was, or earlier.
func (t *groupState) noteTakenBack() {
	stillPast := func(r timeline.Range) bool {
		now, found := t.past.Last.Find(&lag.Log{Topic: r.Topic, Partition: r.Partition})
		return !found || now.Committed > max(r.From, now.Log.Start)
	}
	t.skips = slices.Clone(t.skips)
	for i := range t.skips {
		s := &t.skips[i]
		s.TakenBack = s.TakenBack || s.Kind != timeline.Lost && s.Kind != timeline.MaybeLost && !slices.ContainsFunc(s.Partitions, stillPast)
	}
}

func (t *groupState) dropOldSkips(now time.Time) {
	for len(t.skips) > 0 && now.Sub(t.skips[0].At).Abs() > SkipShown {
		t.skips, t.changed = t.skips[1:], true
	}
}

// sum stops at the largest int64, as a commit may be any number.
func sum(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
