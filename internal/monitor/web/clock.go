package web

import (
	"net/http"
	"time"

	"example.com/tidemark/internal/when"
)

// zoneCookie is set by the page's script.
const zoneCookie = "tidemark_zone"

// clock is the time as a visitor reads it.
type clock struct {
	Now  time.Time
	Zone *time.Location
}

// clock is in the browser's zone, or else in UTC, and never in the server's.
func (s *site) clock(r *http.Request) clock {
	c := clock{s.Now(), time.UTC}
	if cookie, err := r.Cookie(zoneCookie); err == nil {
		if zone, known := visitorsZone(cookie.Value); known {
			c.Zone = zone
		}
	}
	return c
}

func visitorsZone(name string) (zone *time.Location, known bool) {
	zone, err := when.Zone(name)
	return zone, name != "" && err == nil && zone != time.Local
}

// Stamp writes a time in full.
func (c clock) Stamp(t time.Time) string { return t.In(c.Zone).Format("2006-01-02 15:04:05 MST") }

// moment is the data of the template "time".
type moment struct{ Machine, Stamp, Ago string }

// Moment describes a time.
func (c clock) Moment(t time.Time) moment {
	return moment{t.UTC().Format(time.RFC3339), c.Stamp(t), relative(c.Now, t)}
}
