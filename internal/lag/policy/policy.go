// Package policy checks the entries under groups in tidemark.yaml, and turns them into the judge's policies.
package policy

import (
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/lag"
)

// offsetResets has librdkafka's words too.
var offsetResets = map[string]lag.OffsetReset{
	"earliest": lag.ResetEarliest, "smallest": lag.ResetEarliest, "beginning": lag.ResetEarliest,
	"latest": lag.ResetLatest, "largest": lag.ResetLatest, "end": lag.ResetLatest,
	"none": lag.ResetNone, "error": lag.ResetNone,
}

// Read checks all of a file's entries, and keeps those for the named cluster. The file may be nil.
func Read(file *config.File, cluster string) (lag.Policies, error) {
	if file == nil {
		return nil, nil
	}
	var policies lag.Policies
	for i, g := range file.Groups {
		entry, err := readEntry(g, file.At("groups", i))
		if err != nil {
			return nil, err
		}
		if err := file.At("groups", i, "clusters").CheckClusterNames(g.Clusters); err != nil {
			return nil, err
		}
		if g.Clusters == nil || slices.Contains(g.Clusters, cluster) {
			policies = append(policies, entry)
		}
	}
	return policies, nil
}

func readEntry(g config.Group, at config.Place) (lag.PolicyEntry, error) {
	e := lag.PolicyEntry{Match: g.Match, Requires: g.Required != nil && bool(*g.Required)}
	add := func(key, value string, apply func(*lag.Policy, time.Time)) {
		e.Keys = append(e.Keys, lag.PolicyKey{Setting: lag.Setting{Key: key, Value: value, Line: at.At(key).Line()}, Apply: apply})
	}
	if g.MaxTimeLag != nil {
		add("max_time_lag", at.At("max_time_lag").Text(), func(p *lag.Policy, _ time.Time) { p.MaxTimeLag = time.Duration(*g.MaxTimeLag) })
	}
	if g.Window != nil {
		add("window", at.At("window").Text(), func(p *lag.Policy, _ time.Time) { p.Window = time.Duration(*g.Window) })
	}
	if g.Required != nil {
		add("required", at.At("required").Text(), func(p *lag.Policy, _ time.Time) { p.Required = bool(*g.Required) })
	}
	if g.AutoOffsetReset != "" {
		reset, known := offsetResets[strings.ToLower(g.AutoOffsetReset)]
		if !known {
			return e, at.At("auto_offset_reset").Errorf("%s is not one of earliest, latest, none", config.Quote(g.AutoOffsetReset))
		}
		add("auto_offset_reset", string(reset), func(p *lag.Policy, _ time.Time) { p.AutoOffsetReset = reset })
	}
	if g.Ignore != nil {
		add("ignore", at.At("ignore").Text(), func(p *lag.Policy, _ time.Time) { p.Ignored = bool(*g.Ignore) })
	}
	if g.IgnoreUntil != nil {
		add("ignore_until", g.IgnoreUntil.At.Format(time.RFC3339), func(p *lag.Policy, now time.Time) {
			if now.Before(g.IgnoreUntil.At) {
				p.IgnoredUntil = g.IgnoreUntil.At
			}
		})
	}
	switch {
	case len(g.Match) == 0:
		return e, at.Errorf(`an entry needs match, with the names or patterns of its groups; "*" matches all`)
	case len(e.Keys) == 0:
		return e, at.Errorf("this entry sets nothing")
	case g.Ignore != nil && g.IgnoreUntil != nil:
		return e, at.At("ignore_until").Errorf("give only one of ignore and ignore_until")
	}
	slices.SortStableFunc(e.Keys, func(a, b lag.PolicyKey) int { return a.Line - b.Line })
	return e, nil
}
