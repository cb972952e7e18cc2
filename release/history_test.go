package release

import (
	"strings"
	"testing"
	"time"
)

// The times of commits differ from run to run, so only the names of fields are pinned.
func TestHistoryCommands(t *testing.T) {
	s := newScene(t)
	s.broker.Advance(time.Minute)
	s.run("group reset reports --all-topics --to-latest --execute")
	s.run("group events -o json")
	s.run("group reset reports --all-topics --as-of 9m30s -o json")
	if transcript := s.transcript.String(); strings.Count(transcript, "--- exit") != strings.Count(transcript, "--- exit 0") {
		t.Errorf("a command failed:\n%s", transcript)
	}
	expectSurface(t, "json-history", s.fields)
}
