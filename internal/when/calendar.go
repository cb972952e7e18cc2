package when

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Containers and Windows often have no zone database.
)

var (
	// clockForm splits text into what precedes the time of day, its five
	// fields, and what follows.
	clockForm = regexp.MustCompile(`^(?i)(?:(.*?)(?:,? at |,? |T))??(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?: ?([ap]m)\b)?| ?([ap]m)\b) ?(.*)$`)
	// trailingYear is where date(1) puts the year: after the zone.
	trailingYear = regexp.MustCompile(`^(?:(.*) )?(\d{4})$`)
	trailingZone = regexp.MustCompile(`^(?i)(.+) (Z|UTC|GMT|[+-][\d:]+|[a-z]+/\S+)$`)
	yearFirst    = regexp.MustCompile(`^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}$`)
	yearLast     = regexp.MustCompile(`^\d{1,2}[-/.]\d{1,2}([-/.]\d{2,4})?$`)
	offsetForm   = regexp.MustCompile(`^(?i)(?:UTC|GMT)?([+-])(\d{1,2})(?::?([0-5]\d))?(?: [a-z]{3,5})?$`)

	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Mon Jan 2 2006",
	}
)

// calendar reads a date, a time of day and a zone, any of which may be absent.
func calendar(text string, now time.Time, zone *time.Location) (time.Time, error) {
	dateText, zoneText, sinceMidnight, err := split(text)
	if err != nil {
		return time.Time{}, err
	}
	if zoneText != "" {
		if zone, err = Zone(zoneText); err != nil {
			return time.Time{}, err
		}
	}
	day, err := date(dateText, now.In(zone))
	if err != nil {
		return time.Time{}, err
	}
	return inZone(day.Add(sinceMidnight), zone)
}

func split(text string) (dateText, zoneText string, sinceMidnight time.Duration, err error) {
	m := clockForm.FindStringSubmatch(text)
	if m == nil {
		if m := trailingZone.FindStringSubmatch(text); m != nil {
			return m[1], m[2], 0, nil
		}
		return text, "", 0, nil
	}
	dateText, zoneText = m[1], m[8]
	if y := trailingYear.FindStringSubmatch(zoneText); y != nil {
		dateText, zoneText = dateText+" "+y[2], y[1]
	}
	if dateText == "" {
		dateText = "today"
	}
	hour, minute, second := number(m[2]), number(m[3]), number(m[4])
	half := strings.ToLower(m[6] + m[7])
	if hour > 23 || minute > 59 || second > 59 || half != "" && (hour < 1 || hour > 12) {
		return "", "", 0, errors.New("there is no such time of day")
	}
	switch half {
	case "am":
		hour %= 12
	case "pm":
		hour = hour%12 + 12
	}
	seconds := time.Duration(hour*3600+minute*60+second) * time.Second
	return dateText, zoneText, seconds + time.Duration(nanoseconds(m[5])), nil
}

// date returns the day's midnight as a wall clock reading, held in UTC.
func date(text string, now time.Time) (time.Time, error) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch strings.ToLower(text) {
	case "today":
		return today, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), nil
	}
	if yearLast.MatchString(text) {
		return time.Time{}, errors.New("the order of day and month is ambiguous: write the date as YYYY-MM-DD")
	}
	text = strings.ReplaceAll(text, ",", "")
	for _, layout := range dateLayouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, nil
		}
	}
	if yearFirst.MatchString(text) {
		return time.Time{}, errors.New("there is no such day")
	}
	return time.Time{}, errUnknownForm
}

// inZone finds the one instant at which the clocks of zone show wall.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Duration{-oneDay, oneDay} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset {
			found = append(found, t)
		}
	}
	switch {
	case len(found) == 0:
		return time.Time{}, fmt.Errorf("the clocks in %s skip that time", zone)
	case !found[0].Equal(found[len(found)-1]):
		return time.Time{}, fmt.Errorf("it is ambiguous, because the clocks in %s show that time twice: add %s or %s",
			zone, found[0].Format("-07:00"), found[1].Format("-07:00"))
	}
	return found[0], nil
}

// Zone reads a time zone: UTC (also the empty text), "local", an offset such
// as +05:30, or a name such as Europe/Berlin.
func Zone(text string) (*time.Location, error) {
	switch strings.ToLower(text) {
	case "", "z", "utc", "gmt":
		return time.UTC, nil
	case "local":
		return time.Local, nil
	}
	if m := offsetForm.FindStringSubmatch(text); m != nil && number(m[2]) <= 18 {
		seconds := number(m[2])*3600 + number(m[3])*60
		if m[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(text, seconds), nil
	}
	// Abbreviations are left out on purpose: IST alone names three zones.
	if strings.Contains(text, "/") {
		if zone, err := time.LoadLocation(text); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("the time zone %q is unknown or ambiguous: use UTC, local, an offset such as +05:30, or a name such as Europe/Berlin", text)
}
