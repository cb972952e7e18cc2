package change

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/test/harness"
)

// Patterns and the journal's topic concern a whole cluster, so these have their own.
func TestManyGroupsAndSharing(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { manyGroupsAndSharing(t, harness.StartEmbedded(t)) })
	t.Run("kafka", func(t *testing.T) {
		kafka := harness.StartKafka(t, harness.Setting("allow.everyone.if.no.acl.found", "true"),
			harness.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"))
		manyGroupsAndSharing(t, kafka)
		t.Run("permissions", func(t *testing.T) { permissions(t, newScene(t, kafka)) })
	})
}

func manyGroupsAndSharing(t *testing.T, c *harness.Cluster) {
	t.Run("runbook", func(t *testing.T) { cleanUp(t, newScene(t, c)) })
	t.Run("team", func(t *testing.T) { team(t, newScene(t, c)) })
	for name, run := range changetest.SharedCases {
		t.Run(name, func(t *testing.T) { run(changetest.New(t, c.Addr()), harness.Name(t)) })
	}
}

// cleanUp runs the runbook's job on a clock that is four days ahead.
func cleanUp(t *testing.T, s *scene) {
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "runbook.md"))
	s.Must(err)
	_, section, _ := strings.Cut(string(page), "\n## Clean up dead groups")
	section, _, _ = strings.Cut(section, "\n## ")
	dead := []string{"console-consumer-1", "console-consumer-2", "test-1"}
	for _, group := range dead {
		s.Commit(group, s.name, 0, tagged)
	}
	says(t, s.cli.OK(t, "group", "delete", "--match", "test-*", "--idle-for", "3d", "--execute"), "No group is left", "active in the last 3d")
	s.cli.Now = func() time.Time { return time.Now().Add(4 * 24 * time.Hour) }
	states := []commits{s.first, s.first, nil, s.first}
	for _, m := range runbookCommand.FindAllStringSubmatch(section, -1) {
		words := strings.Split(harness.Program("bash", "-c", `printf '%s\n' `+m[1]).Output(t), "\n")
		t.Log(m[1], "\n", s.cli.OK(t, words[1:len(words)-1]...).Stdout)
		for _, group := range dead {
			s.Expect(group, states[0])
		}
		s.expect(s.first)
		states = states[1:]
	}
	if len(states) > 0 {
		t.Fatalf("the section never reached %v", states)
	}
}

func (s *scene) newMachine() clitest.Runner {
	return clitest.Runner{Bootstrap: s.cluster.Addr(), Env: map[string]string{"TIDEMARK_STATE_DIR": s.t.TempDir()}}
}

func team(t *testing.T, s *scene) {
	s.group(0, "reset", "--all-topics", "--to-offset", "1", "--execute")
	says(t, s.cli.OK(t, "journal", "share"), "1 earlier change", "Nothing was changed")
	t.Log(s.cli.OK(t, "journal", "share", "--execute").Stdout)
	says(t, s.cli.OK(t, "journal", "share", "--execute"), "already shares")

	moved := report(t, s.cli.OK(t, "group", "reset", "--match", s.name, "--all-topics", "--to-latest", "--reason", "INC-7\x1b", "--execute", "-o", "json"))
	other := s.newMachine()
	history := other.OK(t, "group", "history")
	t.Log(history.Stdout)
	says(t, history, strconv.Itoa(*moved.ID), `INC-7\x1b`)
	t.Log(other.OK(t, "group", "undo", "--batch", strconv.Itoa(*moved.Batch), "--execute").Stdout)
	s.expect(commits{s.p0: at(1)})
	says(t, other.Expect(t, 1, "group", "undo", s.name, "--id", "1"), "no change 1")
	s.undo() // the change from before the sharing
	says(t, s.group(1, "undo", "--id", "1"), "already been undone")
	says(t, other.Expect(t, 1, "group", "undo", s.name), "nothing to undo")
}

func permissions(t *testing.T, s *scene) {
	allow := func(operations ...kadm.ACLOperation) {
		acls := func() *kadm.ACLBuilder {
			return kadm.NewACLs().Topics(journal.TopicName).ResourcePatternType(kadm.ACLPatternLiteral)
		}
		_, err := s.Admin.CreateACLs(t.Context(), acls().Allow("User:ANONYMOUS").Operations(operations...))
		s.Must(err)
	}
	// Kafka applies an ACL a moment after it confirms it, so each step may be tried again.
	await := func(code int, phrase string, args ...string) {
		harness.Eventually(t, phrase, func() error {
			if r := s.newMachine().Run(t, args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, phrase) {
				return fmt.Errorf("got %+v", r)
			}
			return nil
		})
	}
	_, err := s.Admin.CreateACLs(t.Context(), kadm.NewACLs().Topics(journal.TopicName).ResourcePatternType(kadm.ACLPatternLiteral).
		Allow("User:admin").Operations(kadm.OpAll))
	s.Must(err)
	await(1, "may not describe", "journal", "share")
	says(t, s.group(0, "reset", "--all-topics", "--to-latest", "--execute"), "Done: change 1 ")
	s.undo()

	reset := []string{"group", "reset", s.name, "--all-topics", "--to-latest", "--execute"}
	allow(kadm.OpDescribe)
	await(1, "needs the Read permission", "journal", "share")
	says(t, s.cli.Expect(t, 1, reset...), "needs the Read permission", "Nothing was changed")
	allow(kadm.OpRead)
	await(0, "already shares", "journal", "share")
	says(t, s.cli.Expect(t, 1, reset...), "needs the Write permission", "Nothing was changed")
	s.expect(s.first)
}
