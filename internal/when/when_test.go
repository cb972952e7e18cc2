package when

import (
	"strings"
	"testing"
	"time"
)

// In India it is already the 11th.
var now = time.Date(2026, 3, 10, 20, 0, 0, 0, time.UTC)

var understood = []struct{ text, zone, want string }{
	{"now", "", "2026-03-10T20:00:00Z"},
	{"2026-03-01", "", "2026-03-01T00:00:00Z"},
	{"2026-03-01 +02:00", "", "2026-02-28T22:00:00Z"},
	{" 2026-03-01\u00a0 09:00 ", "", "2026-03-01T09:00:00Z"},
	{"2026/3/1 9:00", "", "2026-03-01T09:00:00Z"},
	{"2026-03-01T09:00:00.000", "", "2026-03-01T09:00:00Z"},
	{"2026-03-01 09:00:01,25", "", "2026-03-01T09:00:01.25Z"},
	{"2026-03-01T09:00:00.000+02", "", "2026-03-01T07:00:00Z"},
	{"2026-03-01T09:00:00.000+0530", "", "2026-03-01T03:30:00Z"},
	{"2026-03-01T09:00-08:00", "Asia/Kolkata", "2026-03-01T17:00:00Z"},
	{"2026-03-01T09:00:00Z", "Asia/Kolkata", "2026-03-01T09:00:00Z"},
	{"2026-03-01 09:00", "Asia/Kolkata", "2026-03-01T03:30:00Z"},
	{"2026-03-01 09:00", "UTC+2", "2026-03-01T07:00:00Z"},
	{"2026-03-01 09:00 America/New_York", "", "2026-03-01T14:00:00Z"},
	{"2026-03-01 09:00:00 +0100 CET", "", "2026-03-01T08:00:00Z"},
	{"2026-03-29 03:00", "Europe/Berlin", "2026-03-29T01:00:00Z"},
	{"2026-10-25 02:30 +01:00", "Europe/Berlin", "2026-10-25T01:30:00Z"},
	{"1 March 2026 9pm", "", "2026-03-01T21:00:00Z"},
	{"Mar 1, 2026, 12:30 AM", "", "2026-03-01T00:30:00Z"},
	{"Sun, 01 Mar 2026 09:00:00 GMT", "", "2026-03-01T09:00:00Z"},
	{"Sun Mar  1 09:00:00 UTC 2026", "", "2026-03-01T09:00:00Z"},
	{"yesterday", "", "2026-03-09T00:00:00Z"},
	{"Yesterday at 09:00", "", "2026-03-09T09:00:00Z"},
	{"yesterday 09:00", "Asia/Kolkata", "2026-03-10T03:30:00Z"},
	{"09:00", "", "2026-03-10T09:00:00Z"},
	{"12pm", "", "2026-03-10T12:00:00Z"},
	{"2h", "Asia/Kolkata", "2026-03-10T18:00:00Z"},
	{"-1d12h", "", "2026-03-09T08:00:00Z"},
	{"now-1.5h", "", "2026-03-10T18:30:00Z"},
	{"010m", "", "2026-03-10T19:50:00Z"},
	{"1 hour 30 mins ago", "", "2026-03-10T18:30:00Z"},
	{"PT2H", "", "2026-03-10T18:00:00Z"},
	{"1772355600", "", "2026-03-01T09:00:00Z"},
	{"1772355600.5", "", "2026-03-01T09:00:00.5Z"},
	{"1772355600123", "Asia/Kolkata", "2026-03-01T09:00:00.123Z"},
	{"1772355600123456", "", "2026-03-01T09:00:00.123456Z"},
	{"1772355600123456789", "", "2026-03-01T09:00:00.123456789Z"},
	{"@0", "", "1970-01-01T00:00:00Z"},
}

