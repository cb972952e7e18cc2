package change

import (
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/cluster"
)

var orders0, orders1 = Partition{Topic: "orders"}, Partition{Topic: "orders", ID: 1}

func at(offset int64) *cluster.Commit {
	return &cluster.Commit{Partition: orders0, Offset: offset, LeaderEpoch: noEpoch}
}

// world has logs from 100 to 200, and a commit on the first if one is given.
func world(commit *cluster.Commit) *snapshot {
	s := &snapshot{
		clusterID: "here",
		group:     groupState{name: "billing", exists: true, commits: map[Partition]*cluster.Commit{}, pending: map[Partition]bool{}},
		topics:    map[string]topicState{"orders": {id: "first", partitions: 2}},
		logs:      map[Partition]Log{orders0: {100, 200, 200}, orders1: {100, 200, 200}},
		logErrors: map[Partition]error{orders0: kerr.LeaderNotAvailable},
	}
	if commit != nil {
		s.group.commits[orders0] = commit
	}
	return s
}

func TestResetModes(t *testing.T) {
	someTime := ToTime(time.Unix(1, 0))
	for _, c := range []struct {
		mode                    Mode
		old                     *cluster.Commit
		found                   int64
		want, replayed, skipped int64
		note                    string
	}{
		{ToEarliest(), at(150), 0, 100, 50, 0, ""},
		{ToEarliest(), at(500), 0, 100, 100, 0, ""},
		{ToLatest(), at(20), 0, 200, 0, 100, "offsets 20 to 99 were deleted unread"},
		{ToLatest(), &cluster.Commit{Partition: orders0, Offset: 150, LeaderEpoch: 2, Metadata: "m"}, 0, 200, 0, 50, "erases the commit's metadata"},
		{ToCurrent(), at(500), 0, 500, 0, 0, "outside the log (100 to 200), so auto.offset.reset applies"},
		{ToCurrent(), nil, 0, 200, 0, 0, "no commit, so the end"},
		{ToOffset(200), at(150), 0, 200, 0, 50, ""},
		{ToOffset(201), at(150), 0, 200, 0, 50, "clamped from 201 to the end"},
		{ShiftBy(-60), at(150), 0, 100, 50, 0, "clamped from 90 to the log start"},
		{ShiftBy(math.MaxInt64), at(150), 0, 200, 0, 50, "clamped from 9223372036854775807 to the end"},
		{someTime, at(150), 120, 120, 30, 0, ""},
		{someTime, at(150), 203, 203, 0, 53, ""},
		{someTime, at(150), -1, 200, 0, 50, "no record that late, so the end"},
	} {
		p, err := world(c.old).planReset(Request{}, []Partition{orders0}, c.mode, map[Partition]int64{orders0: c.found})
		if err != nil {
			t.Fatal(err)
		}
		s := p.steps[0]
		replayed, skipped, known := s.Distance()
		if !same(s.New, at(c.want)) || replayed != c.replayed || skipped != c.skipped || known != (c.old != nil) || strings.Join(s.Notes(), "; ") != c.note {
			t.Errorf("%s from %v: to %v, replays %d, skips %d, notes %q; want %+v", p.summary, c.old, s.New, replayed, skipped, s.Notes(), c)
		}
	}
}

func TestResetNeverGuesses(t *testing.T) {
	s := world(nil)
	if _, err := s.planReset(Request{}, []Partition{orders0}, ShiftBy(1), nil); !errors.Is(err, ErrNoCommit) {
		t.Errorf("shift with no commit: %v", err)
	}
	delete(s.logs, orders0)
	if _, err := s.planReset(Request{}, []Partition{orders0}, ToLatest(), nil); !errors.Is(err, kerr.LeaderNotAvailable) {
		t.Errorf("no leader: %v", err)
	}
	for _, scope := range []Scope{{Topics: []string{"ordres"}}, {Partitions: []Partition{{Topic: "orders", ID: 2}}}} {
		if _, err := s.resolve(scope); !errors.Is(err, ErrNoPartition) {
			t.Errorf("%v: %v", scope, err)
		}
	}
}

