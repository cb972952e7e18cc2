package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member is a client of the classic protocol.
type member struct {
	identity
	name      string
	conn      *conn
	protocols []kmsg.JoinGroupRequestProtocol
	accepted  []kmsg.JoinGroupRequestProtocol // the protocols of its last join that succeeded
	kind      string                          // the protocol type of its last join
	protocol  string                          // the one that the group chose
	peers     []string                        // the member ids that it was given as leader
	waiting   chan reply                      // nil unless a request of its own is under way
}

// identity is who a request claims to come from.
type identity struct {
	id         string
	instanceID *string
	generation int32 // or member epoch
}

type reply struct {
	kmsg.Response
	err error
}

func (s *script) setUpMembers() {
	for _, name := range []string{"a", "b", "c", "static"} {
		s.members = append(s.members, &member{name: name, conn: dial(s.t, s.addr, name)})
	}
	s.members[3].instanceID = new("static")
}

// nameOf drops the random part of a classic member id.
func nameOf(id string) string {
	name, _, _ := strings.Cut(id, "-")
	return name
}

// claim returns an identity that is mostly true, and describes it.
func (s *script) claim(i identity) (identity, string) {
	i.generation += rarely(s, 6, int32(0), -1, -1, 1)
	i.id = rarely(s, 15, i.id, "stranger", "")
	i.instanceID = rarely(s, 15, i.instanceID, nil, new("static"))
	return i, fmt.Sprintf("%q/%s@%d", nameOf(i.id), show(i.instanceID), i.generation)
}

func (m *member) start(req kmsg.Request) {
	replies := make(chan reply, 1)
	m.waiting = replies
	go func() {
		resp, err := m.conn.roundTrip(req)
		replies <- reply{resp, err}
	}()
}

func (s *script) finish(m *member) kmsg.Response {
	r := <-m.waiting
	if m.waiting = nil; r.err != nil {
		s.fail("%s: %v", m.name, r.err)
	}
	return r.Response
}

func (s *script) classicGroup() kmsg.DescribeGroupsResponseGroup {
	return send[*kmsg.DescribeGroupsResponse](s, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{s.name}}).Groups[0]
}

func (m *member) in(g kmsg.DescribeGroupsResponseGroup) bool {
	return slices.ContainsFunc(g.Members, func(other kmsg.DescribeGroupsResponseGroupMember) bool { return other.ClientID == m.name })
}

func (s *script) join() {
	m, g := pick(s, s.members...), s.classicGroup()
	switch {
	case g.State == "PreparingRebalance" && m.in(g):
		// One such join would change nothing that could be waited for, so all come at once.
		for _, m := range s.members {
			if m.in(g) && m.waiting == nil {
				m.protocols = m.accepted
				s.startJoin(m, 600_000)
			}
		}
	case m.in(g):
		if m.protocols = m.accepted; s.chance(2) {
			m.protocols = s.anyProtocols()
		}
		id := m.id
		if m.instanceID != nil && s.chance(2) {
			m.id = "" // it has restarted
		}
		s.startJoin(m, 600_000)
		m.id = id
	default:
		// Kafka forgets an empty KIP-848 group that refuses an old member id, until it restarts.
		if m.protocols = s.anyProtocols(); g.State == "Dead" || !s.chance(8) {
			m.id = ""
		}
		m.kind = rarely(s, 12, "consumer", "", "connect")
		s.startJoin(m, rarely(s, 20, int32(600_000), 1))
	}
	s.settle()
}

// anyProtocols keeps to one order of preference, as Kafka breaks ties by hash.
func (s *script) anyProtocols() (protocols []kmsg.JoinGroupRequestProtocol) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: s.anySubscription()}
	metadata := rarely(s, 12, subscription.AppendTo(nil), []byte{0, 0, 9})
	for _, name := range rarely(s, 3, []string{"sticky", "range"}, []string{"range"}, []string{"sticky"}, nil) {
		protocols = append(protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: metadata})
	}
	return protocols
}

