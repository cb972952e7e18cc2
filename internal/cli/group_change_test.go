package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/cli/clitest"
)

// billingScene has ten records on orders:0, a minute apart from 09:00 UTC, and
// group billing at 4. The clock shows 10:00 UTC, in India.
func billingScene(t *testing.T) (clitest.Runner, *changetest.Bench) {
	t.Helper()
	t.Parallel()
	nine := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	addr := brokertest.Start(t, brokertest.WithTopic("orders", 2), brokertest.WithSetting("log.retention.ms", "-1")).Addr()
	b := changetest.New(t, addr)
	b.Fill("orders", 0, 10, nine)
	b.Commit("billing", "orders", 0, changetest.At(4))
	return clitest.Runner{
		Bootstrap: addr, Env: map[string]string{"TIDEMARK_STATE_DIR": b.StateDir},
		Now: func() time.Time { return nine.Add(time.Hour).In(time.FixedZone("", 19800)) },
	}, b
}

func TestPlanAsATable(t *testing.T) {
	run, b := billingScene(t)
	got := run.OK(t, "group", "reset", "billing", "--topic", "orders", "--to-datetime", "today 09:01").Stdout
	want := `Plan for group billing: reset to 2026-03-01T09:01:00Z

PARTITION  OLD  RECORD THERE          NEW  RECORD THERE          EFFECT
orders:0     4  2026-03-01T09:04:00Z    1  2026-03-01T09:01:00Z  replays 3
orders:1     -  -                       0  (the end)             0 to read

orders:1: no record that late, so the end.
In all, this replays 3 offsets and skips 0, apart from 1 partition where that is
not known.
The time is 2026-03-01T09:01:00Z in UTC, 2026-03-01T14:31:00+05:30 in local
time: 59m ago.

Nothing was changed. To apply this, run it again with --execute.
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if _, err := os.Stat(b.Journal.Dir()); err == nil {
		t.Error("a dry run created the journal")
	}
}

var variableFields = regexp.MustCompile(`\s|"(cluster_id|topic_id|user|host)": "[^"]+",`)

func TestChangeAndHistoryAsJSON(t *testing.T) {
	run, _ := billingScene(t)
	for _, c := range []struct{ args, want string }{
		{"reset billing --topic orders:0 --to-offset 010 --execute", `{"changes":[{"id":1,"batch":1,"group":"billing","action":"reset",
			"summary":"to offset 10","status":"done","error":null,"creates_group":false,"deletes_group":false,"replayed":0,"skipped":6,
			"notes":[],"risks":[],"partitions":[{"topic":"orders","partition":0,"old_offset":4,"new_offset":10,"old_metadata":"","new_metadata":"",
			"old_time":"2026-03-01T09:04:00Z","new_time":null,"log_start":0,"high_watermark":10,"replayed":0,"skipped":6,"notes":[],"status":"done","error":null}]}]}`},
		{"delete billing", `{"changes":[{"id":null,"batch":null,"group":"billing","action":"delete",
			"summary":"with all its offsets","status":"planned","error":null,"creates_group":false,"deletes_group":true,"replayed":null,"skipped":null,
			"notes":[],"risks":[],"partitions":[{"topic":"orders","partition":0,"old_offset":10,"new_offset":null,"old_metadata":"","new_metadata":null,
			"old_time":null,"new_time":null,"log_start":0,"high_watermark":10,"replayed":null,"skipped":null,"notes":[],"status":"planned","error":null}]}]}`},
		{"history billing", `{"changes":[{"id":1,"batch":1,"shared":false,"time":"2026-03-01T10:00:00Z","group":"billing","action":"reset","summary":"to offset 10",
			"status":"done","undoes":null,"undone_by":null,"partitions":[{"topic":"orders","partition":0,"old_offset":4,"new_offset":10,
			"old_metadata":"","new_metadata":"","status":"done"}]}],"errors":[]}`},
		{"history audit", `{"changes":[],"errors":[]}`},
	} {
		got := run.OK(t, strings.Fields("group "+c.args+" -o json")...).Stdout
		if diff := cmp.Diff(variableFields.ReplaceAllString(c.want, ""), variableFields.ReplaceAllString(got, "")); diff != "" {
			t.Errorf("%s: %s", c.args, diff)
		}
	}
}

