package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commit is a group's stored position on one partition.
type Commit struct {
	Partition   Partition
	Offset      int64 // the next to read
	LeaderEpoch int32 // -1 if it has none
	Metadata    string
}

// Commits reads all of each group's commits, in partition order. A missing
// group has none. Commits in an open transaction do not show yet. If any of a
// group's partitions fails, the group does, so that it never looks uncommitted.
func (c *Cluster) Commits(ctx context.Context, groups []string) map[string]Result[[]Commit] {
	out := scatter(ctx, c, groups, c.groupCoordinators, inBatches(c.askForCommits))
	for group, r := range out {
		if errors.Is(r.Err, ErrGroupNotFound) || errors.Is(r.Err, kerr.GroupIDNotFound) {
			out[group] = Result[[]Commit]{}
		}
	}
	return out
}

func (c *Cluster) askForCommits(ctx context.Context, broker int32, groups []string, out answers[string, []Commit]) error {
	fetched, err := c.fetchOffsets(ctx, broker, groups, nil, false)
	for _, g := range fetched {
		commits, err := commitsFrom(g)
		out[g.Group] = Result[[]Commit]{Value: commits, Err: err}
	}
	return err
}

// fetchOffsets asks for all of each group's commits, or only for those on the partitions given for it.
func (c *Cluster) fetchOffsets(ctx context.Context, broker int32, groups []string, only map[string][]Partition, stable bool) ([]kmsg.OffsetFetchResponseGroup, error) {
	fetch := func(groups ...string) (*kmsg.OffsetFetchResponse, error) {
		req := &kmsg.OffsetFetchRequest{Group: groups[0], Groups: make([]kmsg.OffsetFetchRequestGroup, len(groups)), RequireStable: stable}
		for i, group := range groups {
			req.Groups[i].Default()
			req.Groups[i].Group = group
			for name, ids := range byTopic(only[group]) {
				req.Groups[i].Topics = append(req.Groups[i].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: name, Partitions: ids})
			}
		}
		for _, t := range req.Groups[0].Topics {
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions})
		}
		return send[*kmsg.OffsetFetchResponse](ctx, c, broker, upTo{req, 9})
	}
	resp, err := fetch(groups...)
	switch {
	case err != nil:
		return nil, err
	case resp.Version >= 8:
		return resp.Groups, nil
	}
	rest, err := oneByOne(groups[1:], func(group string) (kmsg.OffsetFetchResponseGroup, error) {
		r, err := fetch(group)
		if err != nil {
			return kmsg.OffsetFetchResponseGroup{}, err
		}
		return asBatched(group, r), nil
	})
	return append(rest, asBatched(groups[0], resp)), err
}

func asBatched(group string, resp *kmsg.OffsetFetchResponse) kmsg.OffsetFetchResponseGroup {
	g := kmsg.OffsetFetchResponseGroup{Group: group, ErrorCode: resp.ErrorCode}
	for _, t := range resp.Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
		}
		g.Topics = append(g.Topics, topic)
	}
	return g
}

func commitsFrom(g kmsg.OffsetFetchResponseGroup) ([]Commit, error) {
	if err := kerr.ErrorForCode(g.ErrorCode); err != nil {
		return nil, err
	}
	count := 0
	for _, t := range g.Topics {
		count += len(t.Partitions)
	}
	commits := slices.Grow([]Commit(nil), count)
	// Kafka answers in no order. Sorting plain numbers is much quicker than sorting commits.
	slices.SortFunc(g.Topics, func(a, b kmsg.OffsetFetchResponseGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	order, repeated := make([]int64, 0, 128), false
	for i, t := range g.Topics {
		order, repeated = order[:0], repeated || i > 0 && t.Topic == g.Topics[i-1].Topic
		for at := range t.Partitions {
			order = append(order, int64(t.Partitions[at].Partition)<<32|int64(at))
		}
		slices.Sort(order)
		for _, at := range order {
			p := &t.Partitions[int32(at)]
			if p.ErrorCode != 0 {
				return nil, kerr.ErrorForCode(p.ErrorCode)
			}
			if p.Offset >= 0 {
				commits = append(commits, Commit{
					Partition: Partition{Topic: t.Topic, ID: p.Partition},
					Offset:    p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: deref(p.Metadata),
				})
			}
		}
	}
	if repeated {
		slices.SortFunc(commits, func(a, b Commit) int { return a.Partition.Compare(b.Partition) })
	}
	return commits, nil
}
