package dropin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cluster"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]options{
		"--group a --group=b -group c": {"group": {"a", "b", "c"}},
		"--group --list":               {"group": {"--list"}},
		"--group= --topic=a=b":         {"group": {""}, "topic": {"a=b"}},
		"--shift-by -1":                {"shift-by": {"-1"}},
		"--state --type classic":       {"state": nil, "type": {"classic"}},
		"--state empty --state":        {"state": {"empty"}},
		"stray --list - -- --delete":   {"list": nil},
		"-b k:1 -X a=b":                {"bootstrap-server": {"k:1"}, "property": {"a=b"}},
		"--lis":                        nil,
		"---list":                      nil,
		"--group":                      nil,
	} {
		got, err := parse(strings.Fields(line))
		if !reflect.DeepEqual(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v, %v; want %v", line, got, err, want)
		}
	}
}

var errOffline = errors.New("offline")

func offlineTool(stdout, stderr io.Writer) Tool {
	return Tool{Stdout: stdout, Stderr: stderr, Connect: func(context.Context, Connection) (*change.Engine, error) { return nil, errOffline }}
}

func FuzzArguments(f *testing.F) {
	f.Add("--bootstrap-server k:1 --reset-offsets --group g --topic t:0 --shift-by -1 --timeout 5")
	f.Add("--validate-regex (a{100}){100}\\p{Greek}\\é")
	f.Add("--help")
	f.Fuzz(func(t *testing.T, line string) {
		var stdout, stderr bytes.Buffer
		outcome := offlineTool(&stdout, &stderr).Run(t.Context(), strings.Split(line, " "))
		if stdout.Len()+stderr.Len() == 0 || !outcome.Failed && stdout.Len() == 0 {
			t.Errorf("%+v, with the output %q and %q", outcome, &stdout, &stderr)
		}
	})
}

func FuzzRegexFault(f *testing.F) {
	for _, pattern := range []string{`(a{100}){100}?`, `\p{^Greek}\p{`, `\Qa\E\`, `(?P<n>a)(?P<n>b)`, "\\\xff"} {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		// Escapes and names aside, RE2/J takes whatever Go takes.
		if fault := regexFault(pattern); fault != "" && regexParses(pattern) && !strings.ContainsAny(pattern, `\<`) {
			t.Errorf("%q: %s", pattern, fault)
		}
	})
}

func FuzzJavaStrings(f *testing.F) {
	f.Add("\U0001F600", "\uFF21")
	f.Add("größe", "größer")
	f.Fuzz(func(t *testing.T, a, b string) {
		x, y := utf16.Encode([]rune(a)), utf16.Encode([]rune(b))
		if javaLength(a) != len(x) {
			t.Errorf("%q has %d units, not %d", a, len(x), javaLength(a))
		}
		if got := javaCompare(a, b); (got == 0) != (a == b) || utf8.ValidString(a) && utf8.ValidString(b) && got != slices.Compare(x, y) {
			t.Errorf("%q against %q: %d", a, b, got)
		}
	})
}

func TestOnlyATerminalGetsEscapes(t *testing.T) {
	const name = "a\x1b[2J\n"
	for terminal, want := range map[bool]string{true: `a\x1b[2J\n`, false: name} {
		var stdout, stderr bytes.Buffer
		tool := Tool{Stdout: &stdout, Stderr: &stderr, Terminal: terminal}
		r := &run{Tool: tool, output: newOutput(tool)}
		g := cluster.Group{Name: name, State: "Empty"}
		r.printNames([][]string{{name}})
		r.printState(g)
		r.failf("%s", name)
		r.noteState(g)
		if strings.Count(stdout.String(), want) < 2 || strings.Contains(stdout.String(), "\x1b") == terminal || strings.Contains(stderr.String(), "\x1b") {
			t.Errorf("terminal %v: got %q and %q", terminal, &stdout, &stderr)
		}
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	reader, closed := io.Pipe()
	reader.Close()
	var stderr bytes.Buffer
	if !offlineTool(closed, &stderr).Run(t.Context(), []string{"--help"}).Failed || !strings.Contains(stderr.String(), "closed pipe") {
		t.Errorf("no failure was reported: %q", &stderr)
	}
}
