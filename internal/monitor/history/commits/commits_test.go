package commits

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recorder is a store, and a clock that each sample moves.
type recorder struct {
	testing.TB
	*Store
	now  time.Time
	size int64
}

func newRecorder(t testing.TB) *recorder {
	r := &recorder{TB: t, Store: &Store{dir: t.TempDir()}, now: epoch, size: 64 << 20}
	r.restart()
	return r
}

func (r *recorder) restart() {
	r.Helper()
	var err error
	r.Store, err = Open(r.dir, "cluster-a")
	must(r, err)
}

func (r *recorder) sample(after time.Duration, groups ...lag.GroupState) {
	r.Helper()
	r.now = r.now.Add(after)
	must(r, r.Add(Sample{Began: r.now.Add(-time.Second), Ended: r.now, Groups: groups, Gap: 2 * time.Hour}, r.size))
}

func at(name string, offsets ...int64) lag.GroupState {
	g := lag.GroupState{Name: name}
	for p, offset := range offsets {
		g.Positions = append(g.Positions, lag.Position{Log: &lag.Log{Topic: "orders", TopicID: lag.TopicID{7}, Partition: int32(p)}, Committed: offset, LeaderEpoch: -1})
	}
	return g
}

// story reads as "second:topic:partition=offset", with ~ for a gap.
func (r *recorder) story(group string) string {
	r.Helper()
	var words []string
	second := func(t time.Time) int { return int(t.Sub(epoch).Seconds()) }
	covered := r.Replay(r.Context(), []string{group}, func(record *timeline.Record) {
		word := fmt.Sprintf("%d:%s removed", second(record.At), record.Commit.Partition)
		if c := record.Commit; record.Fact == timeline.Committed {
			word = fmt.Sprintf("%d:%s=%d", second(record.At), c.Partition, c.Offset)
			if c.LeaderEpoch >= 0 || c.Metadata != "" {
				word += fmt.Sprintf("/%d/%q/%d", c.LeaderEpoch, c.Metadata, record.TopicID[0])
			}
		}
		words = append(words, word)
	})[group]
	if covered.Err != nil {
		return covered.Err.Error()
	}
	for _, gap := range covered.Value.Gaps {
		words = append(words, fmt.Sprintf("%d~%d", second(gap.From), second(gap.Until)))
	}
	return strings.Join(append(words, fmt.Sprintf("[%d,%d]", second(covered.Value.From), second(covered.Value.Until))), " ")
}

func (r *recorder) expect(group, want string) {
	r.Helper()
	if got := r.story(group); got != want {
		r.Errorf("group %q:\n got %s\nwant %s", group, got, want)
	}
}

func (r *recorder) offsetAt(group string, t time.Time) (timeline.Held, error) {
	p := timeline.PositionsAt(r.Context(), r.Store, []string{group}, t)[group]
	if p.Err != nil {
		return timeline.Held{}, p.Err
	}
	held, err := p.Value.All()
	if len(held) == 0 {
		return timeline.Held{}, errors.Join(err, errors.New("no commit"))
	}
	return held[0], nil
}

// everything is what the fixture holds: each kind of entry, a gap, and a kept position.
func everything(r *recorder) {
	whole := at("bill\xffing", 5, lag.NoCommit, 1<<63-1)
	whole.Positions[0].LeaderEpoch, whole.Positions[0].Metadata = 3, "a\xff"
	r.sample(10*time.Second, whole, at("", 1))
	whole.Positions[0].Metadata, whole.Positions[2].Committed = "b", 0
	r.sample(10*time.Second, whole, at("", 1))
	r.sample(10*time.Second, lag.GroupState{Name: whole.Name, CommitsErr: os.ErrDeadlineExceeded}, at("", 2))
	r.restart()
	must(r, r.Keep([]string{whole.Name}))
	again := at(whole.Name, 5)
	again.Positions[0].Log.TopicID = lag.TopicID{8}
	r.sample(10*time.Second, again)
}

func expectEverything(r *recorder) {
	r.expect("bill\xffing", `10:orders:0=5/3/"a\xff"/7 10:orders:2=9223372036854775807 20:orders:0=5/3/"b"/7 20:orders:2=0 `+
		"40:orders:0 removed 40:orders:0=5 40:orders:2 removed 20~40 [10,40]")
	r.expect("", "10:orders:0=1 30:orders:0=2 40:orders:0 removed 30~40 [10,40]")
	r.expect("never", "30~40 [10,40]")
}

func TestWholeCommitsAreReadBack(t *testing.T) {
	r := newRecorder(t)
	r.expect("billing", errNothingRecorded.Error())
	everything(r)
	expectEverything(r)
	r.restart()
	expectEverything(r)
}

