package group

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

const (
	// firstJoinTimeout is how long a first join may wait. A client that gave up
	// sooner and came back under a new id would otherwise stay a member under its old id.
	firstJoinTimeout = 5 * time.Minute
	// idSuffixLength is what a member id adds to a client id or an instance id.
	idSuffixLength = 37
)

// join is a JoinGroup request and where its answer goes.
type join struct {
	*kmsg.JoinGroupRequest
	from   Client
	ticket Ticket
}

// RefusedJoin is the reply to a JoinGroup request that failed.
func RefusedJoin(memberID string, err *kerr.Error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1, MemberID: memberID}
}

// Join handles JoinGroup. This change or a later one answers the ticket.
func (g *Group) Join(now time.Time, ticket Ticket, from Client, req *kmsg.JoinGroupRequest) Change {
	j := join{req, from, ticket}
	if refusal := g.screen(j); refusal != nil {
		return Change{Answers: []Answer{{ticket, refusal}}}
	}
	s := g.editClassic(now)
	switch {
	case !s.hasRoomFor(req.MemberID):
		s.remove(req.MemberID)
		s.refuse(j, "", kerr.GroupMaxSizeReached)
	case !s.accepts(req):
		s.refuse(j, req.MemberID, kerr.InconsistentGroupProtocol)
	case req.MemberID == "":
		s.joinWithoutID(j)
	default:
		s.joinWithID(j)
	}
	return s.change
}

// screen refuses the requests that must not create or convert a group.
func (g *Group) screen(j join) *kmsg.JoinGroupResponse {
	settings, session := g.env.Settings, millis(j.SessionTimeoutMillis)
	switch {
	case g.id == "":
		return RefusedJoin(j.MemberID, kerr.InvalidGroupID)
	case session < settings.MinSessionTimeout || session > settings.MaxSessionTimeout:
		return RefusedJoin(j.MemberID, kerr.InvalidSessionTimeout)
	case !j.fitsInRecord():
		return RefusedJoin("", kerr.InvalidRequest)
	case g.consumer != nil && g.state() != stateEmpty:
		return RefusedJoin("", kerr.InconsistentGroupProtocol)
	case g.classic == nil && j.MemberID != "":
		return RefusedJoin(j.MemberID, kerr.UnknownMemberID)
	}
	return nil
}

// fitsInRecord keeps out a member that would make the whole group unwritable.
func (j join) fitsInRecord() bool {
	longest := max(len(j.from.ID), len(orEmpty(j.InstanceID))) + idSuffixLength
	for _, p := range j.Protocols {
		longest = max(longest, len(p.Name))
	}
	return max(longest, len(j.ProtocolType)) <= record.MaxString
}

func (s *classicStep) refuse(j join, memberID string, err *kerr.Error) {
	s.answer(&j.ticket, RefusedJoin(memberID, err))
}

// hasRoomFor counts, during a rebalance, only those who have joined again, so
// that a group over the limit drops the members that join last.
func (s *classicStep) hasRoomFor(id string) bool {
	m, limit := s.member(id), s.group.env.Settings.MaxSize
	if s.state == statePreparing {
		return m != nil && m.joining != 0 || s.joined() < limit
	}
	return m != nil || len(s.members) < limit
}

func (c *classic) accepts(req *kmsg.JoinGroupRequest) bool {
	if c.state == stateEmpty {
		return req.ProtocolType != "" && len(req.Protocols) > 0
	}
	return req.ProtocolType == c.protocolType && slices.ContainsFunc(req.Protocols, c.allSupport)
}

func (s *classicStep) joinWithoutID(j join) {
	switch {
	case j.InstanceID != nil:
		id := s.newMemberID(*j.InstanceID)
		if m := s.instance(*j.InstanceID); m != nil {
			s.replace(j, m, id)
		} else {
			s.add(j, id)
		}
	case j.Version < 4:
		s.add(j, s.newMemberID(j.from.ID))
	case len(s.invited) >= s.group.env.Settings.MaxUnusedIDs:
		s.refuse(j, "", kerr.GroupMaxSizeReached)
	default:
		id := s.newMemberID(j.from.ID)
		s.invited = append(s.invited, invitation{id, s.now.Add(millis(j.SessionTimeoutMillis))})
		s.refuse(j, id, kerr.MemberIDRequired)
	}
}

