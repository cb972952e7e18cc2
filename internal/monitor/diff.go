package monitor

import (
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

// diff is how a group's rows have changed since they were last read. One serves each group in turn.
type diff struct {
	changed bool

	back, forward []timeline.Range
	// dropped are the rows whose commits are gone, as they last were.
	dropped []lag.Place
	// begun are the rows that have a commit where they had none.
	begun []lag.Place
	// steps are the rows whose logs could be read.
	steps []timeline.Step
	// writtenSinceCommit is set if some row's unread records are all newer than its commit.
	writtenSinceCommit bool
}

func (d *diff) compare(last *lag.Observation, positions []lag.Position) {
	*d = diff{back: d.back[:0], forward: d.forward[:0], begun: d.begun[:0], steps: d.steps[:0]}
	var committedOn *lag.Log // an earlier row that had a commit
	for was, is := range last.Against(positions) {
		d.commit(was, is)
		d.changed = d.changed || (was.Log == nil) != (is.Log == nil)
		if is.Log == nil {
			continue
		}
		if was.Readable() && was.Committed != lag.NoCommit {
			committedOn = was.Log
		}
		if is.Readable() {
			d.changed = d.changed || !was.Readable() || is.Log.Start != was.Log.Start || is.Log.HighWatermark != was.Log.HighWatermark
			d.step(was, &positions[0], was.Log == nil && committedOn != nil && committedOn.Topic == is.Log.Topic)
		}
		positions = positions[1:]
	}
}

func (d *diff) commit(was, is lag.Place) {
	switch {
	case is.Committed == was.Committed:
		return
	case is.Committed == lag.NoCommit:
		d.dropped = append(d.dropped, was)
	case was.Committed == lag.NoCommit:
		d.begun = append(d.begun, is)
	case is.Committed < was.Committed:
		d.back = append(d.back, timeline.NewRange(is.Log.Name(), was.Committed, is.Committed))
	default:
		d.forward = append(d.forward, timeline.NewRange(is.Log.Name(), was.Committed, is.Committed))
	}
	d.changed = true
}

func (d *diff) step(was lag.Place, p *lag.Position, added bool) {
	s := timeline.Step{
		Partition: p.Log.Name(), Is: timeline.Stand{Commit: p.Committed, Start: p.Log.Start, End: p.Log.HighWatermark},
		Added: added, Owned: p.Owner != nil, Epoch: p.Committed != lag.NoCommit && p.LeaderEpoch >= 0, Compacted: p.Log.CompactOnly,
	}
	if s.Was = (timeline.Stand{Commit: lag.NoCommit, Start: s.Is.Start, End: s.Is.End}); was.Readable() {
		s.Was = timeline.Stand{Commit: was.Committed, Start: was.Log.Start, End: was.Log.HighWatermark}
	}
	d.steps = append(d.steps, s)
	d.writtenSinceCommit = d.writtenSinceCommit || p.Stored != nil && p.Backlog != nil && p.Backlog.Oldest.Time().After(p.Stored.At)
}