func TestChangeUsageErrors(t *testing.T) {
	run, b := billingScene(t)
	run.Stdin = "orders,0,1\n"
	for args, cause := range map[string]string{
		"reset billing --to-latest":                                  "say what to reset",
		"reset billing --all-topics":                                 "say where to go",
		"reset billing --all-topics --to-latest=false":               "say where to go",
		"reset billing --all-topics --to-latest --shift-by 0":        "give one mode",
		"reset billing --all-topics --topic orders --to-latest":      "not both",
		"reset billing --topic orders: --to-latest":                  "--topic takes",
		"reset billing --all-topics --to-offset -1":                  "is not an offset",
		"reset billing --all-topics --by-duration 90":                "cannot read the duration",
		"reset billing --all-topics --to-datetime 2h --timezone IST": "unknown or ambiguous",
		"reset billing --all-topics --to-latest --dry-run":           "dry-run execute",
		"skip billing --topic orders":                                "one partition",
		"skip billing --topic orders:0 --topic orders:1":             "--topic once",
		"skip billing --topic orders:0 --dead-letter orders":         "another topic",
		"skip billing --topic orders:0 --save=":                      "cannot be empty",
		"restore -":                                                  "give --group once",
		"restore - --group=":                                         "cannot be empty",
		"copy billing billing":                                       "same group",
		"delete-offsets billing":                                     "--topic",
		"undo billing --id 0":                                        "start at 1",
	} {
		if r := run.Run(t, strings.Fields("group "+args+" --execute")...); r.Code != 2 || !strings.Contains(r.Stderr, cause) {
			t.Errorf("%s: want a usage error with %q, got %s", args, cause, r)
		}
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestRestoreOfSeveralGroups(t *testing.T) {
	run, b := billingScene(t)
	run.Stdin = "billing,orders,0,1\nBilling,orders,1,0\naudit,gone,0,1\n"
	if r := run.OK(t, "group", "restore", "-", "--group", "billing"); !strings.Contains(r.Stderr, `starting with "Billing" on line 2`) {
		t.Errorf("the groups left out are not mentioned: %s", r)
	}
	if r := run.Expect(t, 1, "group", "restore", "-", "--execute"); !strings.Contains(r.Stderr, `line 3: topic "gone" does not exist`) {
		t.Errorf("got %s", r)
	}
	b.Expect("Billing", nil)
	run.OK(t, "group", "restore", "-", "--execute", "--force")
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(1)})
	b.Expect("Billing", changetest.Commits{"orders:1": changetest.At(0)})
	b.Expect("audit", nil)
}

