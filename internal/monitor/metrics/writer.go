package metrics

import (
	"bufio"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// unknown is the value of a series that is left out.
var unknown = math.NaN()

// family names one metric.
type family struct{ name, help string }

// output is shared by the writers of a scrape. Its buffer keeps the first error.
type output struct {
	*bufio.Writer
	headed string // the last family whose HELP and TYPE were written
}

// writer writes one cluster's families, one after another.
type writer struct {
	out     *output
	scope   []byte            // labels that go on every series
	pause   func(family) bool // if set, lets the other clusters finish the family before
	current family
}

// begin starts a family. Its HELP and TYPE are written with its first series, if it has one.
// Whether it is called must not depend on the snapshot: see Write.
func (w *writer) begin(f family) {
	if w.pause != nil && !w.pause(f) {
		w.pause = nil
	}
	w.current = f
}

// series writes one line. The labels are as appendLabel made them.
func (w *writer) series(labels []byte, value float64) {
	if math.IsNaN(value) {
		return
	}
	line, name := w.out.AvailableBuffer(), w.current.name
	if w.out.headed != name {
		kind := "gauge"
		if strings.HasSuffix(name, "_total") {
			kind = "counter"
		}
		line, w.out.headed = append(line, "# HELP "+name+" "+w.current.help+"\n# TYPE "+name+" "+kind+"\n"...), name
	}
	line = append(line, name...)
	if start := len(line); len(w.scope)+len(labels) > 0 {
		line = append(append(append(line, w.scope...), labels...), '}')
		line[start] = '{' // in place of the first comma
	}
	line = append(line, ' ')
	if math.Abs(value) < 1<<53 && value == math.Trunc(value) {
		line = strconv.AppendInt(line, int64(value), 10)
	} else {
		line = strconv.AppendFloat(line, value, 'f', -1, 64)
	}
	_, _ = w.out.Write(append(line, '\n')) // Flush reports it
}

// single writes a family of one series.
func (w *writer) single(f family, labels []byte, value float64) {
	w.begin(f)
	w.series(labels, value)
}

// appendLabel adds ,name="value". One bad byte would void the whole scrape, so a
// byte that is not UTF-8 is spelt out, which also keeps such names apart.
func appendLabel(labels []byte, name, value string) []byte {
	labels = append(append(append(labels, ','), name...), '=', '"')
	for i := 0; i < len(value); {
		r, size := utf8.DecodeRuneInString(value[i:])
		switch {
		case r == '\\' || r == '"':
			labels = append(labels, '\\', byte(r))
		case r == '\n':
			labels = append(labels, '\\', 'n')
		case r == utf8.RuneError && size == 1:
			labels = strconv.AppendUint(utf8.AppendRune(labels, r), uint64(value[i]), 16)
		default:
			labels = append(labels, value[i:i+size]...)
		}
		i += size
	}
	return append(labels, '"')
}

func appendPartition(labels []byte, id int32) []byte {
	return append(strconv.AppendInt(append(labels, `,partition="`...), int64(id), 10), '"')
}

func known[T ~int64 | ~float64](p *T) float64 {
	if p == nil {
		return unknown
	}
	return float64(*p)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func timestamp(t *time.Time) float64 {
	if t == nil || t.IsZero() {
		return unknown
	}
	return float64(t.UnixMilli()) / 1000
}

// only leaves a series out unless it applies.
func only(applies bool, value float64) float64 {
	if !applies {
		return unknown
	}
	return value
}
