package journal

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const writerVariable = "JOURNAL_TEST_WRITER"

// TestMain doubles as a process that appends until it is killed.
func TestMain(m *testing.M) {
	dir := os.Getenv(writerVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	for {
		e := sample()
		e.User = fmt.Sprint(os.Getpid())
		if err := At(dir).Append(context.Background(), &e); err != nil {
			panic(err)
		}
		fmt.Println(e.ID)
	}
}

func sample() Entry {
	const topicID = "Vx3kQ0n2TQ6m1Zr8b5cJ7A"
	start := &Commit{LeaderEpoch: -1}
	return Entry{
		ID: 1, Time: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), User: "ops", Host: "bastion",
		ClusterID: "q1Sh-9_ISia_zwGINzRvyQ", Group: "billing", Action: "reset", Summary: "to the earliest offset",
		GroupExisted: true, Status: Partial,
		Partitions: []Partition{
			{"orders", topicID, 0, &Commit{120, 3, "\xff\x00"}, start, Done},
			{"orders", topicID, 1, nil, start, Failed},
		},
	}
}

func read(t *testing.T, j *Journal) History {
	t.Helper()
	h, err := j.Read()
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func fixture(t testing.TB) []byte {
	t.Helper()
	data, err := os.ReadFile(At("testdata/v1").pathOf(&Entry{ID: 1}))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestVersion1(t *testing.T) {
	want := sample()
	if diff := cmp.Diff(History{Entries: []Entry{want}}, read(t, At("testdata/v1"))); diff != "" {
		t.Error(diff)
	}
	if data, err := encode(&want); err != nil || !bytes.Equal(data, fixture(t)) {
		t.Errorf("encode = %s, %v; want the fixture", data, err)
	}
}

func TestVersion2IsOfAShareGroup(t *testing.T) {
	j := At("testdata/v2")
	h := read(t, j)
	if len(h.Entries) != 1 || h.Entries[0].GroupType != "share" {
		t.Fatalf("got %+v", h)
	}
	stored, _ := os.ReadFile(j.pathOf(&h.Entries[0]))
	if data, err := encode(&h.Entries[0]); err != nil || !bytes.Equal(data, stored) {
		t.Errorf("encode = %s, %v; want the fixture", data, err)
	}
}

func TestUnreadableEntriesSpareTheRest(t *testing.T) {
	good := string(fixture(t))
	for cause, content := range map[string]string{
		"checksum":         strings.Replace(good, `"offset":120`, `"offset":121`, 1),
		"damaged":          good[:len(good)/2],
		"format version 3": `{"version":3,"crc32":"moved"}`,
		"holds entry 1":    good,
	} {
		j := At(t.TempDir())
		first, third := sample(), sample()
		if err := errors.Join(j.Append(t.Context(), &first), os.WriteFile(j.pathOf(&Entry{ID: 2}), []byte(content), 0o600), j.Append(t.Context(), &third)); err != nil {
			t.Fatal(err)
		}
		h := read(t, j)
		if third.ID != 3 || len(h.Entries) != 2 || len(h.Unreadable) != 1 || !strings.Contains(h.Unreadable[0].Err.Error(), cause) {
			t.Errorf("%s: got %+v", cause, h)
		}
	}
}

func TestRacingWritersKilledMidwayLoseNothing(t *testing.T) {
	dir := t.TempDir()
	writerOf := map[string]string{}
	var writers []*exec.Cmd
	var outputs []*bufio.Scanner
	for range 3 {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), writerVariable+"="+dir)
		out, err := cmd.StdoutPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		writers, outputs = append(writers, cmd), append(outputs, bufio.NewScanner(out))
	}
	// Each writer can only get this far if a killed one left no lock behind.
	for i, cmd := range writers {
		for n := 1; outputs[i].Scan(); n++ {
			if writerOf[outputs[i].Text()] != "" {
				t.Errorf("entry %s was given out twice", outputs[i].Text())
			}
			writerOf[outputs[i].Text()] = fmt.Sprint(cmd.Process.Pid)
			if n == 20 {
				defer func() { _ = cmd.Wait() }() // It reports the kill.
				if err := cmd.Process.Kill(); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	h := read(t, At(dir))
	if len(writerOf) < 60 || len(h.Unreadable) > 0 {
		t.Fatalf("%d entries acknowledged; unreadable: %v", len(writerOf), h.Unreadable)
	}
	for _, e := range h.Entries {
		if id := fmt.Sprint(e.ID); writerOf[id] == e.User {
			delete(writerOf, id)
		}
	}
	if len(writerOf) > 0 {
		t.Errorf("acknowledged, then lost or overwritten: %v", writerOf)
	}
}

func TestLockGroupExcludes(t *testing.T) {
	j := At(filepath.Join(t.TempDir(), "not", "yet"))
	unlock, err := j.LockGroups(t.Context(), "../a")
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := j.LockGroups(brief, "../a"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("second lock: %v", err)
	}
	unlock()
	if unlock, err = j.LockGroups(t.Context(), "../a"); err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestUndoneBy(t *testing.T) {
	h := History{Entries: []Entry{
		{ID: 1}, {ID: 2}, {ID: 3},
		{ID: 4, Undoes: 3, Status: Done},
		{ID: 5, Undoes: 2, Status: Done},
		{ID: 6, Undoes: 5, Status: Done},
		{ID: 7, Undoes: 1, Status: Partial},
	}}
	if diff := cmp.Diff(map[int]int{3: 4, 5: 6}, h.UndoneBy()); diff != "" {
		t.Error(diff)
	}
}

func TestStateDir(t *testing.T) {
	env := map[string]string{}
	getenv := func(name string) string { return env[name] }
	if dir, err := StateDir(getenv); err == nil {
		t.Errorf("with no home: %q, want an error", dir)
	}
	env["XDG_STATE_HOME"] = t.TempDir()
	if dir, _ := StateDir(getenv); dir != filepath.Join(env["XDG_STATE_HOME"], "tidemark") {
		t.Errorf("with XDG_STATE_HOME: %q", dir)
	}
	env["TIDEMARK_STATE_DIR"] = "state"
	if dir, _ := StateDir(getenv); dir != "state" {
		t.Errorf("with TIDEMARK_STATE_DIR: %q", dir)
	}
}

// Damage to a file is noticed, or did not touch the entry.
func FuzzDecode(f *testing.F) {
	good := fixture(f)
	f.Add(uint(200), []byte("7"))
	f.Add(uint(0), good)
	f.Fuzz(func(t *testing.T, at uint, damage []byte) {
		data := bytes.Clone(good)
		copy(data[at%uint(len(data)):], damage)
		if got, err := decode(data); err == nil && !cmp.Equal(got, sample()) {
			t.Fatalf("%s was read as %+v", data, got)
		}
	})
}
