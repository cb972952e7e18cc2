package history

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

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

func openIn(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Dir{Path: path, Address: "kafka:9092", Size: MinSize}.Open("cluster-a")
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// quick skips the syncs, for tests of thousands of samples.
func quick(t testing.TB) *Store {
	s := openIn(t, t.TempDir())
	s.db.NoSync = true
	return s
}

func add(t testing.TB, s *Store, sample Sample) {
	t.Helper()
	_, err := s.Add(sample)
	must(t, err)
}

func eventsOf(t testing.TB, s *Store, group string) []Event {
	t.Helper()
	page, err := s.Events(EventQuery{Group: &group})
	must(t, err)
	return page.Events
}

func lagOf(at time.Time, n int64) Sample {
	return Sample{At: at, Points: map[string]Point{"billing": {Lag: &n}}}
}

func series(t testing.TB, s *Store, from, to time.Time, limit int) []Point {
	t.Helper()
	points, err := s.Series(Query{Group: "billing", From: from, To: to, Limit: limit, Gap: 25 * time.Minute})
	must(t, err)
	return points
}

var everything = Sample{
	At: epoch,
	Points: map[string]Point{
		"billing": {Lag: new(int64(-490)), Unread: new(int64(7)), UnreadExact: true, TimeLag: new(lag.Seconds(1.25)), Verdict: lag.PastEnd},
		"":        {Verdict: lag.Unknown},
	},
	Events: []Event{
		{Group: "billing", At: epoch, Kind: timeline.Verdict, Text: "It is stuck.", Verdict: new(lag.Stuck)},
		{Group: "billing", At: epoch, Kind: timeline.Lost, Text: "It lost 5.", Offsets: new(int64(5))},
	},
	States: []State{{
		Group: []byte("bill\xffing"), ReadAt: epoch, Verdict: lag.Stuck, Since: epoch, Members: 2, Assignment: 1<<63 + 1, Attended: true,
		Topics:   []Offsets{{Topic: "orders", Packed: packOf(Row{0, 4, 0, 10}, Row{2, -1, -1, 0})}},
		ActiveAt: epoch, Unattended: 1, Unread: true, ExpireAt: epoch, LostTotal: 5, Loss: &Loss{Since: epoch, Until: epoch, Offsets: 5},
		Expiry: &Expiry{At: epoch, Topics: []string{"audit"}, Certain: true, Text: "They expired."}, Gone: true,
	}},
}

func expectEverything(t *testing.T, s *Store) {
	t.Helper()
	point := everything.Points["billing"]
	point.At = epoch
	events := eventsOf(t, s, "billing")
	states, err := s.States()
	must(t, err)
	got := []any{series(t, s, epoch, epoch, 10), events, states}
	if diff := cmp.Diff([]any{[]Point{point}, everything.Events, everything.States}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsAddedIsReadBack(t *testing.T) {
	dir := t.TempDir()
	s := openIn(t, dir)
	add(t, s, everything)
	must(t, s.Close())
	s, err := Dir{Path: dir, Address: "kafka:9092", Size: MinSize}.OpenLast()
	must(t, err)
	defer s.Close()
	expectEverything(t, s)
}

// dirWith returns a directory that holds a fixture as the history of cluster-a.
func dirWith(t *testing.T, name string) string {
	t.Helper()
	fixture, err := os.Open(name)
	must(t, err)
	defer fixture.Close()
	unzipped, err := gzip.NewReader(fixture)
	must(t, err)
	data, err := io.ReadAll(unzipped)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "history-34ab3e1c8c468878.db"), data, 0o600))
	return dir
}

func TestVersion2IsRead(t *testing.T) {
	expectEverything(t, openIn(t, dirWith(t, "testdata/v2.db.gz")))
}

func TestVersion1IsRead(t *testing.T) {
	dir := dirWith(t, "testdata/v1.db.gz")
	s := openIn(t, dir)
	expectEverything(t, s)

	// A release that reads only version 1 would take packed offsets for none.
	add(t, s, Sample{At: everything.At})
	must(t, s.view(func(tx *bolt.Tx) error {
		if version := string(tx.Bucket(metaBucket).Get(versionKey)); version != "2" {
			t.Errorf("after a write the file has version %s", version)
		}
		return nil
	}))
	must(t, s.Close())
	expectEverything(t, openIn(t, dir))
}

func packOf(rows ...Row) []byte { return Pack(len(rows), func(i int) Row { return rows[i] }) }

