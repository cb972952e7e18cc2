package dropin

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"example.com/tidemark/internal/text"
)

const (
	missing = "-"
	// usual is the width of most columns, and the least of those that grow.
	usual = 15
)

// output is the two streams. A write error shows when stdout is flushed.
type output struct {
	stdout   *bufio.Writer
	stderr   io.Writer
	terminal bool
	failed   bool
}

func newOutput(t Tool) *output {
	return &output{stdout: bufio.NewWriterSize(t.Stdout, 64<<10), stderr: t.Stderr, terminal: t.Terminal}
}

func (o *output) printf(format string, args ...any) {
	s := fmt.Sprintf(format, args...)
	if o.terminal {
		s = text.SafeLines(s)
	}
	o.put(s)
}

func (o *output) put(s string) { _, _ = o.stdout.WriteString(s) }

// failf prints an error where Kafka's tool does, on standard output.
func (o *output) failf(format string, args ...any) {
	o.failed = true
	o.printf("\nError: "+format+"\n", args...)
}

// notef prints a line on standard error, in order with standard output.
func (o *output) notef(format string, args ...any) {
	_ = o.stdout.Flush()
	fmt.Fprintln(o.stderr, text.SafeLines(strings.TrimSuffix(fmt.Sprintf(format, args...), "\n")))
}

// column pads its cells to a width. One that grows takes the width of its
// longest cell, if that is more.
type column struct {
	heading string
	width   int
	grows   bool
	hidden  bool
}

func fixed(heading string, width int) column { return column{heading: heading, width: width} }

func growing(heading string, width int) column {
	return column{heading: heading, width: width, grows: true}
}

func (c column) onlyIf(shown bool) column {
	c.hidden = !shown
	return c
}

// table prints the headings and the rows, which have a cell for every column,
// hidden or not.
func (o *output) table(columns []column, rows [][]string) {
	headings := make([]string, len(columns))
	for i := range columns {
		c := &columns[i]
		headings[i] = c.heading
		for _, row := range rows {
			if o.terminal {
				row[i] = text.Safe(row[i])
			}
			if c.grows {
				c.width = max(c.width, javaLength(row[i]))
			}
		}
	}
	o.row(columns, headings)
	for _, row := range rows {
		o.row(columns, row)
	}
}

func (o *output) row(columns []column, cells []string) {
	line := o.stdout.AvailableBuffer()
	for i, c := range columns {
		if c.hidden {
			continue
		}
		if i > 0 {
			line = append(line, ' ')
		}
		line = append(line, cells[i]...)
		for range c.width - javaLength(cells[i]) {
			line = append(line, ' ')
		}
	}
	_, _ = o.stdout.Write(append(line, '\n'))
}

// javaLength counts UTF-16 units, as Java does when it pads.
func javaLength(s string) (n int) {
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// javaCompare orders by UTF-16 units, in which the characters beyond U+FFFF
// come before U+E000.
func javaCompare(a, b string) int {
	firstUnit := func(r rune) rune {
		if high, _ := utf16.EncodeRune(r); high != utf8.RuneError {
			return high
		}
		return r
	}
	for a != "" && b != "" {
		x, n := utf8.DecodeRuneInString(a)
		y, m := utf8.DecodeRuneInString(b)
		if order := cmp.Or(cmp.Compare(firstUnit(x), firstUnit(y)), cmp.Compare(a[:n], b[:m])); order != 0 {
			return order
		}
		a, b = a[n:], b[m:]
	}
	return cmp.Compare(a, b)
}

func decimal[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func unlessNegative(n int32) string {
	if n < 0 {
		return missing
	}
	return decimal(n)
}

// csvField quotes when Jackson does: for any character up to the comma, for a
// backslash, and for any field over 24 characters.
func csvField(s string) string {
	if javaLength(s) <= 24 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ',' || r == '\\' }) {
		return s
	}
	return `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
}
