package change

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordJobs sets up the runbook's sections on records.
var recordJobs = map[string]func(*scene) []commits{
	"Did": func(s *scene) []commits { //nolint:unparam // The section changes no commit.
		s.Must(s.Client.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.name, Key: []byte("order-12345"), Value: []byte("paid")}).FirstErr())
		s.Commit(s.name+"-late", s.name, 0, at(10))
		s.resetWithKafkasTool()
		return nil
	},
	"Replay": func(s *scene) []commits {
		s.resetWithKafkasTool()
		return []commits{{s.p0: at(10)}}
	},
}

// recordChecks are given all that a section printed.
var recordChecks = map[string]func(s *scene, printed string){
	"Did": func(s *scene, printed string) {
		saysText(s.t, printed, "Offset 10", fmt.Sprintf("Value paid Passed by %s Pending %[1]s-late", s.name), "Found 1 among 21 records", "jump")
	},
	"Replay": func(s *scene, printed string) {
		saysText(s.t, printed, "To replay only what was skipped", "tidemark replay "+s.p0, "will receive them: "+s.name+".", "Done: copied 6 records.")
		if got := s.cli.OK(s.t, "consume", s.p0, "--from-offset", "10").Stdout; got != "v4\nv5\nv6\nv7\nv8\nv9\n" {
			s.t.Errorf("after the commit, the log holds %q", got)
		}
	},
}
