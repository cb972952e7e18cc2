package change

import (
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/test/harness"
)

func TestUndoRestoresEverything(t *testing.T) {
	t.Parallel()
	kafka := harness.SharedKafka(t)
	kafka.CreateTopic(t, harness.Name(t), changetest.Partitions)
	changetest.New(t, kafka.Addr()).UndoRestoresEverything(harness.Name(t), 8)
}

// Not parallel: another test's open transaction would hide the latest commits in
// the offsets topic.
func TestCases(t *testing.T) {
	for name, run := range changetest.Cases {
		t.Run(name, func(t *testing.T) {
			run(changetest.New(t, harness.SharedKafka(t).Addr()), harness.Name(t))
		})
	}
}

func TestOnePartitionFails(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		type row = map[string]any
		backup, err := json.Marshal(row{"format": "tidemark-offsets", "version": 1, "groups": []row{{"group": s.name, "offsets": []row{
			{"topic": s.name, "partition": 0, "offset": 9},
			{"topic": s.name, "partition": 1, "offset": 9, "metadata": strings.Repeat("x", 5000)},
			{"topic": s.name, "partition": 2, "offset": 0},
		}}}})
		s.Must(err)
		s.cli.Stdin = string(backup)
		says(t, s.cli.Expect(t, 1, "group", "restore", "-", "--execute"),
			s.p0+" 4 9 done", s.p1+" - 9 failed OFFSET_METADATA_TOO_LARGE", s.p2+" - 0 done", "only partly done")
		s.expect(commits{s.p0: at(9), s.p2: at(0)})
		s.undo()

		r := report(t, s.cli.Expect(t, 1, "group", "restore", "-", "--execute", "-o", "json"))
		if r.Status != journal.Partial || r.Partitions[0].Status != journal.Done || r.Partitions[1].Status != journal.Failed || r.Partitions[1].Error == nil {
			t.Fatalf("got %+v", r)
		}
	})
}

func TestUndoAfterRetention(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.group(0, "reset", "--all-topics", "--to-latest", "--execute")
		s.deleteRecordsBelow(0, 6)
		says(t, s.group(1, "undo", "--execute"), "retention has passed offset 4", "--force")
		s.expect(commits{s.p0: at(10)})
		s.group(0, "undo", "--execute", "--force")
		s.expect(s.first)
	})
}

func TestUndoAfterTheGroupMovedOn(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.group(0, "reset", "--all-topics", "--to-earliest", "--execute")
		s.Commit(s.name, s.name, 0, at(2))
		says(t, s.group(1, "undo", "--execute"), "moved on", "offset 2 instead of offset 0")
		s.expect(commits{s.p0: at(2)})
		s.group(0, "undo", "--execute", "--force")
		s.expect(s.first)

		s.group(0, "undo", "--id", "2", "--execute") // Even a forced undo can be taken back.
		s.expect(commits{s.p0: at(2)})
	})
}

func (s *scene) recreateTopic() {
	s.t.Helper()
	s.deleteTopic()
	s.cluster.CreateTopic(s.t, s.name, 3, "retention.ms=-1")
	s.Bench = s.reconnect()
	s.Fill(s.name, 0, 10, nine)
}

// reconnect gives clients that do not remember a topic's old id.
func (s *scene) reconnect() *changetest.Bench {
	b := changetest.New(s.t, s.cluster.Addr())
	b.StateDir, b.Journal = s.StateDir, s.Journal
	return b
}

func TestUndoOnRecreatedTopic(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.group(0, "reset", "--all-topics", "--to-latest", "--execute")
		s.recreateTopic()
		s.Commit(s.name, s.name, 0, at(10)) // Only the topic's id tells that anything happened.
		says(t, s.group(1, "undo", "--execute"), "deleted and created again")
		s.expect(commits{s.p0: at(10)})

		s.deleteTopic()
		says(t, s.group(1, "undo", "--execute"), "does not exist")
	})
}

func TestUndoStaysOnItsCluster(t *testing.T) {
	t.Parallel()
	here, there := newScene(t, harness.SharedKafka(t)), newScene(t, harness.SharedEmbedded(t))
	there.cli.Env = here.cli.Env
	here.group(0, "reset", "--all-topics", "--to-latest", "--execute")
	there.Commit(there.name, there.name, 0, at(10))
	says(t, there.group(1, "undo", "--execute", "--force"), "another cluster")
	says(t, there.group(1, "undo", "--execute", "--force", "--id", "1"), "another cluster")
	there.expect(commits{there.p0: at(10)})
	here.undo()
}

// The fake cluster is the one that can hold a request while the command is killed.
func TestUndoAfterKill(t *testing.T) {
	t.Parallel()
	for name, when := range map[string]kmsg.Key{"before the commit": kmsg.OffsetCommit, "after the commit": kmsg.OffsetFetch} {
		t.Run(name, func(t *testing.T) {
			fake, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
			if err != nil {
				t.Fatal(err)
			}
			defer fake.Close()
			b := changetest.New(t, fake.ListenAddrs()[0])
			b.Fill("orders", 0, 10, nine)
			b.Commit("billing", "orders", 0, tagged)
			tidemark := harness.Tidemark(t, "group").WithEnv("TIDEMARK_BOOTSTRAP_SERVER="+fake.ListenAddrs()[0], "TIDEMARK_STATE_DIR="+b.StateDir)

			committing, held := false, new(atomic.Bool)
			fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
				committing = committing || req.Key() == kmsg.OffsetCommit.Int16()
				if !committing || req.Key() != when.Int16() {
					return nil, nil, false
				}
				held.Store(true)
				return nil, nil, true // and never answered
			})
			reset := tidemark.WithArgs("reset", "billing", "--topic", "orders", "--to-latest", "--execute", "--timeout", "10m").Start(t)
			reset.Await(t, "the request to hold", func() error {
				if !held.Load() {
					return errors.New("not sent yet")
				}
				return nil
			})
			reset.Kill()
			if moved := b.State("billing")["orders:0"] != tagged; moved != (when == kmsg.OffsetFetch) {
				t.Fatalf("killed at the wrong moment: %v", b.State("billing"))
			}
			saysText(t, tidemark.WithArgs("history").Output(t), "billing unknown reset")
			tidemark.WithArgs("undo", "billing", "--execute").Output(t)
			b.Expect("billing", commits{"orders:0": tagged})
		})
	}
}
