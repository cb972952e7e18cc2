package changetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/cluster"
)

const (
	// Partitions is how many the topic given to UndoRestoresEverything must have.
	// With the longest name or metadata, so many commits need several requests.
	Partitions = 40
	records    = 20
	longest    = 32767 // a string in Kafka's records
)

// UndoRestoresEverything runs a history for each seed on an empty topic: random
// changes, batches, reruns and undos under random faults and kills, each checked against
// what it reported, then undos until none is left, which must bring back the first
// state. Backup then restore must be the identity. It uses the nameless group.
//
// If the cluster shares its journal, each step is taken on one of two machines, and the
// last undos on a third that has made no change.
func (b *Bench) UndoRestoresEverything(topic string, seeds uint64) {
	found, err := b.Journal.Topic(b.t.Context(), b.Cluster)
	b.Must(err)
	shared := found != nil
	b.Wire.OnProduce(func() Fate { return Deliver })
	start := time.Now().Add(-time.Hour)
	for p := range int32(Partitions) {
		b.Fill(topic, p, records, start)
	}
	seen := map[journal.Status]int{}
	for seed := range seeds {
		b.t.Logf("seed %d", seed)
		b.Journal = journal.At(b.t.TempDir())
		h := &history{Bench: b, Rand: rand.New(rand.NewPCG(seed, 0)), topic: topic, start: start, seen: seen}
		prefix := fmt.Sprintf("%s-%d", topic, seed)
		odd := []string{"", prefix + strings.Repeat("n", longest-len(prefix)), prefix + "\x00\n\x1b\u0085\ufeff,\"größe🙂 ", " " + prefix}
		if h.machines = []*journal.Journal{b.Journal}; shared {
			h.machines, odd[0] = append(h.machines, journal.At(b.t.TempDir())), prefix // The topic remembers the last seed.
		}
		h.groups = []string{odd[seed%4], prefix + "-plain", prefix + "-new"}
		h.run()
	}
	b.t.Logf("outcomes: %v", seen)
	if len(seen) < 4 {
		b.t.Errorf("the faults did not bring about every status: %v", seen)
	}
}

type history struct {
	*Bench
	*rand.Rand
	topic    string
	start    time.Time
	groups   []string
	machines []*journal.Journal
	seen     map[journal.Status]int
}

func (h *history) run() {
	first := map[string]Commits{}
	for _, group := range h.groups[:2] {
		for _, p := range h.partitions() {
			h.Commit(group, h.topic, p.ID, cluster.Commit{Offset: h.Int64N(records + 5), LeaderEpoch: h.Int32N(2) - 1, Metadata: h.metadata()})
		}
		first[group] = h.State(group)
	}
	for range 10 {
		if h.Journal = h.machine(); h.IntN(4) == 0 {
			h.batch()
			continue
		}
		r := change.Request{Group: h.group(), Action: h.randomAction()}
		for range 1 + h.IntN(3)/2 {
			// Many random requests make no sense, such as a skip with no commit.
			if p, err := h.Plan(h.t.Context(), r); err == nil {
				h.applyUnderFault(p)
			}
		}
	}
	if len(h.machines) > 1 {
		h.Journal = journal.At(h.t.TempDir())
	}
	for _, group := range h.groups {
		h.undoAll(group)
		h.expectRestored(group, first[group])
	}
	h.backupThenRestore(first)
}

func (h *history) machine() *journal.Journal { return h.machines[h.IntN(len(h.machines))] }

// batch changes every group that it can. Half the time it then undoes the batch, which must bring all back.
func (h *history) batch() {
	before := map[string]Commits{}
	var plans []*change.Plan
	for _, group := range h.groups {
		before[group] = h.State(group)
		action := h.randomAction()
		_, undoes := action.(change.Undo)
		// Kafka cannot bring back a group that had no commits.
		if p, err := h.Plan(h.t.Context(), change.Request{Group: group, Action: action}); err == nil && !undoes && (before[group] == nil || len(before[group]) > 0) {
			plans = append(plans, p)
		}
	}
	batch, changed := 0, false
	for a := range h.NewBatch().Apply(h.t.Context(), plans) {
		if a.Result == nil || a.Result.Batch != cmp.Or(batch, a.Result.ID) {
			h.t.Fatalf("in batch %d: %+v, %v", batch, a.Result, a.Err)
		}
		batch, changed = a.Result.Batch, changed || a.Result.Changed
		h.checkReport(a.Plan, a.Result)
	}
	h.t.Logf("batch %d of %d", batch, len(plans))
	if h.Journal = h.machine(); !changed || h.IntN(2) == 0 {
		return
	}
	undos, _, err := h.PlanUndoBatch(h.t.Context(), batch, change.Request{})
	h.Must(err)
	for a := range h.NewBatch().Apply(h.t.Context(), undos) {
		h.Must(a.Err)
	}
	for group, want := range before {
		h.expectRestored(group, want)
	}
}

// expectRestored allows for a group with no commits, which Kafka removes when it likes. It can also
// create one for a commit that it rejects, and show it only after the change has been read back.
func (h *history) expectRestored(group string, want Commits) {
	h.t.Helper()
	for deadline := time.Now().Add(patience); len(want) == 0 && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		got := h.State(group)
		if got == nil {
			return
		}
		if len(got) > 0 || want != nil {
			break
		}
	}
	h.Expect(group, want)
}

func (h *history) undoAll(group string) {
	for range 200 { // Under faults, an undo may take several tries.
		p, err := h.Plan(h.t.Context(), change.Request{Group: group, Action: change.Undo{}})
		if errors.Is(err, change.ErrNothingToUndo) {
			return
		}
		h.Must(err)
		h.applyUnderFault(p)
	}
	h.t.Fatal("the undos do not come to an end")
}

