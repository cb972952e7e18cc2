package jaas

import (
	"errors"
	"strings"
)

const noBreakSpace = '\u00a0'

// scanner splits text as the java.io.StreamTokenizer that Kafka uses does,
// except that a bare word may start with a digit, and a no-break space is a blank.
type scanner struct{ rest string }

func (s *scanner) atEnd() bool {
	s.skipBlanksAndComments()
	return s.rest == ""
}

func (s *scanner) take(c byte) bool {
	if s.atEnd() || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) skipBlanksAndComments() {
	for {
		s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool { return r <= ' ' || r == noBreakSpace })
		switch {
		case strings.HasPrefix(s.rest, "/*"):
			_, s.rest, _ = strings.Cut(s.rest[2:], "*/")
		case strings.HasPrefix(s.rest, "//"):
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		default:
			return
		}
	}
}

// text reads a bare word or a quoted string.
func (s *scanner) text() (string, error) {
	for _, quote := range []byte{'"', '\''} {
		if s.take(quote) {
			return s.quoted(quote)
		}
	}
	// Java would keep these as part of the password, which nobody means.
	if strings.HasPrefix(s.rest, "“") || strings.HasPrefix(s.rest, "‘") || strings.HasPrefix(s.rest, "„") {
		return "", errors.New(`the value is in typographic quotes; write straight ones (")`)
	}
	after := strings.TrimLeftFunc(s.rest, inWord)
	word := s.rest[:len(s.rest)-len(after)]
	if word == "" {
		return "", errors.New("the value is missing, or needs quotes")
	}
	s.rest = after
	return word, nil
}

func inWord(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r > noBreakSpace || strings.ContainsRune(".-_$", r)
}

func (s *scanner) quoted(quote byte) (string, error) {
	var b strings.Builder
	for s.rest != "" && s.rest[0] != '\n' && s.rest[0] != '\r' {
		c := s.rest[0]
		s.rest = s.rest[1:]
		switch {
		case c == quote:
			return b.String(), nil
		case c == '\\' && s.rest != "":
			b.WriteString(s.escape())
		default:
			b.WriteByte(c)
		}
	}
	return "", errors.New("the value's closing quote is missing")
}

// escape reads what follows a backslash: a control letter, an octal number up
// to 377, or any other character, which stands for itself.
func (s *scanner) escape() string {
	code, digits := rune(0), 0
	for digits < min(3, len(s.rest)) && s.rest[digits] >= '0' && s.rest[digits] <= '7' && code < 0o40 {
		code = code*8 + rune(s.rest[digits]-'0')
		digits++
	}
	if digits > 0 {
		s.rest = s.rest[digits:]
		return string(code)
	}
	c := s.rest[:1]
	s.rest = s.rest[1:]
	if i := strings.Index("abfnrtv", c); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return c
}
