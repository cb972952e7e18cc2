package commits

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"example.com/tidemark/internal/files"
)

// Keep is the age at which the last trace of a commit goes.
const Keep = 30 * 24 * time.Hour

// tier holds one sample for each step, up to an age, in segments of up to a span.
type tier struct{ step, age, span time.Duration }

var tiers = []tier{
	{time.Millisecond, 3 * time.Hour, time.Hour},
	{time.Minute, 24 * time.Hour, 4 * time.Hour},
	{10 * time.Minute, 7 * 24 * time.Hour, 24 * time.Hour},
	{time.Hour, Keep, 2 * 24 * time.Hour},
}

// segmentsPerStore bounds a segment, and so the time and the spare disk that a rewrite takes.
const segmentsPerStore = 24

// tidy thins what is old, and then what there is no room for.
func (s *Store) tidy(now time.Time, size int64) error {
	if err := s.tidyKept(now, size/2); err != nil {
		return err
	}
	for {
		i := slices.IndexFunc(s.segments, func(f *file) bool {
			return f != s.active && f.until != 0 && now.Sub(timeOf(f.until)) > tiers[f.Tier].age
		})
		if i < 0 && s.size() > size {
			i = s.oldestOfFullestTier()
		}
		if i < 0 {
			return nil
		}
		if err := s.demote(i, size); err != nil {
			return err
		}
	}
}

// oldestOfFullestTier shares the room evenly among the tiers. It is -1 if nothing can go.
func (s *Store) oldestOfFullestTier() int {
	sizes, fullest := make([]int64, len(tiers)), -1
	for _, f := range s.segments {
		sizes[f.Tier] += f.size
	}
	for i, f := range s.segments {
		if f != s.active && (fullest < 0 || sizes[f.Tier] > sizes[s.segments[fullest].Tier]) {
			fullest = i
		}
	}
	return fullest
}

// demote moves a segment to the next tier, into the one before it if that has room.
func (s *Store) demote(i int, size int64) error {
	f := s.segments[i]
	if f.Tier == len(tiers)-1 || f.until == 0 {
		return s.remove(i)
	}
	next, sources := *f, []*file{f}
	if i > 0 {
		before := s.segments[i-1]
		if before.Tier == f.Tier+1 && before.until != 0 && before.until < f.from &&
			before.size < size/segmentsPerStore && f.until-before.from <= tiers[before.Tier].span.Milliseconds() {
			next, sources = *before, []*file{before, f}
		}
	}
	next.Tier, next.Last = f.Tier+1, f.Last
	frames, err := thin(sources, tiers[next.Tier].step.Milliseconds())
	if err == nil {
		err = next.write(frames)
	}
	if err != nil {
		return err
	}
	if *sources[0] = next; len(sources) > 1 {
		return s.remove(i)
	}
	return nil
}

func (s *Store) remove(i int) error {
	if err := os.Remove(s.segments[i].path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	s.segments = slices.Delete(s.segments, i, i+1)
	return nil
}

// thin keeps the first sample of each step, and the last before each longer pause.
func thin(sources []*file, step int64) (thinned []frame, err error) {
	e := newEncoder()
	for n, source := range sources {
		c, err := readFile(source.path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		d := newDecoder(nil)
		for i, f := range c.frames {
			if d.apply(f) != nil {
				break // the rest becomes a gap
			}
			last := i == len(c.frames)-1
			if last && n+1 < len(sources) {
				last = sources[n+1].from-f.at > step
			} else if !last {
				last = c.frames[i+1].at-f.at > step
			}
			if last || len(thinned) == 0 || f.at/step != thinned[len(thinned)-1].at/step {
				thinned = append(thinned, e.copyFrom(d, f))
			}
		}
	}
	return thinned, nil
}

// tidyKept drops the kept positions that are too old, once a day, or that there is no room for.
func (s *Store) tidyKept(now time.Time, size int64) error {
	if s.kept.size == 0 || s.kept.size <= size && now.Sub(s.keptTidiedAt).Abs() < 24*time.Hour {
		return nil
	}
	s.keptTidiedAt = now
	return s.rewriteKept(func(frames []frame) []frame {
		frames = slices.DeleteFunc(frames, func(f frame) bool { return now.Sub(timeOf(f.at)) > Keep })
		if s.kept.size > size {
			frames = fairShare(frames, size*3/4)
		}
		return frames
	})
}

// fairShare keeps every group's newest position before any group's second newest, and so
// on, so that one group that keeps rewinding does not push out the others.
func fairShare(frames []frame, size int64) []frame {
	type ranked struct{ index, rank int }
	order, seen := make([]ranked, 0, len(frames)), map[string]int{}
	for i, f := range slices.Backward(frames) {
		if g := keptGroup(f, nil); g != nil {
			order = append(order, ranked{i, seen[g.name]})
			seen[g.name]++
		}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	stays := make([]bool, len(frames))
	for _, r := range order {
		if need := int64(len(frames[r.index].appendTo(nil))); need <= size {
			stays[r.index], size = true, size-need
		}
	}
	var fair []frame
	for i, f := range frames {
		if stays[i] {
			fair = append(fair, f)
		}
	}
	return fair
}

// keptGroup decodes a kept position. It is nil if its group is not wanted.
func keptGroup(f frame, want func(string) bool) *group {
	if d := newDecoder(want); d.apply(f) == nil && len(d.numbered) == 1 {
		return d.numbered[0]
	}
	return nil
}

func (s *Store) rewriteKept(choose func([]frame) []frame) error {
	c, err := readFile(s.kept.path)
	if errors.Is(err, os.ErrNotExist) {
		err = files.MkdirAll(s.dir)
	}
	if err != nil {
		return err
	}
	had := len(c.frames)
	if c.frames = choose(c.frames); len(c.frames) == had && had > 0 && len(s.unkept) == 0 {
		return nil
	}
	return s.kept.write(c.frames)
}
