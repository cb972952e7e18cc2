package cli_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/monitor/web/webtest"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/timeline"
)

func wantPhrases(t *testing.T, r clitest.Result, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), phrase) {
			t.Fatalf("the output lacks %q: %s", phrase, r)
		}
	}
}

func TestAsOfAsksTheMonitorOnceTheOffsetsTopicIsCleaned(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, brokertest.WithTopic("orders", 1),
		brokertest.WithSetting("offsets.topic.num.partitions", "1"), brokertest.WithSetting("offsets.topic.segment.bytes", "1000"))
	b := changetest.New(t, broker.Addr())
	b.Fill("orders", 0, 100, time.Now().Add(-2*time.Hour))
	stood := changetest.At(20)
	stood.Metadata = "batch 7"
	b.Commit("billing", "orders", 0, stood)
	run := clitest.Runner{Bootstrap: broker.Addr(), Now: broker.Now, Env: map[string]string{"TIDEMARK_STATE_DIR": b.StateDir}}
	monitor := run.Start(t, "monitor", "--http", "127.0.0.1:0", "--interval", "100ms", "--data-dir", t.TempDir())
	monitor.Await(t, "Dashboard on")
	url := regexp.MustCompile(`Dashboard on (\S+)`).FindStringSubmatch(monitor.Stdout())[1]
	awaitEvent := func(kind timeline.Kind) present.Event {
		t.Helper()
		var last clitest.Result
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if last = run.Run(t, "group", "events", "billing", "--monitor", url, "-o", "json"); last.Code != 0 {
				continue
			}
			var out struct{ Events []present.Event }
			last.Decode(t, &out)
			for _, e := range out.Events {
				if e.Kind == kind {
					return e
				}
			}
		}
		t.Fatalf("the monitor never told of a %s: %s", kind, last)
		return present.Event{}
	}
	webtest.At(t, url).Await("/api/v1/commits?name=billing", 200, `"offsets":[20]`)
	b.Commit("billing", "orders", 0, changetest.At(5))
	rewind := awaitEvent(timeline.Rewind)
	takeBack := strings.Fields(*rewind.TakeBack)[1:]
	wantPhrases(t, run.OK(t, takeBack...), "from __consumer_offsets", "skips 15")

	for range 30 {
		b.Commit("other", "orders", 0, changetest.At(1))
	}
	broker.Advance(time.Minute)
	then := timeline.Stamp(*rewind.AsOf)
	wantPhrases(t, run.Expect(t, 1, "group", "reset", "billing", "--all-topics", "--as-of", then), "does not reach back", "the earliest time that it knows is", "--monitor URL")
	wantPhrases(t, run.Expect(t, 1, "group", "reset", "billing", "--all-topics", "--as-of", "1h", "--monitor", url),
		"__consumer_offsets does not reach back", "the monitor at http://127.0.0.1")
	wantPhrases(t, run.OK(t, "group", "backup", "billing", "--as-of", then, "--monitor", url), `"offset": 20`, "1 commit from the monitor at")
	wantPhrases(t, run.OK(t, append(takeBack, "--execute")...), "from the monitor at", "The monitor was asked because __consumer_offsets does not reach back")
	b.Expect("billing", changetest.Commits{"orders:0": stood})
}

func TestHistoryCommandsRefuseMistakes(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, brokertest.WithTopic("orders", 2))
	b := changetest.New(t, broker.Addr())
	b.Commit("billing", "orders", 0, changetest.At(0))
	broker.Advance(time.Minute)
	run := clitest.Runner{Bootstrap: broker.Addr(), Now: broker.Now, Env: map[string]string{"TIDEMARK_STATE_DIR": b.StateDir}}
	for _, c := range []struct {
		command string
		code    int
		want    string
	}{
		{"reset billing --as-of 1s", 2, "say what to reset"},
		{"reset billing --all-topics --as-of 1s --to-latest", 2, "give one mode"},
		{"reset billing --all-topics --as-of soon", 2, "cannot read the time"},
		{"reset billing --all-topics --as-of 2999-01-01", 2, "is in the future"},
		{"reset billing --all-topics --as-of 1s --monitor nowhere", 2, "want the monitor's URL"},
		{"reset billing --all-topics --as-of 1h", 1, "the earliest time that it knows for the group is"},
		{"reset billing --topic orders:1 --as-of 1s", 1, "on those partitions; it had one on orders:0"},
		{"reset billing --topic order --as-of 1s", 1, `topic "order" does not exist`},
		{"reset biling --all-topics --as-of 1s", 1, `Did you mean group "billing"?`},
		{"backup billing biling --as-of 1s", 1, `no commits of group "biling"`},
		{"backup billing --as-of=", 2, "cannot read the time"},
		{"events biling", 1, "check its name"},
		{"events --since soon", 2, "cannot read the time"},
	} {
		r := run.Expect(t, c.code, append([]string{"group"}, strings.Fields(c.command)...)...)
		if wantPhrases(t, r, c.want); r.Stdout != "" {
			t.Errorf("%s printed a result: %s", c.command, r)
		}
	}
}

func TestGroupsThatExpiredAreInABackupOfAnEarlierTime(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, brokertest.WithTopic("orders", 1), brokertest.WithSetting("offsets.retention.minutes", "60"),
		brokertest.WithSetting("offsets.topic.num.partitions", "1"))
	b := changetest.New(t, broker.Addr())
	b.Commit("billing", "orders", 0, changetest.At(0))
	broker.Advance(2 * time.Hour)
	b.Commit("newcomer", "orders", 0, changetest.At(0))
	run := clitest.Runner{Bootstrap: broker.Addr(), Now: broker.Now, Env: map[string]string{"TIDEMARK_STATE_DIR": b.StateDir}}
	wantPhrases(t, run.OK(t, "group", "events", "--since", "1h"), "billing expired", "1 event from __consumer_offsets")
	backup := run.OK(t, "group", "backup", "--all-groups", "--as-of", "90m")
	if wantPhrases(t, backup, `"group": "billing"`); strings.Contains(backup.Stdout, "newcomer") {
		t.Errorf("a later group is in the backup: %s", backup)
	}

	broker.Advance(8 * 24 * time.Hour)
	b.Commit("newcomer", "orders", 0, changetest.At(0)) // which rolls the segment
	broker.Advance(time.Minute)
	wantPhrases(t, run.OK(t, "group", "events", "billing"), "expired or were deleted, and this history no longer has them", "has been compacted")
	wantPhrases(t, run.Expect(t, 1, "group", "backup", "--all-groups", "--as-of", "8d90m"), "does not reach back")
}

func TestAHiddenOffsetsTopicIsNamed(t *testing.T) {
	t.Parallel()
	fake := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	defer fake.Close()
	changetest.New(t, fake.ListenAddrs()[0]).Commit("billing", "orders", 0, changetest.At(0))
	run := clitest.Runner{Bootstrap: fake.ListenAddrs()[0], Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}
	for _, command := range []string{"reset billing --all-topics --as-of now", "backup billing --as-of now", "events billing", "events"} {
		wantPhrases(t, run.Expect(t, 1, append([]string{"group"}, strings.Fields(command)...)...), "__consumer_offsets cannot be read", "--monitor URL")
	}
}
