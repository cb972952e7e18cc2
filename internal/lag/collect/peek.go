package collect

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster"
)

// Next is what a group would read next from a partition.
type Next struct {
	cluster.Bounds
	Committed *int64
	Record    *kgo.Record // nil if there is nothing to read
	// Share is set for a share group, and Acknowledged counts the offsets beyond its start offset that it is done with.
	Share        bool
	Acknowledged int64
}

// Peek finds the first record that a read_committed consumer would receive from
// the group's commit, or from the log's start if that is later or there is none.
func Peek(ctx context.Context, c *cluster.Cluster, group string, p cluster.Partition) (Next, error) {
	commits := c.Positions(ctx, []string{group})[group]
	if commits.Err == nil && len(commits.Value.Commits) == 0 {
		commits.Err = c.DescribeGroups(ctx, []string{group})[group].Err
	}
	if commits.Err != nil {
		return Next{}, fmt.Errorf("cannot read group %q: %w", group, commits.Err)
	}
	bounds := c.Bounds(ctx, []cluster.Partition{p})[p]
	if bounds.Err != nil {
		return Next{}, fmt.Errorf("cannot read partition %s: %w", p, bounds.Err)
	}
	next, from := Next{Bounds: bounds.Value, Share: commits.Value.Share}, cluster.Position{Partition: p, Offset: bounds.Value.Start}
	for _, commit := range commits.Value.Commits {
		if commit.Partition == p {
			next.Committed, from.Offset = &commit.Offset, max(from.Offset, commit.Offset)
			if kafkaLag, told := commits.Value.Lags[p]; told {
				next.Acknowledged = cluster.Acknowledged(commit.Offset, kafkaLag, next.HighWatermark)
				from.Offset = max(from.Offset, commit.Offset+next.Acknowledged)
			}
		}
	}
	found := c.Scan(ctx, cluster.Scan{
		From: []cluster.Position{from}, Until: map[cluster.Partition]int64{p: next.LastStable},
		Budget: cluster.NoBudget, KeepRecords: true,
	})[from]
	if found.Err != nil {
		return Next{}, fmt.Errorf("cannot read the records of partition %s: %w", p, found.Err)
	}
	next.Record = found.Record
	return next, nil
}
