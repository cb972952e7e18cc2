package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpHasAnExample(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		var out bytes.Buffer
		env := Env{Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" }}
		code := Run(t.Context(), append(strings.Fields(path), "--help"), env)
		_, examples, _ := strings.Cut(out.String(), "Examples:\n")
		if code != exitDone || !strings.Contains(examples, path) {
			t.Errorf("%s --help: exit code %d, and an example of the command is wanted in:\n%s", path, code, &out)
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check((&app{}).rootCommand())
}