func TestTargets(t *testing.T) {
	for name, c := range map[string]struct {
		cluster, topic, topicID string
		offset                  int64
		epoch                   int32
		risk                    string
	}{
		"same log":      {"here", "orders", "first", 150, 3, ""},
		"clamped":       {"here", "orders", "first", 5, noEpoch, ""},
		"unknown log":   {"", "orders", "", 150, noEpoch, ""},
		"other cluster": {"there", "orders", "other", 150, noEpoch, "taken on cluster there"},
		"recreated":     {"here", "orders", "other", 150, noEpoch, "created again"},
		"missing":       {"here", "ordres", "", 150, noEpoch, `line 7: topic "ordres" does not exist`},
	} {
		offset := offsetfile.Offset{Topic: c.topic, TopicID: c.topicID, Offset: c.offset, LeaderEpoch: 3, Metadata: "m", Line: 7}
		p, err := world(nil).planTargets(Request{}, Restore{File: &offsetfile.File{ClusterID: c.cluster}, Offsets: []offsetfile.Offset{offset}}.targets())
		if err != nil {
			t.Fatal(err)
		}
		if (p.Refusal() != nil) != (c.risk != "") || !strings.Contains(strings.Join(p.risks, ""), c.risk) {
			t.Errorf("%s: risks %q, want %q", name, p.risks, c.risk)
		}
		for _, s := range p.steps {
			if s.New.LeaderEpoch != c.epoch || s.New.Metadata != "m" {
				t.Errorf("%s: commits %+v", name, s.New)
			}
		}
	}
}

