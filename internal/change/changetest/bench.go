// Package changetest tests the change engine on any cluster, with faults
// injected between the two.
package changetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
)

const patience = 2 * time.Minute

// Bench is an engine with a journal of its own, and an independent client that
// sets up and inspects the cluster.
type Bench struct {
	*change.Engine
	StateDir string
	Wire     *Wire
	Client   *kgo.Client
	Admin    *kadm.Client
	t        testing.TB
}

// New connects to a comma-separated list of brokers until the test ends.
func New(t testing.TB, bootstrap string) *Bench {
	t.Helper()
	b := &Bench{t: t, StateDir: t.TempDir(), Wire: &Wire{}}
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(bootstrap, ",")...), kgo.MetadataMinAge(10*time.Millisecond))...)
		b.Must(err)
		t.Cleanup(client.Close)
		return client
	}
	b.Client = connect(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	b.Admin = kadm.NewClient(b.Client)
	faulty := connect(kgo.Dialer(b.Wire.dial))
	b.Engine = change.NewEngine(cluster.New(faulty, cluster.Options{RequestTimeout: patience}), journal.At(b.StateDir), time.Now, patience)
	return b
}

// Must fails the test on an error.
func (b *Bench) Must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// Fill writes n records to a partition, a minute apart from start, with values v0, v1, ...
func (b *Bench) Fill(topic string, partition int32, n int, start time.Time) {
	b.t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil, "v%d", i), Timestamp: start.Add(time.Duration(i) * time.Minute)}
	}
	b.Must(b.Client.ProduceSync(b.t.Context(), records...).FirstErr())
}

// Commits are a group's commits by "topic:partition". Their Partition is left unset.
type Commits map[string]cluster.Commit

// At returns a commit with no metadata or leader epoch.
func At(offset int64) cluster.Commit { return cluster.Commit{Offset: offset, LeaderEpoch: -1} }

// Commit stores one commit, as an application without a member would.
func (b *Bench) Commit(group, topic string, partition int32, c cluster.Commit) {
	b.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, Partition: partition, At: c.Offset, LeaderEpoch: c.LeaderEpoch, Metadata: c.Metadata})
	b.Must(b.Admin.CommitAllOffsets(b.t.Context(), group, offsets))
}

// State returns the group's commits, or nil if there is no such group.
func (b *Bench) State(group string) Commits {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	defer cancel()
	listed, err := b.Admin.ListGroups(ctx)
	b.Must(err)
	if _, exists := listed[group]; !exists {
		return nil
	}
	fetched, err := b.Admin.FetchOffsets(ctx, group)
	if !errors.Is(err, kerr.GroupIDNotFound) {
		b.Must(errors.Join(err, fetched.Error()))
	}
	commits := Commits{}
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			commits[fmt.Sprintf("%s:%d", o.Topic, o.Partition)] = cluster.Commit{Offset: o.At, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata}
		}
	})
	return commits
}

// Expect fails the test unless the group has exactly these commits, or with nil
// does not exist.
func (b *Bench) Expect(group string, want Commits) {
	b.t.Helper()
	if got := b.State(group); !maps.Equal(got, want) || (got == nil) != (want == nil) {
		b.t.Fatalf("group %.40q has %.2000s, want %.2000s", group, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// History returns the entries of the bench's own journal.
func (b *Bench) History() []journal.Entry {
	b.t.Helper()
	history, err := b.Journal.Read()
	b.Must(err)
	return history.Entries
}

// MustPlan plans an action on a group.
func (b *Bench) MustPlan(group string, action change.Action) *change.Plan {
	b.t.Helper()
	p, err := b.Plan(b.t.Context(), change.Request{Group: group, Action: action})
	b.Must(err)
	return p
}

// Do plans and applies an action, and fails the test unless it is done.
func (b *Bench) Do(group string, action change.Action) *change.Result {
	b.t.Helper()
	result, err := b.Apply(b.t.Context(), b.MustPlan(group, action))
	b.Must(err)
	return result
}
