package monitor

import (
	"slices"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
)

// toAskFor adds the required groups to the known ones, so that only their coordinators can say that they are missing.
func (k *tracker) toAskFor() collect.Known {
	known := k.known()
	required := slices.DeleteFunc(k.opts.rules().Required(), func(name string) bool { return !k.opts.picksGroup(name) })
	known.Groups = append(known.Groups, required...)
	return known
}

// addMissing gives a snapshot the required groups that do not exist. Nothing is stored of them.
func (k *tracker) addMissing(s *Snapshot, reading *lag.Reading) {
	since := map[string]time.Time{}
	for _, missing := range s.rules.Missing(reading) {
		at, known := k.missingSince[missing.Name]
		if !known {
			at = s.At.UTC().Truncate(time.Millisecond)
		}
		g := &Group{Group: missing, Since: &at}
		g.Rows, since[g.Name], s.byName[g.Name], s.Groups = nil, at, g, append(s.Groups, g)
	}
	if len(since) > 0 {
		slices.SortFunc(s.Groups, func(a, b *Group) int { return lag.WorstFirst(&a.Group, &b.Group) })
	}
	if s.Reachable {
		k.missingSince = since
	}
}

// Ignores reports whether a group is to raise no alert. It need not exist any more.
func (s *Snapshot) Ignores(group string) bool {
	if g := s.Group(group); g != nil {
		return g.Ignored
	}
	return s.rules.For(&lag.GroupState{Name: group, ReadAt: s.At}).Ignored
}
