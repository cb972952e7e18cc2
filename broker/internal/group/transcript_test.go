package group_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestTranscripts plays each file's commands against one group. The indented lines
// under a command are its output, and "#" starts a comment. world.do lists the commands.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// play starts afresh at each line that begins with "==".
func play(t *testing.T, transcript string) string {
	var out strings.Builder
	var w *world
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		out.WriteString(line)
		switch {
		case strings.HasPrefix(line, "=="):
			w = newWorld(t)
		case line != "\n" && line[0] != '#':
			for _, said := range w.do(line) {
				out.WriteString("  " + said + "\n")
			}
		}
	}
	return out.String()
}
