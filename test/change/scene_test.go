// Package change tests the commands that move offsets, on Apache Kafka and on
// the embedded broker.
package change

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Setting("log.cleaner.backoff.ms", "100"), harness.Setting("offsets.retention.check.interval.ms", "500"))
}

type commits = changetest.Commits

var (
	at   = changetest.At
	nine = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	// tagged is a commit as an application with its own bookkeeping leaves it.
	tagged = cluster.Commit{Offset: 4, LeaderEpoch: 0, Metadata: "batch=7 größe\n"}
)

// scene is a topic and a group of one name. Partitions 0 and 1 hold ten
// records, a minute apart from nine, and partition 2 is empty. The group has the
// commit tagged on partition 0 and no other.
type scene struct {
	*changetest.Bench
	t          *testing.T
	cluster    *harness.Cluster
	cli        clitest.Runner
	name       string
	p0, p1, p2 string
	first      commits
	asOf       string // the time that a runbook's --as-of stands for
}

func onBoth(t *testing.T, scenario func(*testing.T, *scene)) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) { scenario(t, newScene(t, c)) })
}

func newScene(t *testing.T, c *harness.Cluster) *scene {
	name := harness.Name(t)
	s := &scene{Bench: changetest.New(t, c.Addr()), t: t, cluster: c, name: name, p0: name + ":0", p1: name + ":1", p2: name + ":2"}
	s.cli = clitest.Runner{Bootstrap: c.Addr(), Env: map[string]string{"TIDEMARK_STATE_DIR": s.StateDir}}
	c.CreateTopic(t, name, 3, "retention.ms=-1")
	s.Fill(name, 0, 10, nine)
	s.Fill(name, 1, 10, nine)
	s.Commit(name, name, 0, tagged)
	s.first = commits{s.p0: tagged}
	return s
}

// group runs "tidemark group VERB GROUP args..." and expects the exit code.
func (s *scene) group(code int, verb string, args ...string) clitest.Result {
	s.t.Helper()
	return s.cli.Expect(s.t, code, append([]string{"group", verb, s.name}, args...)...)
}

// shell runs a command line in which tidemark reaches the scene's cluster and journal.
func (s *scene) shell() harness.Command {
	return harness.Program("bash", "-c").WithEnv("PATH="+filepath.Dir(harness.Binary(s.t)),
		"TIDEMARK_BOOTSTRAP_SERVER="+s.cluster.Addr(), "TIDEMARK_STATE_DIR="+s.StateDir)
}

func (s *scene) expect(want commits) {
	s.t.Helper()
	s.Expect(s.name, want)
}

// undo expects one undo, with no force, to bring back the first state.
func (s *scene) undo() {
	s.t.Helper()
	s.group(0, "undo", "--execute")
	s.expect(s.first)
}

// says ignores how the output is wrapped and padded.
func says(t *testing.T, r clitest.Result, phrases ...string) {
	t.Helper()
	saysText(t, r.Stdout+r.Stderr, phrases...)
}

func saysText(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Fatalf("the output lacks %q:\n%s", phrase, output)
		}
	}
}

func report(t *testing.T, r clitest.Result) change.Report {
	t.Helper()
	var out struct{ Changes []change.Report }
	if r.Decode(t, &out); len(out.Changes) != 1 {
		t.Fatalf("want one change: %s", r)
	}
	return out.Changes[0]
}

var protocols = map[string][]kgo.Opt{
	"classic":  nil,
	"consumer": {kgo.ServerSideBalancer()},
}

// join returns a member of the group once it has its partitions. It commits nothing.
func (s *scene) join(topic string, protocol []kgo.Opt) *kgo.Client {
	assigned, done := context.WithCancel(s.t.Context())
	defer done()
	client := s.cluster.Client(s.t, append([]kgo.Opt{
		kgo.ClientID("worker-7"), kgo.ConsumerGroup(s.name), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			if len(partitions) > 0 {
				done()
			}
		}),
	}, protocol...)...)
	select {
	case <-assigned.Done():
	case <-time.After(harness.Patience):
		s.t.Error("the member was never assigned a partition")
	}
	return client
}

func (s *scene) deleteRecordsBelow(partition int32, offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.name, partition, offset, -1)
	deleted, err := s.Admin.DeleteRecords(s.t.Context(), offsets)
	s.Must(errors.Join(err, deleted.Error()))
}

func (s *scene) deleteTopic() {
	s.t.Helper()
	_, err := s.Admin.DeleteTopic(s.t.Context(), s.name)
	s.Must(err)
	harness.Eventually(s.t, "the topic's commits to go", func() error {
		if left := s.State(s.name); len(left) > 0 {
			return fmt.Errorf("still %v", left)
		}
		return nil
	})
}

func (s *scene) firstRecord(topic string) *kgo.Record {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	reader := s.cluster.Client(s.t, kgo.ConsumeTopics(topic))
	defer reader.Close()
	fetches := reader.PollRecords(ctx, 1)
	s.Must(fetches.Err())
	return fetches.Records()[0]
}
