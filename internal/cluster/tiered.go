package cluster

import (
	"context"
	"errors"
)

// earliestLocal asks ListOffsets, from version 8, for the first offset on the broker's own disk.
const earliestLocal = -4

var errNoLocalStart = errors.New("the broker does not tell how much of the tiered log is on its own disk")

// LocalStarts reads the first offset that each partition's leader holds on its own disk.
func (c *Cluster) LocalStarts(ctx context.Context, partitions []Partition) map[Partition]Result[int64] {
	return scatter(ctx, c, partitions, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, int64]) error {
		marks, err := c.listOffsets(ctx, broker, batch, offsetQuery{time: earliestLocal, isolation: readUncommitted})
		for p, r := range marks {
			// A broker that takes the query for a time answers with a record's.
			if r.Err == nil && (r.Value.Offset < 0 || !r.Value.Time.IsZero()) {
				r.Err = errNoLocalStart
			}
			out[p] = Result[int64]{Value: r.Value.Offset, Err: r.Err}
		}
		return err
	})
}
