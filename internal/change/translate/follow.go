package translate

import (
	"fmt"

	"example.com/tidemark/internal/text"
)

const (
	// mostFollowed is how many unread records are always followed, if they are cheap to read.
	mostFollowed = 1000
	// longestRepeat is the longest stretch that a mirror is taken to have copied twice.
	longestRepeat = 100_000
)

// follower reads on from a place as the group will, and counts what it gets twice or never.
type follower struct {
	*Translator
	place                *Place
	distinct, keepsTimes bool
	missing              int64

	// source and target are the offsets of the last record that was followed, and of its copy.
	source, target int64
	// targetEnded says that nothing follows that copy, and lost that what does could not be followed.
	targetEnded, lost bool
	// What was seen on the way: offsets with no record, and records that may or may not be repeats.
	sourceGaps, targetGaps, doubtful bool
}

func (t *Translator) newFollower(place *Place, w *window, r *run) *follower {
	return &follower{Translator: t, place: place, distinct: w.distinct(), keepsTimes: w.keepsTimes(r)}
}

// follow starts at a source record whose copy is at the place, and goes on for at least a number of records.
func (f *follower) follow(from int64, least int) error {
	f.source, f.target = from, f.place.Offset
	f.place.Compared++
	last, err := f.advance(max(least, int(min(f.Source.Stride(), mostFollowed))), max(least, mostFollowed))
	var rest ends
	if err == nil && !last && !f.targetEnded && !f.lost {
		rest, err = f.compareEnds()
		if backlog := f.Source.End - f.source; err == nil && !rest.level && backlog <= f.Source.Reach() {
			rest = ends{}
			last, err = f.advance(int(backlog), int(backlog))
		}
	}
	switch {
	case err != nil || f.lost:
	case f.targetEnded:
		f.place.AllCounted = !f.doubtful
	case last:
		return f.countAfterLast(f.target + 1)
	case rest.level:
		return f.countAfterLast(rest.next)
	default:
		f.place.Repeated += rest.surplus
	}
	return err
}

// advance follows a number of records, or up to most if they are at hand, and reports whether it came to the source's last.
func (f *follower) advance(least, most int) (last bool, err error) {
	held, i, err := f.Source.around(f.source, 0, least)
	if err != nil {
		return false, err
	}
	source := held[i:min(len(held), i+most)]
	last = i+len(source) == len(held) && f.Source.until == f.Source.End
	for !f.lost {
		target, j, err := f.Target.around(f.target, 0, len(source)+1)
		if err != nil {
			return false, err
		}
		at, end := f.walk(source, target[j:])
		source = source[at:]
		switch {
		case end == sourceEnded:
			return last, nil
		case end == targetEnded && f.Target.until == f.Target.End:
			f.targetEnded = true
			return false, nil
		case end == diverged:
			if source, err = f.resume(source); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// walk goes on from the first record of each, and returns the index of the last source record that it reached.
func (f *follower) walk(source, target []Record) (int, ending) {
	var last pair
	for n := min(len(source), len(target)) - 1; last.source < n && source[last.source+1].copiedAs(target[last.source+1]); {
		last.source++
	}
	last.target = last.source
	compared := last.source
	w := walker{source, target, f.Target.Compacted}
	end := w.walk(last, 1, w.hidden(0, last.source), func(p pair) {
		if p.target > last.target+1 && f.mayRepeat(target[last.target:p.target+1]) {
			f.doubtful = true
		}
		last, compared = p, compared+1
	})
	f.place.Compared += int64(compared)
	f.source, f.target = source[last.source].Offset, target[last.target].Offset
	f.sourceGaps = f.sourceGaps || w.hidden(0, last.source) > 0
	f.targetGaps = f.targetGaps || apart(target, 0, last.target) > int64(last.target)
	return last.source, end
}

// mayRepeat tells a short repeat from the aborted or compacted records that a gap in the source stands for.
func (f *follower) mayRepeat(records []Record) bool {
	seen := make(map[uint64]bool, len(records))
	for _, r := range records {
		seen[r.Content] = true
	}
	return f.Target.Compacted || len(seen) < len(records)
}

// resume finds where the copy goes on after that of the first source record, and returns the source from there.
func (f *follower) resume(source []Record) (rest []Record, err error) {
	wanted := map[uint64]int{source[1].Content: 1}
	if f.distinct || f.Target.Compacted {
		for i := len(source) - 1; i > 0; i-- {
			wanted[source[i].Content] = i
		}
	}
	var between []Record
	var passed int64
	for offset := f.target + 1; passed < longestRepeat; {
		target, j, err := f.Target.around(offset, 0, 1)
		if err != nil {
			return nil, err
		}
		if j == len(target) {
			break
		}
		for _, r := range target[j:] {
			if i, ok := wanted[r.Content]; ok && source[i].copiedAs(r) {
				hidden := walker{source: source}.hidden(0, i)
				f.place.Compared++
				if passed > 0 && (i > 1 || hidden > 0 || f.Target.Compacted) {
					f.doubtful = f.doubtful || i > 1 || passed > hidden || f.mayRepeat(append(between, source[0]))
				}
				if !f.Target.Compacted {
					f.missing, f.place.Repeated = f.missing+int64(i-1), f.place.Repeated+max(passed-hidden, 0)
				}
				f.source, f.target = source[i].Offset, r.Offset
				return source[i:], nil
			}
			between, passed, offset = append(between, r), passed+1, r.Offset+1
		}
	}
	// What is left may be aborted records, or the later versions of those that compaction removed.
	if f.lost = f.Target.Compacted || passed <= (walker{source: source}).hidden(0, 1); f.lost {
		return nil, nil
	}
	return nil, fmt.Errorf("%w: after the copy of source offset %d come %s, and not the next", ErrBehind, source[0].Offset, text.Plural(passed, "other record"))
}
