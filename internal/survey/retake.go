package survey

import (
	"context"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

// Retake surveys the named groups again and replaces them in the snapshot. It
// returns their history: where they stood before. A group that can be read less
// well than before keeps its first reading, and has no history.
func Retake(ctx context.Context, c *cluster.Cluster, req Request, snapshot *lag.Snapshot) lag.History {
	again, _ := Take(ctx, c, req) // it fails only to list groups, and these are named
	newer := map[string]*lag.GroupState{}
	for i := range again.Groups {
		newer[again.Groups[i].Name] = &again.Groups[i]
	}
	var before lag.Snapshot
	for i, old := range snapshot.Groups {
		if g := newer[old.Name]; g != nil && g.CommitsErr == nil && blindSpots(g) <= blindSpots(&old) {
			before.Groups = append(before.Groups, old)
			snapshot.Groups[i] = *g
		}
	}
	if missed := len(req.Groups) - len(before.Groups); missed > 0 {
		snapshot.Notes = append(snapshot.Notes, text.Plural(missed, "late group")+" could not be read again after the window")
	}
	return before.History()
}

func blindSpots(g *lag.GroupState) int {
	n := 0
	if g.MembersErr != nil {
		n++
	}
	for _, p := range g.Positions {
		if b := p.Backlog; p.Log.Err != nil || (b != nil && (b.Err != nil || (b.Count > 0 && b.Oldest.IsZero()))) {
			n++
		}
	}
	return n
}
