package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Width is the number of terminal columns that printable text takes.
func Width(s string) int {
	n := 0
	for _, r := range s {
		n += runeWidth(r)
	}
	return n
}

func runeWidth(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Shorten fits s in columns by cutting out its middle, because names tend to
// differ at their ends.
func Shorten(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	runes := []rune(s)
	head, tail, room := 0, len(runes), columns-1
	for ; room-runeWidth(runes[head]) >= (columns-1)/2; head++ {
		room -= runeWidth(runes[head])
	}
	for ; room >= runeWidth(runes[tail-1]); tail-- {
		room -= runeWidth(runes[tail-1])
	}
	return string(runes[:head]) + "…" + string(runes[tail:])
}

// Wrap breaks s at spaces into lines of at most columns. A longer word gets a
// line of its own.
func Wrap(s string, columns int) []string {
	var lines []string
	for word := range strings.SplitSeq(s, " ") {
		if last := len(lines) - 1; last >= 0 && Width(lines[last])+1+Width(word) <= columns {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
