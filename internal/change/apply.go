package change

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

const (
	// A batch goes in rounds, each checked, journalled and read back as one. They are small, so
	// that little time passes between a group's check and its write.
	roundGroups = 200
	roundSteps  = 20_000
	// writers is how many groups of a round are written at a time.
	writers = 8
)

// Batch is the changes of one command, which can be undone as one. It is not safe for concurrent use.
type Batch struct {
	engine  *Engine
	id      int    // in the machine's own journal, once it has an entry
	command string // in the shared one
}

// NewBatch starts a batch.
func (e *Engine) NewBatch() *Batch { return &Batch{engine: e, command: rand.Text()} }

// Applied is what became of a plan. Err is nil only if every step was written and read
// back. With no Result, the group was not written to.
type Applied struct {
	Plan   *Plan
	Result *Result
	Err    error
}

// Apply applies one plan as a batch of its own.
func (e *Engine) Apply(ctx context.Context, p *Plan) (*Result, error) {
	return e.NewBatch().ApplyOne(ctx, p)
}

// ApplyOne adds one plan to the batch.
func (b *Batch) ApplyOne(ctx context.Context, p *Plan) (*Result, error) {
	applied := slices.Collect(b.Apply(ctx, []*Plan{p}))[0]
	return applied.Result, applied.Err
}

// Apply carries out exactly the plans: it checks that the cluster and the journal are still
// as planned, syncs the old state to the journal, writes, and reads back. It yields each
// plan in turn. A plan that fails does not stop the others, but a journal that fails does.
func (b *Batch) Apply(ctx context.Context, plans []*Plan) iter.Seq[Applied] {
	return func(yield func(Applied) bool) {
		var stopped error
		for rest := plans; len(rest) > 0; {
			attempts := nextRound(rest)
			rest = rest[len(attempts):]
			if stopped == nil {
				stopped = b.applyRound(ctx, attempts)
			}
			for _, a := range attempts {
				if a.Result == nil {
					a.Err = cmp.Or(a.Err, stopped)
				}
				if !yield(a.Applied) {
					return
				}
			}
		}
	}
}

// attempt is a plan on its way through a round. It drops out when it gets an Err.
type attempt struct {
	Applied
	found   groupState // at the last check
	entry   *journal.Entry
	answers answers
}

// nextRound holds no group twice, as a second plan must be checked after the first is written.
func nextRound(plans []*Plan) (attempts []*attempt) {
	groups, steps := map[string]bool{}, 0
	for _, p := range plans {
		if len(attempts) == roundGroups || steps >= roundSteps || groups[p.found.name] {
			break
		}
		groups[p.found.name], steps = true, steps+len(p.steps)
		attempts = append(attempts, &attempt{Applied: Applied{Plan: p}, entry: &journal.Entry{}})
	}
	return attempts
}

// sift gives each attempt the error that check returns, and keeps those with none.
func sift(attempts []*attempt, check func(i int, a *attempt) error) (left []*attempt) {
	for i, a := range attempts {
		if a.Err = check(i, a); a.Err == nil {
			left = append(left, a)
		}
	}
	return left
}

func each[V any](attempts []*attempt, part func(*attempt) V) []V {
	parts := make([]V, len(attempts))
	for i, a := range attempts {
		parts[i] = part(a)
	}
	return parts
}

func entriesOf(attempts []*attempt) []*journal.Entry {
	return each(attempts, func(a *attempt) *journal.Entry { return a.entry })
}

