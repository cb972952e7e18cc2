package change

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

var runbookCommand = regexp.MustCompile(`(?m)^ +(tidemark .*)$`)

// TestRunbook runs each command of docs/runbook.md in a shell, in order, and
// checks where the group stands after each one that writes.
func TestRunbook(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", "runbook.md"))
	if err != nil {
		t.Fatal(err)
	}
	jobs := map[string]func(*scene) []commits{
		"Rewind": func(s *scene) []commits {
			return []commits{{s.p0: at(2), s.p1: at(2), s.p2: at(0)}, s.first}
		},
		"Skip":   func(s *scene) []commits { return []commits{{s.p0: at(5)}} },
		"Rename": func(s *scene) []commits { return []commits{s.first, nil} },
		"Drain": func(s *scene) []commits {
			s.Commit(s.name, s.name, 0, at(10))
			s.Commit(s.name, s.name, 1, at(10))
			return []commits{{s.p0: at(10), s.p1: at(10)}}
		},
	}
	maps.Copy(jobs, historyJobs)
	maps.Copy(jobs, recordJobs)
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		job, _, _ := strings.Cut(section, " ")
		if job == "Clean" {
			continue // It chooses among all groups, so TestManyGroupsAndSharing runs it on clusters of its own.
		}
		if job == "Move" {
			continue // It needs two clusters, and is run in test/migrate.
		}
		t.Run(job, func(t *testing.T) {
			onBoth(t, func(t *testing.T, s *scene) {
				states := jobs[job](s)
				shell, printed := s.shell().In(t.TempDir()), ""
				for _, m := range runbookCommand.FindAllStringSubmatch(section, -1) {
					output := shell.WithArgs(s.withTime(strings.NewReplacer("billing", s.name, "orders", s.name).Replace(m[1]))).Output(t)
					s.noteTime(output)
					printed += output
					if strings.Contains(m[1], "--execute") {
						s.expect(states[0])
						states = states[1:]
					}
				}
				if len(states) > 0 {
					t.Fatalf("the section never reached %v", states)
				}
				if check := recordChecks[job]; check != nil {
					check(s, printed)
				}
			})
		})
	}
}
