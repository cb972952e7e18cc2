package cluster

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errNoSize is final, unlike errLeftOut: old brokers refuse by leaving all out.
var errNoSize = errors.New("the broker does not tell the size of its log")

// LogSizes reads the bytes that each partition takes on its leader's disk.
func (c *Cluster) LogSizes(ctx context.Context, partitions []Partition) map[Partition]Result[int64] {
	return scatter(ctx, c, partitions, c.leaders, func(ctx context.Context, broker int32, batch []Partition, out answers[Partition, int64]) error {
		req := kmsg.NewPtrDescribeLogDirsRequest()
		for name, ids := range byTopic(batch) {
			req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: name, Partitions: ids})
		}
		resp, err := send[*kmsg.DescribeLogDirsResponse](ctx, c, broker, req)
		if err != nil {
			return err
		}
		for _, dir := range resp.Dirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					if !p.IsFuture {
						out[Partition{Topic: t.Topic, ID: p.Partition}] = Result[int64]{Value: p.Size}
					}
				}
			}
		}
		return cmp.Or(kerr.ErrorForCode(resp.ErrorCode), errNoSize)
	})
}
