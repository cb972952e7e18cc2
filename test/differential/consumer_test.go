package differential

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumer is a client of the KIP-848 protocol.
type consumer struct {
	identity
	owned, ownedBefore []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (s *script) setUpConsumers() {
	for _, id := range []string{"x", "y", "z", "static1", "static2"} {
		s.consumers = append(s.consumers, &consumer{identity: identity{id: id}})
	}
	s.consumers[3].instanceID, s.consumers[4].instanceID = new("static"), new("static")
}

// nextHeartbeat is what a well-behaved client would send.
func (s *script) nextHeartbeat(c *consumer) *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: s.name, MemberID: c.id, InstanceID: c.instanceID, MemberEpoch: max(c.generation, 0),
		RebalanceTimeoutMillis: -1, Topics: c.owned,
	}
	if req.MemberEpoch == 0 {
		req.RebalanceTimeoutMillis, req.Topics = 600_000, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	return req
}

// consumerHeartbeat asks for the range assignor, whose result is fully specified.
func (s *script) consumerHeartbeat() {
	c := pick(s, s.consumers...)
	if s.chance(20) {
		c.generation = 0
	}
	req := s.nextHeartbeat(c)
	req.Version = s.version(kmsg.ConsumerGroupHeartbeat)
	if req.MemberEpoch == 0 {
		req.ServerAssignor, req.SubscribedTopicNames = new("range"), s.anySubscription()
	}
	if s.chance(3) {
		s.vary(c, req)
	}
	if req.MemberEpoch == 0 && len(req.SubscribedTopicNames) == 0 {
		// Kafka may give partitions to a member that joins without a subscription.
		req.SubscribedTopicNames = []string{s.name + "-missing"}
	}
	if req.MemberEpoch == 0 && req.InstanceID == nil {
		req.InstanceID = c.instanceID // Kafka loses the target of a member that turns static
	}
	resp := s.sendHeartbeat(c, req)
	claimed := "nothing said"
	if req.Topics != nil {
		claimed = s.showOwned(req.Topics)
	}
	assigned := "unchanged"
	if resp.Assignment != nil {
		assigned = s.showOwned(c.owned)
	}
	s.say("ConsumerGroupHeartbeat v%d %q/%s@%d, topics %q, owning %s: %s %s@%d every %d ms, %s",
		req.Version, req.MemberID, show(req.InstanceID), req.MemberEpoch, req.SubscribedTopicNames, claimed,
		outcome(resp.ErrorCode), show(resp.MemberID), resp.MemberEpoch, resp.HeartbeatIntervalMillis, assigned)
}

func (s *script) vary(c *consumer, req *kmsg.ConsumerGroupHeartbeatRequest) {
	pick(s,
		func() { req.SubscribedTopicNames = s.anySubscription() },
		func() { req.SubscribedTopicNames, req.Topics = s.anySubscription(), nil },
		func() { req.SubscribedTopicNames, req.RebalanceTimeoutMillis = s.anySubscription(), 500_000 },
		func() { req.Topics = nil },
		func() { req.Topics = c.ownedBefore },
		func() {
			req.Topics, req.MemberEpoch = pick(s, c.owned, c.ownedBefore, nil), req.MemberEpoch+pick(s, int32(-1), -1, -2, 1)
		},
		func() { req.MemberEpoch = -1 },
		func() { req.MemberEpoch = -2 },
		func() { req.InstanceID = pick(s, nil, new(" ")) },
		func() { req.RackID = pick(s, new("rack"), new("")) },
		func() { req.ServerAssignor = new("unheard-of") },
		func() { req.Version, req.SubscribedTopicRegex = 1, new("(") },
	)()
}

