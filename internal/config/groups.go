package config

import (
	"cmp"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/tidemark/internal/when"
)

// Group says how to judge the groups that it matches. A key that was left out is nil.
type Group struct {
	Match           Patterns  `yaml:"match"`
	Clusters        Words     `yaml:"clusters"`
	MaxTimeLag      *Duration `yaml:"max_time_lag"`
	Window          *Duration `yaml:"window"`
	Required        *Bool     `yaml:"required"`
	AutoOffsetReset string    `yaml:"auto_offset_reset"`
	Ignore          *Bool     `yaml:"ignore"`
	IgnoreUntil     *Time     `yaml:"ignore_until"`
}

// Time is a date with an optional time and zone. With no zone it is UTC, so that
// every reader of the file takes it alike.
type Time struct{ At time.Time }

// UnmarshalYAML refuses "2h" and "09:00", which would move each time the file is read.
func (t *Time) UnmarshalYAML(n *yaml.Node) error {
	someDay := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at, err := when.Parse(n.Value, someDay, time.UTC)
	if later, _ := when.Parse(n.Value, someDay.AddDate(1, 0, 0), time.UTC); err != nil || !later.Equal(at) {
		return errorAt(n, "%s is not a date such as 2027-01-05 09:00", Quote(n.Value))
	}
	t.At = at.UTC()
	return nil
}

// Line is the number of the line on which the value starts.
func (p Place) Line() int { return p.node.Line }

// Text is a single value as it was written.
func (p Place) Text() string { return cmp.Or(p.node.Alias, p.node).Value }
