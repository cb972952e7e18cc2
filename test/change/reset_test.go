package change

import (
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

func TestEveryModeAndScope(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.cli.Now = func() time.Time { return nine.Add(time.Hour) }
		s.deleteRecordsBelow(1, 3)
		file := harness.WriteFile(t, "offsets.csv", s.name+",0,8\n"+s.name+",1,99\n")
		for _, c := range []struct {
			args []string
			want commits
			says string
		}{
			{[]string{"--topic", s.name, "--to-earliest"}, commits{s.p0: at(0), s.p1: at(3), s.p2: at(0)}, "4 2026-03-01T09:04:00Z 0 2026-03-01T09:00:00Z replays 4"},
			{[]string{"--all-topics", "--to-latest"}, commits{s.p0: at(10)}, "10 (the end) skips 6"},
			{[]string{"--topic", s.p0 + ",1", "--to-current"}, commits{s.p0: at(4), s.p1: at(10)}, "no commit, so the end"},
			{[]string{"--topic", s.p1, "--to-offset", "1"}, commits{s.p0: tagged, s.p1: at(3)}, "clamped from 1 to the log start"},
			{[]string{"--topic", s.p0, "--shift-by", "-3"}, commits{s.p0: at(1)}, "erases the commit's metadata"},
			{[]string{"--topic", s.p0, "--to-datetime", "2026-03-01T09:05:00.001"}, commits{s.p0: at(6)}, "skips 2"},
			{[]string{"--topic", s.p0, "--by-duration", "PT58M"}, commits{s.p0: at(2)}, "58m ago"},
			{[]string{"--from-file", file}, commits{s.p0: at(8), s.p1: at(10)}, "clamped from 99 to the end"},
		} {
			says(t, s.group(0, "reset", c.args...), c.says, "Nothing was changed")
			s.expect(s.first)
			s.group(0, "reset", append(c.args, "--execute")...)
			s.expect(c.want)
			s.undo()
		}
	})
}

func TestTimeWithNoRecordThatLate(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		r := s.group(0, "reset", "--topic", s.name, "--to-datetime", "2026-03-01 10:00", "--execute")
		says(t, r, s.p0+", "+s.p1+", "+s.p2+": no record that late, so the end")
		s.expect(commits{s.p0: at(10), s.p1: at(10), s.p2: at(0)})
	})
}

func TestTimeWithNoZoneIsUTC(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		reset := s.cluster.Tidemark(t, "group", "reset", s.name, "--topic", s.p0, "--execute").WithEnv("TZ=Asia/Kolkata")
		for want, args := range map[int64][]string{
			7: {"--to-datetime", "2026-03-01 09:07"},
			2: {"--to-datetime", "2026-03-01 14:32", "--timezone", "local"},
		} {
			instant := nine.Add(time.Duration(want) * time.Minute)
			local := instant.In(time.FixedZone("", 19800))
			saysText(t, reset.WithArgs(args...).Output(t), instant.Format(time.RFC3339)+" in UTC, "+local.Format(time.RFC3339)+" in local time")
			s.expect(commits{s.p0: at(want)})
		}
	})
}

func TestEpochSecondsAreUnderstoodAndAmbiguousDatesRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		for _, epoch := range []string{"1772355900", "1772355900000"} {
			s.group(0, "reset", "--topic", s.p0, "--to-datetime", epoch, "--execute")
			s.expect(commits{s.p0: at(5)})
			s.undo()
		}
		says(t, s.group(2, "reset", "--topic", s.p0, "--to-datetime", "03/04/2026", "--execute"), "ambiguous")
		s.expect(s.first)
	})
}

func TestResetOfMissingGroupCreatesIt(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		fresh := s.name + "-fresh"
		reset := []string{"group", "reset", fresh, "--topic", s.p0, "--to-latest"}
		says(t, s.cli.OK(t, reset...), "creates the group")
		s.Expect(fresh, nil)
		s.cli.OK(t, append(reset, "--execute")...)
		s.Expect(fresh, commits{s.p0: at(10)})
		says(t, s.cli.OK(t, "group", "undo", fresh, "--execute"), "deletes the group")
		s.Expect(fresh, nil)
	})
}

func TestResetOfWhatIsNotThereChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		typo := s.name + "-typo"
		says(t, s.group(1, "reset", "--topic", s.name, "--topic", typo, "--to-latest", "--execute"), typo+`" does not exist`)
		says(t, s.group(1, "reset", "--topic", s.p0+",3", "--to-latest", "--execute"), s.name+":3 does not exist")
		says(t, s.group(1, "reset", "--topic", s.name, "--shift-by", "1", "--execute"), s.p1+" has no commit")
		says(t, s.cli.Expect(t, 1, "group", "reset", typo, "--all-topics", "--to-latest", "--execute"), "has no commits")
		s.expect(s.first)
		topics, err := s.Admin.ListTopics(t.Context())
		if err != nil || topics.Has(typo) || len(s.History()) > 0 {
			t.Fatalf("a topic or a journal entry was made: %v, %v", err, s.History())
		}
	})
}
