package broker_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
)

func TestGroupsAtEveryAdvertisedVersion(t *testing.T) {
	b := startGroupBroker(t)
	keys := []kmsg.Key{
		kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
		kmsg.ListGroups, kmsg.DescribeGroups, kmsg.DeleteGroups, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe, kmsg.TxnOffsetCommit,
	}
	request := &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
	advertised := newGroupClient(t, b, "").ask(request).(*kmsg.ApiVersionsResponse).ApiKeys
	for _, key := range keys {
		i := slices.IndexFunc(advertised, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
		if i < 0 {
			t.Fatalf("%s is not advertised", key.Name())
		}
		for version := advertised[i].MinVersion; version <= advertised[i].MaxVersion; version++ {
			t.Run(fmt.Sprint(key.Name(), "/v", version), func(t *testing.T) {
				c := newPinnedGroupClient(t, b, key, version)
				c.wantOffset(-1)
				c.liveAsClassic()
				c.liveAsConsumer()
				c.commitInTransaction(43)
				c.wantOffset(43)
				c.deleteEverything()
				c.want("the API was used", c.used, true)
			})
		}
	}
}

func (c *groupClient) liveAsClassic() {
	c.joinClassic()
	c.wantOK("heartbeat", c.heartbeatClassic())
	c.commit(42)
	c.wantOffset(42)
	g := c.describeClassic()
	m := g.Members[0]
	c.want("description", []string{g.State, g.Protocol, m.MemberID, m.ClientID, m.ClientHost, string(m.MemberAssignment)},
		[]string{"Stable", "range", c.memberID, "reader", "/127.0.0.1", "share"})
	c.want("listed", c.listed(), true)
	c.leave()
	c.want("state", c.describeClassic().State, "Empty")
}

func (c *groupClient) liveAsConsumer() {
	c.want("partitions", c.heartbeatConsumer(), []int32{0, 1})
	g := c.ask(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{c.group}}).(*kmsg.ConsumerGroupDescribeResponse).Groups[0]
	held := g.Members[0].Assignment.TopicPartitions[0]
	c.want("description", []any{g.State, g.AssignorName, held.Topic, held.Partitions}, []any{"Stable", "uniform", "orders", []int32{0, 1}})
	c.want("state to the classic call", c.describeClassic().State, "Dead")
	c.wantOffset(42)
	c.leave()
}

// beginCommit leaves a commit in an open transaction, and returns what commits that.
func (c *groupClient) beginCommit(offset int64) (end func()) {
	p := c.ask(&kmsg.InitProducerIDRequest{
		TransactionalID: &c.group, TransactionTimeoutMillis: 600_000, ProducerID: -1, ProducerEpoch: -1,
	}).(*kmsg.InitProducerIDResponse)
	c.wantOK("init", p.ErrorCode)
	c.wantOK("add offsets", c.ask(&kmsg.AddOffsetsToTxnRequest{
		TransactionalID: c.group, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: c.group,
	}).(*kmsg.AddOffsetsToTxnResponse).ErrorCode)
	c.wantOK("commit", c.ask(&kmsg.TxnOffsetCommitRequest{
		TransactionalID: c.group, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Group: c.group, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", TopicID: c.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Offset: offset, Metadata: new("note")},
		}}},
	}).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
	return func() {
		c.wantOK("end", c.ask(&kmsg.EndTxnRequest{
			TransactionalID: c.group, ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, Commit: true,
		}).(*kmsg.EndTxnResponse).ErrorCode)
	}
}

func (c *groupClient) commitInTransaction(offset int64) { c.beginCommit(offset)() }

func (c *groupClient) deleteEverything() {
	c.wantOK("delete offsets", c.ask(&kmsg.OffsetDeleteRequest{
		Group: c.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "orders", Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
	}).(*kmsg.OffsetDeleteResponse).Topics[0].Partitions[0].ErrorCode)
	c.wantOffset(-1)
	c.wantOK("delete", c.ask(&kmsg.DeleteGroupsRequest{Groups: []string{c.group}}).(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode)
	c.want("listed", c.listed(), false)
}

func TestGroupsGoOnAfterARestart(t *testing.T) {
	b := startGroupBroker(t, brokertest.WithSetting("group.consumer.session.timeout.ms", "600000"))
	classic, consumer, transactional := newGroupClient(t, b, "classic"), newGroupClient(t, b, "consumer"), newGroupClient(t, b, "txn")
	classic.joinClassic()
	classic.commit(1)
	consumer.heartbeatConsumer()
	consumer.commit(2)
	transactional.commit(3)
	end := transactional.beginCommit(4)
	epoch := consumer.generation

	b.Restart()
	classic.wantOK("heartbeat", classic.heartbeatClassic())
	classic.wantOffset(1)
	consumer.want("partitions", consumer.heartbeatConsumer(), []int32{0, 1})
	consumer.want("epoch", consumer.generation, epoch)
	consumer.wantOffset(2)
	transactional.wantOffset(3)
	end()
	transactional.wantOffset(4)
}

func TestGroupOffsetsExpireByKafkasRules(t *testing.T) {
	const day = 24 * time.Hour
	b := startGroupBroker(t)
	standalone, classic, consumer := newGroupClient(t, b, "standalone"), newGroupClient(t, b, "classic"), newGroupClient(t, b, "consumer")
	standalone.commit(1)
	classic.joinClassic()
	classic.commit(2)
	consumer.heartbeatConsumer()
	consumer.commit(3)

	b.Advance(6 * day) // both members time out only now
	classic.want("heartbeat", classic.heartbeatClassic(), kerr.UnknownMemberID.Code)
	standalone.wantOffset(1)
	consumer.wantOffset(3)

	b.Restart()
	b.Advance(day)
	standalone.wantOffset(-1)
	consumer.wantOffset(-1)
	classic.wantOffset(2)

	b.Advance(6 * day)
	b.Restart()
	for _, c := range []*groupClient{standalone, classic, consumer} {
		c.wantOffset(-1)
		c.want("listed", c.listed(), false)
	}
}

func TestGroupOffsetsSurviveCompactionButNotTheirTopic(t *testing.T) {
	b := startGroupBroker(t, brokertest.WithSetting("offsets.retention.minutes", "1000000"))
	c := newGroupClient(t, b, "g")
	for offset := range int64(20) {
		c.commit(offset)
	}
	c.beginCommit(99) // it will time out, and must not hide the commit before it
	for range 3 {
		b.Advance(8 * 24 * time.Hour)
	}
	b.Restart()
	c.wantOffset(19)

	admin := kadm.NewClient(c.Client)
	if _, err := admin.DeleteTopic(t.Context(), "orders"); err != nil {
		t.Fatal(err)
	}
	if _, err := admin.CreateTopic(t.Context(), 2, 1, nil, "orders"); err != nil {
		t.Fatal(err)
	}
	b.Restart()
	newGroupClient(t, b, "g").wantOffset(-1)
}
