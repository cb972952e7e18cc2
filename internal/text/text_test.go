package text_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/text"
)

var oddNames = []string{
	"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "", "it's", "$(echo x)", "~", "*",
	"a\x1b[2Jb", "a\nb", "\x011", "a\u202eb", "a\u009bb", "\xff'\\!", "\U000e0041",
}

func TestSafeEscapesOnlyWhatATerminalWouldActOn(t *testing.T) {
	for in, want := range map[string]string{
		`größe "a" \n`: `größe "a" \n`,
		"a\x1b[2J\n":   `a\x1b[2J\n`,
		"\u202e\u009b": `\u202e\u009b`,
		"\xff\ufffd":   `\xff` + "\ufffd",
	} {
		if got := text.Safe(in); got != want {
			t.Errorf("Safe(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestSafeJSONKeepsTheMeaning(t *testing.T) {
	for _, name := range oddNames {
		name = strings.ToValidUTF8(name, "")
		doc, _ := json.Marshal(name)
		safe := text.SafeJSON(doc)
		var back string
		if err := json.Unmarshal(safe, &back); err != nil || back != name || !text.Printable(string(safe)) {
			t.Errorf("%q became %q, which reads as %q (%v)", name, safe, back, err)
		}
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	line := text.ShellJoin(oddNames...)
	if !text.Printable(line) {
		t.Errorf("%q is not printable", line)
	}
	out, err := exec.Command("bash", "-c", `printf '%s\0' `+line).Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"); !slices.Equal(got, oddNames) {
		t.Errorf("bash read %s as %q", line, got)
	}
}

func TestHumanUnits(t *testing.T) {
	for _, c := range [][2]string{
		{text.Duration(0), "0s"},
		{text.Duration(250 * time.Millisecond), "250ms"},
		{text.Duration(45900 * time.Millisecond), "45s"},
		{text.Duration(-90 * time.Second), "-1m30s"},
		{text.Duration(6*time.Hour + time.Second), "6h"},
		{text.Duration(51 * time.Hour), "2d3h"},
		{text.Count(999), "999"},
		{text.Count(-490), "-490"},
		{text.Count(-1234567), "-1,234,567"},
		{text.Plural(1, "record"), "1 record"},
		{text.Plural(1080, "record"), "1,080 records"},
		{text.Bytes(512), "512 B"},
		{text.Bytes(1536), "1.5 KiB"},
		{text.Bytes(64 << 20), "64 MiB"},
		{text.Shorten("payments-eu-west-1", 10), "payme…st-1"},
		{text.Shorten("日本語のグループ", 8), "日本…プ"},
		{strings.Join(text.Wrap("one two three overlong x", 7), "|"), "one two|three|overlong|x"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTableAlignsByTerminalWidth(t *testing.T) {
	table := text.NewTable("GROUP", "LAG", "NOTE").AlignRight("LAG")
	table.Add("日本", "5", "")
	table.Add("a\tb", "1,000", "x")
	table.Add("a-very-long-name", "-")
	table.Fit(20)
	var out strings.Builder
	if err := table.Write(&out); err != nil {
		t.Fatal(err)
	}
	want := `GROUP    LAG  NOTE
日本       5
a\tb   1,000  x
a-very-long-name
           -
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}
