package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Feature is a request, at the first version that can do something.
type Feature struct {
	key     kmsg.Key
	Version int16
}

// The features that older brokers lack, with the release of Kafka that brought each.
var (
	DeletesCommits      = Feature{kmsg.OffsetDelete, 0}   // 2.4
	ListsGroupStates    = Feature{kmsg.ListGroups, 4}     // 2.6
	ListsGroupTypes     = Feature{kmsg.ListGroups, 5}     // 3.8
	TellsMissingGroups  = Feature{kmsg.DescribeGroups, 6} // 4.0; before, such a group is Dead
	choosesTopicLayouts = Feature{kmsg.CreateTopics, 4}   // 2.4
)

// Lacks reports whether the cluster is known to be without a feature.
func (c *Cluster) Lacks(ctx context.Context, f Feature) bool {
	return c.Offered(ctx, f) < f.Version
}

// Offered returns the highest version of a feature's request, or -1 if there is none. It asks one
// broker, once. With no answer the feature is assumed, and using it will tell what is wrong.
func (c *Cluster) Offered(ctx context.Context, f Feature) int16 {
	offered := c.versions.Load()
	if offered == nil {
		resp, err := sendAny[*kmsg.ApiVersionsResponse](ctx, c, func() kmsg.Request { return upTo{kmsg.NewPtrApiVersionsRequest(), 0} })
		if err != nil || resp.ErrorCode != 0 {
			return f.Version
		}
		offered = resp
		c.versions.Store(resp)
	}
	for _, k := range offered.ApiKeys {
		if k.ApiKey == f.key.Int16() {
			return k.MaxVersion
		}
	}
	return -1
}

// AddStates describes the groups that a broker before Kafka 2.6 listed without a state.
// A group that has gone since is dropped, and one that cannot be described is a gap.
func (c *Cluster) AddStates(ctx context.Context, listing *Listing) {
	var stateless []string
	for _, g := range listing.Groups {
		if g.State == "" {
			stateless = append(stateless, g.Name)
		}
	}
	described := c.DescribeGroups(ctx, stateless)
	listing.Groups = slices.DeleteFunc(listing.Groups, func(g ListedGroup) bool { return errors.Is(described[g.Name].Err, ErrGroupNotFound) })
	for i, g := range listing.Groups {
		if d, asked := described[g.Name]; d.Err != nil {
			listing.Gaps = append(listing.Gaps, fmt.Errorf("the state of group %q is not known: %w", g.Name, d.Err))
		} else if asked {
			listing.Groups[i].State = d.Value.State
		}
	}
}

// withDefaultLayout reads the defaults of a broker that cannot apply them itself.
func (c *Cluster) withDefaultLayout(ctx context.Context, t NewTopic) (NewTopic, error) {
	if t.Partitions != BrokerDefault && t.ReplicationFactor != BrokerDefault || !c.Lacks(ctx, choosesTopicLayouts) {
		return t, nil
	}
	m, err := c.Metadata(ctx)
	if err != nil || len(m.Brokers) == 0 {
		return t, err
	}
	const partitionsKey, replicasKey = "num.partitions", "default.replication.factor"
	config := c.BrokerConfigs(ctx, []int32{m.Brokers[0].ID}, partitionsKey, replicasKey)[m.Brokers[0].ID]
	partitions, hasPartitions := config.Value.Int(partitionsKey)
	replicas, hasReplicas := config.Value.Int(replicasKey)
	if !hasPartitions || !hasReplicas {
		return t, errors.Join(errors.New("this broker needs the number of partitions and the replication factor, and does not tell its defaults"), config.Err)
	}
	if t.Partitions == BrokerDefault {
		t.Partitions = int32(partitions)
	}
	if t.ReplicationFactor == BrokerDefault {
		t.ReplicationFactor = int16(replicas)
	}
	return t, nil
}