func (s *script) anySubscription() []string {
	a, b := s.topics[0].name, s.topics[1].name
	return pick(s, []string{a}, []string{a}, []string{a, b}, []string{b}, []string{})
}

// versionFor picks a version that can carry the instance id, if there is one.
func (s *script) versionFor(key kmsg.Key, instanceID *string, firstWithInstance int16) int16 {
	if instanceID != nil {
		return s.versionFrom(key, firstWithInstance)
	}
	return s.version(key)
}

func (s *script) startJoin(m *member, sessionMillis int32) {
	req := &kmsg.JoinGroupRequest{
		Version: s.versionFor(kmsg.JoinGroup, m.instanceID, 5), Group: s.name, MemberID: m.id, InstanceID: m.instanceID,
		SessionTimeoutMillis: sessionMillis, RebalanceTimeoutMillis: 600_000, ProtocolType: m.kind, Protocols: m.protocols,
	}
	var names []string
	for _, p := range m.protocols {
		names = append(names, p.Name)
	}
	s.say("JoinGroup v%d %s as %q, %q %v", req.Version, m.name, nameOf(m.id), req.ProtocolType, names)
	m.start(req)
	if m.id == "" && m.instanceID == nil && req.Version >= 4 && s.hearJoin(m) == kerr.MemberIDRequired.Code {
		req.MemberID = m.id
		m.start(req)
	}
}

// settle waits until every join has its answer, or all that wait are held up by a
// member that has yet to join again.
func (s *script) settle() {
	s.until("the joins to settle", func() bool {
		g, held := s.classicGroup(), 0
		for _, m := range s.members {
			if m.waiting == nil || len(m.waiting) > 0 {
				continue
			}
			if held++; !m.in(g) {
				return false
			}
		}
		idle := slices.ContainsFunc(s.members, func(m *member) bool { return m.waiting == nil && m.in(g) })
		return held == 0 || g.State == "PreparingRebalance" && idle
	})
	for _, m := range s.members {
		if len(m.waiting) > 0 {
			s.hearJoin(m)
		}
	}
	s.flushGroup()
}

func (s *script) hearJoin(m *member) (code int16) {
	resp := s.finish(m).(*kmsg.JoinGroupResponse)
	var members []string
	m.peers = nil
	for _, peer := range resp.Members {
		m.peers = append(m.peers, peer.MemberID)
		members = append(members, fmt.Sprintf("%s/%s %q", nameOf(peer.MemberID), show(peer.InstanceID), peer.ProtocolMetadata))
	}
	s.say("  %s: %s as %q in generation %d of %s %s, led by %q (itself %t, skip %t) %s",
		m.name, outcome(resp.ErrorCode), nameOf(resp.MemberID), resp.Generation, show(resp.ProtocolType), show(resp.Protocol),
		nameOf(resp.LeaderID), resp.LeaderID == resp.MemberID, resp.SkipAssignment, sorted(members))
	if resp.ErrorCode == 0 || resp.ErrorCode == kerr.MemberIDRequired.Code {
		m.id, m.generation = resp.MemberID, resp.Generation
	}
	if resp.ErrorCode == 0 {
		m.protocol, m.accepted = *resp.Protocol, m.protocols
	}
	if i := slices.IndexFunc(s.members, func(m *member) bool { return m.name == nameOf(resp.LeaderID) }); i >= 0 {
		s.leader = s.members[i]
	}
	return resp.ErrorCode
}

func (s *script) sync() {
	m := pick(s, s.members...)
	who, described := s.claim(m.identity)
	if g := s.classicGroup(); g.State != "CompletingRebalance" || m == s.leader || !m.in(g) {
		req := s.syncRequest(m, who)
		req.Protocol = rarely(s, 4, req.Protocol, nil, new("other"))
		s.hearSync(described, send[*kmsg.SyncGroupResponse](s, req))
		return
	}
	// A follower may have to wait for the leader. It gets the same answer whoever comes first.
	m.start(s.syncRequest(m, who))
	s.hearSync("the leader", send[*kmsg.SyncGroupResponse](s, s.syncRequest(s.leader, s.leader.identity)))
	s.hearSync(described, s.finish(m).(*kmsg.SyncGroupResponse))
}

