package collect

import (
	"context"
	"time"

	"example.com/tidemark/internal/cluster"
)

const (
	deleteRetention  = "delete.retention.ms"
	minCompactionLag = "min.compaction.lag.ms"
	remoteStorage    = "remote.storage.enable"
)

// tombstoneRetention is the least time for which a topic keeps a delete, or 0. The cleaner
// leaves a record alone for the compaction lag, and only then starts to count.
func tombstoneRetention(topic cluster.Config) time.Duration {
	keep, known := topic.Int(deleteRetention)
	if !known || !topic.Compacts() {
		return 0
	}
	spared, _ := topic.Int(minCompactionLag)
	return max(period(max(keep+spared, keep, spared, 1), time.Millisecond), 0)
}

// localStarts says where the part of each log begins that its size is of. On a tiered topic that
// is only what the broker's own disk holds. A log is left out if that cannot be told.
func (r *round) localStarts(ctx context.Context, partitions []cluster.Partition) map[cluster.Partition]int64 {
	starts := make(map[cluster.Partition]int64, len(partitions))
	var tiered []cluster.Partition
	for _, p := range partitions {
		if r.topics[p.Topic].tiered {
			tiered = append(tiered, p)
		} else {
			starts[p] = r.current[p].Start
		}
	}
	for p, start := range r.cluster.LocalStarts(ctx, tiered) {
		if start.Err != nil {
			r.notes.add("no forecast of loss by size is possible for", "partition", p.String(), start.Err)
		} else {
			starts[p] = max(start.Value, r.current[p].Start)
		}
	}
	return starts
}
