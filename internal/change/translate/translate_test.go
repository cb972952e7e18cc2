package translate_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/tidemark/internal/change/translate"
)

func filled(n int) *memoryLog { return new(memoryLog).fill(n) }

// natives is a target that had 800 records of its own before the mirror began.
func natives() *memoryLog {
	l := new(memoryLog)
	for i := range 800 {
		l.add(uint64(1<<40+i), 1, true)
	}
	return l
}

func edited(l *memoryLog, edit func(*entry)) *memoryLog {
	for i := range l.entries {
		edit(&l.entries[i])
	}
	return l
}

func outcome(place translate.Place, err error) string {
	if err != nil {
		return err.Error()
	}
	repeats := fmt.Sprint(place.Repeated)
	if !place.AllCounted {
		repeats += "+"
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s %s %s", place.Offset, place.Method, repeats, place.Risk))
}

func TestTranslate(t *testing.T) {
	plain := filled(1000)
	whole := func(source *memoryLog, edits ...func(*entry)) *memoryLog {
		return natives().mirror(source, 0, int64(len(source.entries)), edits...)
	}
	sameTime := edited(filled(1000), func(e *entry) { e.Time = 5000 })
	unordered := edited(filled(1000), func(e *entry) { e.Time = 2 + e.Offset*7919%1000 })
	timeless := edited(filled(1000), func(e *entry) { e.Time = -1 })
	identical := edited(filled(1000), func(e *entry) { e.Content = 7 })
	alternating := edited(filled(1000), func(e *entry) { e.Content = 7 + uint64(e.Offset%2) })
	identicalStretch := edited(filled(1000), func(e *entry) {
		if e.Time = 5000; e.Offset >= 400 && e.Offset < 600 {
			e.Content = 7
		}
	})
	onlyHeadersDiffer := edited(filled(1000), func(e *entry) { e.Content, e.Headers = 7, 1<<(e.Offset%32)|1<<(32+e.Offset/32) })
	withAbort := filled(500) // offsets 500 to 509 are aborted, and 510 is their marker
	for i := range 10 {
		withAbort.add(uint64(9000+i), 501_000, false)
	}
	withAbort.marker()
	withAbort.fill(100).marker()
	producedAgain := edited(filled(9000), func(e *entry) { // 6000 to 6199 repeat 200 to 399
		if e.Offset >= 6000 && e.Offset < 6200 {
			e.Content -= 5800
		}
	})
	superseded := func(e entry) bool { return e.origin >= 200 && e.origin < 400 }
	odd := func(e entry) bool { return e.Offset%4 != 3 }

	for name, c := range map[string]struct {
		source, target *memoryLog
		commit         int64
		want           string
	}{
		"other offsets":             {plain, whole(plain), 300, "1100 aligned 0"},
		"at the start":              {plain, whole(plain), 0, "800 aligned 0"},
		"equal timestamps":          {sameTime, whole(sameTime), 300, "1100 aligned 0"},
		"unordered timestamps":      {unordered, whole(unordered), 300, "1100 aligned 0"},
		"no timestamps":             {timeless, whole(timeless), 300, "1100 aligned 0"},
		"LogAppendTime":             {plain, whole(plain, func(e *entry) { e.Time = 9e9 + e.Offset }), 300, "1100 aligned 0"},
		"a target clock that lags":  {plain, whole(plain, func(e *entry) { e.Time = max(e.Time-200_000, 1) }), 300, "1100 aligned 0"},
		"added headers":             {plain, whole(plain, func(e *entry) { e.Headers |= 6 }), 300, "1100 aligned 0"},
		"only the headers differ":   {onlyHeadersDiffer, whole(onlyHeadersDiffer), 300, "1100 aligned 0"},
		"before aborted records":    {withAbort, whole(withAbort), 500, "1310 aligned 0"},
		"on a marker":               {withAbort, whole(withAbort), 510, "1310 aligned 0"},
		"on the last marker":        {withAbort, whole(withAbort), 611, "1410 caught_up 0"},
		"a compacted source":        {filled(1000).compact(odd), whole(plain), 300, "1103 aligned 0"},
		"a compacted target":        {plain, whole(plain).compact(odd), 300, "1103 aligned 0"},
		"compacted, produced again": {producedAgain, whole(producedAgain).compact(superseded), 300, "1200 aligned 0"},
		"in a repeated stretch":     {plain, natives().mirror(plain, 0, 600).mirror(plain, 400, 1000), 500, "1300 aligned 200"},
		"after a repeated stretch":  {plain, natives().mirror(plain, 0, 600).mirror(plain, 400, 1000), 600, "1600 aligned 0"},
		"caught up":                 {plain, whole(plain), 1000, "1800 caught_up 0"},
		"caught up, copied twice":   {plain, whole(plain).mirror(plain, 700, 1000), 1000, "2100 caught_up 0"},
		"caught up, new producers":  {plain, whole(plain).fill(50), 1000, "1800 caught_up 0"},
		"a mirror past the commit":  {plain, natives().mirror(plain, 0, 310), 300, "1100 aligned 0"},
		"a mirror at the commit":    {plain, natives().mirror(plain, 0, 300), 300, "the mirror is behind: it has copied up to source offset 299, and the commit is 300"},
		"a mirror far behind":       {plain, natives().mirror(plain, 0, 100), 800, "the mirror is behind, or the target is not a copy: the records around source offset 800 are not found in it"},
		"a mirror that is catching": {plain, natives().mirror(plain, 0, 310).mirror(plain, 100, 150), 300, "the mirror is behind: after the copy of source offset 309 come 50 other records, and not the next"},
		"an empty target":           {plain, new(memoryLog), 300, "the mirror is behind: the target holds no record"},
		"identical records":         {identical, whole(identical), 300, "the records cannot be aligned: the 1,000 records around offset 300 are too much alike to tell one place from another"},
		"alternating records":       {alternating, whole(alternating), 300, "the records cannot be aligned: the 1,000 records around offset 300 are too much alike to tell one place from another"},
		"an identical stretch":      {identicalStretch, whole(identicalStretch), 500, "1300 aligned 0"},
		"a target trimmed a little": {plain, whole(plain).trim(1110), 300, "1110 aligned 0 the target lacks 10 unread records"},
		"a target trimmed far":      {plain, whole(plain).trim(1500), 300, "1500 log_start 0+ the target starts at source offset 700, so it lacks up to 400 unread records"},
		"a hole in the target":      {plain, natives().mirror(plain, 0, 320).mirror(plain, 325, 1000), 300, "1100 aligned 0 the target lacks 5 unread records"},
		"a trimmed source":          {filled(1000).trim(400), whole(plain), 300, "1200 aligned 0 the source has deleted 100 offsets unread, whose copies cannot be recognised and are passed over"},
		"compacted and trimmed":     {filled(1000).compact(odd).trim(403), whole(plain), 300, "1203 aligned 0 the source has deleted 103 offsets unread, whose copies cannot be recognised and are passed over"},
		"two empty logs":            {new(memoryLog), new(memoryLog), 0, "0 log_start 0"},
		"an emptied source":         {filled(1000).trim(1000), whole(plain), 1000, "0 log_start 0+ the source holds no record to compare, so the group starts over on the target, and may repeat 1,800 offsets"},
		"three records":             {filled(3), whole(filled(3)), 1, "801 aligned 0"},
		"one record":                {filled(1), whole(filled(1)), 1, "801 caught_up 0"},
	} {
		c.source.reach, c.target.reach = 10_000, 10_000
		if got := outcome(translator(c.source, c.target).Translate(c.commit)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAStartThatOnlyCompactionMovedIsNoRisk(t *testing.T) {
	tr := translator(filled(1000).trim(400), natives().mirror(filled(1000), 0, 1000))
	tr.Source.Compacted, tr.Source.OnlyCompacted = true, true
	if got := outcome(tr.Translate(300)); got != "1200 aligned 0" {
		t.Error(got)
	}
}

func TestRepeatsFarFromTheCommitAreCountedOrSaidNotToBe(t *testing.T) {
	plain, transactional := filled(9000), new(memoryLog)
	for range 900 {
		transactional.fill(9).marker()
	}
	restarted := func(source *memoryLog, until int64) *memoryLog {
		return natives().mirror(source, 0, 8000).mirror(source, 7700, until)
	}
	for name, c := range map[string]struct {
		source, target   *memoryLog
		far, withinReach string
	}{
		"no restart":                {plain, natives().mirror(plain, 0, 9000), "0", "0"},
		"no restart, and behind":    {plain, natives().mirror(plain, 0, 8000), "0", "0"},
		"no restart, and ahead":     {plain, natives().mirror(filled(9100), 0, 9100), "0", "0"},
		"a restart":                 {plain, restarted(plain, 9000), "300+", "300"},
		"a restart, and behind":     {plain, restarted(plain, 8700), "300+", "300"},
		"a restart, and ahead":      {plain, restarted(filled(9100), 9100), "300+", "300"},
		"a restart at the end":      {plain, natives().mirror(plain, 0, 9000).mirror(plain, 8700, 9000), "0+", "300"},
		"markers":                   {transactional, natives().mirror(transactional, 0, 9000), "0+", "0"},
		"markers that hide repeats": {transactional, restarted(transactional, 9000), "0+", "0+"},
	} {
		for reach, want := range map[int64]string{0: c.far, 10_000: c.withinReach} {
			c.source.reach, c.target.reach = reach, reach
			if got := outcome(translator(c.source, c.target).Translate(5)); got != "805 aligned "+want {
				t.Errorf("%s, with a reach of %d: got %q, want %s repeats", name, reach, got, want)
			}
		}
	}
}

func TestALargeLogIsReadOnlyAroundTheCommit(t *testing.T) {
	source := filled(300_000)
	target := natives().mirror(source, 0, 300_000)
	if got := outcome(translator(source, target).Translate(200_000)); got != "200800 aligned 0" || source.read+target.read > 3000 {
		t.Errorf("got %q, from %d and %d records", got, source.read, target.read)
	}
}

func TestHintsLeadThroughALargeCopyWithOtherTimestamps(t *testing.T) {
	source := filled(300_000)
	restamp := func(e *entry) { e.Time = 9e9 }
	target := new(memoryLog).mirror(source, 0, 80_000, restamp).mirror(source, 0, 220_000, restamp).mirror(source, 140_000, 300_000, restamp)
	for _, hint := range []int64{190_000, 230_000} {
		aided := translator(source, target)
		aided.Hints = func(int64) ([]int64, error) { return []int64{5, hint}, nil }
		if got := outcome(aided.Translate(130_000)); got != "210000 aligned 80000+" {
			t.Errorf("with the hint %d: got %q", hint, got)
		}
	}
}

// world is a random source and a random copy of it.
type world struct {
	source, target *memoryLog
	// tidy is set if the records are all different, and each was copied once and is still there.
	tidy bool
	// distinct is set if the records are all different, so that a repeat can be told.
	distinct bool
}

func newWorld(seed uint64) world {
	r := rand.New(rand.NewPCG(seed, 0))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	w := world{source: randomSource(r), target: new(memoryLog), tidy: true}
	contents := map[uint64]bool{}
	for _, e := range w.source.entries {
		w.tidy, contents[e.Content] = w.tidy && (e.Content == 0 || !contents[e.Content]), true
	}
	w.distinct, w.tidy = w.tidy, w.tidy && len(w.source.visibleFrom(0)) > 0
	w.source.reach = int64(seed % 2 * 2000)
	if oneIn(2) {
		w.target = natives()
	}
	w.target.reach = w.source.reach
	skew, restamps, dropsAborted, headers := r.Int64N(200_000)-100_000, oneIn(3), oneIn(3), r.Uint64()&r.Uint64()&r.Uint64()
	edit := func(e *entry) {
		if e.Headers |= headers; restamps {
			e.Time = max(e.Offset*900+skew, 1)
		}
		e.visible = !dropsAborted || w.source.entries[e.origin].visible
	}
	end, restarts := int64(len(w.source.entries)), oneIn(2)
	if oneIn(5) {
		end, w.tidy = r.Int64N(end+1), false
	}
	for from, copied := int64(0), int64(0); copied < end; {
		copied = min(max(from, copied)+1+r.Int64N(400), end)
		w.target.mirror(w.source, from, copied, edit)
		if from = copied; restarts && oneIn(2) {
			from, w.tidy = max(copied-r.Int64N(150), 0), false
		}
	}
	for _, l := range []*memoryLog{w.source, w.target} {
		if share := r.Float64(); oneIn(4) {
			kept := map[int64]bool{} // compaction never removes a later copy and leaves an earlier one
			l.compact(func(e entry) bool {
				stays := r.Float64() >= share || (e.origin >= 0 && kept[e.origin])
				kept[e.origin] = stays
				return !stays
			})
			w.tidy = false
		}
		if oneIn(6) {
			l.start, w.tidy = r.Int64N(int64(len(l.entries))+1), false
		}
	}
	return w
}

func randomSource(r *rand.Rand) *memoryLog {
	l := new(memoryLog)
	alphabet := []uint64{1 << 50, 1 << 50, 1 << 50, 200, 10, 2, 1}[r.IntN(7)]
	clock := []func(int) int64{
		func(i int) int64 { return int64(i+1) * 1000 }, func(int) int64 { return 5000 }, func(i int) int64 { return int64(i/100 + 1) },
		func(i int) int64 { return int64(i)*1000 + 1 + r.Int64N(50_000) }, func(int) int64 { return r.Int64N(1e6) - 1e5 },
	}[r.IntN(5)]
	transactional, resends := r.IntN(2) == 0, r.IntN(4) == 0
	for size := []int{5, 100, 1500}[r.IntN(3)]; len(l.entries) < size; {
		contents := make([]uint64, 1+r.IntN(12))
		for i := range contents {
			contents[i] = 1 + r.Uint64N(alphabet)
		}
		if from := r.IntN(len(l.entries) + 1); resends && r.IntN(20) == 0 { // an earlier stretch is produced again
			contents = nil
			for _, e := range l.entries[from:min(from+200, len(l.entries))] {
				if e.visible {
					contents = append(contents, e.Content)
				}
			}
		}
		for aborted := true; aborted; {
			aborted = transactional && r.IntN(5) == 0
			for _, content := range contents {
				l.add(content, clock(len(l.entries)), !aborted)
			}
			if transactional {
				l.marker()
			}
			aborted = aborted && resends // and is tried again
		}
	}
	return l
}

// skipped returns the first unread record that the target has, but only before the place.
func (w world) skipped(commit int64, place translate.Place) (int64, bool) {
	has, gets := map[int64]bool{}, map[int64]bool{}
	for _, e := range w.target.visibleFrom(0) {
		has[e.origin], gets[e.origin] = true, gets[e.origin] || e.Offset >= place.Offset
	}
	for _, e := range w.source.visibleFrom(commit) {
		if has[e.Offset] && !gets[e.Offset] {
			return e.Offset, true
		}
	}
	return 0, false
}

// miscounted reports whether the group gets fewer records again than the place says, or more than all.
// A record that the source does not show may be taken for either.
func (w world) miscounted(commit int64, place translate.Place) bool {
	var surely, perhaps int64
	got := map[int64]bool{}
	for _, e := range w.target.visibleFrom(place.Offset) {
		switch {
		case e.origin < w.source.start || !w.source.entries[e.origin].visible:
			perhaps++
		case e.origin < commit || got[e.origin]:
			surely++
		}
		got[e.origin] = true
	}
	return w.distinct && (place.Repeated > surely+perhaps || place.AllCounted && place.Repeated < surely)
}

// TIDEMARK_MIRRORS sets the number of worlds for a long run.
func TestNoUnreadRecordIsEverSkipped(t *testing.T) {
	worlds, err := strconv.ParseUint(os.Getenv("TIDEMARK_MIRRORS"), 10, 64)
	if err != nil {
		worlds = 150
	}
	outcomes := map[string]int{}
	seeds := []uint64{297, 922, 2032, 2433, 4409, 4769, 4874} // worlds in which a twin nearly passes for the copy
	seeds = append(seeds, 4731)                               // the records that the target lacks at first come in a repeated stretch
	for seed := range worlds {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		w, r := newWorld(seed), rand.New(rand.NewPCG(seed, 1))
		end := int64(len(w.source.entries))
		commits := []int64{r.Int64N(end + 1), r.Int64N(end + 1), r.Int64N(end + 1), r.Int64N(end + 1), 0, end}
		slices.Sort(commits)
		shared := translator(w.source, w.target)
		for _, commit := range commits {
			place, err := shared.Translate(commit)
			offset, skipped := w.skipped(commit, place)
			switch {
			case err != nil && (w.tidy || !errors.Is(err, translate.ErrBehind) && !errors.Is(err, translate.ErrAmbiguous)):
				t.Errorf("seed %d, commit %d: %v", seed, commit, err)
			case err != nil:
				outcomes["refused"]++
			case skipped:
				t.Errorf("seed %d, commit %d: %+v skips offset %d", seed, commit, place, offset)
			case w.miscounted(commit, place):
				t.Errorf("seed %d, commit %d: %+v miscounts the repeats", seed, commit, place)
			case w.tidy && (place.Repeated > 0 || place.Risk != "" || slices.ContainsFunc(w.target.visibleFrom(place.Offset), func(e entry) bool {
				return e.origin < commit && e.origin >= 0 && w.source.entries[e.origin].visible
			})):
				t.Errorf("seed %d, commit %d: %+v is not exact", seed, commit, place)
			default:
				outcomes[string(place.Method)]++
				outcomes[fmt.Sprint("all counted: ", place.AllCounted)]++
			}
		}
	}
	if t.Log(outcomes); outcomes["aligned"] < outcomes["refused"] {
		t.Error("most commits were refused")
	}
}
