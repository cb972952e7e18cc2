package dropin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

// bench runs command lines through both tools, from the same state.
type bench struct {
	*world
	java  *javaTool
	files string
}

func TestAgreesWithKafkasTool(t *testing.T) {
	b := &bench{java: startJavaTool(t), files: t.TempDir()}
	if *oldKafka == "" {
		b.world = newWorld(t, harness.SharedKafka(t))
	} else {
		b.world = newWorld(t, harness.StartOldKafka(t, *oldKafka,
			harness.Setting("authorizer.class.name", "kafka.security.authorizer.AclAuthorizer"), harness.Setting("allow.everyone.if.no.acl.found", "true")))
	}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(b.files, name), []byte(content), 0o600))
	}
	each := func(name string, lines []string, test func(*testing.T, []string)) {
		for _, line := range lines {
			t.Run(name+"/"+line, func(t *testing.T) { test(t, b.words(t, line)) })
		}
	}
	each("succeeds", succeeding, func(t *testing.T, args []string) { b.agree(t, args, 0, whole) })
	each("fails", failing, func(t *testing.T, args []string) { b.agree(t, args, 1, whole) })
	each("fails in our words", failingInOurWords, func(t *testing.T, args []string) { b.agree(t, args, 1, withoutCause) })
	each("process", asProcesses, b.agreeAsProcesses)
	for _, name := range oddNames {
		each("odd name "+name, forOddNames, func(t *testing.T, args []string) { b.agree(t, append(args, "--group", name), 0, whole) })
	}
	for fails, patterns := range [][]string{validPatterns, invalidPatterns} {
		for _, pattern := range patterns {
			t.Run("pattern/"+pattern, func(t *testing.T) { b.agree(t, []string{"--validate-regex", pattern}, fails, whole) })
		}
	}
	t.Run("an active group loses the offsets of other topics", b.deleteOffsetsOfActiveGroups)
	if *oldKafka == "" {
		t.Run("a streams group", b.resetStreamsGroup)
	}
	b.forbid(t)
	each("forbidden", forbidden, func(t *testing.T, args []string) { b.agree(t, args, 1, whole) })
	t.Logf("%d invocations", b.java.runs)
}

// words splits a case. It starts with the cluster's address, unless it starts with "!".
func (b *bench) words(t *testing.T, line string) []string {
	line, bare := strings.CutPrefix(line, "!")
	if !bare {
		line = "--bootstrap-server $KAFKA " + line
	}
	args := strings.Fields(line)
	for i, arg := range args {
		args[i] = os.Expand(arg, func(name string) string {
			if name == "NOBODY" {
				return harness.FreeAddr(t)
			}
			return map[string]string{"KAFKA": b.Addr(), "DIR": b.files, "LONG_GROUP": longGroup, "LONG_TOPIC": longTopic, "EMPTY": ""}[name]
		})
	}
	return args
}

func whole(stdout string) string { return stdout }

// withoutCause drops the text of a Java exception, as it would a stack trace.
func withoutCause(stdout string) string {
	return strings.SplitAfter(stdout, "failed due to ")[0]
}

// agree also checks that undo takes back whatever our tool changed.
func (b *bench) agree(t *testing.T, args []string, exitCode int, compared func(string) string) {
	theirs := b.java.run(t, args)
	theirState := b.state(t)
	changed := b.first.changed(theirState)
	b.restore(t, changed)
	if len(changed) > 0 {
		if diff := cmp.Diff(b.first, b.state(t)); diff != "" {
			t.Fatalf("the groups were not restored (-want +got):\n%s", diff)
		}
	}

	ours := harness.Tidemark(t, "consumer-groups").WithArgs(args...).Run(t)
	ourState := b.state(t)
	defer b.restore(t, b.first.changed(ourState))
	compareResults(t, args, theirs, ours, exitCode, compared)
	if diff := cmp.Diff(theirState, ourState); diff != "" {
		t.Fatalf("offsets left behind (-Kafka's tool +ours):\n%s", diff)
	}
	b.undo(t, changed)
}

