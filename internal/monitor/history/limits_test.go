package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor/history/commits"
	"example.com/tidemark/internal/timeline"
)

func TestAFlippedBitIsReportedByNameOrDoesNoHarm(t *testing.T) {
	s, random := quick(t), rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		at := epoch.Add(time.Duration(i) * time.Minute)
		sample := lagOf(at, int64(i))
		sample.Events = []Event{{Group: "billing", At: at, Kind: timeline.Jump, Text: strings.Repeat("x", 200)}}
		sample.States = []State{{Group: fmt.Append(nil, "group-", i), LostTotal: int64(i)}}
		add(t, s, sample)
	}
	states, err := s.States()
	must(t, err)
	must(t, s.Close())
	sound, err := os.ReadFile(s.path)
	must(t, err)
	var used []int
	for i, b := range sound {
		if b != 0 || i%os.Getpagesize() < 64 && sound[i-i%os.Getpagesize()+8] != 0 {
			used = append(used, i)
		}
	}
	reported := 0
	for range 150 {
		// The file stays locked after some kinds of damage, so each try has its own.
		path, spoilt, at := filepath.Join(t.TempDir(), "history.db"), slices.Clone(sound), used[random.IntN(len(used))]
		spoilt[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(path, spoilt, 0o600))
		s, err := open(path, "cluster-a", MinSize)
		if err != nil {
			if reported++; !strings.Contains(err.Error(), path) {
				t.Fatalf("byte %d: %v", at, err)
			}
			continue
		}
		s.db.NoSync = true
		got, err := s.States()
		must(t, err)
		for _, state := range got { // a bad meta page loses the last write, as a kill would
			if !slices.ContainsFunc(states, func(want State) bool { return cmp.Equal(state, want) }) {
				t.Fatalf("byte %d gives %+v", at, state)
			}
		}
		if _, err := s.Add(everything); err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("byte %d: %v", at, err)
		}
		s.Close()
	}
	if reported == 0 {
		t.Error("no damage was reported")
	}
}

func TestDamageThatBoltWouldFollowForEverIsReported(t *testing.T) {
	s := quick(t)
	for i := range 100 {
		add(t, s, Sample{At: epoch, States: []State{{Group: fmt.Append(nil, "group-", i)}}})
	}
	var branch int
	must(t, s.view(func(tx *bolt.Tx) error {
		branch = int(tx.Bucket(statesBucket).RootPage())
		return nil
	}))
	must(t, s.Close())
	for want, spoil := range map[string]func(page []byte){
		"runs past the end": func(page []byte) { binary.NativeEndian.PutUint32(page[12:], 1<<30) },
		"is reached twice":  func(page []byte) { binary.NativeEndian.PutUint64(page[24:], uint64(branch)) },
	} {
		file, err := os.ReadFile(s.path)
		must(t, err)
		spoil(file[branch*os.Getpagesize():])
		path := filepath.Join(t.TempDir(), "history.db")
		must(t, os.WriteFile(path, file, 0o600))
		if _, err := open(path, "cluster-a", MinSize); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the file's name and %q", err, want)
		}
	}
}

func TestShortLivedGroupsStayWithinTheSize(t *testing.T) {
	for _, atOnce := range []int{10_000, 250} {
		s, at := quick(t), epoch
		var last []string
		for first := 0; first <= 10_000; first += atOnce {
			at = at.Add(10 * time.Second)
			sample, seen := Sample{At: at, Points: map[string]Point{}, Forget: last}, commits.Sample{Began: at, Ended: at}
			for _, name := range last {
				sample.Events = append(sample.Events, Event{
					Group: name, At: at, Kind: timeline.Deleted, Text: "Its commits on orders were deleted, with a backlog of 90 offsets.",
					AsOf: &at, Partitions: []timeline.Range{{Topic: "orders", From: 10, To: 100}},
				})
			}
			must(t, s.Commits.Keep(last))
			last = nil
			for g := first; g < min(first+atOnce, 10_000); g++ {
				name := fmt.Sprint("console-consumer-", g)
				last, sample.Points[name] = append(last, name), Point{}
				sample.Events = append(sample.Events, Event{Group: name, At: at, Kind: timeline.Verdict, Text: strings.Repeat("x", 90)})
				state := everything.States[0]
				state.Group = []byte(name)
				sample.States = append(sample.States, state)
				seen.Groups = append(seen.Groups, lag.GroupState{Name: name, Positions: []lag.Position{{Log: &lag.Log{Topic: "orders"}, Committed: 10}}})
			}
			add(t, s, sample)
			must(t, s.AddCommits(seen))
			if size := sizeOfDir(t, filepath.Dir(s.path)); size > MinSize {
				t.Fatalf("%d at once: %d bytes after %d groups", atOnce, size, first+atOnce)
			}
		}
		if page, err := s.Events(EventQuery{Limit: 1}); err != nil || page.Events[0].Kind != timeline.Deleted || !page.Events[0].At.Equal(at) {
			t.Errorf("%d at once: the newest event is %+v, %v", atOnce, page, err)
		}
	}
}

func sizeOfDir(t *testing.T, dir string) (size int64) {
	must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestEventsArePagedWithNoneLostOrRepeated(t *testing.T) {
	s := quick(t)
	for i := range 40 {
		at := epoch.Add(time.Duration(i) * time.Second)
		add(t, s, Sample{At: at, Events: []Event{
			{Group: "a", At: at, Kind: timeline.Jump}, {Group: "a", At: at, Kind: timeline.Verdict}, {Group: "b\xff", At: at, Kind: timeline.Jump},
		}})
	}
	for want, q := range map[int]EventQuery{
		120: {}, 80: {Group: new("a")}, 30: {Since: epoch.Add(30 * time.Second)}, 40: {Kinds: []timeline.Kind{timeline.Verdict}},
	} {
		whole, err := s.Events(q)
		must(t, err)
		var paged []Event
		for q.Limit = 7; len(paged) == 0 || q.Before != ""; {
			page, err := s.Events(q)
			must(t, err)
			paged, q.Before = append(paged, page.Events...), page.Next
		}
		if diff := cmp.Diff(whole.Events, paged); diff != "" || len(paged) != want || !paged[0].At.Equal(epoch.Add(39*time.Second)) {
			t.Errorf("%d events, want %d: %s", len(paged), want, diff)
		}
	}
	if _, err := s.Events(EventQuery{Before: "2"}); !errors.Is(err, ErrBadPage) {
		t.Errorf("got %v", err)
	}
}