var refused = []struct{ text, zone, cause string }{
	{"", "", "write it like"},
	{"soon", "", "write it like"},
	{"03/04/2026", "", "day and month is ambiguous"},
	{"3.4.26 09:00", "", "day and month is ambiguous"},
	{"20260301", "", "bare number is ambiguous"},
	{"2026030109", "", "a date with an hour"},
	{"177235560012", "", "bare number is ambiguous"},
	{"0000000005", "", "bare number is ambiguous"},
	{"90", "", "bare number is ambiguous"},
	{"99999999999999999999", "", "too large"},
	{"2026-02-30", "", "no such day"},
	{"2026-03-01 24:00", "", "no such time"},
	{"2026-03-01 13:00 pm", "", "no such time"},
	{"2026-03-01 09:00 IST", "", `"IST" is unknown or ambiguous`},
	{"2026-03-01 09:00 +25:00", "", "unknown or ambiguous"},
	{"2026-03-29 02:30", "Europe/Berlin", "skip that time"},
	{"2026-10-25 02:30", "Europe/Berlin", "add +02:00 or +01:00"},
	{"1969-12-31 23:59:59.999", "", "before 1970"},
	{"1M", "", "M is ambiguous"},
	{"2 months", "", `"months" is not one of the units`},
	{"P1M", "", "no weeks, months or years"},
	{"PT-1H", "", "negative"},
	{"999999999d", "", "longer than"},
}

func mustZone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestParse(t *testing.T) {
	for _, c := range understood {
		got, err := Parse(c.text, now, mustZone(t, c.zone))
		if err != nil || got.UTC().Format(time.RFC3339Nano) != c.want {
			t.Errorf("Parse(%q) in %q = %v, %v; want %s", c.text, c.zone, got.UTC(), err, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range refused {
		got, err := Parse(c.text, now, mustZone(t, c.zone))
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("Parse(%q) = %v, %v; want an error with %q", c.text, got, err, c.cause)
		}
	}
}

func TestKafkaDatetime(t *testing.T) {
	for text, want := range map[string]int64{
		"2026-03-01T09:00:00.123":       1772355600123,
		"2026-3-1T9:0:0.5":              1772355600005,
		"2026-03-01T09:00:00.000Z":      1772355600000,
		"2026-03-01T11:00:00.000+02":    1772355600000,
		"2026-03-01T07:00:00.000-0200":  1772355600000,
		"2026-03-01T14:30:00.000+05:30": 1772355600000,
	} {
		if got, err := KafkaDatetime(text); err != nil || got.UnixMilli() != want {
			t.Errorf("KafkaDatetime(%q) = %d, %v; want %d", text, got.UnixMilli(), err, want)
		}
	}
	for _, text := range []string{"2026-03-01T09:00:00", "2026-03-01 09:00:00.000", "2026-02-30T09:00:00.000", "2h"} {
		if got, err := KafkaDatetime(text); err == nil {
			t.Errorf("KafkaDatetime(%q) = %v, want an error", text, got)
		}
	}
}

func TestISODuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"P1DT2H3M4.5S": 26*time.Hour + 3*time.Minute + 4500*time.Millisecond,
		"pt0,25s":      250 * time.Millisecond,
		"PT1.S":        time.Second,
		"PT010M":       10 * time.Minute,
		"-PT-6H+3M":    6*time.Hour - 3*time.Minute,
		"P-1D":         -24 * time.Hour,
	} {
		if got, err := ISODuration(text); err != nil || got != want {
			t.Errorf("ISODuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"P", "PT", "P1DT", "P1W", "PT1.5H", "2h"} {
		if got, err := ISODuration(text); err == nil {
			t.Errorf("ISODuration(%q) = %v, want an error", text, got)
		}
	}
}

// Whatever is accepted is a time that Kafka can search for, and means the same
// once printed as a plan prints it.
func FuzzParse(f *testing.F) {
	for _, c := range understood {
		f.Add(c.text, c.zone)
	}
	for _, c := range refused {
		f.Add(c.text, c.zone)
	}
	f.Fuzz(func(t *testing.T, text, zoneName string) {
		if d, err := Duration(text); err == nil && d < 0 {
			t.Fatalf("Duration(%q) = %v", text, d)
		}
		zone, err := Zone(zoneName)
		if err != nil {
			zone = time.UTC
		}
		got, err := Parse(text, now, zone)
		if err != nil {
			return
		}
		again, err := Parse(got.UTC().Format(time.RFC3339Nano), now, zone)
		if got.UnixMilli() < 0 || err != nil || !again.Equal(got) {
			t.Fatalf("Parse(%q) = %v, which reads back as %v, %v", text, got, again, err)
		}
		if strict, err := KafkaDatetime(text); err == nil && zone == time.UTC && strict.Unix() != got.Unix() {
			t.Fatalf("Parse(%q) = %v, but Kafka's form gives %v", text, got, strict)
		}
	})
}
