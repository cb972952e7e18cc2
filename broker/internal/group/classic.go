package group

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// consumerProtocolType marks groups whose members read topics, unlike those of Kafka Connect.
const consumerProtocolType = "consumer"

// classic is a group under the classic protocol. One that has only had offsets
// committed to it is empty and has no protocol type.
type classic struct {
	state        state
	since        time.Time // when it entered the state
	generation   int32
	protocolType string
	protocol     string
	leader       string
	members      []classicMember // oldest first
	invited      []invitation    // shared between copies: append, but never edit in place
	subscribed   map[string]bool // the topics of this generation; nil if they cannot be known

	joinBy    time.Time
	syncBy    time.Time
	gathering gathering
}

type classicMember struct {
	id              string
	instanceID      *string
	client          Client
	rebalanceMillis int32
	sessionMillis   int32
	protocols       []kmsg.JoinGroupRequestProtocol // in order of preference
	assignment      []byte

	expires  time.Time
	newcomer bool // it has yet to be part of a generation
	owesSync bool
	joining  Ticket
	syncing  Ticket
}

// invitation is a member id that was given out with MEMBER_ID_REQUIRED.
type invitation struct {
	id     string
	lapses time.Time
}

func invitationOf(id string) func(invitation) bool {
	return func(i invitation) bool { return i.id == id }
}

func (c *classic) isInvited(id string) bool { return slices.ContainsFunc(c.invited, invitationOf(id)) }

// uninvite withdraws the invitations that match, and reports whether there were any.
func (c *classic) uninvite(match func(invitation) bool) bool {
	found := slices.ContainsFunc(c.invited, match)
	if found {
		c.invited = slices.DeleteFunc(slices.Clone(c.invited), match)
	}
	return found
}

func newClassic(now time.Time) *classic { return &classic{state: stateEmpty, since: now} }

// member returns nil for an unknown id. The result is valid until members come or go.
func (c *classic) member(id string) *classicMember {
	return c.find(func(m *classicMember) bool { return m.id == id })
}

func (c *classic) instance(id string) *classicMember {
	return c.find(func(m *classicMember) bool { return m.instanceID != nil && *m.instanceID == id })
}

func (c *classic) find(match func(*classicMember) bool) *classicMember {
	for i := range c.members {
		if match(&c.members[i]) {
			return &c.members[i]
		}
	}
	return nil
}

// identify finds the sender of a request.
func (c *classic) identify(id string, instanceID *string) (*classicMember, *kerr.Error) {
	var m *classicMember
	if instanceID != nil {
		m = c.instance(*instanceID)
	} else {
		m = c.member(id)
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID
	case m.id != id:
		return nil, kerr.FencedInstanceID
	}
	return m, nil
}

// identifyAt also checks that the sender is in the current generation.
func (c *classic) identifyAt(id string, instanceID *string, generation int32) (*classicMember, *kerr.Error) {
	m, err := c.identify(id, instanceID)
	if err == nil && generation != c.generation {
		return nil, kerr.IllegalGeneration
	}
	return m, err
}

func (m *classicMember) renew(now time.Time) { m.expires = now.Add(millis(m.sessionMillis)) }

func (m *classicMember) metadata(protocol string) (metadata []byte, supported bool) {
	for _, p := range m.protocols {
		if p.Name == protocol {
			return p.Metadata, true
		}
	}
	return nil, false
}

func (c *classic) allSupport(p kmsg.JoinGroupRequestProtocol) bool {
	return c.find(func(m *classicMember) bool {
		_, supported := m.metadata(p.Name)
		return !supported
	}) == nil
}

// electProtocol lets each member vote for its favourite among the protocols that
// all support. A tie goes to the choice of the oldest member.
func (c *classic) electProtocol() string {
	common := map[string]bool{}
	for _, p := range c.members[0].protocols {
		common[p.Name] = c.allSupport(p)
	}
	var ballots []string
	votes := map[string]int{}
	for _, m := range c.members {
		i := slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return common[p.Name] })
		ballots = append(ballots, m.protocols[i].Name)
		votes[m.protocols[i].Name]++
	}
	return slices.MaxFunc(ballots, func(a, b string) int { return votes[a] - votes[b] })
}