func (s *script) syncRequest(m *member, who identity) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Version: s.versionFor(kmsg.SyncGroup, who.instanceID, 3), Group: s.name,
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation, ProtocolType: new(m.kind), Protocol: new(m.protocol),
	}
	for _, id := range m.peers {
		if nameOf(id) != "c" { // a leader may leave a member out
			req.GroupAssignment = append(req.GroupAssignment,
				kmsg.SyncGroupRequestGroupAssignment{MemberID: id, MemberAssignment: fmt.Append(nil, nameOf(id), m.generation)})
		}
	}
	return req
}

func (s *script) hearSync(who string, resp *kmsg.SyncGroupResponse) {
	s.say("SyncGroup v%d %s: %s %s %s %q",
		resp.Version, who, outcome(resp.ErrorCode), show(resp.ProtocolType), show(resp.Protocol), resp.MemberAssignment)
}

func (s *script) heartbeat() {
	who, described := s.claim(pick(s, s.members...).identity)
	req := &kmsg.HeartbeatRequest{
		Version: s.versionFor(kmsg.Heartbeat, who.instanceID, 3), Group: s.anyGroup(),
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
	}
	s.say("Heartbeat v%d %q %s: %s", req.Version, req.Group, described, outcome(send[*kmsg.HeartbeatResponse](s, req).ErrorCode))
}

func (s *script) leave() {
	m, g := pick(s, s.members...), s.classicGroup()
	who, described := s.claim(m.identity)
	// Kafka picks the next leader by the hash of a random id, so there must be no choice.
	leads := m == s.leader || s.leader == nil || who.instanceID != nil && s.leader.instanceID != nil
	if len(g.Members) <= 2 || !leads {
		s.sendLeave(who, described)
	}
}

func (s *script) sendLeave(who identity, described string) {
	req := &kmsg.LeaveGroupRequest{
		Version: s.versionFor(kmsg.LeaveGroup, who.instanceID, 3), Group: s.name, MemberID: who.id,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: who.id, InstanceID: who.instanceID}},
	}
	resp := send[*kmsg.LeaveGroupResponse](s, req)
	var members []string
	for _, m := range resp.Members {
		members = append(members, fmt.Sprintf("%q/%s %s", nameOf(m.MemberID), show(m.InstanceID), outcome(m.ErrorCode)))
	}
	s.say("LeaveGroup v%d %s: %s %v", req.Version, described, outcome(resp.ErrorCode), members)
	if s.leader != nil && !s.leader.in(s.classicGroup()) {
		s.leader = nil
	}
	s.settle()
}

// everybodyLeaves empties the group, which lets the other protocol have it.
func (s *script) everybodyLeaves() {
	for _, c := range s.consumers {
		s.sendLeave(identity{id: c.id}, c.id)
	}
	if s.classicGroup().State == "Dead" {
		return
	}
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: s.name}
	for _, m := range s.classicGroup().Members {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID})
	}
	s.say("LeaveGroup of all %d: %s", len(req.Members), outcome(send[*kmsg.LeaveGroupResponse](s, req).ErrorCode))
	s.leader = nil
	s.settle()
}

func (s *script) describeClassic() {
	req := &kmsg.DescribeGroupsRequest{
		Version: s.version(kmsg.DescribeGroups), Groups: []string{s.anyGroup()}, IncludeAuthorizedOperations: s.chance(2),
	}
	g := send[*kmsg.DescribeGroupsResponse](s, req).Groups[0]
	var members []string
	for _, m := range g.Members {
		members = append(members, fmt.Sprintf("%s/%s %s %s %q %q",
			nameOf(m.MemberID), show(m.InstanceID), m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment))
	}
	s.say("DescribeGroups v%d %q: %s %s %s %q %q, operations %d %s", req.Version, g.Group,
		outcome(g.ErrorCode), show(g.ErrorMessage), g.State, g.ProtocolType, g.Protocol, g.AuthorizedOperations, sorted(members))
}