// backupThenRestore restores over the groups as they are, and then after their
// deletion. Only there is an offset past the end clamped.
func (h *history) backupThenRestore(state map[string]Commits) {
	for _, group := range h.groups[:2] {
		restore, want := h.ThroughAFile(group), maps.Clone(state[group])
		if h.Do(group, restore).Changed {
			h.t.Fatal("restoring a fresh backup changed the group")
		}
		h.Expect(group, want)
		h.Do(group, change.Delete{})
		h.Do(group, restore)
		for p, c := range want {
			if c.Offset > records {
				want[p] = cluster.Commit{Offset: records, LeaderEpoch: -1, Metadata: c.Metadata}
			}
		}
		h.Expect(group, want)
		h.Do(group, change.Delete{})
	}
}

func (h *history) group() string { return h.groups[h.IntN(len(h.groups))] }

func (h *history) metadata() string {
	return []string{"", "", "batch=7", "größe\n\x00\u0085", "\xff", strings.Repeat("語", 4096)}[h.IntN(6)]
}

func (h *history) partitions() []change.Partition {
	among := []int{3, 3, Partitions}[h.IntN(3)]
	var chosen []change.Partition
	for _, id := range h.Perm(among)[:among-h.IntN(3)] {
		chosen = append(chosen, change.Partition{Topic: h.topic, ID: int32(id)})
	}
	return chosen
}

func (h *history) randomAction() change.Action {
	scope := change.Scope{Partitions: h.partitions()}
	switch h.IntN(9) {
	case 0:
		return change.Delete{}
	case 1:
		return change.DeleteOffsets{Scope: scope}
	case 2:
		return change.Copy{From: h.group(), Scope: scope}
	case 3:
		return change.Skip{Partition: scope.Partitions[0]}
	case 4:
		return change.Undo{}
	case 5:
		return h.restore(scope.Partitions)
	case 6:
		// The broker rejects the first partition, which may be the only one.
		restore := h.restore(scope.Partitions[:min(len(scope.Partitions), 1+h.IntN(2))])
		restore.Offsets[0].Metadata = strings.Repeat("x", 5000)
		return restore
	}
	modes := []change.Mode{
		change.ToEarliest(), change.ToLatest(), change.ToCurrent(), change.ToOffset(h.Int64N(2 * records)),
		change.ShiftBy(h.Int64N(2*records) - records), change.ToTime(h.start.Add(time.Duration(h.IntN(2*records)) * time.Minute)),
	}
	return change.Reset{Scope: scope, Mode: modes[h.IntN(len(modes))]}
}

// restore has metadata as a backup of Kafka would, which keeps only UTF-8.
func (h *history) restore(partitions []change.Partition) change.Restore {
	restore := change.Restore{File: &offsetfile.File{}}
	for _, p := range partitions {
		metadata := strings.ToValidUTF8(h.metadata(), "?")
		restore.Offsets = append(restore.Offsets, offsetfile.Offset{Topic: p.Topic, Partition: p.ID, Offset: h.Int64N(records + 5), Metadata: metadata})
	}
	return restore
}

func (h *history) applyUnderFault(p *change.Plan) {
	fates := [][]Fate{
		{Deliver}, {Deliver}, {Deliver}, {LoseRequest}, {LoseReply},
		{LoseReply, Deliver}, {LoseRequest, Deliver}, {Deliver, LoseRequest}, {LoseReply, LoseRequest},
	}[h.IntN(9)]
	killed := h.IntN(5) == 0 && len(h.machines) == 1 // A shared entry has a case of its own.
	r := p.Report(nil, nil)
	h.t.Logf("%.20q: %s %.60s, fates %v, killed %t", r.Group, r.Action, r.Summary, fates, killed)

	var mu sync.Mutex
	var atFirstWrite []journal.Entry
	writes := 0
	h.Wire.OnWrite(func() Fate {
		mu.Lock()
		defer mu.Unlock()
		if writes++; writes == 1 {
			read, _ := h.Journal.Read() // A failure shows as a missing entry.
			atFirstWrite = read.Entries
		}
		return fates[min(writes, len(fates))-1]
	})
	result, err := h.Apply(h.t.Context(), p)
	h.Wire.OnWrite(nil)
	if result == nil || (err == nil) != (result.Status == journal.Done) {
		h.t.Fatalf("Apply = %+v, %v", result, err)
	}
	h.seen[result.Status]++
	h.checkReport(p, result)

	mu.Lock()
	defer mu.Unlock()
	if writes == 0 {
		return
	}
	i := slices.IndexFunc(atFirstWrite, func(e journal.Entry) bool { return e.ID == result.ID })
	if i < 0 {
		h.t.Fatal("a write went out before its journal entry")
	}
	if killed { // A killed command leaves its entry as it was before the write.
		h.Must(h.Journal.Update(&atFirstWrite[i]))
	}
}

func (h *history) checkReport(p *change.Plan, result *change.Result) {
	state := h.State(p.Request().Group)
	for i, step := range p.Steps() {
		now, committed := state[step.String()]
		now.Partition = step.Partition
		holds := func(c *cluster.Commit) bool { return c == nil && !committed || c != nil && committed && *c == now }
		status := result.Outcomes[i].Status
		if status == journal.Done && !holds(step.New) || (status == journal.Failed || !result.Changed) && !holds(step.Old) {
			h.t.Fatalf("%s, planned from %.80v to %.80v, is reported as %s but holds %.80v", step.Partition, step.Old, step.New, status, now)
		}
	}
	if p.Report(nil, nil).DeletesGroup && result.Status == journal.Done && state != nil {
		h.t.Fatal("the group is reported as deleted but exists")
	}
}
