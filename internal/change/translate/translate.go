package translate

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tidemark/internal/text"
)

// windowSides are the numbers of records on each side of a commit that are tried in turn.
var windowSides = []int{32, 512, 4096}

// Method says how a place was found.
type Method string

// The methods.
const (
	Aligned    Method = "aligned"    // at the first copy of the first unread record
	CaughtUp   Method = "caught_up"  // after the copy of the last record, as none is unread
	LogStart   Method = "log_start"  // at the target's start, as there is nothing to compare with
	Checkpoint Method = "checkpoint" // where MirrorMaker says, with nothing compared
)

// Place is where a commit lies in the target.
type Place struct {
	Offset int64
	Method Method
	// Compared is how many source records were found in the target, around the place.
	Compared int64
	// Repeated is how many of the target's records the group will get again. Unless AllCounted, it is a lower bound.
	Repeated   int64
	AllCounted bool
	// SourceTime and Time are those of the first unread record and of the record at the place, or 0.
	SourceTime, Time int64
	// Risk says what the group may miss from there, if anything.
	Risk string
}

var (
	// ErrBehind marks a refusal that may end once the mirror has copied more.
	ErrBehind = errors.New("the mirror is behind")
	// ErrAmbiguous marks a refusal because the records fit in more than one place.
	ErrAmbiguous = errors.New("the records cannot be aligned")
)

// Translator translates the commits of one partition, most cheaply in rising order.
type Translator struct {
	Source, Target *Log
	// Hints, if set, guesses at a source offset's place in the target. It is asked only where timestamps fail.
	Hints func(sourceOffset int64) ([]int64, error)

	ends  map[int64]ends // by how far a copy lies past its original
	tails map[int64]tail // by their first offset
}

// Translate finds a commit's place. It must not be past the source's high watermark.
func (t *Translator) Translate(commit int64) (Place, error) {
	place, err := t.align(commit)
	if lost := t.Source.Start - commit; err == nil && lost > 0 && !t.Source.OnlyCompacted && place.Risk == "" {
		place.Risk = fmt.Sprintf("the source has deleted %s unread, whose copies cannot be recognised and are passed over", text.Plural(lost, "offset"))
	}
	return place, err
}

func (t *Translator) align(commit int64) (Place, error) {
	var s *search
	for i, side := range windowSides {
		w, err := t.Source.window(commit, side, i == len(windowSides)-1)
		if err != nil {
			return Place{}, err
		}
		if len(w.records) == 0 {
			return t.withoutRecords()
		}
		if !w.widest && w.periodic() {
			continue
		}
		s = &search{window: w, target: t.Target, seen: map[int]int64{}}
		r, err := t.locate(s, commit)
		// If the target has lost the true copy, a stretch that was produced again can pass for it.
		doubtful := r != nil && (t.Target.Compacted || t.Target.Start > 0) && !w.timesConfirm(r)
		switch {
		case err != nil:
			return Place{}, err
		case doubtful && !w.widest:
			continue
		case r != nil && w.caughtUp():
			return t.afterLast(w, r)
		case r != nil:
			return t.atFirstUnread(s, r)
		case s.behind != nil:
			last := w.records[s.behind.pairs[len(s.behind.pairs)-1].source]
			return Place{}, fmt.Errorf("%w: it has copied up to source offset %d, and the commit is %d", ErrBehind, last.Offset, commit)
		}
		if w.widest || (len(s.seen) == 0 && !t.Target.Compacted) {
			break
		}
	}
	return t.notFound(s, commit)
}

