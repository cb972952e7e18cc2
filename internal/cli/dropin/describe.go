package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/cluster"
)

// dead is the state that a broker before Kafka 4.0 gives a missing group. Kafka's tool then goes on to the others.
const dead = "Dead"

// describe prints nothing but the error if a group is missing or forbidden, as
// Kafka's tool does. Where that tool would wait for a broker in vain, it prints
// what could be read, and then the error.
func (r *run) describe(ctx context.Context) error {
	names, incomplete := r.chosenGroups(ctx)
	described := r.describeGroups(ctx, names)
	var groups []cluster.Group
	for _, name := range names {
		switch d := described[name]; {
		case errors.Is(d.Err, cluster.ErrGroupNotFound) && r.opts.has("all-groups"):
			// It was deleted after the listing.
		case (errors.Is(d.Err, cluster.ErrGroupNotFound) || errors.Is(d.Err, kerr.InvalidGroupID)) && r.cluster.Lacks(ctx, cluster.TellsMissingGroups):
			groups = append(groups, cluster.Group{Name: name, State: dead})
		case errors.Is(d.Err, cluster.ErrGroupNotFound):
			return r.notFound(ctx, name)
		case d.Err == nil && !readsTopics(d.Value.ProtocolType):
			return notConsumers("", d.Value)
		case d.Err == nil:
			groups = append(groups, d.Value)
		case codeOf(d.Err) != nil && !codeOf(d.Err).Retriable:
			return thrown("", unreadable(name, d.Err))
		default:
			incomplete = cmp.Or(incomplete, groupError(name, d.Err))
		}
	}
	if r.opts.count("members", "state") == 0 {
		return cmp.Or(r.describeOffsets(ctx, groups), incomplete)
	}
	for _, g := range groups {
		r.noteState(g)
		if r.opts.has("members") {
			r.printMembers(g)
		} else if g.State != dead {
			r.printState(g)
		}
	}
	return incomplete
}

// notFound tells a share group, which cannot be described, from no group at all.
func (r *run) notFound(ctx context.Context, name string) error {
	if g, ok := r.listed(ctx, name); ok && g.Type == cluster.TypeShare {
		return notConsumers("", cluster.Group{Name: name, Type: g.Type, ProtocolType: g.ProtocolType})
	}
	return &javaError{kafkaErrors + "GroupIdNotFoundException: Group " + name + " not found.", groupError(name, cluster.ErrGroupNotFound)}
}

func notConsumers(prefix string, g cluster.Group) error {
	message := kafkaErrors + "GroupIdNotFoundException: Group " + g.Name + " is not a consumer group."
	if g.Type == cluster.TypeClassic {
		message = fmt.Sprintf("java.lang.IllegalArgumentException: GroupId %s is not a consumer group (%s).", g.Name, g.ProtocolType)
	}
	return &javaError{prefix + message, fmt.Errorf("group %q has the protocol type %q", g.Name, g.ProtocolType)}
}

func (r *run) noteState(g cluster.Group) {
	switch g.State {
	case "Stable":
	case dead:
		r.failf("Consumer group '%s' does not exist.", g.Name)
	case "Empty":
		r.notef("\nConsumer group '%s' has no active members.", g.Name)
	default:
		r.notef("\nWarning: Consumer group '%s' is rebalancing.", g.Name)
	}
}

func (r *run) printState(g cluster.Group) {
	verbose := r.opts.has("verbose")
	coordinator := fmt.Sprintf("%s:%d  (%d)", g.Coordinator.Host, g.Coordinator.Port, g.Coordinator.ID)
	r.put("\n")
	r.table([]column{
		growing("GROUP", usual), growing("COORDINATOR (ID)", 25), fixed("ASSIGNMENT-STRATEGY", 20), fixed("STATE", 20),
		fixed("GROUP-EPOCH", usual).onlyIf(verbose), fixed("TARGET-ASSIGNMENT-EPOCH", 25).onlyIf(verbose), fixed("#MEMBERS", 0),
	}, [][]string{{
		g.Name, coordinator, cmp.Or(g.Assignor, missing), g.State, unlessNegative(g.Epoch), unlessNegative(g.TargetEpoch), decimal(len(g.Members)),
	}})
}

func (r *run) printMembers(g cluster.Group) {
	var rows [][]string
	static, protocols := false, map[bool]bool{}
	for _, m := range g.Members {
		static = static || m.InstanceID != ""
		upgraded := missing
		if m.Upgraded != nil {
			upgraded, protocols[*m.Upgraded] = strconv.FormatBool(*m.Upgraded), true
		}
		memberEpoch := missing
		if g.Type != cluster.TypeClassic {
			memberEpoch = decimal(m.Epoch) // -2 for a static member that has left for now
		}
		rows = append(rows, []string{
			g.Name, m.ID, m.InstanceID, m.Host, m.ClientID, decimal(len(m.Assigned)), "",
			memberEpoch, assignment(m.Assigned), unlessNegative(g.TargetEpoch), assignment(m.Target), upgraded,
		})
	}
	verbose := r.opts.has("verbose")
	r.put("\n")
	r.table([]column{
		growing("GROUP", usual), growing("CONSUMER-ID", usual), growing("GROUP-INSTANCE-ID", 17).onlyIf(static),
		growing("HOST", usual), growing("CLIENT-ID", usual), fixed("#PARTITIONS", usual),
		fixed("", 0).onlyIf(!verbose), // The short lines end in a separator.
		fixed("CURRENT-EPOCH", usual).onlyIf(verbose), growing("CURRENT-ASSIGNMENT", 20).onlyIf(verbose),
		fixed("TARGET-EPOCH", usual).onlyIf(verbose), growing("TARGET-ASSIGNMENT", 20).onlyIf(verbose),
		fixed("UPGRADED", 0).onlyIf(verbose && len(protocols) > 1),
	}, rows)
}

// assignment writes sorted partitions as a:0,1;b:2.
func assignment(partitions []cluster.Partition) string {
	var topics []string
	for i, p := range partitions {
		if i > 0 && partitions[i-1].Topic == p.Topic {
			topics[len(topics)-1] += "," + decimal(p.ID)
		} else {
			topics = append(topics, p.String())
		}
	}
	slices.Sort(topics) // With the colon, so a-b comes before a.
	return cmp.Or(strings.Join(topics, ";"), missing)
}

// describeGroups reaches the nameless group if there is one. If not, its name is
// invalid, as it always is to Kafka's tool.
func (r *run) describeGroups(ctx context.Context, names []string) map[string]cluster.Result[cluster.Group] {
	described := r.cluster.DescribeGroups(ctx, names)
	if errors.Is(described[""].Err, cluster.ErrGroupNotFound) {
		described[""] = cluster.Result[cluster.Group]{Err: kerr.InvalidGroupID}
	}
	for name, d := range described {
		if d.Value.Type == cluster.TypeShare { // The tool's calls disown it.
			described[name] = cluster.Result[cluster.Group]{Value: cluster.Group{Name: name, Coordinator: d.Value.Coordinator}, Err: cluster.ErrGroupNotFound}
		}
	}
	return described
}
