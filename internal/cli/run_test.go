package cli_test

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/cli/clitest"
)

func TestUsageMistakesExit2(t *testing.T) {
	for args, want := range map[string]string{
		"":                    "Available Commands",
		"group":               "Usage:",
		"gruop":               `unknown command "gruop"; did you mean group?`,
		"group nonsense":      `unknown command "nonsense"`,
		"group nonsense -b x": `unknown command "nonsense"`,
		"help nonsense":       `unknown command "nonsense"`,
		"completion nonsense": `unknown command "nonsense"`,
		"--nonsense":          "unknown flag: --nonsense",
		"--\x1b[2J":           `--\x1b[2J`,
	} {
		res := clitest.Runner{}.Expect(t, 2, strings.Fields(args)...)
		if res.Stdout != "" || !strings.Contains(res.Stderr, want) {
			t.Errorf("tidemark %q: want only %q on standard error, got %s", args, want, res)
		}
	}
}

func TestVersionHelpAndCompletionGoToStandardOutput(t *testing.T) {
	for args, want := range map[string]string{
		"--version":       "tidemark ",
		"help group":      "Inspect consumer groups",
		"completion bash": "__start_tidemark",
		"__complete gr":   "group\t",
	} {
		if res := (clitest.Runner{}).OK(t, strings.Fields(args)...); !strings.Contains(res.Stdout, want) {
			t.Errorf("tidemark %s: want %q, got %s", args, want, res)
		}
	}
}
