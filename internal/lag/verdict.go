package lag

import (
	"fmt"
	"maps"
	"slices"
)

// Verdict judges a group or one of its rows. A greater one is worse. The zero
// value is Unknown, so that what was not judged never looks healthy.
type Verdict int8

// The verdicts, best first.
const (
	OK Verdict = iota - 1
	Unknown
	Uncommitted
	Expiring
	Behind
	FallingBehind
	Blocked
	Stopped
	Rebalancing
	Stuck
	Missing
	PastEnd
	AtRisk
	DataLost
)

var verdictNames = map[Verdict]string{
	OK: "ok", Unknown: "unknown", Uncommitted: "uncommitted", Expiring: "expiring", Behind: "behind",
	FallingBehind: "falling_behind", Blocked: "blocked", Stopped: "stopped", Stuck: "stuck",
	Rebalancing: "rebalancing", Missing: "missing", PastEnd: "past_end", AtRisk: "at_risk", DataLost: "data_lost",
}

// Verdicts lists them all, best first.
func Verdicts() []Verdict { return slices.Sorted(maps.Keys(verdictNames)) }

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText writes the verdict's name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict's name.
func (v *Verdict) UnmarshalText(name []byte) error {
	for verdict, known := range verdictNames {
		if known == string(name) {
			*v = verdict
			return nil
		}
	}
	return fmt.Errorf("%q is not a verdict", name)
}

// Severity is how much attention a verdict asks for.
type Severity int8

// The severities, mildest first.
const (
	Healthy   Severity = iota - 1
	Uncertain          // it could not be judged
	Warning            // it may well recover by itself
	Serious            // it will not read on until someone acts
	Critical           // records are lost, or soon will be
)

// Severity ranks the verdict.
func (v Verdict) Severity() Severity {
	switch {
	case v == OK:
		return Healthy
	case v == Unknown:
		return Uncertain
	case v < Stopped:
		return Warning
	case v < AtRisk:
		return Serious
	}
	return Critical
}
