package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ProtocolConsumer is the protocol type of groups that read topics.
const ProtocolConsumer = "consumer"

// Group is a group as its coordinator describes it.
type Group struct {
	Name         string
	Type         string
	State        string // Kafka's spelling: Empty, Stable, PreparingRebalance, ...
	ProtocolType string // "consumer", "connect", ...; empty if it never had a member
	Assignor     string
	Coordinator  Broker
	Members      []Member // in the coordinator's order

	// Classic groups have no epochs: these are -1.
	Epoch, TargetEpoch int32
}

// Member is one member of a group.
type Member struct {
	ID         string
	InstanceID string // empty unless the member is static
	ClientID   string
	Host       string
	Topics     []string    // its subscription
	Pattern    string      // a subscription that the coordinator resolves
	Assigned   []Partition // in order
	// Opaque is set when the subscription or the assignment could not be decoded.
	Opaque bool

	// The rest is for groups that are not classic.
	Epoch  int32 // -1 in a classic group
	Target []Partition
	// Upgraded says whether the member itself speaks the group's protocol; nil if
	// the coordinator does not tell.
	Upgraded *bool
}

// DescribeGroups describes groups of every type. A missing group
// has the error ErrGroupNotFound, and its Value still names the coordinator, if
// there is one.
func (c *Cluster) DescribeGroups(ctx context.Context, groups []string) map[string]Result[Group] {
	return scatter(ctx, c, groups, c.groupCoordinators, inBatches(c.askForGroups))
}

// oddName reports whether Kafka stores a group of this name but may fail to say
// that it is missing: the newer calls refuse the empty name, and a message that
// quotes a very long one fails the whole request.
func oddName(name string) bool { return name == "" || len(name) > 32000 }

func (c *Cluster) askForGroups(ctx context.Context, broker int32, names []string, out answers[string, Group]) error {
	var usual []string
	for _, name := range names {
		if !oddName(name) {
			usual = append(usual, name)
		} else if err := c.askEachProtocol(ctx, broker, []string{name}, out); err != nil {
			return err
		}
	}
	if len(usual) == 0 {
		return nil
	}
	return c.askEachProtocol(ctx, broker, usual, out)
}

