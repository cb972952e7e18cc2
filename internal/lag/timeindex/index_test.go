package timeindex_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/tidemark/internal/lag/timeindex"
)

const (
	second, minute, hour = 1000, 60_000, 3_600_000
	epoch                = 1_800_000_000_000
)

// entry is one offset of a simulated log.
type entry struct {
	time            int64
	removed, unseen bool // by compaction; a marker or an aborted record
}

// log answers as Kafka does, and feeds an index.
type log struct {
	timeindex.Log
	entries  []entry
	index    timeindex.Index
	now      int64
	searches int
}

func (l *log) search(t int64) (offset, time int64) {
	l.searches++
	for offset := l.Start; offset < l.End; offset++ {
		if e := l.entries[offset]; !e.removed && e.time >= t {
			l.index.Found(t, offset, e.time)
			return offset, e.time
		}
	}
	l.index.Missed(t, l.Log)
	return 0, 0
}

func (l *log) records(from, until int64) func(yield func(offset, time int64) bool) {
	return func(yield func(offset, time int64) bool) {
		for offset := from; offset < min(until, l.End); offset++ {
			if e := l.entries[offset]; !e.removed && !e.unseen && !yield(offset, e.time) {
				return
			}
		}
	}
}

// truth is 0 if nothing is unread.
func (l *log) truth(from int64) int64 {
	for _, time := range l.records(from, l.End) {
		return time
	}
	return 0
}

func (l *log) locate(offset int64) timeindex.Range { return l.index.Locate(offset, l.Log, l.now) }

// refine searches until no position needs it.
func (l *log) refine(t *testing.T, positions []int64, tolerance timeindex.Tolerance) {
	for try := 0; len(positions) > 0; {
		search, useful := l.locate(positions[0]).Probe(tolerance, try)
		if !useful {
			positions = positions[1:]
		} else if l.search(search); try > 5000 {
			t.Fatalf("the searches for offset %d do not end: %+v", positions[0], l.locate(positions[0]))
		} else {
			try++
		}
	}
}

func (l *log) add(e entry) { l.entries, l.End = append(l.entries, e), l.End+1 }

// bursty writes a day in bursts of up to some length.
func bursty(random *rand.Rand, bursts int, length int64) *log {
	l := &log{Log: timeindex.Log{Sampled: true}, now: epoch}
	var times []int64
	for range bursts {
		span := 1 + random.Int64N(length)
		start := epoch - span - random.Int64N(24*hour)
		for range 1 + random.IntN(4000/bursts) {
			times = append(times, start+random.Int64N(span))
		}
	}
	slices.Sort(times)
	for _, time := range times {
		l.add(entry{time: time})
	}
	return l
}

