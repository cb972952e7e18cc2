package segment

import "slices"

// span is the bytes from one position up to, and not including, another.
type span struct{ from, to int64 }

// spans is a set of positions.
type spans []span

func (set spans) overlap(from, to int64) bool {
	return slices.ContainsFunc(set, func(s span) bool { return s.from < to && from < s.to })
}

func (set spans) without(from, to int64) spans {
	if from == to {
		return set
	}
	var rest spans
	for _, s := range set {
		if s.from < from {
			rest = append(rest, span{s.from, min(s.to, from)})
		}
		if s.to > to {
			rest = append(rest, span{max(s.from, to), s.to})
		}
	}
	return rest
}
