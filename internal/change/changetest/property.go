package changetest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/journal"
	"example.com/tidemark/internal/offsetfile"
	"example.com/tidemark/internal/verbatim"
)

const (
	// Partitions is how many the topic given to UndoRestoresEverything must have.
	Partitions = 3
	records    = 20
)

// UndoRestoresEverything runs a history for each seed on an empty topic: random
// changes and undos under random faults, each checked against what it reported,
// then undos until none is left, which must bring back the first state.
func (b *Bench) UndoRestoresEverything(topic string, seeds uint64) {
	start := time.Now().Add(-time.Hour)
	for p := range int32(Partitions) {
		b.Fill(topic, p, records, start)
	}
	seen := map[journal.Status]int{}
	for seed := range seeds {
		b.t.Logf("seed %d", seed)
		b.Journal = journal.At(b.t.TempDir())
		h := &history{Bench: b, Rand: rand.New(rand.NewPCG(seed, 0)), topic: topic, start: start, seen: seen}
		h.run(fmt.Sprintf("%s-%d", topic, seed))
	}
	b.t.Logf("outcomes: %v", seen)
	if len(seen) < 4 {
		b.t.Errorf("the faults did not bring about every status: %v", seen)
	}
}

type history struct {
	*Bench
	*rand.Rand
	topic  string
	start  time.Time
	groups []string
	seen   map[journal.Status]int
}

func (h *history) run(prefix string) {
	h.groups = []string{prefix + "-a", prefix + "-b", prefix + "-new"}
	for _, group := range h.groups[:2] {
		for _, p := range h.partitions() {
			h.Commit(group, h.topic, p.ID, change.Commit{Offset: h.Int64N(records + 5), LeaderEpoch: h.Int32N(2) - 1, Metadata: verbatim.String(h.metadata())})
		}
	}
	first := map[string]Commits{}
	for _, group := range h.groups {
		first[group] = h.State(group)
	}
	for range 12 {
		// Many random requests make no sense, such as a skip with no commit.
		if p, err := h.randomPlan(h.group()); err == nil {
			h.applyUnderFault(p)
		}
	}
	for _, group := range h.groups {
		for range 200 { // Under faults, an undo may take several tries.
			p, err := h.PlanUndo(h.t.Context(), group, 0)
			if errors.Is(err, change.ErrNothingToUndo) {
				break
			}
			h.Must(err)
			h.applyUnderFault(p)
		}
		h.Expect(group, first[group])
	}
}

func (h *history) group() string { return h.groups[h.IntN(len(h.groups))] }

func (h *history) metadata() string { return []string{"", "", "batch=7", "größe\n"}[h.IntN(4)] }

func (h *history) partitions() []change.Partition {
	var chosen []change.Partition
	for _, id := range h.Perm(Partitions)[:1+h.IntN(Partitions)] {
		chosen = append(chosen, change.Partition{Topic: h.topic, ID: int32(id)})
	}
	return chosen
}

func (h *history) randomPlan(group string) (*change.Plan, error) {
	ctx, scope := h.t.Context(), change.Scope{Partitions: h.partitions()}
	switch h.IntN(9) {
	case 0:
		return h.PlanDelete(ctx, group)
	case 1:
		return h.PlanDeleteOffsets(ctx, group, scope)
	case 2:
		return h.PlanCopy(ctx, h.group(), group, scope)
	case 3:
		return h.PlanSkip(ctx, group, scope.Partitions[0], change.Keep{})
	case 4:
		return h.PlanUndo(ctx, group, 0)
	case 5:
		return h.PlanOffsets(ctx, group, h.targets(scope.Partitions))
	case 6:
		// The broker rejects partition 0, which may be the only one.
		targets := h.targets([]change.Partition{{Topic: h.topic}, {Topic: h.topic, ID: 1}}[:1+h.IntN(2)])
		targets.Offsets[0].Metadata = strings.Repeat("x", 5000)
		return h.PlanOffsets(ctx, group, targets)
	}
	modes := []change.Mode{
		change.ToEarliest(), change.ToLatest(), change.ToCurrent(), change.ToOffset(h.Int64N(2 * records)),
		change.ShiftBy(h.Int64N(2*records) - records), change.ToTime(h.start.Add(time.Duration(h.IntN(2*records)) * time.Minute)),
	}
	return h.PlanReset(ctx, group, scope, modes[h.IntN(len(modes))])
}

func (h *history) targets(partitions []change.Partition) change.Targets {
	targets := change.Targets{Action: "restore"}
	for _, p := range partitions {
		targets.Offsets = append(targets.Offsets, offsetfile.Offset{Topic: p.Topic, Partition: p.ID, Offset: h.Int64N(records + 5), Metadata: h.metadata()})
	}
	return targets
}

func (h *history) applyUnderFault(p *change.Plan) {
	fates := [][]Fate{
		{Deliver}, {Deliver}, {Deliver}, {LoseRequest}, {LoseReply},
		{LoseReply, Deliver}, {LoseRequest, Deliver}, {Deliver, LoseRequest}, {LoseReply, LoseRequest},
	}[h.IntN(9)]
	killed := h.IntN(5) == 0
	h.t.Logf("%s: %s %s, fates %v, killed %t", p.Group, p.Action, p.Summary, fates, killed)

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
	state := h.State(p.Group)
	for i, step := range p.Steps {
		var now *change.Commit
		if c, ok := state[step.String()]; ok {
			now = &c
		}
		status := result.Outcomes[i].Status
		if status == journal.Done && !now.Equal(step.New) || status == journal.Failed && !now.Equal(step.Old) {
			h.t.Fatalf("%s, planned from %v to %v, is reported as %s but holds %v", step.Partition, step.Old, step.New, status, now)
		}
	}
	if p.DeletesGroup && result.Status == journal.Done && state != nil {
		h.t.Fatal("the group is reported as deleted but exists")
	}
}
