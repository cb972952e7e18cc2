package changetest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/change/offsetfile"
	"example.com/tidemark/internal/cluster"
)

// Cases are scenarios that any cluster must pass. Each is given a name that no
// topic or group starts with yet.
var Cases = map[string]func(b *Bench, name string){
	"a large group comes back":            (*Bench).largeGroup,
	"a rerun does not hide the first run": (*Bench).rerun,
	"an overtaken undo is refused":        (*Bench).overtakenUndo,
	"a late commit is repaired":           (*Bench).lateCommit,
	"an undo outlives its empty group":    (*Bench).droppedGroup,
	"a running consumer is warned of":     (*Bench).runningConsumer,
	"a near name is suggested":            (*Bench).nearName,
	"other state is warned of":            (*Bench).otherState,
}

// CreateTopic returns once every partition has a leader.
func (b *Bench) CreateTopic(name string, partitions int32) {
	b.t.Helper()
	_, err := b.Admin.CreateTopic(b.t.Context(), partitions, 1, nil, name)
	b.Must(err)
	poll, deadline := time.Tick(20*time.Millisecond), time.Now().Add(patience)
	for ; time.Now().Before(deadline); <-poll {
		var ends kadm.ListedOffsets
		ends, err = b.Admin.ListEndOffsets(b.t.Context(), name)
		if err = errors.Join(err, ends.Error()); err == nil {
			return
		}
	}
	b.Must(err)
}

// standing makes a topic of ten records, and a group of the same name at offset 4.
func (b *Bench) standing(name string) (toEnd change.Reset) {
	b.CreateTopic(name, 1)
	b.Fill(name, 0, 10, time.Now())
	b.Commit(name, name, 0, At(4))
	return change.Reset{Scope: change.Scope{Topics: []string{name}}, Mode: change.ToLatest()}
}

func (b *Bench) expectError(err error, want string) {
	b.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		b.t.Fatalf("got %v, want an error with %q", err, want)
	}
}

// Fleet gives a group the same commit on each partition of a topic.
func (b *Bench) Fleet(group, topic string, partitions int32, c cluster.Commit) Commits {
	b.t.Helper()
	want := Commits{}
	for first := int32(0); first < partitions; first += 100 {
		var offsets kadm.Offsets
		for p := first; p < min(first+100, partitions); p++ {
			offsets.Add(kadm.Offset{Topic: topic, Partition: p, At: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: c.Metadata})
			want[fmt.Sprintf("%s:%d", topic, p)] = c
		}
		b.Must(b.Admin.CommitAllOffsets(b.t.Context(), group, offsets))
	}
	return want
}

// ThroughAFile returns the action that restores a group as it is now.
func (b *Bench) ThroughAFile(group string) change.Restore {
	b.t.Helper()
	backup, err := b.Backup(b.t.Context(), []string{group})
	b.Must(err)
	var saved bytes.Buffer
	b.Must(offsetfile.Write(&saved, backup))
	file, err := offsetfile.Read(&saved)
	b.Must(err)
	if len(file.Groups) != 1 || file.Groups[0].Name != group {
		b.t.Fatal("the backup does not hold the group")
	}
	return change.Restore{File: file, Offsets: file.Groups[0].Offsets}
}

func (b *Bench) largeGroup(name string) {
	b.CreateTopic(name, 300)
	want := b.Fleet(name, name, 300, cluster.Commit{LeaderEpoch: -1, Metadata: strings.Repeat("m", 4000)})
	restore := b.ThroughAFile(name)
	for _, wayBack := range []change.Action{change.Undo{}, restore} {
		b.Do(name, change.Delete{})
		b.Do(name, wayBack)
		b.Expect(name, want)
	}
}

func (b *Bench) rerun(name string) {
	toEnd := b.standing(name)
	b.Do(name, toEnd)
	again := b.Do(name, toEnd)
	_, err := b.Plan(b.t.Context(), change.Request{Group: name, Action: change.Undo{ID: again.ID}})
	b.expectError(err, "changed nothing")
	b.Do(name, change.Undo{})
	b.Expect(name, Commits{name + ":0": At(4)})
}

func (b *Bench) overtakenUndo(name string) {
	toEnd := b.standing(name)
	first := b.Do(name, toEnd)
	overtaken := b.MustPlan(name, change.Undo{ID: first.ID})
	b.Do(name, change.Undo{})
	b.Do(name, toEnd)
	_, err := b.Apply(b.t.Context(), overtaken.WithRisksAccepted())
	b.expectError(err, "already been undone")
	_, err = b.Plan(b.t.Context(), change.Request{Group: name, Action: change.Undo{ID: first.ID}, Force: true})
	b.expectError(err, "already been undone")

	// The same, where other changes lead away and back.
	overtaken = b.MustPlan(name, change.Undo{})
	b.Do(name, change.Reset{Scope: toEnd.Scope, Mode: change.ToEarliest()})
	b.Do(name, toEnd)
	_, err = b.Apply(b.t.Context(), overtaken)
	b.expectError(err, "has been made to the group since")
	b.Expect(name, Commits{name + ":0": At(10)})
}

