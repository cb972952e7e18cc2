package cli_test

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/cli/clitest"
)

// rule is a change in the words of each front end that can ask for it. The scene
// is billingScene's, with a topic "dead".
type rule struct {
	group               string // billing if empty
	active              bool
	command, tool, form string
	want                changetest.Commits // if it is applied; nil deletes the group
	refusal             string             // or else part of the reason
	toolSays            string             // where Kafka's tool has other words for that
}

func orders0(offset int64) changetest.Commits {
	return changetest.Commits{"orders:0": changetest.At(offset)}
}

var rules = map[string]rule{
	"to the end": {
		command: "reset --all-topics --to-latest", tool: "--reset-offsets --all-topics --to-latest", form: "action=reset&mode=latest", want: orders0(10),
	},
	"clamped": {
		command: "reset --topic orders:0 --shift-by -50", tool: "--reset-offsets --topic orders:0 --shift-by -50",
		form: "action=reset&scope=orders:0&mode=shift&value=-50", want: orders0(0),
	},
	"a new group": {
		group: "audit", command: "reset --topic orders:0 --to-offset 3", tool: "--reset-offsets --topic orders:0 --to-offset 3",
		form: "action=reset&scope=orders:0&mode=offset&value=3", want: orders0(3),
	},
	"delete":         {command: "delete", tool: "--delete", form: "action=delete"},
	"delete offsets": {command: "delete-offsets --topic orders", tool: "--delete-offsets --topic orders", want: changetest.Commits{}},
	"dead letter": {
		command: "skip --topic orders:0 --dead-letter dead", form: "action=skip&partition=orders:0&dead-letter=dead", want: orders0(5),
	},
	"reset while active": {
		active: true, command: "reset --all-topics --to-latest", tool: "--reset-offsets --all-topics --to-latest", form: "action=reset&mode=latest",
		refusal: "is active", toolSays: "can only be reset if the group 'billing' is inactive",
	},
	"delete while active": {active: true, command: "delete", tool: "--delete", form: "action=delete", refusal: "is active", toolSays: "not empty"},
	"all topics of a missing group": {
		group: "audit", command: "reset --all-topics --to-latest", tool: "--reset-offsets --all-topics --to-latest", form: "action=reset&mode=latest",
		refusal: "has no commits to reset", toolSays: "NEW-OFFSET",
	},
	"delete a missing group": {group: "audit", command: "delete", tool: "--delete", form: "action=delete", refusal: "no such group", toolSays: "does not exist"},
	"a missing partition": {
		command: "reset --topic orders:7 --to-latest", tool: "--reset-offsets --topic orders:7 --to-latest", form: "action=reset&scope=orders:7&mode=latest",
		refusal: "does not exist", toolSays: "do not exist",
	},
	"a shift with no commit": {
		command: "reset --topic orders --shift-by 1", tool: "--reset-offsets --topic orders --shift-by 1", form: "action=reset&scope=orders&mode=shift&value=1",
		refusal: "has no commit to shift from",
	},
	"a negative offset": {command: "reset --all-topics --to-offset -1", form: "action=reset&mode=offset&value=-1", refusal: "is not an offset"},
	"dead letter into the source": {
		command: "skip --topic orders:0 --dead-letter orders", form: "action=skip&partition=orders:0&dead-letter=orders", refusal: "meet the record again",
	},
	"dead letter into an internal topic": {
		command: "skip --topic orders:0 --dead-letter __consumer_offsets", form: "action=skip&partition=orders:0&dead-letter=__consumer_offsets", refusal: "internal to Kafka",
	},
	"dead letter into no topic": {
		command: "skip --topic orders:0 --dead-letter gone", form: "action=skip&partition=orders:0&dead-letter=gone", refusal: "does not exist",
	},
	"undo of nothing": {command: "undo --id 9", form: "action=undo&id=9", refusal: "holds no change 9"},
}

// frontEnds ask for a rule's change and return what was said.
var frontEnds = map[string]func(*testing.T, clitest.Runner, rule) string{
	"command line": func(t *testing.T, run clitest.Runner, r rule) string {
		result := run.Run(t, strings.Fields("group "+r.command+" --execute "+r.group)...)
		if (result.Code == 0) != (r.refusal == "") {
			t.Errorf("got %s", result)
		}
		return result.Stdout + result.Stderr
	},
	"drop-in": func(t *testing.T, run clitest.Runner, r rule) string {
		if strings.HasPrefix(r.tool, "--reset-offsets") {
			r.tool += " --execute"
		}
		result := run.Run(t, strings.Fields("consumer-groups "+r.tool+" --group "+r.group)...)
		return result.Stdout + result.Stderr
	},
	"dashboard": func(t *testing.T, run clitest.Runner, r rule) string {
		s := serveAs(t, run, "monitor", "--data-dir", t.TempDir(), "--allow-writes")
		page, apply := s.Plan(r.group, r.form)
		if apply != "" {
			page = s.Do("POST", "/apply", apply)
		}
		if strings.Contains(page.Body, "Done.") != (r.refusal == "") {
			t.Errorf("got %s", page.Body)
		}
		return html.UnescapeString(page.Body)
	},
}

