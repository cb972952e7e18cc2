// Package oldkafka runs the tools' main scenarios on older releases of Apache Kafka.
package oldkafka

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

var version = flag.String("kafka", "2.4.1", "the release to run on")

func TestMain(m *testing.M) { harness.Main(m) }

// scene is one release, with a home of its own for the journal.
type scene struct {
	*harness.Cluster
	home string
}

func TestTools(t *testing.T) {
	s := scene{harness.StartOldKafka(t, *version), t.TempDir()}
	s.says(t, "topic create orders --partitions 2 --set retention.ms=86400000", "2 partitions")
	s.tidemark(t, "produce orders --partition 0").WithStdin(strings.Repeat("a record\n", 10)).Output(t)
	s.says(t, "consume orders --group billing --max 4 -X auto.offset.reset=earliest", "a record")
	t.Run("topics", s.topics)
	t.Run("reading", s.reading)
	t.Run("changes", s.changes)
	t.Run("monitor", s.monitor)
}

func (s scene) tidemark(t *testing.T, line string) harness.Command {
	return s.Tidemark(t, strings.Fields(line)...).WithEnv("HOME=" + s.home)
}

// says wants a command to succeed with no warning, and its output to hold each part, whatever the spacing.
func (s scene) says(t *testing.T, line string, parts ...string) string {
	t.Helper()
	got := s.tidemark(t, line).Run(t)
	if got.ExitCode != 0 || strings.Contains(got.Stderr, "warning") {
		t.Fatalf("%s: %s", line, got)
	}
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), part) {
			t.Errorf("%s: want %q, got %s", line, part, got)
		}
	}
	return got.Stdout
}

func (s scene) wantCommits(t *testing.T, group, want string) {
	t.Helper()
	fetched, err := s.Admin(t).FetchOffsets(t.Context(), group)
	var got []string
	fetched.Each(func(o kadm.OffsetResponse) {
		if o.At >= 0 {
			got = append(got, fmt.Sprintf("%d@%d", o.Partition, o.At))
		}
	})
	if slices.Sort(got); err != nil || strings.Join(got, " ") != want {
		t.Errorf("group %s has %q, want %q: %v", group, got, want, err)
	}
}

func (s scene) topics(t *testing.T) {
	s.says(t, "topic create scratch", "1 partition")
	s.says(t, "topic list", "orders 2 1", "scratch 1 1")
	s.says(t, "topic describe orders", "retention.ms")
	s.says(t, "topic delete scratch")
	s.says(t, "cluster list -b "+s.Addr(), "yes 1 read-write")
}

func (s scene) reading(t *testing.T) {
	s.Client(t, kgo.ConsumerGroup("live"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	harness.Eventually(t, "a stable group", func() error {
		if out := s.says(t, "group list --state Stable"); !strings.Contains(out, "live") {
			return errors.New(out)
		}
		return nil
	})
	if out := s.says(t, "group list --state Empty", "billing"); strings.Contains(out, "live") {
		t.Errorf("an active group is listed as empty:\n%s", out)
	}
	var status struct {
		Groups []struct {
			Lag, Unread *int64
			TimeLag     *float64 `json:"time_lag_seconds"`
			ExpireAt    *string  `json:"offsets_expire_at"`
		}
	}
	out := s.says(t, "status billing --window 0 -o json")
	if err := json.Unmarshal([]byte(out), &status); err != nil || len(status.Groups) != 1 {
		t.Fatalf("%v:\n%s", err, out)
	}
	if g := status.Groups[0]; g.Lag == nil || *g.Lag != 6 || g.Unread == nil || *g.Unread != 6 || g.TimeLag == nil || g.ExpireAt == nil {
		t.Errorf("want 6 unread records, a time lag and an expiry:\n%s", out)
	}
	s.says(t, "group describe billing", "orders")
	s.says(t, "group peek billing --topic orders:0", "a record")
	s.says(t, "group events billing -o json", `"errors": []`)
	s.says(t, "consumer-groups --describe --group billing", "billing orders 0 4 10 6")
	if got := s.tidemark(t, "group reset live --topic orders --to-latest --execute").Run(t); got.ExitCode != 1 {
		t.Errorf("an active group was not refused: %s", got)
	}
}

func (s scene) changes(t *testing.T) {
	backup := harness.WriteFile(t, "backup.json", s.says(t, "group backup billing"))
	for _, step := range []struct{ line, commits string }{
		{"reset billing --all-topics --shift-by 3", "0@7"},
		{"undo billing", "0@4"},
		{"reset billing --topic orders:0 --by-duration 1h", "0@0"},
		{"skip billing --topic orders:0", "0@1"},
		{"restore " + backup, "0@4"},
		{"delete billing", ""},
		{"undo billing", "0@4"},
	} {
		s.says(t, "group "+step.line+" --execute")
		s.wantCommits(t, "billing", step.commits)
	}
	s.says(t, "group copy billing billing-v2 --execute")
	s.wantCommits(t, "billing-v2", "0@4")

	plan := s.says(t, "group reset billing --topic orders --to-latest --execute")
	if strings.Contains(plan, "cannot delete a commit") != (*version < "2.4") {
		t.Errorf("the plan that adds a commit is\n%s", plan)
	}
	s.says(t, "group undo billing --execute")
	s.wantCommits(t, "billing", "0@4")
}

func (s scene) monitor(t *testing.T) {
	addr := harness.FreeAddr(t)
	m := s.tidemark(t, "monitor --interval 200ms --http "+addr).Start(t)
	m.Await(t, "the group's lag", func() error {
		resp, err := http.Get("http://" + addr + "/metrics")
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		scrape, err := io.ReadAll(resp.Body)
		if !strings.Contains(string(scrape), `tidemark_group_unread_records{group="billing"} 6`) || !strings.Contains(string(scrape), "tidemark_snapshot_complete 1") {
			return errors.Join(errors.New(string(scrape)), err)
		}
		return nil
	})
}
