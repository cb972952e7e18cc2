package group

import (
	"bytes"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// RefusedSync is the reply to a SyncGroup request that failed.
func RefusedSync(err *kerr.Error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: err.Code}
}

// classicSender finds the member that sent a SyncGroup or Heartbeat request.
func (g *Group) classicSender(id string, instanceID *string, generation int32) (*classicMember, *kerr.Error) {
	switch {
	case g.id == "":
		return nil, kerr.InvalidGroupID
	case g.classic != nil:
		return g.classic.identifyAt(id, instanceID, generation)
	case g.consumer != nil:
		if err := g.consumer.identify(id, instanceID); err != nil {
			return nil, err
		}
	}
	return nil, kerr.UnknownMemberID
}

// Sync handles SyncGroup. This change or a later one answers the ticket.
func (g *Group) Sync(now time.Time, ticket Ticket, req *kmsg.SyncGroupRequest) Change {
	if err := g.checkSync(req); err != nil {
		return Change{Answers: []Answer{{ticket, RefusedSync(err)}}}
	}
	s := g.editClassic(now)
	m := s.member(req.MemberID)
	m.owesSync = false
	if s.find(owesSync) == nil {
		s.syncBy = time.Time{}
	}
	if s.state == stateStable {
		s.answer(&ticket, s.assignmentOf(m))
		return s.change
	}
	s.answer(&m.syncing, RefusedSync(kerr.RebalanceInProgress))
	m.syncing = ticket
	if m.id == s.leader {
		s.distribute(req.GroupAssignment)
	}
	return s.change
}

func (g *Group) checkSync(req *kmsg.SyncGroupRequest) *kerr.Error {
	differs := func(claimed *string, actual string) bool { return claimed != nil && actual != "" && *claimed != actual }
	switch _, err := g.classicSender(req.MemberID, req.InstanceID, req.Generation); {
	case req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil):
		return kerr.InconsistentGroupProtocol
	case err != nil:
		return err
	case differs(req.ProtocolType, g.classic.protocolType), differs(req.Protocol, g.classic.protocol):
		return kerr.InconsistentGroupProtocol
	case g.classic.state == statePreparing:
		return kerr.RebalanceInProgress
	}
	return nil
}

// distribute stores the leader's assignment and answers those who wait for it.
func (s *classicStep) distribute(assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(assignments))
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
	}
	for i := range s.members {
		m := &s.members[i]
		m.assignment = bytes.Clone(byMember[m.id])
		if m.syncing != 0 {
			s.answer(&m.syncing, s.assignmentOf(m))
			m.renew(s.now)
		}
	}
	s.enter(stateStable)
	s.save()
}

func (c *classic) assignmentOf(m *classicMember) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{
		ProtocolType: nullable(c.protocolType), Protocol: nullable(c.protocol), MemberAssignment: m.assignment,
	}
}

// Heartbeat renews the session of a classic member.
func (g *Group) Heartbeat(now time.Time, req *kmsg.HeartbeatRequest) *kerr.Error {
	m, err := g.classicSender(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	m.renew(now)
	if g.classic.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Leave removes members of either protocol, and returns the outcome for each.
// An operator may name a static member by its instance id alone.
func (g *Group) Leave(now time.Time, leavers []kmsg.LeaveGroupRequestMember) ([]*kerr.Error, Change) {
	if g.consumer != nil {
		return g.removeConsumers(now, leavers)
	}
	errs := make([]*kerr.Error, len(leavers))
	if g.classic == nil {
		for i := range errs {
			errs[i] = kerr.UnknownMemberID
		}
		return errs, Change{}
	}
	s := g.editClassic(now)
	someoneLeft := false
	for i, l := range leavers {
		errs[i] = s.leave(l)
		someoneLeft = someoneLeft || errs[i] == nil
	}
	if someoneLeft && s.state != stateEmpty {
		s.rebalance()
	}
	return errs, s.change
}

func (s *classicStep) leave(l kmsg.LeaveGroupRequestMember) *kerr.Error {
	id := l.MemberID
	if id == "" && l.InstanceID != nil {
		if m := s.instance(*l.InstanceID); m != nil {
			id = m.id
		}
	}
	if !s.isInvited(id) {
		if _, err := s.identify(id, l.InstanceID); err != nil {
			return err
		}
	}
	s.remove(id)
	return nil
}