func TestVersion1IsRead(t *testing.T) {
	r := newRecorder(t)
	must(t, os.CopyFS(r.dir, os.DirFS("testdata/v1")))
	r.restart()
	expectEverything(r)
	for i := range r.segments {
		must(t, os.Remove(r.segments[i].path))
	}
	r.restart()
	r.expect("bill\xffing", `20:orders:0=5/3/"b"/7 20:orders:2=0 [20,20]`)
}

func TestAnotherVersionOrClusterIsRefused(t *testing.T) {
	for want, h := range map[string]header{"upgrade Tidemark": {Version: 2, Cluster: "cluster-a"}, `"cluster-b"`: {Version: 1, Cluster: "cluster-b"}} {
		r := newRecorder(t)
		must(t, (&file{header: h, path: r.segmentPath(1)}).write(nil))
		if _, err := Open(r.dir, "cluster-a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWhatMayBeMissingIsAGapAndNoDeletion(t *testing.T) {
	r := newRecorder(t)
	r.sample(10*time.Second, at("billing", 1))
	r.Missed()
	r.sample(10*time.Second, at("billing", 2))
	r.now = r.now.Add(10 * time.Second)
	must(t, r.Add(Sample{Began: r.now, Ended: r.now, MayLackGroups: true, Gap: time.Hour}, r.size))
	r.sample(10*time.Second, at("billing", 2))
	r.expect("billing", "10:orders:0=1 20:orders:0=2 10~20 20~40 [10,40]")
}

func TestAKillAtAnyByteKeepsTheSamplesBeforeIt(t *testing.T) {
	r := newRecorder(t)
	var sizes []int64
	for i := range int64(4) {
		r.sample(10*time.Second, at("billing", i))
		sizes = append(sizes, r.active.size)
	}
	path := r.active.path
	data, err := os.ReadFile(path)
	must(t, err)
	for cut := sizes[0]; cut <= sizes[3]; cut++ {
		must(t, os.WriteFile(path, data[:cut], 0o600))
		r.restart()
		whole, _ := slices.BinarySearch(sizes, cut+1)
		if held, err := r.offsetAt("billing", r.now); err != nil || held.Offset != int64(whole-1) || r.Reach().Damage != nil {
			t.Fatalf("cut at %d of %v: %+v, %v, %v", cut, sizes, held, err, r.Reach())
		}
	}
}

func TestAFlippedBitIsReportedByNameAndGivesNoWrongCommit(t *testing.T) {
	r := newRecorder(t)
	everything(r)
	sound := strings.Fields(r.story(""))
	paths, err := filepath.Glob(filepath.Join(r.dir, "*"))
	must(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		for i := range data {
			spoilt := slices.Clone(data)
			spoilt[i] ^= 1 << (i % 8)
			must(t, os.WriteFile(path, spoilt, 0o600))
			r.restart()
			if damage := r.Reach().Damage; len(damage) != 1 || !strings.HasPrefix(damage[0], path) {
				t.Fatalf("byte %d of %s: %v", i, path, damage)
			}
			for _, word := range strings.Fields(r.story("")) {
				if strings.Contains(word, "=") && !slices.Contains(sound, word) {
					t.Fatalf("byte %d of %s gives %s", i, path, word)
				}
			}
		}
		must(t, os.WriteFile(path, data, 0o600))
	}
}

func TestThinningKeepsThePositionBeforeAnEventFor30Days(t *testing.T) {
	r := newRecorder(t)
	for i := range int64(30) {
		r.sample(10*time.Second, at("billing", 100+i))
	}
	before := r.SeenAt("billing")
	must(t, r.Keep([]string{"billing"}))
	for i := range int64(30) {
		r.sample(10*time.Second, at("billing", i))
	}
	for r.now.Sub(epoch) < Keep+4*24*time.Hour {
		r.sample(8*time.Hour, at("billing", 1000))
		held, err := r.offsetAt("billing", before)
		if age := r.now.Sub(before); age <= Keep && (err != nil || held.Offset != 129) {
			t.Fatalf("after %v: %+v, %v", age, held, err)
		} else if _, tooOld := errors.AsType[*timeline.Unreachable](err); age > Keep+3*24*time.Hour && !tooOld {
			t.Fatalf("after %v: %+v, %v", age, held, err)
		}
	}
	if reach := r.Reach(); r.now.Sub(reach.From) < Keep || len(r.segments) > 30 {
		t.Errorf("it reaches %+v in %d files", reach, len(r.segments))
	}
}

func TestTheTimeBeforeAnEventIsBeforeTheLastSampleBegan(t *testing.T) {
	r := newRecorder(t)
	r.sample(10*time.Second, at("billing", 5))
	r.sample(10*time.Second, at("billing", 5))
	before := r.SeenAt("billing")
	r.sample(10*time.Second, at("billing", 1))
	if held, err := r.offsetAt("billing", before); err != nil || held.Offset != 5 || !held.Certain || !before.Equal(epoch.Add(10*time.Second)) {
		t.Errorf("as of %v: %+v, %v", before, held, err)
	}
}

func TestUnderPressureItKeepsItsSizeAndNeverGivesALaterCommit(t *testing.T) {
	r, random := newRecorder(t), rand.New(rand.NewPCG(1, 2))
	r.size = 24 << 10
	busy, truth := at("busy", make([]int64, 200)...), map[time.Time]int64{}
	r.sample(time.Second, at("deleted", 42))
	before := r.SeenAt("deleted")
	must(t, r.Keep([]string{"deleted"}))
	for i := range 200 {
		for p := range busy.Positions {
			busy.Positions[p].Committed += 1 + random.Int64N(1000)
		}
		r.sample(20*time.Second, busy)
		truth[r.now] = busy.Positions[0].Committed
		if must(t, r.Keep([]string{"busy"}[:1-min(i%5, 1)])); i%97 == 0 {
			r.restart()
		}
		if size := r.Reach().Bytes; size > r.size+2<<10 {
			t.Fatalf("%d bytes after sample %d", size, i)
		}
	}
	earlier := 0
	for when, want := range truth {
		if held, err := r.offsetAt("busy", when); err == nil && (held.Offset > want || held.Certain && held.Offset != want) {
			t.Fatalf("at %v it stood at %d, not %+v", when, want, held)
		} else if err == nil && held.Offset < want {
			earlier++
		}
	}
	if held, err := r.offsetAt("deleted", before); err != nil || held.Offset != 42 || earlier == 0 {
		t.Errorf("the deleted group had %+v, %v; %d answers were earlier", held, err, earlier)
	}
}

func TestAKillInTheMiddleOfAMergeLeavesNoSecondCopy(t *testing.T) {
	r := newRecorder(t)
	for i := range int64(3) {
		r.sample(time.Hour, at("billing", i))
	}
	second, err := os.ReadFile(r.segmentPath(2))
	must(t, err)
	r.sample(3*time.Hour, at("billing", 3))
	want := r.story("billing")
	must(t, os.WriteFile(r.segmentPath(2), second, 0o600))
	r.restart()
	if r.expect("billing", want); len(r.segments) != 3 {
		t.Errorf("%d segments", len(r.segments))
	}
}

func TestTimesFromAClockThatRanAheadAreNotUsed(t *testing.T) {
	r := newRecorder(t)
	r.sample(10*time.Second, at("billing", 1))
	r.sample(2*time.Hour, at("billing", 2))
	must(t, r.Keep([]string{"billing"}))
	r.sample(10*time.Second-2*time.Hour, at("billing", 3))
	r.sample(-time.Second, at("billing", 4)) // a small step back only delays the date
	r.expect("billing", "10:orders:0=1 20:orders:0=3 20:orders:0=4 10~20 [10,20]")
}

func movingRows(groups, partitions int) (states []lag.GroupState, move func()) {
	random := rand.New(rand.NewPCG(1, 2))
	for g := range groups {
		states = append(states, at(fmt.Sprint("group-", g), make([]int64, partitions)...))
	}
	return states, func() {
		for g := range states {
			for p := range states[g].Positions {
				states[g].Positions[p].Committed += 1 + random.Int64N(100_000)
			}
		}
	}
}

func TestAMovedRowTakesUnderFourBytes(t *testing.T) {
	for _, partitions := range []int{1, 100} {
		const rows, samples = 2000, 50
		r := newRecorder(t)
		groups, move := movingRows(rows/partitions, partitions)
		for range samples {
			move()
			r.sample(10*time.Second, groups...)
		}
		if each := float64(r.Reach().Bytes) / rows / samples; each >= 4 {
			t.Errorf("%.2f bytes a row, in groups of %d", each, partitions)
		}
	}
}

func BenchmarkRecording100kMovingRows(b *testing.B) {
	r := newRecorder(b)
	r.size = 1 << 30
	groups, move := movingRows(1000, 100)
	for b.Loop() {
		b.StopTimer()
		move()
		b.StartTimer()
		r.sample(10*time.Second, groups...)
	}
	b.ReportMetric(float64(r.Reach().Bytes)/100_000/float64(b.N), "bytes/row")
}

func FuzzEntries(f *testing.F) {
	e := newEncoder()
	e.read("billing", appendCommitted(nil, at("billing", 1, 2).Positions), sighting{})
	e.read("billing", appendCommitted(nil, at("billing", 3, 2).Positions), sighting{})
	f.Add(e.entries)
	f.Fuzz(func(t *testing.T, entries []byte) {
		d, copied := newDecoder(nil), newDecoder(nil)
		if d.apply(frame{}.with(entries)) == nil {
			must(t, copied.apply(newEncoder().copyFrom(d, frame{})))
		}
	})
}
