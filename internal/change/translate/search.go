package translate

import "slices"

const (
	// nearOffsets is how far the target is searched from where a timestamp points.
	nearOffsets = 20_000
	// hintOffsets is how far it is searched on each side of any other hint.
	hintOffsets = 50_000
	// mostPairs bounds the work of a search among records that are much alike.
	mostPairs = 2_000_000
)

// search looks for the first copy of a window in a target.
type search struct {
	*window
	target *Log

	// seen has, for each record of the window, the first offset that may hold its copy.
	seen      map[int]int64
	firstSeen int64 // the least of them
	// behind is a run that ends with the target, short of the commit.
	behind *run
	// sameTimes is set once the target is known to keep timestamps.
	sameTimes bool
	pairs     int // tried so far
}

// locate tries the timestamps first. If the copy keeps them, none can lie before where they
// point. Otherwise it searches the whole target if that is small, and else around the hints.
func (s *search) locate(hints func() ([]int64, error)) (*run, error) {
	var found *run
	var places []int64
	if time := s.earliestTime(s.target.Compacted); time > 0 {
		from, err := s.target.firstAt(time)
		if err != nil {
			return nil, err
		}
		if found, err = s.scan(from, from+nearOffsets); err != nil || s.keepsTimes(found) || (found == nil && s.keepsTimes(s.behind)) {
			return found, err
		}
		places = append(places, from)
	}
	if s.target.End-s.target.Start <= 4*hintOffsets {
		return s.scan(s.target.Start, s.target.End)
	}
	if found == nil {
		more, err := hints()
		if err != nil {
			return nil, err
		}
		places = append(more, places...)
	}
	for i, place := range places {
		if slices.ContainsFunc(places[:i], func(tried int64) bool { return max(tried-place, place-tried) < nearOffsets }) {
			continue
		}
		if found, err := s.scan(place-hintOffsets, place+hintOffsets); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// scan returns the first convincing run that reaches the commit. The first copy of a record
// follows a copy of the one before it, so a run that does not gives way to one that does, if
// that comes soon.
func (s *search) scan(from, until int64) (found *run, err error) {
	margin, patience := 2*len(s.records), len(s.records)
	for until = min(until, s.target.End); from < until; {
		records, at, err := s.target.around(from, 0, 1)
		if err != nil || at == len(records) {
			return found, err
		}
		for _, candidate := range records[at:] {
			if found != nil {
				patience--
			}
			if from = candidate.Offset + 1; from > until || patience < 0 || s.pairs > mostPairs {
				return found, nil
			}
			switch r, err := s.try(candidate, margin); {
			case err != nil || (r != nil && r.back != diverged):
				return r, err
			case found == nil:
				found = r
			}
		}
	}
	return found, nil
}

// see notes a target record, and returns the record of the window that it may be the copy of.
func (s *search) see(candidate Record) (index int, ok bool) {
	i, ok := s.anchors[candidate.Content]
	if !ok || !s.records[i].copiedAs(candidate) || (s.sameTimes && s.records[i].Time != candidate.Time) {
		return 0, false
	}
	if len(s.seen) == 0 || candidate.Offset < s.firstSeen {
		s.firstSeen = candidate.Offset
	}
	if earlier, ok := s.seen[i]; !ok || candidate.Offset < earlier {
		s.seen[i] = candidate.Offset
	}
	return i, true
}

// try returns the run through a target record, if it is convincing and reaches the commit.
func (s *search) try(candidate Record, margin int) (*run, error) {
	i, ok := s.see(candidate)
	if !ok {
		return nil, nil
	}
	if !s.target.Compacted && s.distinct() {
		margin = len(s.records) / 2 // the least that will do
	}
	records, at, err := s.target.around(candidate.Offset, margin, margin+1)
	if err != nil {
		return nil, err
	}
	r := walker{s.records, records, s.target.Compacted}.through(i, at)
	if s.pairs += r.tried; !s.convinces(r, s.firstSeen >= records[r.pairs[0].target].Offset) || (s.sameTimes && !s.keepsTimes(r)) {
		return nil, nil
	}
	if last := r.pairs[len(r.pairs)-1]; last.source < min(s.unread, len(s.records)-1) {
		if r.forth == targetEnded && s.target.until == s.target.End {
			s.behind = r
		}
		return nil, nil
	}
	return r, nil
}