func (s *script) sendHeartbeat(c *consumer, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp := send[*kmsg.ConsumerGroupHeartbeatResponse](s, req)
	if resp.ErrorCode == 0 || s.chance(2) {
		c.generation = resp.MemberEpoch
	}
	if resp.Assignment != nil {
		c.ownedBefore, c.owned = c.owned, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			c.owned = append(c.owned, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
	return resp
}

func (s *script) showOwned(owned []kmsg.ConsumerGroupHeartbeatRequestTopic) string {
	var topics []string
	for _, t := range owned {
		topics = append(topics, fmt.Sprint(cmp.Or(s.topicName("", t.TopicID), "deleted"), slices.Sorted(slices.Values(t.Partitions))))
	}
	return sorted(topics)
}

func showAssignment(a kmsg.Assignment) string {
	var topics []string
	for _, t := range a.TopicPartitions {
		topics = append(topics, fmt.Sprint(t.Topic, slices.Sorted(slices.Values(t.Partitions))))
	}
	return sorted(topics)
}

// removeConsumer does what an operator's tool does.
func (s *script) removeConsumer() {
	who, described := s.claim(pick(s, s.consumers...).identity)
	if len(s.classicGroup().Members) == 0 {
		s.sendLeave(who, described)
	}
}

func (s *script) describeConsumer() {
	req := &kmsg.ConsumerGroupDescribeRequest{
		Version: s.version(kmsg.ConsumerGroupDescribe), Groups: []string{s.anyGroup()}, IncludeAuthorizedOperations: s.chance(2),
	}
	g := send[*kmsg.ConsumerGroupDescribeResponse](s, req).Groups[0]
	var members []string
	for _, m := range g.Members {
		members = append(members, fmt.Sprintf("%s/%s@%d %s %s %s type %d, topics %s %s, has %s, target %s",
			m.MemberID, show(m.InstanceID), m.MemberEpoch, show(m.RackID), m.ClientID, m.ClientHost, m.MemberType,
			sorted(m.SubscribedTopics), show(m.SubscribedTopicRegex), showAssignment(m.Assignment), showAssignment(m.TargetAssignment)))
	}
	s.say("ConsumerGroupDescribe v%d %q: %s %s %s@%d, %q@%d, operations %d %s", req.Version, g.Group, outcome(g.ErrorCode),
		show(g.ErrorMessage), g.State, g.Epoch, g.AssignorName, g.AssignmentEpoch, g.AuthorizedOperations, sorted(members))
}

// Kafka resolves expressions in the background, and its uniform assignor chooses
// among equally good results by hash, so this compares only where a group ends up.
func TestUniformAssignmentOfARegularExpression(t *testing.T) {
	compare(t, 0, func(s *script) {
		s.growTopic(s.topics[0], 5)
		s.awaitTopic(s.topics[0])
		s.barrier()
		for n := 1; n <= 3; n++ {
			s.until("a stable group", func() bool { return s.converge(s.consumers[:n], s.name+"-(a|b)|"+s.name+"-bar", 7) })
			var sizes, topics []string
			for _, c := range s.consumers[:n] {
				size := 0
				for _, t := range c.owned {
					size += len(t.Partitions)
					for _, index := range t.Partitions {
						topics = append(topics, fmt.Sprint(s.topicName("", t.TopicID), ":", index))
					}
				}
				sizes = append(sizes, fmt.Sprint(size))
			}
			s.say("%s shared as %s", sorted(topics), sorted(sizes))
		}
	})
}

// converge sends a heartbeat for each consumer, and reports whether the group is
// then stable with some number of partitions.
func (s *script) converge(consumers []*consumer, regex string, partitions int) bool {
	for _, c := range consumers {
		req := s.nextHeartbeat(c)
		req.SubscribedTopicRegex = &regex
		if resp := s.sendHeartbeat(c, req); resp.ErrorCode != 0 {
			s.fail("%s: %s", c.id, outcome(resp.ErrorCode))
		}
		for _, t := range c.owned {
			partitions -= len(t.Partitions)
		}
	}
	return s.consumerGroup().State == "Stable" && partitions == 0
}

func (s *script) consumerGroup() kmsg.ConsumerGroupDescribeResponseGroup {
	return send[*kmsg.ConsumerGroupDescribeResponse](s, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.name}}).Groups[0]
}
