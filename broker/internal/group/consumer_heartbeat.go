package group

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// The member epochs with a meaning of their own.
const (
	epochJoin  = 0
	epochLeave = -1
	epochAway  = -2 // a static member that leaves for a restart
)

type (
	heartbeat      = kmsg.ConsumerGroupHeartbeatRequest
	heartbeatReply = kmsg.ConsumerGroupHeartbeatResponse
)

func refuseHeartbeat(err *kerr.Error, format string, args ...any) *heartbeatReply {
	return &heartbeatReply{ErrorCode: err.Code, ErrorMessage: new(fmt.Sprintf(format, args...))}
}

// ConsumerHeartbeat handles ConsumerGroupHeartbeat, by which members join, stay and leave.
func (g *Group) ConsumerHeartbeat(now time.Time, from Client, req *heartbeat) (*heartbeatReply, Change) {
	if refusal := g.screenHeartbeat(req); refusal != nil {
		return refusal, Change{}
	}
	s := g.editConsumer(now)
	var reply *heartbeatReply
	if req.MemberEpoch < 0 {
		reply = s.leave(req)
	} else {
		reply = s.heartbeat(from, req)
	}
	if reply.ErrorCode != 0 {
		return reply, Change{}
	}
	return reply, s.change
}

func (g *Group) screenHeartbeat(req *heartbeat) *heartbeatReply {
	switch problem := cmp.Or(blankField(req), missingField(req)); {
	case problem != "":
		return refuseHeartbeat(kerr.InvalidRequest, "%s", problem)
	case len(orEmpty(req.SubscribedTopicRegex)) > record.MaxString:
		return refuseHeartbeat(kerr.InvalidRequest, "The regular expression is longer than %d bytes.", record.MaxString)
	case req.ServerAssignor != nil && assignors[*req.ServerAssignor] == nil:
		return refuseHeartbeat(kerr.UnsupportedAssignor, "There is no assignor %.100q: choose uniform or range.", *req.ServerAssignor)
	case g.consumer != nil:
		return nil
	case req.MemberEpoch != epochJoin:
		return refuseHeartbeat(kerr.GroupIDNotFound, "%s", g.notFound("consumer"))
	case g.Exists() && g.state() != stateEmpty:
		return refuseHeartbeat(kerr.GroupIDNotFound,
			"Group %s has members that use the classic protocol. Stop them all before changing protocol.", g.id)
	}
	return nil
}

func blankField(req *heartbeat) string {
	blank := func(s *string) bool {
		return s != nil && strings.TrimFunc(*s, func(r rune) bool { return r <= ' ' }) == ""
	}
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == epochLeave):
		return "The member id is empty."
	case blank(&req.Group):
		return "The group id is empty."
	case blank(req.InstanceID):
		return "The instance id is empty."
	case blank(req.RackID):
		return "The rack id is empty."
	}
	return ""
}

func missingField(req *heartbeat) string {
	switch joining := req.MemberEpoch == epochJoin; {
	case joining && req.RebalanceTimeoutMillis == -1:
		return "A member that joins must give its rebalance timeout."
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		return "A member that joins must give an empty list of partitions."
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return "A member that joins must give topic names or a regular expression."
	case req.MemberEpoch == epochAway && req.InstanceID == nil:
		return "Only a member with an instance id can leave with epoch -2."
	case req.MemberEpoch < epochAway:
		return "The member epoch is below -2."
	}
	return ""
}

// recognise refuses a sender that is no member.
func (s *consumerStep) recognise(req *heartbeat) *heartbeatReply {
	switch err := s.identify(req.MemberID, req.InstanceID); err {
	case nil:
		return nil
	case kerr.FencedInstanceID:
		return refuseHeartbeat(err, "Another member has taken over this instance id.")
	default:
		return refuseHeartbeat(err, "Group %s has no member %.100q.", s.group.id, req.MemberID)
	}
}

func (s *consumerStep) leave(req *heartbeat) *heartbeatReply {
	if refusal := s.recognise(req); refusal != nil {
		return refusal
	}
	id := req.MemberID
	if req.MemberEpoch == epochLeave {
		s.remove(id)
	} else {
		// Its partitions wait for it, and the member that returns starts from epoch 0.
		away := s.current(id)
		away.Epoch, away.Revoked, away.Assigned = epochAway, nil, maps.Clone(away.Assigned)
		for p := range away.Assigned {
			away.Assigned[p] = epochJoin
		}
		s.write(record.KindCurrent, id, &away)
		s.timers[id] = memberTimers{session: s.timers[id].session}
	}
	return &heartbeatReply{MemberID: &id, MemberEpoch: req.MemberEpoch}
}