func (s *classicStep) newMemberID(prefix string) string {
	id := s.group.env.Random()
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (s *classicStep) joinWithID(j join) {
	if s.isInvited(j.MemberID) {
		if j.InstanceID != nil {
			s.refuse(j, "", kerr.UnknownServerError) // as Kafka does: static members never get MEMBER_ID_REQUIRED
		} else {
			s.add(j, j.MemberID)
		}
		return
	}
	m, err := s.identify(j.MemberID, j.InstanceID)
	switch {
	case err != nil:
		s.refuse(j, j.MemberID, err)
	case s.state == statePreparing, !m.offers(j.Protocols), s.state == stateStable && m.id == s.leader:
		s.update(m, j)
		s.rebalance()
	default: // nothing changed: the member lost our last reply, so repeat it
		s.answer(&j.ticket, s.welcome(m))
	}
}

func (m *classicMember) offers(protocols []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(m.protocols, protocols, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

func (s *classicStep) add(j join, id string) {
	if len(s.members) == 0 {
		s.protocolType, s.leader = j.ProtocolType, id
	}
	s.uninvite(invitationOf(id))
	m := classicMember{id: id, instanceID: j.InstanceID, client: j.from, newcomer: true, expires: s.now.Add(firstJoinTimeout)}
	s.update(&m, j)
	s.members = append(s.members, m)
	s.gathering.arrivals = true
	s.rebalance()
}

// update stores m's new protocols and timeouts, and holds its request until the join completes.
func (s *classicStep) update(m *classicMember, j join) {
	s.answer(&m.joining, RefusedJoin(m.id, kerr.RebalanceInProgress))
	m.joining = j.ticket
	m.sessionMillis, m.rebalanceMillis = j.SessionTimeoutMillis, j.RebalanceTimeoutMillis
	if j.Version == 0 {
		m.rebalanceMillis = j.SessionTimeoutMillis
	}
	m.protocols = make([]kmsg.JoinGroupRequestProtocol, len(j.Protocols))
	for i, p := range j.Protocols {
		m.protocols[i] = kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)}
	}
}

// replace gives a static member that restarted a new member id and its old
// assignment, so that a stable group does not rebalance.
func (s *classicStep) replace(j join, m *classicMember, id string) {
	s.dismiss(m, m.id, kerr.FencedInstanceID)
	formerLeader := s.leader
	if s.leader == m.id {
		s.leader = id
	}
	m.id, m.newcomer, m.owesSync = id, false, false
	m.renew(s.now)
	s.update(m, j)
	if s.state != stateStable || s.electProtocol() != s.protocol {
		s.rebalance()
		return
	}
	s.save()
	response := s.welcome(m)
	if j.Version >= 9 {
		response.SkipAssignment = s.leader == id
	} else {
		// A stable group would ignore a new assignment, so this client must not think that it leads.
		response.LeaderID, response.Members = formerLeader, nil
	}
	s.answer(&m.joining, response)
}

// welcome answers m's JoinGroup with the current generation.
func (c *classic) welcome(m *classicMember) *kmsg.JoinGroupResponse {
	response := &kmsg.JoinGroupResponse{
		Generation: c.generation, ProtocolType: nullable(c.protocolType), Protocol: nullable(c.protocol),
		LeaderID: c.leader, MemberID: m.id,
	}
	if m.id != c.leader {
		return response
	}
	for _, other := range c.members {
		metadata, _ := other.metadata(c.protocol)
		response.Members = append(response.Members, kmsg.JoinGroupResponseMember{
			MemberID: other.id, InstanceID: other.instanceID, ProtocolMetadata: metadata,
		})
	}
	return response
}
