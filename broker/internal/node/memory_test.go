package node_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALongPollGivesUpMemoryThatOthersWaitFor(t *testing.T) {
	r := start(t, "create.topics=t:1,idle:1")
	padded := func(topic string, size int) *kmsg.FetchRequest {
		req := fetchRequest(topic, 0, 0)
		req.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, Partitions: make([]int32, size/4)}}
		return req
	}
	poll := padded("idle", 8<<20-1000) // costs nearly a whole pool
	poll.MaxWaitMillis = 3_600_000
	poller := dial(t, r.addr())
	poller.send(poll) // too large for the sockets, so the broker has begun to read it
	wantCode(t, r.fetch(padded("t", 1<<20)).ErrorCode, nil)
	poller.receive(poll.ResponseKind())
}

func TestAWaitingJoinHoldsNoMemoryThatOthersNeed(t *testing.T) {
	r := start(t, "group.initial.rebalance.delay.ms=3000") // the clock stands still, so the joins wait
	for range 2 {
		dial(t, r.addr()).send(&kmsg.JoinGroupRequest{
			Version: 1, Group: "g", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "other",
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, 5<<20)}}, // costs over half a pool
		})
	}
	eventually(t, "both have joined", func() bool {
		return len(call[*kmsg.DescribeGroupsResponse](r.client, &kmsg.DescribeGroupsRequest{Groups: []string{"g"}}).Groups[0].Members) == 2
	})
}

func TestARepeatedQuestionIsAnsweredOnce(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.initProducer("p")
	states := call[*kmsg.DescribeTransactionsResponse](r.client, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"p", "p"}})
	equal(t, "transactions", len(states.TransactionStates), 1)
	twice := slices.Repeat([]kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0, 0}}}, 2)
	topics := call[*kmsg.DescribeProducersResponse](r.client, &kmsg.DescribeProducersRequest{Topics: twice}).Topics
	equal(t, "partitions", len(topics[0].Partitions)+len(topics[1].Partitions), 1)
}
