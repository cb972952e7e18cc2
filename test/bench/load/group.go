package load

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Group keeps one offset on every partition of its topics.
type Group struct {
	Name       string
	Topics     []string
	Partitions int

	member     string
	generation int32
}

// FindCoordinator makes a new broker set up its offsets topic, and fails until it has.
func (g *Group) FindCoordinator(l *Link) error {
	resp, err := Ask[*kmsg.FindCoordinatorResponse](l, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: g.Name})
	return errors.Join(err, kerr.ErrorForCode(resp.ErrorCode))
}

// Commit stores the offset, as the group's member if it has joined.
func (g *Group) Commit(l *Link, offset int64) error {
	return g.CommitEach(l, func(int) int64 { return offset })
}

// CommitEach is Commit with an offset for each partition's number.
func (g *Group) CommitEach(l *Link, offset func(partition int) int64) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group = 8, g.Name
	if g.member != "" {
		req.MemberID, req.Generation = g.member, g.generation
	}
	partitions := make([]kmsg.OffsetCommitRequestTopicPartition, g.Partitions)
	for p := range partitions {
		partitions[p] = kmsg.OffsetCommitRequestTopicPartition{Partition: int32(p), Offset: offset(p), LeaderEpoch: -1}
	}
	for _, topic := range g.Topics {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: partitions})
	}
	resp, err := Ask[*kmsg.OffsetCommitResponse](l, req)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return fmt.Errorf("commit for %s: %w", g.Name, err)
			}
		}
	}
	return err
}

// CheckCommits fails unless the broker has the offset for every partition.
func (g *Group) CheckCommits(l *Link, offset int64) error {
	resp, err := Ask[*kmsg.OffsetFetchResponse](l, &kmsg.OffsetFetchRequest{Version: 7, Group: g.Name})
	if err = errors.Join(err, kerr.ErrorForCode(resp.ErrorCode)); err != nil {
		return err
	}
	right := 0
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.Offset == offset {
				right++
			}
		}
	}
	if want := len(g.Topics) * g.Partitions; right != want {
		return fmt.Errorf("%s is at offset %d on %d of its %d partitions", g.Name, offset, right, want)
	}
	return nil
}

// Join becomes the only member of a classic group, with every partition. Its commits keep it alive.
func (g *Group) Join(l *Link) error {
	subscription, assignment := kmsg.ConsumerMemberMetadata{Topics: g.Topics}, kmsg.ConsumerMemberAssignment{}
	for _, topic := range g.Topics {
		owned := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
		for p := range int32(g.Partitions) {
			owned.Partitions = append(owned.Partitions, p)
		}
		assignment.Topics = append(assignment.Topics, owned)
	}
	millis := int32(patience.Milliseconds())
	join := &kmsg.JoinGroupRequest{
		Version: 6, Group: g.Name, SessionTimeoutMillis: millis, RebalanceTimeoutMillis: millis, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
	joined, err := Ask[*kmsg.JoinGroupResponse](l, join)
	if err == nil && joined.ErrorCode == kerr.MemberIDRequired.Code {
		join.MemberID = joined.MemberID
		joined, err = Ask[*kmsg.JoinGroupResponse](l, join)
	}
	if err = errors.Join(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return err
	}
	g.member, g.generation = joined.MemberID, joined.Generation
	synced, err := Ask[*kmsg.SyncGroupResponse](l, &kmsg.SyncGroupRequest{
		Version: 4, Group: g.Name, MemberID: g.member, Generation: g.generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: g.member, MemberAssignment: assignment.AppendTo(nil)}},
	})
	return errors.Join(err, kerr.ErrorForCode(synced.ErrorCode))
}