func TestEveryFrontEndHasTheSameRules(t *testing.T) {
	t.Parallel()
	for name, r := range rules {
		r.group = cmp.Or(r.group, "billing")
		for frontEnd, words := range map[string]string{"command line": r.command, "drop-in": r.tool, "dashboard": r.form} {
			if words != "" {
				t.Run(name+"/"+frontEnd, func(t *testing.T) { r.check(t, frontEnd) })
			}
		}
	}
}

func (r rule) check(t *testing.T, frontEnd string) {
	run, b := billingScene(t)
	run.Now = nil
	b.CreateTopic("dead", 1)
	if r.active {
		joinBilling(t, run, b)
	}
	before := b.State(r.group)
	said := frontEnds[frontEnd](t, run, r)
	if r.refusal == "" {
		b.Expect(r.group, r.want)
		run.OK(t, "group", "undo", r.group, "--execute")
		b.Expect(r.group, before)
		return
	}
	if frontEnd == "drop-in" {
		r.refusal = cmp.Or(r.toolSays, r.refusal)
	}
	if !strings.Contains(said, r.refusal) || len(b.History()) > 0 {
		t.Errorf("want %q and an empty journal, got %v and:\n%s", r.refusal, b.History(), said)
	}
	b.Expect(r.group, before)
}

func TestUndoAfterAKilledRestoreIsRunAgain(t *testing.T) {
	run, b := billingScene(t)
	var rows []string
	for i := range 6 {
		b.Commit(fmt.Sprint("g", i), "orders", 0, changetest.At(4))
		rows = append(rows, fmt.Sprintf("g%d,orders,0,9\n", i))
	}
	run.Stdin = strings.Join(rows[:3], "") // as far as the killed run got
	run.OK(t, "group", "restore", "-", "--execute")
	run.Stdin = strings.Join(rows, "")
	if out := run.OK(t, "group", "restore", "-", "--execute").Stdout; strings.Count(out, "To take it back") != 3 {
		t.Errorf("only the groups that moved have something to take back:\n%s", out)
	}
	for _, group := range []string{"g0", "g5"} {
		run.OK(t, "group", "undo", group, "--execute")
		b.Expect(group, orders0(4))
	}
}

func TestEveryCommandReachesTheNamelessGroup(t *testing.T) {
	run, b := billingScene(t)
	run.Expect(t, 2, "group", "reset", "", "--topic", "orders", "--to-latest", "--execute") // an unset variable
	b.Commit("", "orders", 0, changetest.At(2))
	backup := filepath.Join(t.TempDir(), "all.json")
	b.Must(os.WriteFile(backup, []byte(run.OK(t, "group", "backup", "--all-groups").Stdout), 0o600))
	for _, args := range [][]string{
		{"reset", "", "--topic", "orders", "--to-latest"}, {"skip", "", "--topic", "orders:0"}, {"copy", "billing", ""},
		{"delete-offsets", "", "--topic", "orders"}, {"delete", ""},
	} {
		run.OK(t, slices.Concat([]string{"group"}, args, []string{"--execute"})...)
		run.OK(t, "group", "undo", "", "--execute")
		b.Expect("", orders0(2))
	}
	run.OK(t, "group", "describe", "")
	run.OK(t, "group", "peek", "", "--topic", "orders:0")
	run.OK(t, "group", "delete", "", "billing", "--execute")
	run.OK(t, "group", "restore", backup, "--execute")
	b.Expect("", orders0(2))
	b.Expect("billing", orders0(4))
}

func TestDeadLetterIsCompressedOnlyIfAsked(t *testing.T) {
	run, b := billingScene(t)
	b.CreateTopic("dead", 1)
	for range 2 {
		b.Must(b.Client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Partition: 1, Value: make([]byte, 5000)}).FirstErr())
	}
	b.Commit("billing", "orders", 1, changetest.At(0))
	skip := strings.Fields("group skip billing --topic orders:1 --dead-letter dead --execute")
	run.OK(t, skip...)
	run.OK(t, append(skip, "-X", "compression.type=gzip")...)
	b.Client.AddConsumeTopics("dead")
	for want := range uint8(2) { // none, then gzip
		if got := b.Client.PollRecords(t.Context(), 1).Records()[0].Attrs.CompressionType(); got != want {
			t.Errorf("dead letter %d has codec %d", want, got)
		}
	}
}