func TestAnyOffsetsArePackedWholeAndACutIsRefused(t *testing.T) {
	rows := []Row{{math.MinInt32, math.MaxInt64, 0, 5}, {0, -1, -1, 0}, {math.MaxInt32, 0, 1, math.MaxInt64}}
	o := Offsets{Packed: packOf(rows...)}
	if got := slices.Collect(o.Rows()); !slices.Equal(got, rows) {
		t.Errorf("got %v, want %v", got, rows)
	}
	o.Packed = o.Packed[:len(o.Packed)-1]
	if _, err := (storedOffsets{Offsets: o}).checked(); err == nil {
		t.Error("offsets that were cut short were taken")
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	setMeta := func(key []byte, value string) func(*Store) error {
		return func(s *Store) error {
			defer s.Close()
			return s.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(key, []byte(value)) })
		}
	}
	rewrite := func(change func([]byte) []byte) func(*Store) error {
		return func(s *Store) error {
			path := s.db.Path()
			s.Close()
			data, _ := os.ReadFile(path)
			return os.WriteFile(path, change(data), 0o600)
		}
	}
	page := os.Getpagesize()
	for _, c := range []struct {
		want  string
		spoil func(*Store) error
	}{
		{"version 3", setMeta(versionKey, "3")},
		{`cluster "cluster-b"`, setMeta(clusterKey, "cluster-b")},
		{"in use by another monitor", func(*Store) error { return nil }},
		{"is damaged", rewrite(func([]byte) []byte { return []byte(strings.Repeat("junk", 9000)) })},
		{"is damaged", rewrite(func(data []byte) []byte { clear(data[2*page:]); return data })},
		{"is damaged", rewrite(func(data []byte) []byte { return data[:3*page] })},
	} {
		dir := t.TempDir()
		s := openIn(t, dir)
		add(t, s, everything)
		must(t, c.spoil(s))
		if _, err := (Dir{Path: dir, Address: "kafka:9092", Size: MinSize}).OpenLast(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestOldSamplesAreThinnedAndKeepTheirPeaks(t *testing.T) {
	s := quick(t)
	end, peak := epoch.Add(33*24*time.Hour), epoch.Add(10*24*time.Hour+20*time.Minute)
	for at := epoch; !at.After(end); at = at.Add(20 * time.Minute) {
		n := int64(1)
		if at.Equal(peak) {
			n = 999
		}
		add(t, s, lagOf(at, n))
	}
	all := series(t, s, epoch, end, 100_000)
	if first, last := all[0].At, all[len(all)-1].At; !first.Equal(end.Add(-Keep)) || !last.Equal(end) || len(all) > 1000 {
		t.Errorf("%d points from %v to %v", len(all), first, last)
	}
	for _, limit := range []int{1, 50, 100_000} {
		points, sum := series(t, s, epoch, end, limit), int64(0)
		for i, p := range points {
			if p.Lag == nil || (i > 0 && !p.At.After(points[i-1].At)) {
				t.Fatalf("limit %d: point %d is %+v", limit, i, p)
			}
			sum += *p.Lag - 1
		}
		if len(points) > limit || sum != 998 {
			t.Errorf("limit %d: %d points, with peaks of %d", limit, len(points), sum)
		}
	}
}

func TestTimeThatWasNotWatchedIsAHole(t *testing.T) {
	s := quick(t)
	for _, minute := range []time.Duration{0, 1, 2, 3, 40, 41, 42, 43} {
		add(t, s, lagOf(epoch.Add(minute*time.Minute), 1))
	}
	for limit, want := range map[int]string{100: "....-....", 4: ".-."} {
		got := ""
		for _, p := range series(t, s, epoch, epoch.Add(time.Hour), limit) {
			got += map[bool]string{true: "-", false: "."}[p.Lag == nil]
		}
		if got != want {
			t.Errorf("limit %d: got %s, want %s", limit, got, want)
		}
	}
}

func TestTheFileStaysWithinItsSize(t *testing.T) {
	s := quick(t)
	loss := Event{Group: "billing", At: epoch, Kind: timeline.Lost, Text: "It lost 5."}
	add(t, s, Sample{At: epoch, Events: []Event{loss}})
	at := epoch
	for i := range 150 { // three times the limit, if all were kept
		at = at.Add(time.Hour)
		sample := lagOf(at, int64(i))
		for g := range 500 {
			sample.Points[fmt.Sprint("group-", g)] = Point{Lag: new(int64(i))}
		}
		for g := range 40 {
			sample.Events = append(sample.Events, Event{Group: []string{"billing", fmt.Sprint(i, g)}[min(g, 1)], At: at, Kind: timeline.Verdict, Text: strings.Repeat("x", 200)})
		}
		add(t, s, sample)
	}
	info, err := os.Stat(s.db.Path())
	must(t, err)
	events := eventsOf(t, s, "billing")
	if info.Size() > MinSize || !events[0].At.Equal(at) || !cmp.Equal(events[len(events)-1], loss) || *series(t, s, at, at, 1)[0].Lag != 149 {
		t.Errorf("%d bytes, with events from %+v to %+v", info.Size(), events[len(events)-1], events[0])
	}
}

func TestAKillLosesNothingThatWasAdded(t *testing.T) {
	const variable = "TIDEMARK_TEST_HISTORY_DIR"
	if dir := os.Getenv(variable); dir != "" {
		s := openIn(t, dir)
		for i := range int64(1_000_000) {
			add(t, s, lagOf(epoch.Add(time.Duration(i)*time.Second), i))
			fmt.Println(i)
		}
	}
	dir := t.TempDir()
	writer := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	writer.Env = append(os.Environ(), variable+"="+dir)
	out, err := writer.StdoutPipe()
	must(t, err)
	must(t, writer.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != "49"; {
	}
	must(t, writer.Process.Kill())
	if writer.Wait() == nil {
		t.Fatal("the writer ended by itself")
	}
	points := series(t, openIn(t, dir), epoch, epoch.Add(49*time.Second), 100)
	if len(points) != 50 || *points[49].Lag != 49 {
		t.Errorf("got %d points", len(points))
	}
}

func FuzzFrame(f *testing.F) {
	f.Add([]byte(newFrame(everything.Points)), []byte(newFrame(lagOf(epoch, 3).Points)))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		merged := frame(a).worsen(b)
		if len(merged)%recordSize != 0 || merged.len() < max(frame(a).len(), frame(b).len()) {
			t.Fatalf("%d and %d bytes gave %d", len(a), len(b), len(merged))
		}
		for i := range merged.len() {
			if p := merged.point(i); p.Verdict > lag.DataLost || (p.TimeLag != nil && !(*p.TimeLag >= 0)) {
				t.Fatalf("got %+v", p)
			}
		}
	})
}
