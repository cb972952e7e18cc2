// Package when reads times and durations as people type them and as Kafka's
// tools take them. Input with two readings is refused, never guessed.
package when

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errUnknownForm = errors.New(`write it like "2026-03-01 09:00", "yesterday 09:00", "2h" or as epoch time`)

// Parse reads an instant: a date with an optional time and zone, a time today
// or yesterday, "now", a duration before now, or epoch time. Text that names
// no zone is read in zone.
func Parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	t, err := parse(strings.Join(strings.Fields(text), " "), now, zone)
	switch {
	case err != nil:
	case t.Unix() < 0:
		err = errors.New("it lies before 1970, where Kafka's clock starts")
	case t.UTC().Year() > 9999:
		err = errors.New("it lies after the year 9999")
	default:
		return t, nil
	}
	return time.Time{}, fmt.Errorf("cannot read the time %q: %w", text, err)
}

var (
	epochForm = regexp.MustCompile(`^(@?)(\d+)(?:\.(\d{1,9}))?$`)
	agoForm   = regexp.MustCompile(`^(?i)(?:now ?- ?|-)?(.*?)(?: ago)?$`)
)

func parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if m := epochForm.FindStringSubmatch(text); m != nil {
		return epoch(m[1] != "", m[2], m[3], now)
	}
	if span := agoForm.FindStringSubmatch(text)[1]; looksLikeDuration(span) {
		d, err := duration(span)
		return now.Add(-d), err
	}
	return calendar(text, now, zone)
}

// epoch tells the unit from the number of digits, which works for every
// instant from 2001 to 2286. A leading @ means seconds, as for date(1).
func epoch(marked bool, digits, fraction string, now time.Time) (time.Time, error) {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || marked && n > 1<<40 {
		return time.Time{}, errors.New("the number is too large")
	}
	seconds := time.Unix(n, nanoseconds(fraction))
	if marked {
		return seconds, nil
	}
	if _, err := time.Parse("2006010215", digits); err == nil && seconds.After(now) {
		return time.Time{}, errors.New("it is ambiguous, being a date with an hour or epoch seconds: write the date as YYYY-MM-DD, or put @ before the seconds")
	}
	switch {
	case digits[0] == '0':
	case len(digits) == 10:
		return seconds, nil
	case fraction != "":
	case len(digits) == 13:
		return time.UnixMilli(n), nil
	case len(digits) == 16:
		return time.UnixMicro(n), nil
	case len(digits) == 19:
		return time.Unix(0, n), nil
	}
	return time.Time{}, errors.New("a bare number is ambiguous: epoch time has 10 digits in seconds and 13 in milliseconds, a duration needs a unit, and a date is written YYYY-MM-DD")
}

// nanoseconds reads up to nine digits that follow a decimal point.
func nanoseconds(fraction string) int64 {
	return int64(number((fraction + "000000000")[:9]))
}

// number reads a short run of digits that a pattern has matched; none is 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

var kafkaForm = regexp.MustCompile(`^(\d{4}-\d{1,2}-\d{1,2}T\d{1,2}:\d{1,2}:\d{1,2})\.(\d{1,3})(Z|[+-]\d\d(?::?\d\d)?)?$`)

// KafkaDatetime reads only yyyy-MM-ddTHH:mm:ss.SSS with an optional offset, as
// kafka-consumer-groups.sh does. As there, the digits after the point count
// milliseconds, so that .5 is 5 ms, and the default zone is UTC.
func KafkaDatetime(text string) (time.Time, error) {
	m := kafkaForm.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}, fmt.Errorf("cannot read the time %q: write it as yyyy-MM-ddTHH:mm:ss.SSS", text)
	}
	zone, err := Zone(m[3])
	if err != nil {
		return time.Time{}, err
	}
	t, err := time.ParseInLocation("2006-1-2T15:4:5", m[1], zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot read the time %q: there is no such date or time", text)
	}
	return t.Add(time.Duration(number(m[2])) * time.Millisecond), nil
}