// readSubscriptions returns nil unless every member's metadata is a consumer's subscription.
func (c *classic) readSubscriptions() map[string]bool {
	if c.protocolType != consumerProtocolType {
		return nil
	}
	topics := map[string]bool{}
	for _, m := range c.members {
		metadata, _ := m.metadata(c.protocol)
		in := kbin.Reader{Src: metadata}
		in.Int16() // every version starts like version 0
		for n := in.ArrayLen(); n > 0 && in.Ok(); n-- {
			topics[in.String()] = true
		}
		if in.NullableBytes(); !in.Ok() {
			return nil
		}
	}
	return topics
}

// subscribes reports whether the group reads a topic. If its consumers' subscriptions are unknown
// it says yes, so that their offsets are kept.
func (c *classic) subscribes(topic string) bool {
	if c.subscribed == nil {
		return c.protocolType == consumerProtocolType
	}
	return c.subscribed[topic]
}

// value is the group's record. It has version 2, the newest that Burrow 1.2
// reads, unless an instance id needs version 3.
func (c *classic) value() *kmsg.GroupMetadataValue {
	v := &kmsg.GroupMetadataValue{
		Version: 2, ProtocolType: c.protocolType, Generation: c.generation,
		Protocol: nullable(c.protocol), Leader: nullable(c.leader), CurrentStateTimestamp: c.since.UnixMilli(),
	}
	for _, m := range c.members {
		if m.instanceID != nil {
			v.Version = 3
		}
		subscription, _ := m.metadata(c.protocol)
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host,
			RebalanceTimeoutMillis: m.rebalanceMillis, SessionTimeoutMillis: m.sessionMillis,
			Subscription: subscription, Assignment: m.assignment,
		})
	}
	return v
}

func classicFrom(v *kmsg.GroupMetadataValue) *classic {
	c := newClassic(time.UnixMilli(v.CurrentStateTimestamp))
	c.generation, c.protocolType = v.Generation, v.ProtocolType
	c.protocol, c.leader = orEmpty(v.Protocol), orEmpty(v.Leader)
	for _, m := range v.Members {
		c.state = stateStable
		c.members = append(c.members, classicMember{
			id: m.MemberID, instanceID: m.InstanceID, client: Client{m.ClientID, m.ClientHost},
			rebalanceMillis: m.RebalanceTimeoutMillis, sessionMillis: m.SessionTimeoutMillis,
			protocols:  []kmsg.JoinGroupRequestProtocol{{Name: c.protocol, Metadata: bytes.Clone(m.Subscription)}},
			assignment: bytes.Clone(m.Assignment),
		})
	}
	c.subscribed = c.readSubscriptions()
	return c
}

// classicStep is one operation at work on its own copy of a classic group.
type classicStep struct {
	*classic
	group  *Group
	now    time.Time
	change Change
}

// editClassic starts an operation. Where there is no classic group it makes one,
// in place of any empty KIP-848 group.
func (g *Group) editClassic(now time.Time) *classicStep {
	s := &classicStep{classic: newClassic(now), group: g, now: now}
	if g.classic != nil {
		*s.classic = *g.classic
		s.members = slices.Clone(s.members)
	} else {
		s.change.Records = g.rosterTombstones()
		s.save()
	}
	s.change.roster = &roster{classic: s.classic}
	return s
}

func (s *classicStep) save() {
	s.change.Records = append(s.change.Records, record.Record{Key: s.group.key(record.KindClassic, ""), Value: s.value()})
}

// answer replies to the request that ticket points to, if there is one, and forgets it.
func (s *classicStep) answer(ticket *Ticket, response kmsg.Response) {
	if *ticket != 0 {
		s.change.Answers = append(s.change.Answers, Answer{*ticket, response})
		*ticket = 0
	}
}

// dismiss refuses the requests that m has waiting.
func (s *classicStep) dismiss(m *classicMember, shownID string, err *kerr.Error) {
	s.answer(&m.joining, RefusedJoin(shownID, err))
	s.answer(&m.syncing, RefusedSync(err))
}

// remove takes out a member or an invitation.
func (s *classicStep) remove(id string) {
	s.uninvite(invitationOf(id))
	m := s.member(id)
	if m == nil {
		return
	}
	s.dismiss(m, "", kerr.UnknownMemberID)
	s.members = slices.DeleteFunc(s.members, func(m classicMember) bool { return m.id == id })
	if s.leader == id {
		s.leader = ""
		if len(s.members) > 0 {
			s.leader = s.members[0].id
		}
	}
}
