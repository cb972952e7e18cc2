// Package transcript tests state machines with files of commands and their output.
package transcript

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// Machine runs one command, and returns its lines of output.
type Machine func(command string) []string

// Run plays each file of testdata/*.txt. A line that begins with "==" starts a new machine, and one
// with "#" is a comment. The indented lines under a command are its output, which -update rewrites.
func Run(t *testing.T, start func(*testing.T) Machine) {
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
			got := play(t, start, string(want))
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

func play(t *testing.T, start func(*testing.T) Machine, transcript string) string {
	var out strings.Builder
	var do Machine
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		out.WriteString(line)
		switch {
		case strings.HasPrefix(line, "=="):
			do = start(t)
		case line != "\n" && line[0] != '#':
			for _, said := range do(line) {
				out.WriteString("  " + said + "\n")
			}
		}
	}
	return out.String()
}
