package changetest

import (
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
)

// SharedCases are as Cases, for a cluster that shares its journal.
var SharedCases = map[string]func(b *Bench, name string){
	"an entry of many records is undone elsewhere": (*Bench).largeEntry,
	"the second of two people is refused":          (*Bench).twoAtOnce,
	"a change under way is undone once it landed":  (*Bench).landedWithoutOutcome,
	"junk and repeats are passed over":             (*Bench).junk,
}

// ShareJournal creates the journal's topic.
func (b *Bench) ShareJournal() {
	b.t.Helper()
	sharing, err := b.PlanSharing(b.t.Context())
	b.Must(err)
	b.Must(b.Share(b.t.Context(), sharing))
}

// colleague is another machine on the same cluster.
func (b *Bench) colleague() *Bench {
	other := New(b.t, strings.Join(b.Client.OptValue(kgo.SeedBrokers).([]string), ","))
	other.User = "colleague"
	return other
}

func (b *Bench) largeEntry(name string) {
	b.CreateTopic(name, 300)
	c := At(0)
	c.Metadata = strings.Repeat("\x01", 4000) // six bytes each in JSON: 7 MB in all
	want := b.Fleet(name, name, 300, c)
	deleted := b.Do(name, change.Delete{})
	b.colleague().Do(name, change.Undo{ID: deleted.ID})
	b.Expect(name, want)
}

func (b *Bench) twoAtOnce(name string) {
	toEnd, other := b.standing(name), b.colleague()
	b.User = "first"
	rival := other.MustPlan(name, change.Reset{Scope: toEnd.Scope, Mode: change.ToEarliest()})
	refusals := make(chan error, 1)
	b.Wire.OnProduce(func() Fate { return Deliver })
	b.Wire.OnWrite(func() Fate {
		_, err := other.Apply(b.t.Context(), rival)
		refusals <- err
		return Deliver
	})
	first := b.Do(name, toEnd)
	b.Wire.OnWrite(nil)
	if err := <-refusals; !errors.Is(err, change.ErrRival) || !strings.Contains(err.Error(), "first on ") {
		b.t.Fatalf("the second change got %v", err)
	}
	if undo := other.MustPlan(name, change.Undo{}).Request().Action; undo != (change.Undo{ID: first.ID}) {
		b.t.Fatalf("the latest change is %+v, not %d", undo, first.ID)
	}
	other.Do(name, change.Undo{})
}

// To others, a command that has yet to record its outcome looks like one that was killed.
func (b *Bench) landedWithoutOutcome(name string) {
	toEnd, other := b.standing(name), b.colleague()
	before, plan := b.State(name), b.MustPlan(name, toEnd)
	atOutcome, release, done := make(chan bool), make(chan bool), make(chan error)
	produced := 0
	b.Wire.OnProduce(func() Fate {
		if produced++; produced == 2 {
			close(atOutcome)
			<-release
		}
		return Deliver
	})
	go func() {
		_, err := b.Apply(b.t.Context(), plan)
		done <- err
	}()
	select {
	case <-atOutcome:
	case err := <-done:
		b.t.Fatalf("no outcome was recorded: %v", err)
	}
	defer func() { close(release); b.Must(<-done) }()
	other.Do(name, change.Undo{})
	b.Expect(name, before)
}

func (b *Bench) junk(name string) {
	toEnd := b.standing(name)
	before, produced := b.State(name), 0
	b.Must(b.Client.ProduceSync(b.t.Context(), &kgo.Record{Topic: journal.TopicName, Value: []byte("\x1b[2J")}).FirstErr())
	b.Wire.OnProduce(func() Fate {
		if produced++; produced == 1 {
			return LoseReply // so the entry is written twice
		}
		return Deliver
	})
	b.Do(name, toEnd)
	other := b.colleague()
	h, err := other.Engine.History(b.t.Context())
	b.Must(err)
	if entries := h.ByGroup(h.Entries[0].ClusterID)[name]; len(entries) != 1 || entries[0].Status != journal.Done || len(h.PassedOver) != 1 {
		b.t.Fatalf("got %+v, and passed over %v", entries, h.PassedOver)
	}
	other.Do(name, change.Undo{})
	b.Expect(name, before)
}
