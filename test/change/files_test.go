package change

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"example.com/tidemark/internal/text"
	"example.com/tidemark/test/harness"
)

func TestMetadataSurvives(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		backup := harness.WriteFile(t, "backup.json", s.group(0, "backup").Stdout)

		s.group(0, "copy", s.name+"-copy", "--execute")
		s.Expect(s.name+"-copy", s.first)

		s.group(0, "delete", "--execute")
		s.expect(nil)
		s.undo()

		s.group(0, "delete-offsets", "--topic", s.name, "--execute")
		s.expect(commits{})
		s.cli.OK(t, "group", "restore", backup, "--execute")
		s.expect(s.first)
	})
}

func TestBackupOfAllGroups(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.cli.Stdin = s.cli.OK(t, "group", "backup", "--all-groups").Stdout
		s.Commit(s.name, s.name, 0, at(9))
		s.Commit(s.name, s.name, 1, at(9))
		says(t, s.cli.OK(t, "group", "restore", "-", "--group", s.name, "--execute"), "keeps its commits on 1 other partition")
		s.expect(commits{s.p0: tagged, s.p1: at(9)})
		if r := s.group(1, "backup", s.name+"-typo"); r.Stdout != "" {
			t.Fatalf("a backup with a hole was printed: %s", r)
		}
	})
}

func TestBadFileChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		backup, good := s.group(0, "backup").Stdout, s.name+",0,9\n"
		for content, cause := range map[string]string{
			good + s.name + ",1,\n":                    "line 2: the offset is empty",
			good + s.name + ",1":                       "line 2: want 3 fields",
			good + s.name + ",0,8\n":                   "line 2: " + s.p0 + " at offset 8 conflicts with line 1",
			good + s.name + ",1,1.23457E+11\n":         "line 2: the offset \"1.23457E+11\" is in scientific notation",
			good + s.name + ",3,1\n":                   "line 2: partition " + s.name + ":3 does not exist",
			`{"orders": {"0": 9}}`:                     "line 1: this JSON is not a backup",
			strings.Split(backup, `"leader_epoch"`)[0]: "the JSON is damaged or cut short",
		} {
			says(t, s.cli.Expect(t, 1, "group", "restore", harness.WriteFile(t, "offsets", content), "--group", s.name, "--execute"), cause)
			s.expect(s.first)
		}
	})
}

func TestBackupFromAnotherLogNeedsForce(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		backup := s.group(0, "backup").Stdout
		clusterID, err := s.ClusterID(t.Context())
		s.Must(err)
		s.cli.Stdin = strings.Replace(backup, clusterID, "elsewhere", 1)
		says(t, s.cli.Expect(t, 1, "group", "restore", "-", "--execute"), "taken on cluster elsewhere")

		s.recreateTopic()
		s.cli.Stdin = backup
		says(t, s.cli.Expect(t, 1, "group", "restore", "-", "--execute"), "deleted and created again")
		s.cli.OK(t, "group", "restore", "-", "--execute", "--force")
		s.expect(commits{s.p0: {Offset: 4, LeaderEpoch: -1, Metadata: tagged.Metadata}})
	})
}

func TestOddGroupNames(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		names := []string{"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "a\x1b[2Jb", "two\nlines", " a ", "-x", "$(exit 1)'"}
		run := func(verb string, flags []string, operands ...string) string {
			t.Helper()
			r := s.cli.OK(t, append(append([]string{"group", verb}, flags...), append([]string{"--"}, operands...)...)...)
			if !text.Printable(strings.ReplaceAll(r.Stdout+r.Stderr, "\n", "")) {
				t.Fatalf("%s %q prints control characters: %q", verb, operands, r.Stdout+r.Stderr)
			}
			return r.Stdout
		}
		execute := []string{"--execute"}
		each := func(want func(i int64) commits) {
			t.Helper()
			for i, name := range names {
				s.Expect(name, want(int64(i)))
			}
		}
		s.Fill(s.name, 0, len(names), nine)
		var sheet strings.Builder
		rows := csv.NewWriter(&sheet)
		for i, name := range names {
			s.Must(rows.Write([]string{name, s.name, "0", text.Count(int64(i))}))
		}
		rows.Flush()
		own := func(i int64) commits { return commits{s.p0: at(i)} }
		run("restore", execute, harness.WriteFile(t, "names.csv", sheet.String()))
		each(own)

		backup := harness.WriteFile(t, "names.json", run("backup", nil, names...))
		run("delete", execute, names...)
		each(func(int64) commits { return nil })
		run("restore", execute, backup)
		each(own)

		for i, name := range names {
			run("copy", execute, name, s.name)
			s.expect(own(int64(i)))
			done := run("skip", []string{"--topic", s.p0, "--execute"}, name)
			s.Expect(name, own(int64(i)+1))
			_, suggested, _ := strings.Cut(done, "To take it back:\n")
			s.shell().WithArgs(strings.Replace(suggested, "group undo", "group undo --execute", 1)).Output(t)

			var history struct{ Changes []struct{ Group string } }
			s.Must(json.Unmarshal([]byte(run("history", []string{"-o", "json"}, name)), &history))
			if len(history.Changes) != 5 || history.Changes[0].Group != name {
				t.Errorf("the history of %q is %+v", name, history.Changes)
			}
		}
		each(own)
		run("history", nil)
	})
}
