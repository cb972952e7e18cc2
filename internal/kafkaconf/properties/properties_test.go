package properties

import (
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

var syntax = map[string][]Entry{
	"":                                 nil,
	"# a=1\n  ! b=2 \\\nc=3":           {{"c", "3", 3}},
	"a=1\r\nb : 2\rc 3\nd\n e\t= =5":   {{"a", "1", 1}, {"b", "2", 2}, {"c", "3", 3}, {"d", "", 4}, {"e", "=5", 5}},
	"a=x # y=z:1  \t":                  {{"a", "x # y=z:1", 1}},
	"a=\\ x\\  ":                       {{"a", " x ", 1}},
	"a=1 \\\r\n   2\\\n#3\nb=4":        {{"a", "1 2#3", 1}, {"b", "4", 4}},
	"a=1\\\n\nb=2\\":                   {{"a", "1", 1}, {"b", "2", 3}},
	"a=C:\\\\\nb=2":                    {{"a", `C:\`, 1}, {"b", "2", 2}},
	"lo\\\n  ng=1\n\\\n":               {{"long", "1", 1}},
	`a\=b\ c=\t\n\r\f\q\"\\`:           {{"a=b c", "\t\n\r\fq\"\\", 1}},
	`a=\u00fcß\ud83d\uDE00`:            {{"a", "üß😀", 1}},
	"a\u00a0 =\u00a0x\u00a0y\\\u00a0 ": {{"a", "x\u00a0y\u00a0", 1}},
	"a=1\n\ufeffb=2":                   {{"a", "1", 1}, {"b", "2", 2}},
}

func TestParse(t *testing.T) {
	for text, want := range syntax {
		if got, err := Parse(text, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestVerbatimKeysKeepTheirBackslashes(t *testing.T) {
	got, err := Parse("raw = C:\\users\\t\\ \r\njava=a\\\\b", func(key string) bool { return key == "raw" })
	want := []Entry{{"raw", `C:\users\t\`, 1}, {"java", `a\b`, 2}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func save(t *testing.T, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryEncodingReadsAlike(t *testing.T) {
	const text = "a=old\r\nb=größe\r\na=1\r\n"
	for name, contents := range map[string]string{
		"UTF-8":             text,
		"UTF-8 with a mark": "\ufeff" + text,
		"UTF-16LE":          inUTF16(binary.LittleEndian, "\ufeff"+text),
		"UTF-16BE":          inUTF16(binary.BigEndian, "\ufeff"+text),
		"ISO 8859-1":        "a=1\nb=gr\xf6\xdfe",
		"mixed":             "# f\xfcr\n" + text,
		"Ctrl-Z":            text + "\x1a",
	} {
		got, err := ReadFile(save(t, contents))
		if want := map[string]string{"a": "1", "b": "größe"}; err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestErrorsNameFileAndLineAndQuoteNothing(t *testing.T) {
	for _, c := range []struct{ contents, want string }{
		{"a=1\nb=x\\\n C:\\users\\hunter2", `line 2: \u must be followed`},
		{"a=hunter2\\u12", `line 1: \u must be followed`},
		{"a=1\n\nhunter2\x00", "line 3: binary data"},
		{"\xff\xfea\x00=", "middle of a character"},
		{inUTF16(binary.LittleEndian, "a=hunter2"), "line 1: binary data, or UTF-16 with no byte order mark"},
		{strings.Repeat("#", maxFileSize+1), "too large"},
	} {
		path := save(t, c.contents)
		_, err := ReadFile(path)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, path) || !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("error %q, want one with %q", got, c.want)
		}
	}
}

// FuzzParse checks that whatever is read means the same once written out again.
func FuzzParse(f *testing.F) {
	for text := range syntax {
		f.Add([]byte(text))
		f.Add([]byte(inUTF16(binary.LittleEndian, text)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := decode(data)
		if err != nil {
			return
		}
		if !utf8.ValidString(text) {
			t.Fatalf("decoded to invalid UTF-8: %q", text)
		}
		entries, _ := Parse(text, nil)
		for _, e := range entries {
			again, err := Parse(escapeAll(e.Key)+"="+escapeAll(e.Value), nil)
			if err != nil || !slices.Equal(again, []Entry{{e.Key, e.Value, 1}}) {
				t.Fatalf("%+v came back as %+v, %v", e, again, err)
			}
		}
	})
}

func escapeAll(s string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		fmt.Fprintf(&b, `\u%04x`, unit)
	}
	return b.String()
}
