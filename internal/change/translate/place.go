package translate

import (
	"math"
	"slices"

	"example.com/tidemark/internal/text"
)

// atFirstUnread places the commit at the first unread record of a run.
func (t *Translator) atFirstUnread(s *search, r *run) (Place, error) {
	read := slices.IndexFunc(r.pairs, func(p pair) bool { return p.source >= s.unread })
	first := r.pairs[read]
	place := Place{Offset: r.target[first.target].Offset, Method: Aligned, Compared: int64(read)}
	next := first.source
	// What may be the copy of an earlier unread record is not passed over, however weak the sign.
	for _, passed := range r.target[r.pairs[0].target:first.target] {
		if s.anchors[passed.Content] >= s.unread {
			s.see(passed)
		}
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
	f := t.newFollower(&place, s.window, r)
	if !t.Target.Compacted || read == 0 && r.back == targetEnded && t.Target.Start > 0 && place.Offset == t.Target.Start {
		f.missing = int64(next - s.unread)
	}
	if err := f.follow(s.records[next].Offset, len(s.records)-next); err != nil {
		return Place{}, err
	}
	if f.missing > 0 {
		place.Risk = "the target lacks " + text.Plural(f.missing, "unread record")
		// They may come in a later stretch, which is then their first time.
		place.Repeated, place.AllCounted = max(place.Repeated-f.missing, 0), place.AllCounted && place.Repeated == 0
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
		if i >= s.unread && s.alike(i) == 1 {
			first = min(first, offset)
		}
	}
	return first
}

func (p *Place) goBackTo(offset int64) {
	if offset < p.Offset {
		p.Offset, p.AllCounted, p.Time = offset, false, 0
	}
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
			place.Offset, place.AllCounted = t.Target.End, true // only markers are left
			return place, nil
		}
		following := target[at:min(len(target), at+windowSides[2])]
		again, err := t.copiedAgain(w, following)
		if err != nil {
			return Place{}, err
		}
		if again == 0 {
			err := t.newFollower(&place, w, r).countAfterLast(place.Offset)
			return place, err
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
