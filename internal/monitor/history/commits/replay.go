package commits

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

var errNothingRecorded = errors.New("no commits of this group have been recorded yet")

// Replay implements timeline.Source. It holds one segment in memory at a time, and does not
// keep the writer waiting while it visits.
func (s *Store) Replay(ctx context.Context, groups []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	followers := make(map[string]*follower, len(groups))
	for _, name := range groups {
		followers[name] = &follower{name: name, visit: visit}
	}
	err := s.replay(ctx, followers)
	out := make(map[string]cluster.Result[timeline.Coverage], len(followers))
	for name, f := range followers {
		result := cluster.Result[timeline.Coverage]{Value: f.coverage, Err: err}
		if err == nil && f.seen.at == 0 {
			result.Err = errNothingRecorded
		}
		out[name] = result
	}
	return out
}

func (s *Store) replay(ctx context.Context, followers map[string]*follower) error {
	want := func(name string) bool { return followers[name] != nil }
	kept, err := s.keptPositions(want)
	if err != nil {
		return err
	}
	for _, k := range kept {
		followers[k.name].kept = append(followers[k.name].kept, k)
	}
	for done := int64(0); ; {
		frames, last, err := s.segmentAfter(done)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		} else if last == 0 {
			break
		}
		d := newDecoder(want)
		for _, fr := range frames {
			if d.apply(fr) != nil {
				break // the rest is a gap
			}
			for name, f := range followers {
				f.follow(fr, d.groups[name], d.frame)
			}
		}
		done = last
	}
	for _, f := range followers {
		f.seeKept(math.MaxInt64)
	}
	return nil
}

// segmentAfter returns the frames of the first segment that goes past a number, and its own
// last number, or zero if there is none.
func (s *Store) segmentAfter(number int64) (frames []frame, last int64, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	i := slices.IndexFunc(s.segments, func(f *file) bool { return f.Last > number })
	if i < 0 {
		return nil, 0, nil
	}
	c, err := readFile(s.segments[i].path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, 0, err
	}
	last = s.segments[i].Last
	limit := s.trustedUntil(last)
	return slices.DeleteFunc(c.frames, func(f frame) bool { return f.at >= limit }), last, nil
}

// trustedUntil is the earliest time in any segment after the numbered one. What was written
// before, yet is dated later, comes from a clock that ran ahead.
func (s *Store) trustedUntil(number int64) int64 {
	limit := int64(math.MaxInt64)
	for _, f := range s.segments {
		if f.First > number && f.until != 0 {
			limit = min(limit, f.from)
		}
	}
	return limit
}

// keptPositions returns those of some groups, oldest first.
func (s *Store) keptPositions(want func(string) bool) (kept []*group, err error) {
	s.mu.RLock()
	c, err := readFile(s.kept.path)
	frames := slices.DeleteFunc(append(c.frames, s.unkept...), func(f frame) bool { return f.at >= s.trustedUntil(f.segment) })
	s.mu.RUnlock()
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	for _, f := range frames {
		if g := keptGroup(f, want); g != nil {
			g.seen, kept = f.sighting, append(kept, g)
		}
	}
	slices.SortStableFunc(kept, func(a, b *group) int { return cmp.Compare(a.seen.at, b.seen.at) })
	return kept, nil
}

// follower turns the sightings of one group into records.
type follower struct {
	name     string
	visit    func(*timeline.Record)
	kept     []*group // those still to come
	coverage timeline.Coverage

	seen  sighting
	rows  []row
	stale bool // rows may differ from the decoder's
}

// follow takes a segment's nth frame, after which the decoder has the group as g, or nil.
func (f *follower) follow(fr frame, g *group, nth int) {
	f.seeKept(fr.at)
	f.stale = f.stale || nth == 1 || g != nil && g.frame == nth
	switch {
	case fr.at <= f.seen.at:
	case g == nil && !fr.partial:
		f.see(fr.sighting, fr.follows, nil)
	case g != nil && !g.unread:
		f.see(fr.sighting, fr.follows, g.rows)
	}
}

func (f *follower) seeKept(before int64) {
	for ; len(f.kept) > 0 && f.kept[0].seen.at < before; f.kept = f.kept[1:] {
		if k := f.kept[0]; k.seen.at > f.seen.at {
			f.stale = true
			f.see(k.seen, 0, k.rows)
			f.stale = true
		}
	}
}

func (f *follower) see(now sighting, follows int64, rows []row) {
	r := timeline.Record{Group: f.name, At: timeOf(now.at), Since: timeOf(f.seen.began), Sampled: f.coverage.Until}
	switch {
	case f.seen.at == 0:
		f.coverage.From, r.Since = r.At, r.At
	case follows != f.seen.at:
		f.coverage.Gaps = append(f.coverage.Gaps, timeline.Span{From: f.coverage.Until, Until: r.At})
	}
	if f.stale {
		f.tell(&r, rows)
		f.rows = append(f.rows[:0], rows...)
	}
	f.seen, f.coverage.Until, f.stale = now, r.At, false
}

// tell visits the differences. A commit on a topic that was created again is a removal and a commit.
func (f *follower) tell(r *timeline.Record, is []row) {
	emit := func(fact timeline.Fact, of *row) {
		r.Fact, r.TopicID, r.Commit = fact, of.topic.Value().id, cluster.Commit{Partition: of.name()}
		if fact == timeline.Committed {
			r.Commit.Offset, r.Commit.LeaderEpoch, r.Commit.Metadata = of.offset, of.epoch, of.metadata
		}
		f.visit(r)
	}
	for was := f.rows; len(was) > 0 || len(is) > 0; {
		switch {
		case len(was) == 0 || len(is) > 0 && is[0].name().Compare(was[0].name()) < 0:
			emit(timeline.Committed, &is[0])
			is = is[1:]
		case len(is) == 0 || is[0].name() != was[0].name() || recreated(was[0], is[0]):
			emit(timeline.Removed, &was[0])
			was = was[1:]
		default:
			if was[0] != is[0] {
				emit(timeline.Committed, &is[0])
			}
			was, is = was[1:], is[1:]
		}
	}
}

func recreated(was, is row) bool {
	return lag.TopicID(was.topic.Value().id).Differs(is.topic.Value().id)
}