func TestRestoreRefusesATopicThatTheFileLacks(t *testing.T) {
	run, b := billingScene(t)
	run.Stdin = "billing,orders,0,1\naudit,orders,1,0\n"
	for args, missing := range map[string]string{
		"restore - --topic orders --topic ordres":        `"ordres"`,
		"restore - --topic orders:0,7":                   `"orders:7"`,
		"reset billing --from-file - --topic orders:0,1": `"orders:1"`,
	} {
		if r := run.Expect(t, 1, strings.Fields("group "+args+" --execute")...); !strings.Contains(r.Stderr, missing) {
			t.Errorf("%s: want %s named, got %s", args, missing, r)
		}
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
	run.OK(t, "group", "restore", "-", "--topic", "orders:0,1", "--execute")
}

func joinBilling(t *testing.T, run clitest.Runner, b *changetest.Bench) {
	t.Helper()
	member, err := kgo.NewClient(kgo.SeedBrokers(run.Bootstrap), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	b.Must(err)
	t.Cleanup(member.Close)
	b.Must(member.PollRecords(t.Context(), 1).Err())
}

func TestRisksAreToldWhileTheConsumersStillRun(t *testing.T) {
	run, b := billingScene(t)
	joinBilling(t, run, b)
	run.Stdin = "billing,orders,0,1\nbilling,gone,0,1\n"
	for _, flags := range []string{"", "--wait --execute --timeout 1m"} {
		r := run.Expect(t, 1, strings.Fields("group restore - "+flags)...)
		for _, phrase := range []string{"is active", `topic "gone" does not exist`, "Add --force"} {
			if !strings.Contains(r.Stderr, phrase) || strings.Contains(r.Stderr, "waiting") {
				t.Errorf("%q: want %q at once, got %s", flags, phrase, r)
			}
		}
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestWaitEndsWithTheTimeout(t *testing.T) {
	run, b := billingScene(t)
	joinBilling(t, run, b)
	// On a slow machine a read may time out first, which is a failure too.
	run.Expect(t, 1, "group", "copy", "billing", "audit", "--wait", "--timeout", "1s", "--execute")
	b.Expect("audit", nil)
}

func TestDamagedJournalIsReportedAndNotGuessedPast(t *testing.T) {
	run, b := billingScene(t)
	run.OK(t, "group", "skip", "billing", "--topic", "orders:0", "--execute")
	run.OK(t, "group", "skip", "billing", "--topic", "orders:0", "--execute")
	b.Must(os.Truncate(filepath.Join(b.Journal.Dir(), "000002.json"), 100))
	if r := run.Expect(t, 1, "group", "history"); !strings.Contains(r.Stdout, "past offset 4") || !strings.Contains(r.Stderr, "000002.json") {
		t.Errorf("got %s", r)
	}
	run.Expect(t, 1, "group", "undo", "billing", "--execute", "--force")
	run.OK(t, "group", "undo", "billing", "--execute", "--force", "--id", "1")
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestSkipSaysWhatStandsInItsWay(t *testing.T) {
	run, b := billingScene(t)
	dir := t.TempDir()
	skip := func(code int, file string, flags ...string) string {
		t.Helper()
		args := []string{"group", "skip", "billing", "--topic", "orders:0", "--save", filepath.Join(dir, file)}
		return run.Expect(t, code, append(args, flags...)...).Stderr
	}
	if got := skip(1, "missing/poison.json"); !strings.Contains(got, "would fail") {
		t.Errorf("a dry run into a missing directory: %s", got)
	}
	skip(0, "poison.json", "--offset", "4", "--execute")
	if got := skip(1, "poison.json", "--offset", "4", "--execute"); !strings.Contains(got, "at offset 5, not 4") {
		t.Errorf("the same skip again: %s", got)
	}
	if got := skip(1, "poison.json"); !strings.Contains(got, "is not overwritten") {
		t.Errorf("another record into the same file: %s", got)
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(5)})
}

func TestSkipStaysPutIfTheSaveFailsAfterThePlan(t *testing.T) {
	_, b := billingScene(t)
	keep := change.Skip{Partition: change.Partition{Topic: "orders"}, File: filepath.Join(t.TempDir(), "poison.json"), Render: func(r *kgo.Record) []byte { return r.Value }}
	plan := b.MustPlan("billing", keep)
	b.Must(os.Remove(filepath.Dir(keep.File)))
	if _, err := b.Apply(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "saving the record") {
		t.Errorf("got %v", err)
	}
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}

func TestSavedRecordVersion1(t *testing.T) {
	run, b := billingScene(t)
	b.Must(b.Client.ProduceSync(t.Context(), &kgo.Record{
		Topic: "orders", Partition: 1, Key: []byte("k"), Value: []byte{0xff, 0}, Timestamp: run.Now(),
		Headers: []kgo.RecordHeader{{Key: "trace"}},
	}).FirstErr())
	b.Commit("billing", "orders", 1, changetest.At(0))
	file := filepath.Join(t.TempDir(), "poison.json")
	skip := []string{"group", "skip", "billing", "--topic", "orders:1", "--save", file, "--execute"}
	run.OK(t, skip...)
	run.OK(t, "group", "undo", "billing", "--execute")
	run.OK(t, skip...) // The file holds this very record, so it is not in the way.

	got, err := os.ReadFile(file)
	b.Must(err)
	want, err := os.ReadFile("testdata/saved-record-v1.json")
	b.Must(err)
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Error(diff)
	}
}