// askEachProtocol tries each protocol's call on the groups that the ones before it
// disowned, since each call reports the others' groups as missing.
func (c *Cluster) askEachProtocol(ctx context.Context, broker int32, names []string, out answers[string, Group]) error {
	coordinator := c.broker(broker)
	for _, describe := range []func(context.Context, int32, []string) ([]Result[Group], error){
		c.describeConsumer, c.describeClassic, c.describeStreams, c.describeShare,
	} {
		groups, err := describe(ctx, broker, names)
		if errors.Is(err, errUnsupported) {
			continue
		} else if err != nil {
			return err
		}
		for _, g := range groups {
			disowned := errors.Is(g.Err, kerr.GroupIDNotFound) || errors.Is(g.Err, kerr.UnsupportedVersion) ||
				oddName(g.Value.Name) && (errors.Is(g.Err, kerr.InvalidGroupID) || errors.Is(g.Err, kerr.UnknownServerError))
			if !disowned && (g.Err != nil || g.Value.State != "Dead") {
				g.Value.Coordinator = coordinator
				out[g.Value.Name] = g
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool { _, ok := out[name]; return ok })
		if len(names) == 0 {
			return nil
		}
	}
	for _, name := range names {
		out[name] = Result[Group]{Value: Group{Name: name, Coordinator: coordinator}, Err: ErrGroupNotFound}
	}
	return nil
}

func (c *Cluster) describeClassic(ctx context.Context, broker int32, names []string) ([]Result[Group], error) {
	resp, err := send[*kmsg.DescribeGroupsResponse](ctx, c, broker, &kmsg.DescribeGroupsRequest{Groups: names})
	if err != nil {
		return nil, err
	}
	out := make([]Result[Group], len(resp.Groups))
	for i, g := range resp.Groups {
		group := Group{
			Name: g.Group, Type: TypeClassic, State: g.State, ProtocolType: g.ProtocolType, Assignor: g.Protocol,
			Epoch: -1, TargetEpoch: -1,
		}
		for _, m := range g.Members {
			group.Members = append(group.Members, classicMember(m, g.ProtocolType))
		}
		out[i] = Result[Group]{Value: group, Err: kerr.ErrorForCode(g.ErrorCode)}
	}
	return out, nil
}

// classicMember decodes what the member and its leader wrote. Both parts are
// empty during a rebalance.
func classicMember(m kmsg.DescribeGroupsResponseGroupMember, protocolType string) Member {
	member := Member{ID: m.MemberID, InstanceID: deref(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost, Epoch: -1}
	if protocolType != ProtocolConsumer {
		member.Opaque = true
		return member
	}
	var subscription kmsg.ConsumerMemberMetadata
	if err := subscription.ReadFrom(m.ProtocolMetadata); err == nil {
		member.Topics = subscription.Topics
	} else if len(m.ProtocolMetadata) > 0 {
		member.Opaque = true
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(m.MemberAssignment); err == nil {
		count := 0
		for _, t := range assignment.Topics {
			count += len(t.Partitions)
		}
		member.Assigned = slices.Grow(member.Assigned, count)
		for _, t := range assignment.Topics {
			member.Assigned = appendPartitions(member.Assigned, t.Topic, t.Partitions)
		}
		slices.SortFunc(member.Assigned, Partition.Compare)
	} else if len(m.MemberAssignment) > 0 {
		member.Opaque = true
	}
	return member
}

func (c *Cluster) describeConsumer(ctx context.Context, broker int32, names []string) ([]Result[Group], error) {
	resp, err := send[*kmsg.ConsumerGroupDescribeResponse](ctx, c, broker, &kmsg.ConsumerGroupDescribeRequest{Groups: names})
	if err != nil {
		return nil, err
	}
	out := make([]Result[Group], len(resp.Groups))
	for i, g := range resp.Groups {
		group := Group{
			Name: g.Group, Type: TypeConsumer, State: g.State, ProtocolType: ProtocolConsumer, Assignor: g.AssignorName,
			Epoch: g.Epoch, TargetEpoch: g.AssignmentEpoch,
		}
		for _, m := range g.Members {
			member := Member{
				ID: m.MemberID, InstanceID: deref(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
				Topics: m.SubscribedTopics, Pattern: deref(m.SubscribedTopicRegex), Epoch: m.MemberEpoch,
				Assigned: assignedPartitions(m.Assignment), Target: assignedPartitions(m.TargetAssignment),
			}
			if resp.Version >= 1 && m.MemberType >= 0 {
				member.Upgraded = new(m.MemberType == 1)
			}
			group.Members = append(group.Members, member)
		}
		out[i] = Result[Group]{Value: group, Err: kerr.ErrorForCode(g.ErrorCode)}
	}
	return out, nil
}

func assignedPartitions(a kmsg.Assignment) []Partition {
	var out []Partition
	for _, t := range a.TopicPartitions {
		out = appendPartitions(out, t.Topic, t.Partitions)
	}
	slices.SortFunc(out, Partition.Compare)
	return out
}

func (c *Cluster) describeStreams(ctx context.Context, broker int32, names []string) ([]Result[Group], error) {
	resp, err := send[*kmsg.StreamsGroupDescribeResponse](ctx, c, broker, &kmsg.StreamsGroupDescribeRequest{Groups: names})
	if err != nil {
		return nil, err
	}
	out := make([]Result[Group], len(resp.Groups))
	for i, g := range resp.Groups {
		group := Group{Name: g.Group, Type: TypeStreams, State: g.State, ProtocolType: TypeStreams, Epoch: g.Epoch, TargetEpoch: g.AssignmentEpoch}
		sources, topics := streamsSources(g.Topology)
		for _, m := range g.Members {
			group.Members = append(group.Members, Member{
				ID: m.MemberID, InstanceID: deref(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
				Topics: topics, Opaque: g.Topology == nil, Epoch: m.MemberEpoch,
				Assigned: taskPartitions(m.Assignment.ActiveTasks, sources),
				Target:   taskPartitions(m.TargetAssignment.ActiveTasks, sources),
			})
		}
		out[i] = Result[Group]{Value: group, Err: kerr.ErrorForCode(g.ErrorCode)}
	}
	return out, nil
}

// streamsSources returns the topics that each subtopology reads, and all of them.
func streamsSources(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) (sources map[string][]string, all []string) {
	if topology == nil {
		return nil, nil
	}
	sources = map[string][]string{}
	for _, sub := range topology.Subtopologies {
		topics := sub.SourceTopics
		for _, t := range sub.RepartitionSourceTopics {
			topics = append(topics, t.Topic)
		}
		sources[sub.SubtopologyID] = topics
		all = append(all, topics...)
	}
	return sources, all
}

func taskPartitions(tasks []kmsg.TaskIDs, sources map[string][]string) []Partition {
	var out []Partition
	for _, task := range tasks {
		for _, topic := range sources[task.SubtopologyID] {
			out = appendPartitions(out, topic, task.Partitions)
		}
	}
	slices.SortFunc(out, Partition.Compare)
	return out
}

func appendPartitions(to []Partition, topic string, ids []int32) []Partition {
	to = slices.Grow(to, len(ids))
	for _, id := range ids {
		to = append(to, Partition{Topic: topic, ID: id})
	}
	return to
}