// applyRound returns an error only if nothing was written, and no later round can be.
func (b *Batch) applyRound(ctx context.Context, attempts []*attempt) error {
	e := b.engine
	attempts = sift(attempts, func(_ int, a *attempt) error {
		return cmp.Or(context.Cause(ctx), a.Plan.request.Validate(), a.Plan.Refusal())
	})
	if len(attempts) == 0 {
		return nil
	}
	if err := e.writable(ctx); err != nil { // The plan may come from another connection.
		return err
	}
	lockCtx, cancel := e.bounded(ctx)
	defer cancel()
	unlock, err := e.Journal.LockGroups(lockCtx, each(attempts, func(a *attempt) string { return a.Plan.found.name })...)
	if err != nil {
		return localJournalError(err)
	}
	defer unlock()

	topic, attempts, err := e.checkRound(ctx, attempts)
	if err != nil || len(attempts) == 0 {
		return err
	}
	if topic == nil {
		err = b.recordLocally(ctx, attempts)
	} else {
		// Others keep off the groups only for so long, so no write may start after it.
		lease := min(e.Timeout, journal.MaxLease)
		ctx, cancel = context.WithTimeoutCause(ctx, lease, timedOut(lease))
		defer cancel()
		attempts, err = b.recordShared(ctx, topic, lease, attempts)
	}
	if err != nil || len(attempts) == 0 {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(writers)
	for _, a := range attempts {
		writes.Go(func() error {
			a.answers = e.write(ctx, a.Plan)
			return nil
		})
	}
	_ = writes.Wait() // The answers hold the errors.
	// An interrupt must not leave the user guessing what was written.
	e.readBack(context.WithoutCancel(ctx), topic, attempts)
	return nil
}

// checkRound checks the journal and then the cluster, and returns the attempts that pass.
func (e *Engine) checkRound(ctx context.Context, attempts []*attempt) (*journal.Topic, []*attempt, error) {
	topic, shared, err := e.sharedHistory(ctx)
	if err != nil {
		return nil, nil, err
	}
	past := sync.OnceValues(func() (changes, error) {
		h, err := e.Journal.Read()
		return newChanges(h.With(shared), attempts[0].Plan.clusterID), err
	})
	attempts = sift(attempts, func(_ int, a *attempt) error {
		if a.Plan.undoes == 0 {
			return nil
		}
		past, err := past()
		return cmp.Or(err, a.Plan.checkHistory(past))
	})
	verified := e.verify(ctx, each(attempts, func(a *attempt) *Plan { return a.Plan }))
	return topic, sift(attempts, func(i int, a *attempt) error {
		a.found, a.entry = verified[i].Value, e.newEntry(a.Plan)
		return verified[i].Err
	}), nil
}

// verify reads the groups last, to leave them the least time to move unseen.
func (e *Engine) verify(ctx context.Context, plans []*Plan) []cluster.Result[groupState] {
	verdicts := make([]cluster.Result[groupState], len(plans))
	var topics []string
	for _, p := range plans {
		topics = append(topics, topicsOf(p.partitions())...)
		if p.skipped != nil {
			topics = append(topics, topicsOf(p.skipped.scope().Partitions)...)
		}
	}
	now := newSnapshot()
	if err := e.addTopics(ctx, now, topics); err != nil {
		return slices.Repeat([]cluster.Result[groupState]{{Err: err}}, len(plans))
	}
	existing := make(map[string][]Partition, len(plans))
	var bounded []Partition
	for _, p := range plans {
		existing[p.found.name] = slices.DeleteFunc(p.partitions(), func(p Partition) bool { return !now.has(p) })
		for _, s := range p.steps {
			if now.has(s.Partition) && s.New != nil && s.Log != nil {
				bounded = append(bounded, s.Partition)
			}
		}
	}
	e.addLogs(ctx, now, bounded)
	groups := e.groups(ctx, existing)
	for i, p := range plans {
		if verdicts[i] = groups[p.found.name]; verdicts[i].Err == nil {
			verdicts[i].Value = verdicts[i].Value.unlessShare(p.request.hidesShares())
			verdicts[i].Err = now.of(verdicts[i].Value).check(p)
		}
	}
	return verdicts
}

// readBack gives each attempt its result, and records that.
func (e *Engine) readBack(ctx context.Context, topic *journal.Topic, attempts []*attempt) {
	written := make(map[string][]Partition, len(attempts))
	for _, a := range attempts {
		written[a.Plan.found.name] = a.Plan.partitions()
	}
	groups := e.groups(ctx, written)
	for _, a := range attempts {
		after := groups[a.Plan.found.name]
		a.Result, a.Err = conclude(a.Plan, a.answers, after.Value.unlessShare(a.Plan.request.hidesShares()), after.Err)
		a.entry.Status, a.entry.Unanswered = a.Result.Status, a.Result.Unanswered
		for i, outcome := range a.Result.Outcomes {
			a.entry.Partitions[i].Status = outcome.Status
		}
		a.Result.ID, a.Result.Batch, a.Result.Changed = a.entry.ID, a.entry.Batch, a.entry.Changed()
	}
	unrecorded := e.Journal.Update(entriesOf(attempts)...)
	if topic != nil {
		ctx, cancel := e.bounded(ctx)
		defer cancel()
		unrecorded = cmp.Or(topic.Conclude(ctx, entriesOf(attempts)...), unrecorded)
	}
	for _, a := range attempts {
		a.Result.Unrecorded = unrecorded
	}
}