func (t *Translator) locate(s *search, commit int64) (*run, error) {
	if s.periodic() {
		return nil, fmt.Errorf("%w: %s", ErrAmbiguous, s.tooAlike(commit))
	}
	hints := func() ([]int64, error) { return t.hints(commit) }
	r, err := s.locate(hints)
	if r == nil || s.keepsTimes(r) {
		return r, err
	}
	// Either the copy has timestamps of its own, or this is the copy of other records with the same content.
	differing := slices.IndexFunc(r.pairs, func(p pair) bool { return s.records[p.source].Time != r.target[p.target].Time })
	original, err := t.Source.find(r.target[r.pairs[differing].target])
	if s.sameTimes = original >= 0; err != nil || !s.sameTimes {
		return r, err
	}
	clear(s.seen)
	return s.locate(hints)
}

func (w *window) tooAlike(commit int64) string {
	return fmt.Sprintf("the %s around offset %d are too much alike to tell one place from another", text.Plural(len(w.records), "record"), commit)
}

func (t *Translator) hints(commit int64) (hints []int64, err error) {
	if t.Hints != nil {
		hints, err = t.Hints(commit)
	}
	return append(hints, t.Target.End-(t.Source.End-commit), commit, t.Target.Start+(commit-t.Source.Start), t.Target.End), err
}

// withoutRecords places a commit on a source that holds none.
func (t *Translator) withoutRecords() (Place, error) {
	place := Place{Offset: t.Target.Start, Method: LogStart}
	records, at, err := t.Target.around(t.Target.Start, 0, 1)
	if place.AllCounted = at == len(records) || t.Source.End == 0; !place.AllCounted {
		place.Risk = fmt.Sprintf("the source holds no record to compare, so the group starts over on the target, and may repeat %s", text.Plural(t.Target.End-t.Target.Start, "offset"))
	}
	return place, err
}

// notFound tells a target that starts after the commit from one that has not come to it.
func (t *Translator) notFound(s *search, commit int64) (Place, error) {
	first, err := t.Target.window(t.Target.Start, windowSides[1], true)
	switch {
	case err != nil:
		return Place{}, err
	case len(first.records) == 0 && t.Target.Start == 0:
		return Place{}, fmt.Errorf("%w: the target holds no record", ErrBehind)
	case len(first.records) == 0:
		return Place{Offset: t.Target.Start, Method: LogStart, AllCounted: true, Risk: "the target's records have all been deleted, so it is not known which of them the group had read"}, nil
	case s.caughtUp():
	default:
		if start, err := t.sourceOf(first); err != nil {
			return Place{}, err
		} else if start > s.records[s.unread].Offset && len(s.seen) == 0 {
			risk := fmt.Sprintf("the target starts at source offset %d, so it lacks up to %s", start, text.Plural(start-s.records[s.unread].Offset, "unread record"))
			return Place{Offset: t.Target.Start, Method: LogStart, Risk: risk}, nil
		}
	}
	if len(s.seen) > 0 && !s.distinct() {
		return Place{}, fmt.Errorf("%w: %s", ErrAmbiguous, s.tooAlike(commit))
	}
	return Place{}, fmt.Errorf("%w, or the target is not a copy: the records around source offset %d are not found in it", ErrBehind, commit)
}

// sourceOf returns the source offset of the target's first records, or -1.
func (t *Translator) sourceOf(first *window) (int64, error) {
	// The roles are turned round: the source has fewer headers, and lacks aborted records.
	source := &Log{Reader: withAllHeaders{t.Source.Reader}, Start: t.Source.Start, End: t.Source.End, Compacted: true}
	s := &search{window: first, target: source, seen: map[int]int64{}}
	r, err := s.locate(func() ([]int64, error) { return []int64{t.Source.End - (t.Target.End - t.Target.Start)}, nil })
	if r == nil {
		return -1, err
	}
	return r.target[r.pairs[0].target].Offset, nil
}

// withAllHeaders lets a record pass for the copy of any with its content.
type withAllHeaders struct{ Reader }

func (w withAllHeaders) Read(from, until int64, most int) ([]Record, int64, error) {
	records, next, err := w.Reader.Read(from, until, most)
	records = slices.Clone(records)
	for i := range records {
		records[i].Headers = ^uint64(0)
	}
	return records, next, err
}
