package lag

import (
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/config"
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

// offsetResets has librdkafka's words too.
var offsetResets = map[string]OffsetReset{
	"earliest": ResetEarliest, "smallest": ResetEarliest, "beginning": ResetEarliest,
	"latest": ResetLatest, "largest": ResetLatest, "end": ResetLatest,
	"none": ResetNone, "error": ResetNone,
}

// Policies are the entries under groups in tidemark.yaml that hold on one cluster, in order.
type Policies []policyEntry

type policyEntry struct {
	match []pattern.Pattern
	keys  []policyKey
}

// policyKey is a Setting, and what it does to a policy at a time.
type policyKey struct {
	Setting
	apply func(p *Policy, now time.Time)
}

// NewPolicies checks all of a file's entries, and keeps those for the named cluster. The file may be nil.
func NewPolicies(file *config.File, cluster string) (Policies, error) {
	if file == nil {
		return nil, nil
	}
	var policies Policies
	for i, g := range file.Groups {
		entry, err := newPolicyEntry(g, file.At("groups", i))
		if err != nil {
			return nil, err
		}
		if g.Clusters == nil || slices.Contains(g.Clusters, cluster) {
			policies = append(policies, entry)
		}
	}
	return policies, nil
}

func newPolicyEntry(g config.Group, at config.Place) (policyEntry, error) {
	e := policyEntry{match: g.Match}
	add := func(key, value string, apply func(*Policy, time.Time)) {
		e.keys = append(e.keys, policyKey{Setting{Key: key, Value: value, Line: at.At(key).Line()}, apply})
	}
	if g.MaxTimeLag != nil {
		add("max_time_lag", at.At("max_time_lag").Text(), func(p *Policy, _ time.Time) { p.MaxTimeLag = time.Duration(*g.MaxTimeLag) })
	}
	if g.Window != nil {
		add("window", at.At("window").Text(), func(p *Policy, _ time.Time) { p.Window = time.Duration(*g.Window) })
	}
	if g.Required != nil {
		add("required", at.At("required").Text(), func(p *Policy, _ time.Time) { p.Required = bool(*g.Required) })
	}
	if g.AutoOffsetReset != "" {
		reset, known := offsetResets[strings.ToLower(g.AutoOffsetReset)]
		if !known {
			return e, at.At("auto_offset_reset").Errorf("%s is not one of earliest, latest, none", config.Quote(g.AutoOffsetReset))
		}
		add("auto_offset_reset", string(reset), func(p *Policy, _ time.Time) { p.AutoOffsetReset = reset })
	}
	if g.Ignore != nil {
		add("ignore", at.At("ignore").Text(), func(p *Policy, _ time.Time) { p.Ignored = bool(*g.Ignore) })
	}
	if g.IgnoreUntil != nil {
		add("ignore_until", g.IgnoreUntil.At.Format(time.RFC3339), func(p *Policy, now time.Time) {
			if now.Before(g.IgnoreUntil.At) {
				p.IgnoredUntil = g.IgnoreUntil.At
			}
		})
	}
	switch {
	case len(g.Match) == 0:
		return e, at.Errorf(`an entry needs match, with the names or patterns of its groups; "*" matches all`)
	case len(e.keys) == 0:
		return e, at.Errorf("this entry sets nothing")
	case g.Ignore != nil && g.IgnoreUntil != nil:
		return e, at.At("ignore_until").Errorf("give only one of ignore and ignore_until")
	}
	slices.SortStableFunc(e.keys, func(a, b policyKey) int { return a.Line - b.Line })
	return e, nil
}

// consoleConsumers starts the names that Kafka's console consumer makes up, and leaves behind.
const consoleConsumers = "console-consumer-"

// For returns a group's policy. For each key, the first entry that matches and sets it wins.
func (r Rules) For(g *GroupState) Policy {
	p := Policy{MaxTimeLag: r.MaxTimeLag, Window: r.Window, Ignored: strings.HasPrefix(g.Name, consoleConsumers) && len(g.Members) == 0}
	for _, e := range r.Policies {
		i := slices.IndexFunc(e.match, func(m pattern.Pattern) bool { return m.Matches(g.Name) })
		if i < 0 {
			continue
		}
		for _, key := range e.keys {
			if !p.Sets(key.Key) {
				key.Match = e.match[i].String()
				p.Settings = append(p.Settings, key.Setting)
				key.apply(&p, g.ReadAt)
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
