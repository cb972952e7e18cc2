package lag

import (
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/pattern"
)

// Rules say how to judge the groups of one cluster.
type Rules struct {
	// MaxTimeLag and Window are as in Policy, for the groups that no entry gives their own.
	MaxTimeLag, Window time.Duration
	Policies           Policies
}

// Policy is how one group is judged.
type Policy struct {
	// MaxTimeLag is how long a record may wait before its row is late.
	MaxTimeLag time.Duration
	// Window is how long a late commit must stand still to be stuck; 0 for no window.
	Window time.Duration
	// Required is set if the group must exist and commit.
	Required bool
	// AutoOffsetReset is what its consumers do with no valid commit.
	AutoOffsetReset OffsetReset
	// Ignored is set if its verdict is to trouble nobody. IgnoredUntil is zero unless that will end.
	Ignored      bool
	IgnoredUntil time.Time

	// Settings are the keys that entries gave it, in the order of the file.
	Settings []Setting
}

// Setting is one key of an entry under groups in tidemark.yaml.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Match is the entry's pattern that fits the group, and Line is where the key stands.
	Match string `json:"match"`
	Line  int    `json:"line"`
}

// OffsetReset is a value of auto.offset.reset, in the Java client's words. It is empty if not known.
type OffsetReset string

// The values of auto.offset.reset.
const (
	ResetEarliest OffsetReset = "earliest"
	ResetLatest   OffsetReset = "latest"
	ResetNone     OffsetReset = "none"
)

// Policies are the entries under groups in tidemark.yaml that hold on one cluster, in order.
type Policies []PolicyEntry

// PolicyEntry sets some keys for the groups that it matches.
type PolicyEntry struct {
	Match []pattern.Pattern
	Keys  []PolicyKey
	// Requires is set if one of the keys is required: true.
	Requires bool
}

// PolicyKey is a Setting, and what it does to a policy at a time.
type PolicyKey struct {
	Setting
	Apply func(p *Policy, now time.Time)
}

// consoleConsumers starts the names that Kafka's console consumer makes up, and leaves behind.
const consoleConsumers = "console-consumer-"

// For returns a group's policy. For each key, the first entry that matches and sets it wins.
func (r Rules) For(g *GroupState) Policy {
	p := Policy{MaxTimeLag: r.MaxTimeLag, Window: r.Window, Ignored: strings.HasPrefix(g.Name, consoleConsumers) && len(g.Members) == 0}
	for _, e := range r.Policies {
		i := slices.IndexFunc(e.Match, func(m pattern.Pattern) bool { return m.Matches(g.Name) })
		if i < 0 {
			continue
		}
		for _, key := range e.Keys {
			if exempt := key.Key == "ignore_until" && p.Sets("ignore"); !exempt && !p.Sets(key.Key) {
				key.Match = e.Match[i].String()
				p.Settings = append(p.Settings, key.Setting)
				key.Apply(&p, g.ReadAt)
			}
		}
	}
	if p.Ignored {
		p.IgnoredUntil = time.Time{}
	}
	p.Ignored = p.Ignored || !p.IgnoredUntil.IsZero()
	return p
}

// Sets reports whether an entry gave the group this key.
func (p *Policy) Sets(key string) bool {
	return slices.ContainsFunc(p.Settings, func(s Setting) bool { return s.Key == key })
}

// windowAge is how old a reading must be to open the window. It is a little less than
// the window, as readings one interval apart are not exactly so.
func (p *Policy) windowAge() time.Duration { return p.Window - p.Window/20 }
