package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/change/changetest"
)

func TestManyGroupsAsOneBatch(t *testing.T) {
	run, b := billingScene(t)
	run.Now = nil
	const groups = 205 // more than one round
	for i := range groups {
		b.Commit(fmt.Sprint("app-", i), "orders", 0, changetest.At(4))
	}
	b.Commit("app-other", "orders", 1, changetest.At(0))
	time.Sleep(2 * time.Millisecond) // Commits are dated in milliseconds.
	before := time.Now().UTC().Format(time.RFC3339Nano)
	time.Sleep(2 * time.Millisecond)
	says := func(code int, command string, phrases ...string) {
		t.Helper()
		r := run.Expect(t, code, strings.Fields("group "+command)...)
		for _, phrase := range phrases {
			if !strings.Contains(strings.Join(strings.Fields(r.Stdout+r.Stderr), " "), phrase) {
				t.Fatalf("%s lacks %q:\n%s%s", command, phrase, r.Stdout, r.Stderr)
			}
		}
	}
	for _, command := range []string{"list", "backup", "delete", "reset --all-topics --to-latest"} {
		says(1, command+" --match app-* --match ap-*", `no group matches "ap-*"`)
	}
	says(2, "delete billing --match app-*", "in place of names")
	says(0, "reset app-* --topic orders --to-latest", "With --match 'app-*'", "206 groups")
	says(0, "reset --match app-* --topic orders:0 --to-latest --reason tidy --execute",
		"Plan for 205 groups", "skips 1,230", "Left out 1 group (app-other)", "undo --batch 1")
	b.Expect("app-99", changetest.Commits{"orders:0": changetest.At(10)})
	says(0, "history app-99", "BATCH", "tidy")
	says(1, "undo --batch 2", "part of batch 1")
	says(0, "undo app-7 --execute")
	says(0, "undo --batch 1 --execute", "204 changes", "(app-7): already undone")
	says(1, "undo --batch 1", "nothing to undo")
	b.Expect("app-99", changetest.Commits{"orders:0": changetest.At(4)})

	says(0, "delete --match app-9? --execute", "10 changes")
	says(0, "backup --match app-9? --as-of "+before, `"app-99"`)
	says(0, "reset --match app-9? --all-topics --execute --as-of "+before, "creates the group", "10 changes")
	b.Expect("app-99", changetest.Commits{"orders:0": changetest.At(4)})
	b.Expect("billing", changetest.Commits{"orders:0": changetest.At(4)})
}