func (b *Bench) lateCommit(name string) {
	toEnd := b.standing(name)
	var first sync.Once
	b.Wire.OnWrite(func() (fate Fate) {
		first.Do(func() { fate = Hold })
		return fate
	})
	reset := b.Do(name, toEnd)
	if warnings := reset.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "had no answer") {
		b.t.Fatalf("the warnings are %q", warnings)
	}
	b.Do(name, change.Undo{})
	repair := change.Request{Group: name, Action: change.Undo{ID: reset.ID}}
	_, err := b.Plan(b.t.Context(), repair)
	b.expectError(err, "already been undone")

	b.Must(b.Wire.Release())
	b.Expect(name, Commits{name + ":0": At(10)})
	b.expectError(b.MustPlan(name, repair.Action).Refusal(), "may have arrived since")
	repair.Force = true
	p, err := b.Plan(b.t.Context(), repair)
	b.Must(err)
	_, err = b.Apply(b.t.Context(), p)
	b.Must(err)
	b.Expect(name, Commits{name + ":0": At(4)})
}

// droppedGroup plans to delete a group that has no commits, which Kafka then drops first.
func (b *Bench) droppedGroup(name string) {
	created := name + "-new"
	b.Do(created, b.standing(name))
	_, err := b.Admin.DeleteOffsets(b.t.Context(), created, kadm.TopicsSet{name: {0: {}}})
	b.Must(err)
	undo := b.MustPlan(created, change.Undo{})
	if _, err = b.Admin.DeleteGroup(b.t.Context(), created); !errors.Is(err, kerr.GroupIDNotFound) {
		b.Must(err)
	}
	_, err = b.Apply(b.t.Context(), undo)
	b.Must(err)
	b.Expect(created, nil)
}

func (b *Bench) expectWarning(group string, action change.Action, phrase string, want bool) {
	b.t.Helper()
	p := b.MustPlan(group, action)
	b.Review(b.t.Context(), p)
	if notes := strings.Join(p.Report(nil, nil).Notes, "\n"); strings.Contains(notes, phrase) != want || p.Refusal() != nil {
		b.t.Fatalf("want %q to be %t of the notes %q; the refusal is %v", phrase, want, notes, p.Refusal())
	}
}

func (b *Bench) runningConsumer(name string) {
	const running = "seems to be running"
	toEnd := b.standing(name)
	b.expectWarning(name, toEnd, running, true)
	b.Now = func() time.Time { return time.Now().Add(time.Hour) }
	b.expectWarning(name, toEnd, running, false)
	b.Now = time.Now
	b.Do(name, change.Reset{Scope: toEnd.Scope, Mode: change.ToEarliest()})
	b.expectWarning(name, toEnd, running, false) // That commit is ours.

	b.Journal = journal.At(b.t.TempDir())
	member, err := kgo.NewClient(append(b.Client.Opts(), kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.DisableAutoCommit())...)
	b.Must(err)
	b.Must(member.CommitRecords(b.t.Context(), member.PollRecords(b.t.Context(), 1).Records()...))
	member.Close()
	b.expectWarning(name, toEnd, running, false) // That one was a member's.
	for left := time.Now(); time.Since(left) < 5*time.Millisecond; b.Commit(name, name, 0, At(5)) {
	}
	b.Commit(name, name, 0, At(6)) // Kafka's times are in milliseconds, and this one is now later.
	b.expectWarning(name, toEnd, running, true)
}

func (b *Bench) nearName(name string) {
	toEnd := b.standing(name)
	b.Commit(name+"-checkout", name, 0, At(4))
	hint := fmt.Sprintf("Did you mean group %q?", name+"-checkout")
	b.expectWarning(name+"-chekout", toEnd, hint, true)
	b.expectWarning(name+"-shipping", toEnd, "Did you mean", false)
	b.expectWarning(name+"-console-*", toEnd, "With --match", true)
	for _, action := range []change.Action{change.Delete{}, change.Reset{Scope: change.Scope{Committed: true}, Mode: change.ToLatest()}} {
		_, err := b.PlanAll(b.t.Context(), change.Request{Group: name + "-chekout", Action: action})
		b.expectError(err, hint)
	}
}

func (b *Bench) otherState(name string) {
	toEnd := b.standing(name)
	b.expectWarning(name, toEnd, "Kafka Streams", false)
	b.CreateTopic(name+"-counts-changelog", 1)
	b.expectWarning(name, toEnd, "replayed records count twice", true)
	b.Commit("connect-"+name, name, 0, At(4))
	b.expectWarning("connect-"+name, toEnd, "PATCH /connectors/NAME/offsets", true)
}
