package differential

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// These scripts wait for a timeout and never race one, so a slow machine cannot change them.

func TestClassicTimeouts(t *testing.T) {
	compare(t, 0, func(s *script) {
		for _, millis := range []struct{ session, rebalance int32 }{{1000, 600_000}, {600_000, 500}} {
			for _, instanceID := range []*string{nil, new("static")} {
				req := &kmsg.JoinGroupRequest{
					Version: 3, Group: s.name, InstanceID: instanceID, SessionTimeoutMillis: millis.session, RebalanceTimeoutMillis: millis.rebalance,
					ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
				}
				if instanceID != nil {
					req.Version = 5
				}
				joined := send[*kmsg.JoinGroupResponse](s, req)
				s.until("the member that never syncs to be expelled", func() bool { return s.classicGroup().State == "Empty" })
				beat := send[*kmsg.HeartbeatResponse](s, &kmsg.HeartbeatRequest{Group: s.name, MemberID: joined.MemberID, Generation: joined.Generation})
				s.say("joined: %s in generation %d; later: %s", outcome(joined.ErrorCode), joined.Generation, outcome(beat.ErrorCode))
			}
		}
	})
}

func TestAConsumerThatKeepsARevokedPartitionIsExpelled(t *testing.T) {
	compare(t, 0, func(s *script) {
		stubborn, newcomer := s.consumers[0], s.consumers[1]
		beat := func(c *consumer) {
			req := s.nextHeartbeat(c)
			req.SubscribedTopicNames, req.ServerAssignor, req.RebalanceTimeoutMillis = []string{s.topics[0].name}, new("range"), 500
			resp := s.sendHeartbeat(c, req)
			s.say("%s: %s in epoch %d, %s", c.id, outcome(resp.ErrorCode), resp.MemberEpoch, s.showOwned(c.owned))
		}
		beat(stubborn)
		beat(newcomer)
		beat(stubborn)
		s.until("an expulsion", func() bool { return len(s.consumerGroup().Members) == 1 })
		beat(newcomer)
		beat(stubborn)
	})
}
