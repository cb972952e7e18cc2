package lag

import (
	"fmt"
	"slices"
)

// Verdict judges a group or one of its rows. A greater one is worse.
type Verdict int8

// The verdicts, best first.
const (
	OK Verdict = iota
	Unknown
	Uncommitted
	Expiring
	Behind
	FallingBehind
	Blocked
	Stopped
	Stuck
	PastEnd
	AtRisk
	DataLost
)

var verdictNames = []string{
	OK: "ok", Unknown: "unknown", Uncommitted: "uncommitted", Expiring: "expiring", Behind: "behind",
	FallingBehind: "falling_behind", Blocked: "blocked", Stopped: "stopped", Stuck: "stuck",
	PastEnd: "past_end", AtRisk: "at_risk", DataLost: "data_lost",
}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(name []byte) error {
	i := slices.Index(verdictNames, string(name))
	if i < 0 {
		return fmt.Errorf("%q is not a verdict", name)
	}
	*v = Verdict(i)
	return nil
}
