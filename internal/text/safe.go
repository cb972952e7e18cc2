// Package text formats things for people at a terminal. Whatever came from a
// user or a cluster stays text: it cannot move the cursor or run in a shell.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Printable reports whether s is valid UTF-8 with no control or invisible
// characters.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, hidden)
}

func hidden(r rune) bool { return !unicode.IsGraphic(r) }

// Safe returns s on one line, with control characters, invisible characters and
// invalid bytes written as Go escapes.
func Safe(s string) string {
	if Printable(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		_, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if !Printable(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

// SafeLines is Safe for text whose line breaks are meant.
func SafeLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return strings.Join(lines, "\n")
}

// SafeJSON escapes the control and invisible characters that encoding/json
// leaves as they are. The document keeps its meaning.
func SafeJSON(doc []byte) []byte {
	unescaped := func(r rune) bool { return r >= unicode.MaxASCII && hidden(r) }
	if !slices.ContainsFunc(doc, func(c byte) bool { return c >= unicode.MaxASCII }) {
		return doc
	}
	out := make([]byte, 0, len(doc))
	for _, r := range string(doc) {
		if !unescaped(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// ShellQuote returns s as one word of a shell command. Unprintable characters
// take the $'...' form of bash, zsh and POSIX 2024.
func ShellQuote(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./:,@+=", r)
	}
	switch {
	case s != "" && s[0] != '=' && !strings.ContainsFunc(s, special):
		return s
	case Printable(s):
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	var b strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return "$'" + b.String() + "'"
}

// ShellJoin returns a command line that a shell splits into exactly words.
func ShellJoin(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// SplitBeforeFlags cuts a line from ShellJoin at each space that comes before a
// flag and is not quoted: the places where it may be continued on the next line.
func SplitBeforeFlags(command string) []string {
	var parts []string
	start, quoted := 0, false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '\'':
			quoted = !quoted
		case c == '\\' && !quoted:
			i++
		case !quoted && strings.HasPrefix(command[i:], " -"):
			parts, start = append(parts, command[start:i]), i+1
		}
	}
	return append(parts, command[start:])
}
