package translate

import (
	"fmt"
	"math"
	"slices"

	"example.com/tidemark/internal/text"
)

const (
	// mostFollowed is how many unread records are followed, if they are cheap to read, to count repeats.
	mostFollowed = 1000
	// longestRepeat is the longest stretch that a mirror is taken to have copied twice.
	longestRepeat = 100_000
)

// atFirstUnread places the commit at the first unread record of a run.
func (t *Translator) atFirstUnread(s *search, r *run) (Place, error) {
	read := slices.IndexFunc(r.pairs, func(p pair) bool { return p.source >= s.unread })
	first := r.pairs[read]
	place := Place{Offset: r.target[first.target].Offset, Method: Aligned, Compared: int64(read)}
	next := first.source
	// What may be the copy of an earlier unread record is not passed over, however weak the sign.
	for _, passed := range r.target[r.pairs[0].target:first.target] {
		s.see(passed)
	}
	for i := first.source - 1; i >= s.unread; i-- {
		if offset, ok := s.seen[i]; ok && offset < place.Offset {
			place.Offset, next = offset, i
		}
	}
	if place.Time = r.target[first.target].Time; next != first.source {
		place.Time = 0
	}
	place.SourceTime = s.records[s.unread].Time
	f := follower{Translator: t, place: &place, distinct: s.distinct()}
	if !t.Target.Compacted || read == 0 && r.back == targetEnded && t.Target.Start > 0 && place.Offset == t.Target.Start {
		f.missing = int64(next - s.unread)
	}
	if err := f.follow(s.records[next].Offset, len(s.records)-next); err != nil {
		return Place{}, err
	}
	if f.missing > 0 {
		place.Risk = "the target lacks " + text.Plural(f.missing, "unread record")
	}
	if (t.Source.Compacted || t.Target.Compacted) && !s.timesConfirm(r) {
		place.goBackTo(s.firstLikeUnread())
	}
	return place, nil
}

// firstLikeUnread is the first offset that looks like the copy of an unread record. Compaction
// can leave so little of the true run that the one found is of records that were produced again.
func (s *search) firstLikeUnread() int64 {
	first := int64(math.MaxInt64)
	for i, offset := range s.seen {
		if i >= s.unread && s.counts[s.records[i].identity()] == 1 {
			first = min(first, offset)
		}
	}
	return first
}

func (p *Place) goBackTo(offset int64) {
	if offset < p.Offset {
		p.Offset, p.Repeated, p.Time = offset, p.Repeated+p.Offset-offset, 0
	}
}

// follower reads on from a place as the group will, and counts what it gets twice or never.
type follower struct {
	*Translator
	place    *Place
	distinct bool
	missing  int64
}

// follow starts at a source record whose copy is at the place, and goes on for at least a number of records.
func (f *follower) follow(from int64, least int) error {
	source, i, err := f.Source.around(from, 0, max(least, int(min(f.Source.Stride(), mostFollowed))))
	if err != nil {
		return err
	}
	source = source[i:min(len(source), i+max(least, mostFollowed))]
	for offset := f.place.Offset; len(source) > 0; {
		target, j, err := f.Target.around(offset, 0, len(source)+1)
		if err != nil {
			return err
		}
		last := pair{target: j}
		f.place.Compared++
		end := walker{source, target, f.Target.Compacted}.walk(last, 1, func(p pair) { last, f.place.Compared = p, f.place.Compared+1 })
		if end != diverged {
			return nil
		}
		if source, offset, err = f.resume(source[last.source:], target[last.target].Offset); err != nil {
			return err
		}
	}
	return nil
}

// resume finds where the copy goes on after that of the first source record, which lies at an offset.
func (f *follower) resume(source []Record, offset int64) (rest []Record, at int64, err error) {
	wanted := map[uint64]int{source[1].Content: 1}
	if f.distinct || f.Target.Compacted {
		for i := len(source) - 1; i > 0; i-- {
			wanted[source[i].Content] = i
		}
	}
	var passed int64
	for offset++; passed < longestRepeat; {
		target, j, err := f.Target.around(offset, 0, 1)
		if err != nil {
			return nil, 0, err
		}
		if j == len(target) {
			break
		}
		for _, r := range target[j:] {
			if i, ok := wanted[r.Content]; ok && source[i].copiedAs(r) {
				f.place.Repeated += max(passed-walker{source: source}.hidden(0, i), 0)
				if !f.Target.Compacted {
					f.missing += int64(i - 1)
				}
				return source[i:], r.Offset, nil
			}
			passed, offset = passed+1, r.Offset+1
		}
	}
	// What is left may be aborted records, or the later versions of those that compaction removed.
	if f.Target.Compacted || passed <= (walker{source: source}).hidden(0, 1) {
		return nil, 0, nil
	}
	return nil, 0, fmt.Errorf("%w: after the copy of source offset %d come %s, and not the next", ErrBehind, source[0].Offset, text.Plural(passed, "other record"))
}

// afterLast places a group that has caught up. It does not simply take the target's end, as
// producers may be writing there already.
func (t *Translator) afterLast(w *window, r *run) (Place, error) {
	place := Place{Offset: r.target[r.pairs[len(r.pairs)-1].target].Offset + 1, Method: CaughtUp, Compared: int64(len(r.pairs))}
	for {
		target, at, err := t.Target.around(place.Offset, 0, windowSides[1])
		if err != nil {
			return Place{}, err
		}
		if at == len(target) {
			place.Offset = t.Target.End // only markers are left
			return place, nil
		}
		following := target[at:min(len(target), at+windowSides[2])]
		again, err := t.copiedAgain(w, following)
		if err != nil {
			return Place{}, err
		}
		if again == 0 {
			place.Repeated = countCopies(t.Source.records, following)
			return place, nil
		}
		place.Offset = following[again-1].Offset + 1
	}
}

// copiedAgain returns how many of the records are the source's last ones once more, from a mirror's restart.
func (t *Translator) copiedAgain(w *window, following []Record) (int, error) {
	last := w.records[len(w.records)-1]
	end := slices.IndexFunc(following, last.copiedAs) + 1
	if end == 0 || !w.distinct() {
		return 0, nil
	}
	wide, err := t.Source.window(last.Offset+1, max(end, windowSides[0]), false)
	if err != nil {
		return 0, err
	}
	r := walker{wide.records, following[:end], t.Target.Compacted}.through(len(wide.records)-1, end-1)
	if r.pairs[0].target > 0 || !wide.convinces(r, true) {
		return 0, nil
	}
	return end, nil
}

// countCopies counts the records at the front of following that are among the source's.
func countCopies(source, following []Record) int64 {
	held := make(map[uint64]bool, len(source))
	for _, r := range source {
		held[r.Content] = true
	}
	if i := slices.IndexFunc(following, func(r Record) bool { return !held[r.Content] }); i >= 0 {
		return int64(i)
	}
	return int64(len(following))
}
