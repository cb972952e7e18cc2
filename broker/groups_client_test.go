package broker_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/tidemark/broker/brokertest"
)

// groupClient sends the requests of one group, which reads partition 0 of "orders".
type groupClient struct {
	*kgo.Client
	t       *testing.T
	group   string
	topicID [16]byte
	pinned  kmsg.Key
	used    bool // a request of the pinned API has had its answer

	memberID   string
	generation int32 // or member epoch
}

func startGroupBroker(t *testing.T, options ...brokertest.Option) *brokertest.Broker {
	t.Parallel()
	return brokertest.Start(t, append(options, brokertest.WithTopic("orders", 2))...)
}

// newGroupClient uses the newest version of every API.
func newGroupClient(t *testing.T, b *brokertest.Broker, group string, options ...kgo.Opt) *groupClient {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()), kgo.ClientID("reader"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	c := &groupClient{Client: client, t: t, group: group, generation: -1}
	metadata := c.ask(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("orders")}}})
	c.topicID = metadata.(*kmsg.MetadataResponse).Topics[0].TopicID
	return c
}

func newPinnedGroupClient(t *testing.T, b *brokertest.Broker, key kmsg.Key, version int16) *groupClient {
	newest, oldest := kversion.Tip(), &kversion.Versions{}
	newest.SetMaxKeyVersion(key.Int16(), version)
	oldest.SetMaxKeyVersion(key.Int16(), version)
	c := newGroupClient(t, b, fmt.Sprint(key.Name(), version), kgo.MaxVersions(newest), kgo.MinVersions(oldest))
	c.pinned = key
	return c
}

// ask goes straight to the broker, so that the client rewrites and retries nothing.
func (c *groupClient) ask(req kmsg.Request) kmsg.Response {
	c.t.Helper()
	resp, err := c.SeedBrokers()[0].RetriableRequest(c.t.Context(), req)
	if err != nil {
		c.t.Fatalf("%s: %v", kmsg.NameForKey(req.Key()), err)
	}
	c.used = c.used || req.Key() == c.pinned.Int16()
	return resp
}

func (c *groupClient) want(what string, got, want any) {
	c.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func (c *groupClient) wantOK(what string, code int16) {
	c.t.Helper()
	if code != 0 {
		c.t.Fatalf("%s: %v", what, kerr.ErrorForCode(code))
	}
}

func (c *groupClient) joinClassic() {
	c.t.Helper()
	subscription := (&kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}).AppendTo(nil)
	req := &kmsg.JoinGroupRequest{
		Group: c.group, SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription}},
	}
	joined := c.ask(req).(*kmsg.JoinGroupResponse)
	if joined.Version >= 4 {
		c.want("first join", joined.ErrorCode, kerr.MemberIDRequired.Code)
		req.MemberID = joined.MemberID
		joined = c.ask(req).(*kmsg.JoinGroupResponse)
	}
	c.wantOK("join", joined.ErrorCode)
	c.want("generation", []any{*joined.Protocol, joined.LeaderID, joined.Members[0].ProtocolMetadata}, []any{"range", joined.MemberID, subscription})
	c.memberID, c.generation = joined.MemberID, joined.Generation

	synced := c.ask(&kmsg.SyncGroupRequest{
		Group: c.group, MemberID: c.memberID, Generation: c.generation, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: c.memberID, MemberAssignment: []byte("share")}},
	}).(*kmsg.SyncGroupResponse)
	c.wantOK("sync", synced.ErrorCode)
	c.want("assignment", string(synced.MemberAssignment), "share")
}

func (c *groupClient) heartbeatClassic() int16 {
	return c.ask(&kmsg.HeartbeatRequest{Group: c.group, MemberID: c.memberID, Generation: c.generation}).(*kmsg.HeartbeatResponse).ErrorCode
}

// leave works for either protocol.
func (c *groupClient) leave() {
	c.t.Helper()
	left := c.ask(&kmsg.LeaveGroupRequest{
		Group: c.group, MemberID: c.memberID, Members: []kmsg.LeaveGroupRequestMember{{MemberID: c.memberID}},
	}).(*kmsg.LeaveGroupResponse)
	c.wantOK("leave", left.ErrorCode)
	for _, m := range left.Members {
		c.wantOK("leave", m.ErrorCode)
	}
	c.memberID, c.generation = "", -1
}

// heartbeatConsumer joins if need be, and returns the partitions that it is given.
func (c *groupClient) heartbeatConsumer() (partitions []int32) {
	c.t.Helper()
	resp := c.ask(&kmsg.ConsumerGroupHeartbeatRequest{
		Group: c.group, MemberID: "member", MemberEpoch: max(c.generation, 0), RebalanceTimeoutMillis: 600_000,
		SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).(*kmsg.ConsumerGroupHeartbeatResponse)
	c.wantOK("heartbeat", resp.ErrorCode)
	c.memberID, c.generation = *resp.MemberID, resp.MemberEpoch
	for _, t := range resp.Assignment.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return partitions
}

func (c *groupClient) commit(offset int64) {
	c.t.Helper()
	resp := c.ask(&kmsg.OffsetCommitRequest{
		Group: c.group, MemberID: c.memberID, Generation: c.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders", TopicID: c.topicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Offset: offset, Metadata: new("note")},
		}}},
	}).(*kmsg.OffsetCommitResponse)
	c.wantOK("commit", resp.Topics[0].Partitions[0].ErrorCode)
}

// wantOffset takes -1 for no commit, which is no error.
func (c *groupClient) wantOffset(offset int64) {
	c.t.Helper()
	resp := c.ask(&kmsg.OffsetFetchRequest{
		Group: c.group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: c.group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{
			{Topic: "orders", TopicID: c.topicID, Partitions: []int32{0}},
		}}},
	}).(*kmsg.OffsetFetchResponse)
	var got kmsg.OffsetFetchResponseTopicPartition
	if resp.Version < 8 {
		c.wantOK("fetch", resp.ErrorCode)
		got = resp.Topics[0].Partitions[0]
	} else {
		c.wantOK("fetch", resp.Groups[0].ErrorCode)
		got = kmsg.OffsetFetchResponseTopicPartition(resp.Groups[0].Topics[0].Partitions[0])
	}
	c.wantOK("fetch", got.ErrorCode)
	c.want("offset", got.Offset, offset)
	c.want("has its metadata", *got.Metadata == "note", offset >= 0)
}

func (c *groupClient) describeClassic() kmsg.DescribeGroupsResponseGroup {
	return c.ask(&kmsg.DescribeGroupsRequest{Groups: []string{c.group}}).(*kmsg.DescribeGroupsResponse).Groups[0]
}

func (c *groupClient) listed() bool {
	for _, g := range c.ask(&kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse).Groups {
		if g.Group == c.group {
			return true
		}
	}
	return false
}
