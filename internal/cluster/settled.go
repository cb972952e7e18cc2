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

// SettledCommits reads all of a group's commits. Kafka reveals that a first
// commit is pending only when asked about its partition, hence also.
func (c *Cluster) SettledCommits(ctx context.Context, group string, also []Partition) (Settled, error) {
	r := scatter(ctx, c, []string{group}, c.groupCoordinators, func(ctx context.Context, broker int32, _ []string, out answers[string, Settled]) error {
		s := Settled{Commits: map[Partition]Commit{}, Pending: map[Partition]bool{}}
		err := c.askSettled(ctx, broker, group, nil, s)
		unseen := slices.DeleteFunc(slices.Clone(also), func(p Partition) bool { _, ok := s.Commits[p]; return ok })
		if err == nil && len(unseen) > 0 {
			err = c.askSettled(ctx, broker, group, unseen, s)
		}
		maps.DeleteFunc(s.Commits, func(p Partition, _ Commit) bool { return s.Pending[p] })
		out[group] = Result[Settled]{Value: s, Err: err}
		return nil
	})[group]
	if errors.Is(r.Err, ErrGroupNotFound) || errors.Is(r.Err, kerr.GroupIDNotFound) {
		return Settled{}, nil
	}
	return r.Value, r.Err
}

// askSettled asks about the partitions, or with none about all that have commits.
func (c *Cluster) askSettled(ctx context.Context, broker int32, group string, partitions []Partition, into Settled) error {
	batched := kmsg.NewOffsetFetchRequestGroup()
	batched.Group = group
	req := &kmsg.OffsetFetchRequest{Group: group, RequireStable: true}
	for name, ids := range byTopic(partitions) {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: ids})
		batched.Topics = append(batched.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, Partitions: ids})
	}
	req.Groups = append(req.Groups, batched)
	resp, err := send[*kmsg.OffsetFetchResponse](ctx, c, broker, upTo{req, 9})
	if err != nil {
		return err
	}
	if resp.Version < 8 {
		resp.Groups = append(resp.Groups, asBatched(group, resp))
	}
	if len(resp.Groups) != 1 {
		return errLeftOut
	}
	commits, err := commitsFrom(withoutPending(resp.Groups[0], into.Pending))
	for _, commit := range commits {
		into.Commits[commit.Partition] = commit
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
