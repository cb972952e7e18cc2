package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

func TestStatusShowsTheWorstFirstWithEvidenceAndAdvice(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 1000, 6*time.Hour)
	e.produce(1, 15_000, 45*time.Second)
	e.check(e.fake.DeleteRecords("orders", 0, 600))
	e.commit("archive", 100, 15_000)
	e.commit("billing", 958, 15_000)
	e.commit("a-search-indexer-with-a-name-that-is-far-too-long", 1000, 0)
	e.populate(func(g *kmsg.DescribeGroupsResponseGroup) {
		if g.Group == "archive" {
			g.State, g.Members = "Empty", nil
		}
	})
	res := e.OK(t, "status", "--window", "1ms")
	e.expectExactly(res.Stdout, `GROUP    VERDICT    TIME LAG  UNREAD  LOST  MEMBERS
archive  data_lost        6h     400   500        0
billing  stuck            6h      42     0        1
a-search-indexer-with-a-name-that-is-far-too-long
         ok              45s  15,000     0        1

archive: data_lost
  On orders:0 the commit is 100 but the log now starts at 600: 500 offsets went
  unread.
  Plan to resume at the oldest record that is left:
    tidemark group reset archive --topic orders:0 --to-earliest

billing: stuck
  On orders:0 the oldest of 42 unread records has waited 6h, and its owner,
  worker at 10.0.0.7, left the commit at 958 for the 1ms watched.
  Either the consumer hangs, or it cannot process one record. See the record
  that it would read next:
    tidemark group peek billing --topic orders:0
  Only if its log shows it failing on that record, stop its consumers and plan
  to skip it:
    tidemark group skip billing --topic orders:0

3 groups, 2 not ok. Worst: archive (data_lost).
`)
	e.expectText(res.Stderr, "watching 2 late groups", `cannot tell when offsets expire for group "archive"`)

	e.expectExactly(regexp.MustCompile(`\(20.*\)`).ReplaceAllString(e.OK(t, "group", "describe", "billing").Stdout, "(TIME)"), `billing: behind
  On orders:0 the oldest of 42 unread records has waited 6h, and its owner,
  worker at 10.0.0.7, was not watched for progress.
  Type classic, state Stable, 1 member.
  Unread records may be deleted in 6d18h (TIME).

PARTITION  COMMITTED  LOG END  LAG  UNREAD  TIME LAG  OWNER  VERDICT
orders:0         958     1000   42      42        6h     #1  behind
orders:1       15000    15000    0       0        0s     #1  ok
orders:2           -        0    -       0         -     #1  ok

#1  worker-1234
    client worker, host /10.0.0.7, 3 partitions
`)
}

func TestStatusCheckPassesOnlyWhatItSawToBeOK(t *testing.T) {
	e := newEstate(t)
	e.expectText(e.OK(t, "status", "--check").Stdout, "There are no consumer groups.")
	e.produce(0, 5, time.Hour)
	e.commit("current", 5)
	e.commit("late", 1)
	for args, code := range map[string]int{
		"":                          0,
		"--check":                   3,
		"--check current":           0,
		"--check --max-time-lag 2h": 0,
		"--check --topic orders":    3,
		"--check --topic misspelt":  1,
		"--check current misspelt":  1,
		"--topic orders:0":          2,
		"--max-time-lag -1s":        2,
		"--timeout 0":               2,
		"-o yaml":                   2,
	} {
		e.Expect(t, code, append([]string{"status", "--window", "0"}, strings.Fields(args)...)...)
	}
}

func TestANamedGroupThatLeftTheTopicFailsTheCheck(t *testing.T) {
	e := newEstate(t)
	e.commit("reader", 0)
	admin := kadm.NewClient(e.client)
	_, err := admin.CreateTopic(e.Context(), 1, 1, nil, "refunds")
	e.check(err)
	var elsewhere kadm.Offsets
	elsewhere.AddOffset("refunds", 0, 0, -1)
	e.check(admin.CommitAllOffsets(e.Context(), "other", elsewhere))

	e.OK(t, "status", "--check", "--topic", "orders")
	e.expectText(e.Expect(t, 1, "status", "--check", "--topic", "orders", "reader", "other").Stderr, `nothing to show for group "other"`)
}

func TestStatusSeesWhatChangedDuringTheWindow(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 100, time.Hour)
	offsets := map[string]int64{"done": 100, "moving": 60, "still": 10}
	for name := range offsets {
		e.commit(name, 10)
	}
	// The command reads its clock as each reading begins, on this goroutine's behalf.
	readings := 0
	e.Now = func() time.Time {
		if readings++; readings == 2 {
			for name, offset := range offsets {
				e.commit(name, offset)
			}
		}
		return e.now
	}
	var got []string
	for _, g := range e.report(0, "status", "--window", "1ms").Groups {
		got = append(got, g.Name+" "+g.Verdict.String())
	}
	e.expectExactly(strings.Join(got, ", "), "still stopped, moving behind, done ok")
}

// pasted returns the words that a shell makes of the first suggestion in output.
func (e *estate) pasted(output string) []string {
	e.Helper()
	command := regexp.MustCompile(`(?m)^ +tidemark ((?:.*\\\n)*.*)$`).FindStringSubmatch(output)
	if command == nil {
		e.Fatalf("no command is suggested in:\n%s", output)
	}
	words, err := exec.Command("bash", "-c", `printf '%s\0' `+command[1]).Output()
	e.check(err)
	return strings.Split(strings.TrimSuffix(string(words), "\x00"), "\x00")
}

