package monitor

import (
	"slices"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/timeline"
)

// certainOfShareGroup keeps the findings that hold for a share group. Its start offset trails and moves in
// leaps, and nothing tells a reset from a consumer that came and went, so no skip is ever inferred.
func certainOfShareGroup(f timeline.Findings, positions []lag.Position) timeline.Findings {
	certain := timeline.Findings{Mover: min(f.Mover, timeline.Unclear)}
	for _, r := range f.Lost {
		i, found := slices.BinarySearchFunc(positions, r.Name(), func(p lag.Position, name cluster.Partition) int { return p.Log.Name().Compare(name) })
		if found && positions[i].Acknowledged != lag.NotTold && positions[i].Reached() < r.To {
			certain.Lost = append(certain.Lost, timeline.NewRange(r.Name(), max(r.From, positions[i].Reached()), r.To))
		}
	}
	return certain
}

// withoutShareGroups keeps start offsets out of the recorded commits, from where a
// reset to the past would bring them back as a consumer group's.
func withoutShareGroups(groups []lag.GroupState) []lag.GroupState {
	share := func(g lag.GroupState) bool { return g.Share() }
	if !slices.ContainsFunc(groups, share) {
		return groups
	}
	return slices.DeleteFunc(slices.Clone(groups), share)
}
