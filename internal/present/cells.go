// Package present turns figures, verdicts and records into what people read: cells,
// totals, advice and the view of a record. The command line and the dashboard both
// use it, so they say the same. It does no I/O and judges nothing.
package present

import (
	"fmt"
	"strconv"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Notation is the signs that differ between a terminal and a page. In both, an
// estimate starts with ~ and a total that lacks a partition ends with +.
type Notation struct{ unknown, atMost string }

// Terminal keeps to ASCII, and Page does not.
var (
	Terminal = Notation{unknown: text.Unknown, atMost: "<="}
	Page     = Notation{unknown: "–", atMost: "≤ "}
)

// Count writes a number that may be unknown.
func (n Notation) Count(count *int64) string {
	if count == nil {
		return n.unknown
	}
	return text.Count(*count)
}

// Unread writes a count of records, which is an upper bound unless it is exact.
func (n Notation) Unread(count *int64, exact bool) string {
	if count != nil && !exact {
		return n.atMost + n.Count(count)
	}
	return n.Count(count)
}

// TimeLag writes a duration, which is an estimate unless it is exact.
func (n Notation) TimeLag(seconds *lag.Seconds, exact bool) string {
	switch {
	case seconds == nil:
		return n.unknown
	case !exact:
		return "~" + text.Duration(seconds.Duration())
	}
	return text.Duration(seconds.Duration())
}

// Rate writes offsets a second. A slow rate is never rounded to zero.
func (n Notation) Rate(perSecond *float64) string {
	switch {
	case perSecond == nil:
		return n.unknown
	case *perSecond > 0 && *perSecond < 0.1:
		return "< 0.1/s"
	case *perSecond > 0 && *perSecond < 10:
		return fmt.Sprintf("%.1f/s", *perSecond)
	}
	return text.Count(int64(*perSecond+0.5)) + "/s"
}

// RowName names a row's partition as --topic takes it: orders:0.
func RowName(r *lag.Row) string { return r.Topic + ":" + strconv.Itoa(int(r.Partition)) }

// Tone is how alarming a verdict should look. Its values are the dashboard's CSS classes.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Unknown Tone = "unknown"
	Warn    Tone = "warn"
	Bad     Tone = "bad"
)

// ToneOf returns a verdict's tone.
func ToneOf(v lag.Verdict) Tone {
	switch {
	case v == lag.OK:
		return Good
	case v == lag.Unknown:
		return Unknown
	case v.Severity() >= lag.Serious:
		return Bad
	}
	return Warn
}
