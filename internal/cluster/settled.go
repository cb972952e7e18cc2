package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Settled is a group's commits, told apart from those that an open transaction
// may yet replace.
type Settled struct {
	Commits map[Partition]Commit
	Pending map[Partition]bool
}

// SettledCommits reads all of each group's commits. Kafka reveals that a first
// commit is pending only when asked about its partition, hence the partitions.
func (c *Cluster) SettledCommits(ctx context.Context, groups map[string][]Partition) map[string]Result[Settled] {
	ask := func(ctx context.Context, broker int32, names []string, out answers[string, Settled]) error {
		got, all, unseen := answers[string, Settled]{}, map[string][]Partition{}, map[string][]Partition{}
		for _, name := range names {
			all[name] = nil
		}
		if err := c.askSettled(ctx, broker, all, got); err != nil {
			return err
		}
		for name, r := range got {
			rest := slices.DeleteFunc(slices.Clone(groups[name]), func(p Partition) bool { _, ok := r.Value.Commits[p]; return ok })
			if r.Err == nil && len(rest) > 0 {
				unseen[name] = rest
			}
		}
		if err := c.askSettled(ctx, broker, unseen, got); err != nil {
			return err
		}
		maps.Copy(out, got)
		return nil
	}
	out := scatter(ctx, c, slices.Collect(maps.Keys(groups)), c.groupCoordinators, inBatches(ask))
	for name, r := range out {
		maps.DeleteFunc(r.Value.Commits, func(p Partition, _ Commit) bool { return r.Value.Pending[p] })
		if errors.Is(r.Err, ErrGroupNotFound) || errors.Is(r.Err, kerr.GroupIDNotFound) {
			out[name] = Result[Settled]{}
		}
	}
	return out
}

// askSettled asks about each group's partitions, or with none about all that have commits.
func (c *Cluster) askSettled(ctx context.Context, broker int32, groups map[string][]Partition, into answers[string, Settled]) error {
	if len(groups) == 0 {
		return nil
	}
	fetched, err := c.fetchOffsets(ctx, broker, slices.Collect(maps.Keys(groups)), groups, true)
	if err == nil && len(fetched) != len(groups) {
		err = errLeftOut
	}
	for _, g := range fetched {
		s := into[g.Group].Value
		if s.Commits == nil {
			s = Settled{Commits: map[Partition]Commit{}, Pending: map[Partition]bool{}}
		}
		commits, err := commitsFrom(withoutPending(g, s.Pending))
		for _, commit := range commits {
			s.Commits[commit.Partition] = commit
		}
		into[g.Group] = Result[Settled]{Value: s, Err: err}
	}
	return err
}

func withoutPending(g kmsg.OffsetFetchResponseGroup, pending map[Partition]bool) kmsg.OffsetFetchResponseGroup {
	for i, t := range g.Topics {
		g.Topics[i].Partitions = slices.DeleteFunc(t.Partitions, func(p kmsg.OffsetFetchResponseGroupTopicPartition) bool {
			if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
				pending[Partition{Topic: t.Topic, ID: p.Partition}] = true
				return true
			}
			return false
		})
	}
	return g
}