func TestOddGroupNamesReachTheirOwnGroupAndStayText(t *testing.T) {
	e := newEstate(t)
	names := []string{
		"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "a\x1b[2J\nb", "\u202e\u009b",
		"--watch", "it's -x $(false)", "*",
	}
	e.produce(0, len(names), time.Hour)
	for i, name := range names {
		e.commit(name, int64(i))
	}
	e.populate(func(g *kmsg.DescribeGroupsResponseGroup) {
		g.Members[0].ClientID, g.Members[0].MemberID = g.Group, g.Group
	})
	elsewhere := e.Runner
	elsewhere.Bootstrap = "127.0.0.1:0" // a suggestion has to carry its own -b
	for i, name := range names {
		status := e.OK(t, "status", "--window", "1ms", "-b", e.fake.ListenAddrs()[0], "--", name)
		words := e.pasted(status.Stdout)
		var got struct {
			Group  string
			Offset int
		}
		elsewhere.OK(t, slices.Insert(words, 2, "-o", "json")...).Decode(t, &got)
		if got.Group != name || got.Offset != i {
			t.Errorf("%q led to %q, which shows %+v", name, words, got)
		}
	}
	for _, args := range []string{"status --window 1ms", "status --window 0 -o json", "group list", "group describe --all-groups"} {
		res := e.OK(t, strings.Fields(args)...)
		for line := range strings.SplitSeq(res.Stdout+res.Stderr, "\n") {
			if !text.Printable(line) || (text.Width(line) > 80 && !strings.Contains(args, "json")) {
				t.Errorf("%s printed %q", args, line)
			}
		}
	}
}

func TestSuggestionsCarryTheConnectionButNoSecret(t *testing.T) {
	e := newEstate(t)
	e.commit("g", 5)
	file := filepath.Join(t.TempDir(), "my client.properties")
	e.check(os.WriteFile(file, []byte("client.id=x\n"), 0o600))
	out := e.OK(t, "status", "--command-config", file, "-X", "security.protocol=PLAINTEXT", "-X", "sasl.password=hunter2", "-X", "ssl.key.password=").Stdout
	want := []string{
		"group", "reset", "g", "--topic", "orders:0", "--to-earliest",
		"--command-config", file, "-X", "security.protocol=PLAINTEXT", "-X", "sasl.password=...", "-X", "ssl.key.password=",
	}
	if got := e.pasted(out); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGroupsThatAreNotConsumersAreListedAndHarmless(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 5, 0)
	e.commit("garbled", 2)
	e.startShareGroup("queue")
	e.always(kmsg.ListGroups, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.ListGroupsResponse) // every broker lists them all
		resp.Groups = []kmsg.ListGroupsResponseGroup{
			{Group: "connect", ProtocolType: "connect", GroupState: "Stable", GroupType: "classic"},
			{Group: "garbled", ProtocolType: "consumer", GroupState: "Stable", GroupType: "classic"},
			{Group: "queue", ProtocolType: "share", GroupState: "Empty", GroupType: "share"},
		}
		return resp
	})
	e.populate(func(g *kmsg.DescribeGroupsResponseGroup) {
		g.Members[0].ProtocolMetadata, g.Members[0].MemberAssignment = []byte("{json}"), []byte{0, 0, 0x7f, 0xff, 0xff, 0xff}
		switch g.Group {
		case "connect":
			g.ProtocolType = "connect"
		case "queue":
			g.State = "Dead" // as Kafka disowns it
		}
	})
	e.OK(t, "status", "--check", "connect", "garbled")
	groups := e.report(0, "status", "--check").Groups
	if len(groups) != 3 || groups[0].Name != "garbled" || *groups[0].Lag != 3 || groups[0].Members[0].Assignment != nil || !groups[2].Share() {
		t.Fatalf("got %+v", groups)
	}
	for _, g := range groups[1:] {
		if g.Verdict != lag.OK || g.Lag != nil || g.State == nil {
			t.Errorf("got %+v", g)
		}
	}
	if got := e.OK(t, "group", "list").Stdout; strings.Count(got, "\n") != 4 {
		t.Errorf("want each group once, got\n%s", got)
	}
	if got := e.OK(t, "group", "list", "--state", "empty").Stdout; !strings.Contains(got, "queue") || strings.Contains(got, "connect") {
		t.Errorf("want the empty group alone, got\n%s", got)
	}
	e.Expect(t, 2, "group", "list", "--state", "idle")
}

func TestTheSuggestedResetMendsOnlyWhatIsBroken(t *testing.T) {
	e := newEstate(t)
	e.Env = map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}
	e.produce(0, 10, 0)
	e.produce(1, 10, 0)
	e.commit("g", 2, 7)
	e.check(e.fake.DeleteRecords("orders", 0, 6))
	reset := e.pasted(e.OK(t, "status").Stdout)
	e.OK(t, reset...)
	e.Expect(t, 3, "status", "--check")
	e.OK(t, append(reset, "--execute")...)
	if rows := e.report(0, "status", "--check").Groups[0].Rows; *rows[0].Committed != 6 || *rows[1].Committed != 7 {
		t.Errorf("the commits are %d and %d", *rows[0].Committed, *rows[1].Committed)
	}
}