func compareResults(t *testing.T, args []string, theirs, ours harness.Result, exitCode int, compared func(string) string) {
	t.Helper()
	if *oldKafka != "" { // The lists say what fails on the current broker.
		exitCode = map[bool]int{true: 1}[failed(theirs)]
	}
	if failed(theirs) != (exitCode != 0) {
		t.Errorf("the case is in the wrong list: Kafka's tool ended with %s", theirs)
	}
	if ours.ExitCode != exitCode {
		t.Errorf("want exit code %d, got %s", exitCode, ours)
	}
	if slices.Contains(args, "--export") {
		theirs.Stdout = warning.ReplaceAllString(theirs.Stdout, "")
	}
	if want, got := inOrder(args, compared(theirs.Stdout)), inOrder(args, compared(ours.Stdout)); want != got {
		t.Errorf("standard output differs\n--- Kafka's tool\n%s\n--- ours\n%s\n--- our standard error\n%s", visible(want), visible(got), ours.Stderr)
	}
}

func visible(s string) string { return strings.ReplaceAll(s, "\n", "¶\n") }

func (b *bench) undo(t *testing.T, groups []string) {
	t.Helper()
	for _, group := range groups {
		if group == "bare" && *oldKafka != "" {
			continue // Such a broker drops a group that has no commits whenever it is asked to delete one.
		}
		b.Tidemark(t, "group", "undo", "--execute", "--force", "--", group).Output(t)
	}
	if len(groups) == 0 {
		return
	}
	// A group is nothing but its commits to an undo, so one without any stays deleted.
	want, got := b.first, b.state(t)
	if _, ok := got["bare"]; !ok {
		got["bare"] = nil
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("after undo (-want +got):\n%s", diff)
	}
}

// agreeAsProcesses runs Kafka's tool in a JVM of its own, which also checks the
// driver, and ours through a link with the tool's name.
func (b *bench) agreeAsProcesses(t *testing.T, args []string) {
	theirs, driven := harness.KafkaTool(t, "consumer-groups", args...).Run(t), b.java.run(t, args)
	if theirs.ExitCode != driven.ExitCode || theirs.Stdout != driven.Stdout {
		t.Errorf("as a process: %s\nin the driver: %s", theirs, driven)
	}
	exitCode := 0
	if failed(theirs) {
		exitCode = 1
	}
	for _, name := range []string{"kafka-consumer-groups", "kafka-consumer-groups.sh"} {
		linked := harness.Tidemark(t, args...)
		linked.Path = filepath.Join(t.TempDir(), name)
		check(t, os.Symlink(harness.Binary(t), linked.Path))
		compareResults(t, args, theirs, linked.Run(t), exitCode, whole)
	}
}

// deleteOffsetsOfActiveGroups gives each tool a group of its own, with names of
// one length: nobody can put a commit back while the members are there.
func (b *bench) deleteOffsetsOfActiveGroups(t *testing.T) {
	for kind, protocol := range map[string][]kgo.Opt{"classic": classic, "modern": modernIfAny()} {
		for n, topics := range []string{"--topic audit", "--topic audit --topic orders:0,1"} {
			theirs, ours := fmt.Sprintf("%s-%d-java", kind, n), fmt.Sprintf("%s-%d-ours", kind, n)
			for _, group := range []string{theirs, ours} {
				b.commit(t, group, b.first["classic"])
				b.join(t, group, protocol, kgo.ConsumeTopics("orders"))
				b.await(t, group, "Stable", 1)
			}
			args := b.words(t, "--delete-offsets "+topics+" --group")
			want := b.java.run(t, append(args, theirs))
			want.Stdout = strings.ReplaceAll(want.Stdout, theirs, ours)
			compareResults(t, args, want, harness.Tidemark(t, "consumer-groups").WithArgs(append(args, ours)...).Run(t), n, whole)
			if s := b.state(t); !slices.Equal(s[theirs], s[ours]) || len(s[ours]) != 2 {
				t.Errorf("%s: Kafka's tool left %v, ours %v", topics, s[theirs], s[ours])
			}
		}
	}
}
