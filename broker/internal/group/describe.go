package group

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// state is a group's state under the name that Kafka shows.
type state string

const (
	stateEmpty       state = "Empty"
	stateStable      state = "Stable"
	stateDead        state = "Dead"
	statePreparing   state = "PreparingRebalance"  // classic
	stateCompleting  state = "CompletingRebalance" // classic
	stateAssigning   state = "Assigning"           // KIP-848
	stateReconciling state = "Reconciling"         // KIP-848
)

func (g *Group) state() state {
	switch {
	case g.classic != nil:
		return g.classic.state
	case g.consumer != nil:
		return g.consumer.state()
	}
	return stateDead
}

func (g *Group) protocolType() string {
	if g.classic != nil {
		return g.classic.protocolType
	}
	return consumerProtocolType
}

// Listing is the group's row in ListGroups.
func (g *Group) Listing() kmsg.ListGroupsResponseGroup {
	row := kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.protocolType(), GroupState: string(g.state()), GroupType: "classic"}
	if g.consumer != nil {
		row.GroupType = "consumer"
	}
	return row
}

// notFound explains why the group is not one of the wanted type. A name may fill
// a string of the protocol by itself, so a long one is cut.
func (g *Group) notFound(wantedType string) string {
	if g.Exists() {
		return fmt.Sprintf("Group %.1000s is not a %s group.", g.id, wantedType)
	}
	return fmt.Sprintf("Group %.1000s not found.", g.id)
}

// DescribeClassic answers DescribeGroups, to which a KIP-848 group is dead.
func (g *Group) DescribeClassic(version int16) kmsg.DescribeGroupsResponseGroup {
	d := kmsg.NewDescribeGroupsResponseGroup()
	d.Group, d.State = g.id, string(stateDead)
	c := g.classic
	if c == nil {
		if version >= 6 {
			d.ErrorCode, d.ErrorMessage = kerr.GroupIDNotFound.Code, new(g.notFound("classic"))
		}
		return d
	}
	d.State, d.ProtocolType = string(c.state), c.protocolType
	if c.state == stateStable {
		d.Protocol = c.protocol
	}
	for _, m := range c.members {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host,
			MemberAssignment: m.assignment,
		}
		if c.state == stateStable {
			member.ProtocolMetadata, _ = m.metadata(c.protocol)
		}
		d.Members = append(d.Members, member)
	}
	return d
}

// DescribeConsumer answers ConsumerGroupDescribe.
func (g *Group) DescribeConsumer() kmsg.ConsumerGroupDescribeResponseGroup {
	d := kmsg.NewConsumerGroupDescribeResponseGroup()
	d.Group = g.id
	c := g.consumer
	switch {
	case g.id == "":
		d.ErrorCode = kerr.InvalidGroupID.Code
		return d
	case c == nil:
		d.ErrorCode, d.ErrorMessage = kerr.GroupIDNotFound.Code, new(g.notFound("consumer"))
		return d
	}
	d.State, d.AssignorName = string(c.state()), c.assignor()
	d.Epoch, d.AssignmentEpoch = c.epoch.Epoch, c.targetEpoch.Epoch
	for _, id := range slices.Sorted(maps.Keys(c.members)) {
		m, current := c.members[id], c.current(id)
		held := slices.Concat(current.Assigned.Sorted(), current.Revoked.Sorted())
		slices.SortFunc(held, record.Partition.Compare)
		d.Members = append(d.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: id, InstanceID: m.InstanceID, RackID: m.RackID, MemberEpoch: current.Epoch,
			ClientID: m.ClientID, ClientHost: m.ClientHost,
			SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Regex,
			Assignment: g.describePartitions(held), TargetAssignment: g.describePartitions(c.target(id)),
			MemberType: 1, // it speaks KIP-848
		})
	}
	return d
}

func (g *Group) describePartitions(sorted []record.Partition) (a kmsg.Assignment) {
	for id, indexes := range record.ByTopic(sorted) {
		if topic, ok := g.env.Topics.ByID(id); ok {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: indexes})
		}
	}
	return a
}