func (s *consumerStep) heartbeat(from Client, req *heartbeat) *heartbeatReply {
	id := req.MemberID
	if id == "" {
		random := s.group.env.Random()
		id = base64.RawURLEncoding.EncodeToString(random[:])
	}
	if refusal := s.admit(id, req); refusal != nil {
		return refusal
	}
	before := s.current(id).Assigned
	old := cmp.Or(s.members[id], &record.Member{RebalanceMillis: -1})
	m := updatedMember(*old, from, req)
	if m.Regex != old.Regex {
		if _, err := regexp.Compile(m.Regex); err != nil {
			return refuseHeartbeat(kerr.InvalidRegularExpression, "The subscription is no RE2 expression: %.200s.", err)
		}
	}
	resubscribed := m.Regex != old.Regex || !slices.Equal(m.Topics, old.Topics)
	newEpoch := resubscribed
	if !reflect.DeepEqual(m, old) {
		assignor := s.assignor()
		s.write(record.KindMember, id, m)
		newEpoch = newEpoch || s.assignor() != assignor
	}
	s.followTopics(newEpoch)
	s.assignIfDue()
	s.reconcile(id, resubscribed, req.Topics)
	s.timers[id] = memberTimers{s.now.Add(s.group.env.Settings.ConsumerSessionTimeout), s.timers[id].revokeBy}
	return s.reply(id, req, before)
}

// admit checks that id may join or go on, and gives a returning static member its old assignment.
func (s *consumerStep) admit(id string, req *heartbeat) *heartbeatReply {
	holder, held := s.holder(req.InstanceID)
	limit := s.group.env.Settings.ConsumerMaxSize
	switch {
	case !held && s.members[id] == nil && len(s.members) >= limit:
		return refuseHeartbeat(kerr.GroupMaxSizeReached, "The group has its limit of %d members (group.consumer.max.size).", limit)
	case req.MemberEpoch != epochJoin:
		return cmp.Or(s.recognise(req), s.checkEpoch(req))
	case held && s.current(holder).Epoch != epochAway:
		return refuseHeartbeat(kerr.UnreleasedInstanceID, "Member %.100q still holds this instance id.", holder)
	case held:
		m, target, current := s.members[holder], s.target(holder), s.current(holder)
		current.Epoch, current.PreviousEpoch = epochJoin, epochJoin
		s.erase(holder)
		s.write(record.KindMember, id, m)
		s.write(record.KindTarget, id, &record.Target{Partitions: target})
		s.write(record.KindCurrent, id, &current)
	}
	return nil
}

// checkEpoch also accepts the previous epoch, whose reply may have been lost, if the
// member claims nothing that it no longer has.
func (s *consumerStep) checkEpoch(req *heartbeat) *heartbeatReply {
	current := s.current(req.MemberID)
	lostReply := req.MemberEpoch < current.Epoch && req.MemberEpoch == current.PreviousEpoch &&
		!claims(req.Topics).mayInclude(func(p record.Partition) bool { return !current.Assigned.Has(p) })
	if req.MemberEpoch == current.Epoch || lostReply {
		return nil
	}
	return refuseHeartbeat(kerr.FencedMemberEpoch,
		"The member's epoch is %d, not %d. It must give up its partitions and join again.", current.Epoch, req.MemberEpoch)
}

// updatedMember takes the fields that a request has; the rest are unchanged.
func updatedMember(m record.Member, from Client, req *heartbeat) *record.Member {
	m.ClientID, m.ClientHost = from.ID, from.Host
	m.InstanceID = cmp.Or(req.InstanceID, m.InstanceID)
	m.RackID = cmp.Or(req.RackID, m.RackID)
	m.Assignor = cmp.Or(req.ServerAssignor, m.Assignor)
	m.Regex = *cmp.Or(req.SubscribedTopicRegex, &m.Regex)
	if req.RebalanceTimeoutMillis != -1 {
		m.RebalanceMillis = req.RebalanceTimeoutMillis
	}
	if req.SubscribedTopicNames != nil {
		m.Topics = slices.Compact(slices.Sorted(slices.Values(req.SubscribedTopicNames)))
	}
	return &m
}

// reply repeats an unchanged assignment only to a member that sent every field,
// as one does after an error.
func (s *consumerStep) reply(id string, req *heartbeat, before record.Held) *heartbeatReply {
	current := s.current(id)
	reply := &heartbeatReply{
		MemberID: &id, MemberEpoch: current.Epoch,
		HeartbeatIntervalMillis: int32(s.group.env.Settings.ConsumerHeartbeatInterval.Milliseconds()),
	}
	full := req.RebalanceTimeoutMillis != -1 && req.Topics != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	if full || !maps.Equal(before, current.Assigned) {
		reply.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for topic, indexes := range record.ByTopic(current.Assigned.Sorted()) {
			reply.Assignment.Topics = append(reply.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: indexes})
		}
	}
	return reply
}
