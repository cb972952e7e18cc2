package collect

import (
	"context"
	"math"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

// readStartOffsets puts share groups' start offsets in the place of commits, and returns Kafka's lags by group.
func (r *round) readStartOffsets(ctx context.Context, shares []string, commits map[string]cluster.Result[[]cluster.Commit]) map[string]map[cluster.Partition]int64 {
	lags := make(map[string]map[cluster.Partition]int64, len(shares))
	for name, got := range r.cluster.StartOffsets(ctx, shares) {
		commits[name], lags[name] = cluster.Result[[]cluster.Commit]{Value: got.Value.Commits, Err: got.Err}, got.Value.Lags
	}
	return lags
}

// placeShareGroups works out what each has acknowledged beyond its start offsets, once the logs' ends are known.
func (r *round) placeShareGroups() {
	for _, g := range r.groups {
		if !g.Share() {
			continue
		}
		for i := range g.Positions {
			p := &g.Positions[i]
			if p.Committed == lag.NoCommit || p.Log.Err != nil {
				continue
			}
			p.Acknowledged = lag.NotTold
			if kafkaLag, told := g.lags[p.Log.Name()]; told {
				p.Acknowledged = int32(min(cluster.Acknowledged(p.Committed, kafkaLag, p.Log.HighWatermark), math.MaxInt32))
			}
		}
	}
}

// updateShare judges a share group's partition, whose start offset trails by the last acknowledgement. Only a
// lag of zero proves that nothing is left beyond it, and only if it was read after the goal was set.
func (g *goal) updateShare(now cluster.Result[cluster.Bounds], kafkaLag int64, told bool) {
	goalWasSet := g.seen
	if g.update(now, true); g.Done || now.Err != nil {
		return
	}
	switch start := *g.Committed; {
	case start > now.Value.HighWatermark:
	case !told:
		g.wait("the start offset is short of the target, and the broker does not tell the lag")
	case kafkaLag == 0 && goalWasSet:
		g.Done, g.Reason = true, nil
	default:
		g.wait("records are not acknowledged")
	}
}