func TestCheckNoticesWhatChangedSinceThePlan(t *testing.T) {
	for cause, alter := range map[string]func(*snapshot){
		"made for cluster here":        func(s *snapshot) { s.clusterID = "there" },
		"is active":                    func(s *snapshot) { s.group.active = &ActiveError{} },
		"open transaction":             func(s *snapshot) { s.group.pending[orders0] = true },
		"created again":                func(s *snapshot) { s.topics["orders"] = topicState{id: "second", partitions: 2} },
		"offset 151 instead of offset": func(s *snapshot) { s.group.commits[orders0] = at(151) },
		"with other metadata":          func(s *snapshot) { s.group.commits[orders0].Metadata = "m" },
		"no longer in the log":         func(s *snapshot) { s.logs[orders0] = Log{101, 200, 200} },
		"created or deleted":           func(s *snapshot) { s.group.exists = false },
	} {
		p, _ := world(at(150)).planReset(Request{}, []Partition{orders0}, ToEarliest(), nil)
		s := world(at(150))
		s.group.commits[orders1], s.logs[orders0] = at(1), Log{100, 300, 300}
		if err := s.check(p); err != nil {
			t.Fatalf("changes that do not matter: %v", err)
		}
		alter(s)
		if err := s.check(p); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAPlanOutlivesTheBrokersRemovalOfAnEmptyGroup(t *testing.T) {
	s := world(nil)
	clear(s.group.commits)
	p, _ := s.planReset(Request{}, []Partition{orders0}, ToEarliest(), nil)
	deletion := s.newPlan(Request{}, "delete", "")
	s.deleteGroup(deletion)
	s.group.exists = false
	if err := errors.Join(s.check(p), s.check(deletion)); err != nil || !p.found.exists {
		t.Fatalf("got %v", err)
	}
}

func TestDeletionOfUnjournalledCommitsIsRefused(t *testing.T) {
	s := world(at(150))
	p := s.newPlan(Request{}, "delete", "")
	s.deleteGroup(p)
	s.group.commits[orders1] = at(1)
	if err := s.check(p); !errors.Is(err, ErrStale) {
		t.Fatalf("got %v", err)
	}
}

func TestOffsetsDeletionOnActiveGroup(t *testing.T) {
	s := world(at(150))
	s.group.active, s.group.inUse = &ActiveError{}, func(string) bool { return false }
	s.group.pending[orders1] = true
	if p, err := s.planDeleteOffsets(Request{}, []Partition{orders0}); err != nil || p.Refusal() != nil {
		t.Errorf("a topic that no member uses: %v", err)
	}
	if p, err := s.planDeleteOffsets(Request{}, []Partition{orders0, orders1}); err != nil || !errors.Is(p.Refusal(), ErrPending) {
		t.Errorf("a pending commit: %v", err)
	}
}

func TestJudge(t *testing.T) {
	var (
		written, unchanged = reading{wanted: true}, reading{previous: true}
		noOp, other        = reading{wanted: true, previous: true}, reading{}
		unreadable         = reading{err: io.EOF, wanted: true}
	)
	for i, c := range []struct {
		answer error
		r      reading
		want   journal.Status
	}{
		{nil, written, journal.Done},
		{nil, noOp, journal.Done},
		{io.EOF, written, journal.Done},
		{kerr.UnknownMemberID, written, journal.Done},
		{kerr.UnknownMemberID, unchanged, journal.Failed},
		{kerr.UnknownMemberID, noOp, journal.Failed},
		{notSent{io.EOF}, written, journal.Failed},
		{nil, unchanged, journal.Unknown},
		{nil, other, journal.Unknown},
		{nil, unreadable, journal.Unknown},
		{io.EOF, unchanged, journal.Unknown},
		{kerr.RequestTimedOut, unchanged, journal.Unknown},
		{kerr.CoordinatorNotAvailable, unchanged, journal.Unknown},
		{kerr.UnknownMemberID, reading{previous: true, unanswered: true}, journal.Unknown},
		{cluster.ErrNotSent, unchanged, journal.Failed},
		{kerr.UnknownMemberID, other, journal.Unknown},
		{kerr.UnknownMemberID, unreadable, journal.Unknown},
	} {
		if got, err := judge(c.answer, c.r); got != c.want || (err == nil) != (got == journal.Done) {
			t.Errorf("case %d: %s, %v; want %s", i, got, err, c.want)
		}
	}
}

func TestUndoLeavesAloneWhatTheChangeDidNotWrite(t *testing.T) {
	s := world(at(200))
	s.group.commits[orders1] = at(170)
	p := s.planUndo(Request{}, journal.Entry{ID: 1, Partitions: []journal.Partition{
		{Topic: "orders", Partition: 0, New: toJournal(at(200)), Status: journal.Done},
		{Topic: "orders", Partition: 1, New: toJournal(at(200)), Status: journal.Failed},
	}})
	if len(p.steps) != 1 || p.steps[0].New != nil || p.deletesGroup || p.Refusal() != nil {
		t.Fatalf("got %+v", p)
	}
}

func TestUndoOvertakesAnUnansweredWrite(t *testing.T) {
	p := world(at(150)).planUndo(Request{}, journal.Entry{ID: 1, GroupExisted: true, Partitions: []journal.Partition{
		{Topic: "orders", Old: toJournal(at(150)), New: toJournal(at(200)), Status: journal.Unknown},
	}})
	if len(p.steps) != 1 || !same(p.steps[0].New, at(150)) {
		t.Fatalf("got %+v", p)
	}
}

func TestChoiceOfEntryToUndo(t *testing.T) {
	entry := func(id, undoes int, cluster string, status journal.Status) journal.Entry {
		return journal.Entry{ID: id, Undoes: undoes, ClusterID: cluster, Group: "billing", Status: status}
	}
	h := journal.History{Entries: []journal.Entry{
		entry(1, 0, "here", journal.Unknown), entry(2, 0, "here", journal.Done), entry(3, 2, "here", journal.Done),
		entry(4, 0, "here", journal.Failed), entry(5, 0, "there", journal.Done),
	}}
	if e, err := newChanges(h, "here").latestStanding("billing"); err != nil || e.ID != 1 {
		t.Errorf("got %d, %v; want 1", e.ID, err)
	}
	if _, err := newChanges(h, "third").latestStanding("billing"); err == nil || !strings.Contains(err.Error(), "another cluster") {
		t.Errorf("on a third cluster: %v", err)
	}
	h.Unreadable = []journal.Unreadable{{ID: 6, Err: io.ErrUnexpectedEOF}}
	if _, err := newChanges(h, "here").latestStanding("billing"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("past a damaged entry: %v", err)
	}
	for id, cause := range map[int]string{4: "changed nothing", 5: "another cluster", 6: "EOF", 7: "no change 7"} {
		if _, err := newChanges(h, "here").chosen("billing", id); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("id %d: %v, want %q", id, err, cause)
		}
	}
	if _, err := newChanges(h, "here").chosen("audit", 1); err == nil {
		t.Error("another group's change was accepted")
	}
}
