package cluster

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
)

// HighWatermarks reads where each log ends, with a third of the requests that
// Bounds takes.
func (c *Cluster) HighWatermarks(ctx context.Context, partitions []Partition) map[Partition]Result[int64] {
	return scatter(ctx, c, partitions, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, int64]) error {
		marks, err := c.listOffsets(ctx, broker, batch, offsetQuery{latest, readUncommitted})
		for p, r := range marks {
			if r.Err == nil && r.Value.Offset < 0 {
				r.Err = kerr.OffsetNotAvailable
			}
			out[p] = Result[int64]{Value: r.Value.Offset, Err: r.Err}
		}
		return err
	})
}
