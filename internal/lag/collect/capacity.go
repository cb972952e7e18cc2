package collect

import (
	"context"

	"example.com/tidemark/internal/cluster"
)

// readCapacity turns retention.bytes into offsets, at each log's mean record size.
func (r *round) readCapacity(ctx context.Context) {
	var limited []cluster.Partition
	for p, m := range r.logs {
		if len(m.starts) > 0 && r.sizeLimits[p.Topic] > 0 {
			limited = append(limited, p)
		}
	}
	starts := r.localStarts(ctx, limited)
	for p, size := range r.cluster.LogSizes(ctx, limited) {
		if log := r.current[p]; size.Err != nil {
			r.notes.add("no forecast of loss by size is possible for", "partition", p.String(), size.Err)
		} else if start, known := starts[p]; known && size.Value > 0 && start < log.HighWatermark {
			log.Capacity = float64(r.sizeLimits[p.Topic]) / float64(size.Value) * float64(log.HighWatermark-start)
		}
	}
}