func (l *log) positions(random *rand.Rand, n int) (positions []int64) {
	for range n {
		positions = append(positions, l.Start+random.Int64N(l.End-l.Start))
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// grow adds records of the log's kind. Disorder is how far a timestamp may stray.
func (l *log) grow(random *rand.Rand, disorder int64) {
	from, began := l.End, l.now
	for range 1 + random.IntN(60) {
		l.now += random.Int64N([]int64{1, 50, 50, 50, 20 * second, hour}[random.IntN(6)])
		e := entry{time: l.now, removed: l.Holes && random.IntN(3) > 0, unseen: l.Transactional && random.IntN(3) == 0}
		if disorder > 0 && random.IntN(4) == 0 {
			e.time -= random.Int64N(disorder) - disorder/20
		}
		if disorder > 0 && random.IntN(100) == 0 {
			e.time = -1
		}
		l.add(e)
	}
	l.index.Grew(from, l.End, began, l.now)
}

func outside(time int64, r timeindex.Range) bool {
	return time > 0 && (time < r.NotBefore || r.NotAfter > 0 && time > r.NotAfter)
}

func TestTheTruthLiesWithinTheBounds(t *testing.T) {
	var checked, lower, upper int
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		chance := func(n int) bool { return random.IntN(n) == 0 }
		l := &log{now: epoch, Log: timeindex.Log{Sampled: !chance(6), Transactional: chance(3), Compacted: chance(3), AppendTime: chance(4)}}
		l.Holes = l.Compacted
		disorder := []int64{0, 100, minute, 1000 * hour}[random.IntN(4)]
		if l.AppendTime {
			disorder = 0
		}
		for range 12 {
			l.grow(random, disorder)
			if chance(5) {
				l.Start += random.Int64N(l.End - l.Start)
			}
			if search, due := l.index.Check(); due {
				offset, time := l.search(search)
				l.index.Checked(offset, time, hour)
			}
			positions := l.positions(random, 1+random.IntN(5))
			for _, from := range l.positions(random, random.IntN(3)) {
				l.index.Read(from, l.records(from, from+random.Int64N(30)), l.now)
			}
			l.refine(t, positions, timeindex.Tolerance{Share: 0.01 + random.Float64()/5, Least: second, Now: l.now})
			l.index.Trim(positions, l.now)
			for offset := l.Start; offset < l.End; offset++ {
				r, truth := l.locate(offset), l.truth(offset)
				if outside(truth, r) || truth == 0 && r.NotAfter > 0 {
					t.Fatalf("seed %d: offset %d of %+v has time %d, outside %+v", seed, offset, l.Log, truth, r)
				}
				e := r.Estimate(timeindex.Tolerance{Share: 0.1, Least: second, Now: l.now})
				if truth > 0 && outside(e, r) {
					t.Fatalf("seed %d: offset %d has the estimate %d, outside %+v", seed, offset, e, r)
				}
				checked, lower, upper = checked+1, lower+int(min(r.NotBefore, 1)), upper+int(min(r.NotAfter, 1))
			}
		}
	}
	if upper < checked/2 || lower < checked/10 {
		t.Errorf("of %d offsets, only %d and %d had bounds", checked, lower, upper)
	}
}

func TestOrderedLogsAreDatedWithinTheToleranceByFewSearches(t *testing.T) {
	for name, c := range map[string]struct {
		bursts, positions int
		length            int64
		share             float64
		compact           bool
		searches          float64 // for each position
	}{
		"steady, one group":    {1, 1, 24 * hour, 0.1, false, 5},
		"steady, many groups":  {1, 20, 24 * hour, 0.1, false, 1},
		"bursty, one group":    {8, 1, minute, 0.1, false, 6},
		"bursty, many groups":  {8, 20, minute, 0.1, false, 1},
		"many bursts":          {40, 20, 10 * minute, 0.1, false, 1.5},
		"bursty, more closely": {8, 1, minute, 0.02, false, 8},
		"compacted":            {8, 20, minute, 0.1, true, 3},
	} {
		searches, rows := 0, 0
		for seed := range uint64(100) {
			random := rand.New(rand.NewPCG(seed, 1))
			l := bursty(random, c.bursts, c.length)
			l.Compacted, l.Holes = c.compact, c.compact
			for i := range len(l.entries) - 1 {
				l.entries[i].removed = c.compact && random.IntN(100) > 0
			}
			tolerance := timeindex.Tolerance{Share: c.share, Least: second, Now: l.now}
			positions := l.positions(random, c.positions)
			l.refine(t, positions, tolerance)
			for _, offset := range positions {
				if got, truth := l.locate(offset).Estimate(tolerance), l.truth(offset); math.Abs(float64(got-truth)) > float64(tolerance.Of(truth)) {
					t.Fatalf("%s, seed %d: offset %d is %d ms old, not %d", name, seed, offset, l.now-truth, l.now-got)
				}
			}
			searches, rows = searches+l.searches, rows+len(positions)
		}
		each := float64(searches) / float64(rows)
		if t.Logf("%s: %.2f searches for each position", name, each); each > c.searches {
			t.Errorf("%s: that is more than %g", name, c.searches)
		}
	}
}

func TestWatchingSavesSearchesOnlyWhereRecordsBearTheirArrivalTime(t *testing.T) {
	const interval, samples = 10 * second, 300
	for delay, mostSearches := range map[int64]int{0: samples / 4, 5 * hour: 3 * samples} {
		l := &log{now: epoch, Log: timeindex.Log{Sampled: true}}
		for range samples {
			for range 10 {
				l.now += interval / 10
				l.add(entry{time: l.now - delay})
			}
			l.index.Grew(l.End-10, l.End, l.now-interval, l.now)
			if search, due := l.index.Check(); due {
				offset, time := l.search(search)
				l.index.Checked(offset, time, minute)
			}
			positions := []int64{l.End / 2, max(l.End-25, l.End/2), l.End - 3}
			tolerance := timeindex.Tolerance{Share: 0.05, Least: interval, Now: l.now}
			l.refine(t, positions, tolerance)
			for _, offset := range positions {
				if got, truth := l.locate(offset).Estimate(tolerance), l.truth(offset); math.Abs(float64(got-truth)) > float64(tolerance.Of(truth)) {
					t.Fatalf("delay %d: offset %d is %d ms old, not %d", delay, offset, l.now-truth, l.now-got)
				}
			}
			l.index.Trim(positions, l.now)
		}
		if l.searches > mostSearches {
			t.Errorf("delay %d: %d samples took %d searches", delay, samples, l.searches)
		}
	}
}

func TestARecordFromTheFutureHidesThoseAfterIt(t *testing.T) {
	l := &log{now: epoch, Log: timeindex.Log{Sampled: true}}
	for _, age := range []int64{5 * hour, -1000 * hour, 4 * hour, 3 * hour} {
		l.add(entry{time: epoch - age})
	}
	tolerance := timeindex.Tolerance{Share: 0.1, Least: second, Now: l.now}
	l.refine(t, []int64{2}, tolerance)
	if r := l.locate(2); !r.Hidden || r.Estimate(tolerance) != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestALogThatWasWrittenAnewIsLearntAnew(t *testing.T) {
	l := bursty(rand.New(rand.NewPCG(1, 1)), 8, minute)
	tolerance := timeindex.Tolerance{Share: 0.02, Least: second, Now: l.now}
	l.refine(t, []int64{l.End / 2}, tolerance)
	for i := range l.entries {
		l.entries[i].time = epoch - 1
	}
	l.index.Read(0, l.records(0, 1), l.now)
	if r := l.locate(l.End / 2); r.NotAfter != 0 {
		t.Errorf("got %+v", r)
	}
}
