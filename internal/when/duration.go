package when

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

const oneDay = 24 * time.Hour

var (
	isoForm  = regexp.MustCompile(`^(?i)([-+]?)P(?:([-+]?\d+)D)?(T(?:([-+]?\d+)H)?(?:([-+]?\d+)M)?(?:([-+]?\d+(?:[.,]\d{0,9})?)S)?)?$`)
	isoStart = regexp.MustCompile(`^(?i)[-+]?P[-+T\d]`)
	term     = regexp.MustCompile(`(\d+(?:\.\d+)?) ?([A-Za-z]+) ?`)
	terms    = regexp.MustCompile(`^(?:` + term.String() + `)+$`)
	halfDay  = regexp.MustCompile(`(?i)[ap]m\b`)

	units = map[string]time.Duration{
		"ms": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": oneDay, "day": oneDay,
		"w": 7 * oneDay, "week": 7 * oneDay,
	}
)

// Duration reads a length of time that is not negative: 90m, 1d12h,
// "2 hours", or ISO 8601 such as PT2H. A day is 24 hours.
func Duration(text string) (time.Duration, error) {
	d, err := duration(strings.Join(strings.Fields(text), " "))
	if err != nil {
		return 0, fmt.Errorf("cannot read the duration %q: %w", text, err)
	}
	return d, nil
}

// ISODuration reads only PnDTnHnMnS, with the signs that Java's Duration and
// so kafka-consumer-groups.sh allow.
func ISODuration(text string) (time.Duration, error) {
	d, err := isoDuration(text)
	if err != nil {
		return 0, fmt.Errorf("cannot read the duration %q: %w", text, err)
	}
	return d, nil
}

func looksLikeDuration(text string) bool {
	return isoStart.MatchString(text) || terms.MatchString(text) && !halfDay.MatchString(text)
}

func duration(text string) (time.Duration, error) {
	if isoStart.MatchString(text) {
		d, err := isoDuration(text)
		if d < 0 {
			return 0, errors.New("it is negative")
		}
		return d, err
	}
	if !terms.MatchString(text) {
		return 0, errors.New("write it like 90m, 1d12h or PT2H")
	}
	var sum total
	for _, m := range term.FindAllStringSubmatch(text, -1) {
		if m[2] == "M" {
			return 0, errors.New("the unit M is ambiguous: write m for minutes, and months as days")
		}
		name := strings.ToLower(m[2])
		if len(name) > 2 {
			name = strings.TrimSuffix(name, "s")
		}
		unit, ok := units[name]
		if !ok {
			return 0, fmt.Errorf("%q is not one of the units ms, s, m, h, d and w", m[2])
		}
		sum.add(m[1], unit)
	}
	return sum.duration()
}

func isoDuration(text string) (time.Duration, error) {
	m := isoForm.FindStringSubmatch(text)
	if m == nil || len(m[3]) == 1 || m[2]+m[3] == "" {
		return 0, errors.New("write it as PnDTnHnMnS, which has no weeks, months or years")
	}
	sign := time.Duration(1)
	if m[1] == "-" {
		sign = -1
	}
	var sum total
	sum.add(m[2], sign*oneDay)
	sum.add(m[4], sign*time.Hour)
	sum.add(m[5], sign*time.Minute)
	sum.add(strings.Replace(m[6], ",", ".", 1), sign*time.Second)
	return sum.duration()
}

// total adds up nanoseconds without rounding or overflow.
type total struct{ sum big.Rat }

func (t *total) add(decimal string, unit time.Duration) {
	if n, ok := new(big.Rat).SetString(decimal); ok {
		t.sum.Add(&t.sum, n.Mul(n, big.NewRat(int64(unit), 1)))
	}
}

func (t *total) duration() (time.Duration, error) {
	n := new(big.Int).Quo(t.sum.Num(), t.sum.Denom())
	if n.BitLen() > 63 {
		return 0, errors.New("it is longer than 292 years")
	}
	return time.Duration(n.Int64()), nil
}
