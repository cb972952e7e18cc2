package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *Cluster) describeShare(ctx context.Context, broker int32, names []string) ([]Result[Group], error) {
	resp, err := send[*kmsg.ShareGroupDescribeResponse](ctx, c, broker, &kmsg.ShareGroupDescribeRequest{GroupIDs: names})
	if err != nil {
		return nil, err
	}
	out := make([]Result[Group], len(resp.Groups))
	for i, g := range resp.Groups {
		group := Group{
			Name: g.GroupID, Type: TypeShare, State: g.GroupState, ProtocolType: TypeShare, Assignor: g.Assignor,
			Epoch: g.GroupEpoch, TargetEpoch: g.AssignmentEpoch,
		}
		for _, m := range g.Members {
			member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost, Topics: m.SubscribedTopicNames, Epoch: m.MemberEpoch}
			for _, t := range m.Assignment.TopicPartitions {
				member.Assigned = appendPartitions(member.Assigned, t.Topic, t.Partitions)
			}
			slices.SortFunc(member.Assigned, Partition.Compare)
			group.Members = append(group.Members, member)
		}
		// Several members may have one partition, and the same one should stand for them each time.
		slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
		out[i] = Result[Group]{Value: group, Err: kerr.ErrorForCode(g.ErrorCode)}
	}
	return out, nil
}

// Positions are a group's commits or, of a share group, the start offsets that stand in for them.
type Positions struct {
	Commits []Commit // in partition order
	Share   bool
	// Lags are Kafka's own figures for a share group, from Kafka 4.2. They leave out what has been
	// acknowledged beyond the start offset.
	Lags map[Partition]int64
}

// Acknowledged is how many offsets beyond its start offset a share group is done with, given Kafka's lag.
// Kafka stores a start offset that trails by the last acknowledgement, so even a group at rest has some.
func Acknowledged(start, lag, highWatermark int64) int64 { return max(highWatermark-start-lag, 0) }

// Positions is Commits for groups that may be share groups.
func (c *Cluster) Positions(ctx context.Context, groups []string) map[string]Result[Positions] {
	out := make(map[string]Result[Positions], len(groups))
	var bare, shares []string
	for name, r := range c.Commits(ctx, groups) {
		if out[name] = (Result[Positions]{Value: Positions{Commits: r.Value}, Err: r.Err}); r.Err == nil && len(r.Value) == 0 {
			bare = append(bare, name)
		}
	}
	for name, d := range c.DescribeGroups(ctx, bare) {
		if d.Err != nil && !errors.Is(d.Err, ErrGroupNotFound) {
			out[name] = Result[Positions]{Err: d.Err}
		} else if d.Value.Type == TypeShare {
			shares = append(shares, name)
		}
	}
	for name, r := range c.StartOffsets(ctx, shares) {
		out[name] = r
	}
	return out
}

// StartOffsets reads the positions of share groups. If any of a group's partitions fails, the group does.
func (c *Cluster) StartOffsets(ctx context.Context, groups []string) map[string]Result[Positions] {
	return scatter(ctx, c, groups, c.groupCoordinators, inBatches(c.askForStartOffsets))
}

func (c *Cluster) askForStartOffsets(ctx context.Context, broker int32, groups []string, out answers[string, Positions]) error {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, name := range groups {
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: name})
	}
	resp, err := send[*kmsg.DescribeShareGroupOffsetsResponse](ctx, c, broker, req)
	if err != nil {
		return err
	}
	for _, g := range resp.Groups {
		positions, err := startOffsetsFrom(g, resp.Version >= 1)
		out[g.GroupID] = Result[Positions]{Value: positions, Err: err}
	}
	return nil
}

func startOffsetsFrom(g kmsg.DescribeShareGroupOffsetsResponseGroup, withLags bool) (Positions, error) {
	if err := kerr.ErrorForCode(g.ErrorCode); err != nil {
		return Positions{}, err
	}
	out := Positions{Share: true, Lags: map[Partition]int64{}}
	for _, t := range g.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return Positions{}, err
			}
			if p.StartOffset < 0 {
				continue
			}
			partition := Partition{Topic: t.Topic, ID: p.Partition}
			// The leader epoch is left out, as it cannot be written back.
			out.Commits = append(out.Commits, Commit{Partition: partition, Offset: p.StartOffset, LeaderEpoch: -1})
			if withLags && p.Lag >= 0 {
				out.Lags[partition] = p.Lag
			}
		}
	}
	slices.SortFunc(out.Commits, func(a, b Commit) int { return a.Partition.Compare(b.Partition) })
	return out, nil
}

// SetStartOffsets moves a share group, which it creates if there is none, and returns each partition's error or
// nil. Kafka forgets the partitions' acknowledgements and delivery counts. The offset -1 leaves a partition with none.
func (w *GroupWriter) SetStartOffsets(ctx context.Context, starts []Commit) map[Partition]error {
	return w.inParts(starts, func(part []Commit, codes map[Partition]int16) error {
		req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: w.group}
		for _, c := range part {
			if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != c.Partition.Topic {
				req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: c.Partition.Topic})
			}
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: c.Partition.ID, StartOffset: c.Offset})
		}
		return write(ctx, w, req, func(resp *kmsg.AlterShareGroupOffsetsResponse) error {
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					codes[Partition{Topic: t.Topic, ID: p.Partition}] = p.ErrorCode
				}
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
	})
}

// DeleteStartOffsets removes all that a share group has on a topic. Kafka takes no single partitions.
func (w *GroupWriter) DeleteStartOffsets(ctx context.Context, topic string) error {
	req := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: w.group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: topic}}}
	return write(ctx, w, req, func(resp *kmsg.DeleteShareGroupOffsetsResponse) error {
		switch {
		case resp.ErrorCode != 0:
			return kerr.ErrorForCode(resp.ErrorCode)
		case len(resp.Topics) != 1:
			return errLeftOut
		}
		return kerr.ErrorForCode(resp.Topics[0].ErrorCode)
	})
}
