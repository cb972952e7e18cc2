package consumer_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func onBothWithBothProtocols(t *testing.T, test func(t *testing.T, s *stage, args []string)) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
				s := newStage(t, c, protocol, ours)
				s.play("script", "topic 1")
				test(t, s, []string{"consume", s.name, "--group", s.name, "-X", "group.protocol=" + protocol, "-X", "auto.commit.interval.ms=0"})
			})
		})
	}
}

func TestConsumeCommitsAndLeavesOnCtrlC(t *testing.T) {
	onBothWithBothProtocols(t, func(t *testing.T, s *stage, args []string) {
		s.play("script", "begin 0:3\nend commit")
		process := s.cluster.Tidemark(t, args...).WithArgs("-X", "enable.partition.eof=true").Start(t)
		process.AwaitOutput(t, "reached the end at offset 4")
		s.play("script", "await-members => 1\ncommitted => -")
		process.Signal(t, os.Interrupt)
		if result := process.Wait(t); result.ExitCode != 0 || result.Stdout != "a\nb\nc\n" {
			t.Fatal(result)
		}
		if members, commit := s.members(), s.committed(); members != "0" || commit != "4" {
			t.Errorf("it left %s members and commit %s, want 0 and 4", members, commit)
		}
	})
}

func TestConsumeCommitsAndLeavesOnAClosedPipe(t *testing.T) {
	onBothWithBothProtocols(t, func(t *testing.T, s *stage, args []string) {
		// Far more than a pipe holds.
		const lines = 2000
		s.cluster.Tidemark(t, "produce", s.name).WithStdin(strings.Repeat(strings.Repeat("x", 999)+"\n", lines)).Output(t)
		consume := s.cluster.Tidemark(t, args...)
		consume.Path, consume.Args = "bash", append([]string{"-o", "pipefail", "-c", `"$@" | head -n 2`, "bash", consume.Path}, consume.Args...)
		if result := consume.Run(t); result.ExitCode != 0 || len(result.Stdout) != 2000 || result.Stderr != "" {
			t.Fatal(result)
		}
		commit := number(t, s.committed())
		if members := s.members(); members != "0" || commit < 2 || commit >= lines {
			t.Fatalf("it left %s members and commit %d", members, commit)
		}
		next := s.cluster.Tidemark(t, args...).WithArgs("--max", "1", "-o", "json").Output(t)
		if want := fmt.Sprintf(`"offset":%d,`, commit); !strings.Contains(next, want) {
			t.Errorf("want %s in %s", want, next)
		}
	})
}
