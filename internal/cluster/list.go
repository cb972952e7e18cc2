package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Group types, as Kafka names them in lower case.
const (
	TypeClassic  = "classic"
	TypeConsumer = "consumer" // KIP-848
	TypeStreams  = "streams"
	TypeShare    = "share"
)

// pipelined bounds the requests in flight to a broker too old to batch groups.
const pipelined = 16

// ErrGroupNotFound says that no coordinator knows the group.
var ErrGroupNotFound = errors.New("the group does not exist")

// ListedGroup is a group as its coordinator lists it.
type ListedGroup struct {
	Name         string
	Type         string
	State        string // empty before Kafka 2.6
	ProtocolType string // "consumer", "connect", ...; empty if it never had a member
	Coordinator  int32
}

// Listing holds the groups that could be listed, once each and by name.
type Listing struct {
	Groups []ListedGroup
	// Gaps are the reasons why there may be more.
	Gaps []error
}

// ListGroups lists the groups of every type. It fails only if no broker can.
func (c *Cluster) ListGroups(ctx context.Context) (Listing, error) {
	m, err := c.Metadata(ctx, OffsetsTopic)
	if err != nil {
		return Listing{}, err
	}
	return c.listGroups(ctx, m)
}

func (c *Cluster) listGroups(ctx context.Context, m Metadata) (Listing, error) {
	ids := make([]int32, len(m.Brokers))
	for i, b := range m.Brokers {
		ids[i] = b.ID
	}
	lists := scatter(ctx, c, ids, themselves, c.askForList)
	var listing Listing
	groups := map[string]ListedGroup{}
	for _, id := range ids {
		if err := lists[id].Err; err != nil {
			listing.Gaps = append(listing.Gaps, err)
		}
		for _, g := range lists[id].Value {
			groups[g.Name] = g
		}
	}
	if len(listing.Gaps) == len(ids) {
		return Listing{}, cmp.Or(append(listing.Gaps, errors.New("the cluster names no brokers"))...)
	}
	if slices.Contains(m.Topics[OffsetsTopic].Value.Leaders, -1) {
		listing.Gaps = append(listing.Gaps, fmt.Errorf("some partitions of %s have no leader", OffsetsTopic))
	}
	listing.Groups = slices.SortedFunc(maps.Values(groups), func(a, b ListedGroup) int { return cmp.Compare(a.Name, b.Name) })

	c.mu.Lock()
	defer c.mu.Unlock()
	c.coordinators = make(map[string]int32, len(groups))
	for name, g := range groups {
		c.coordinators[name] = g.Coordinator
	}
	return listing, nil
}

// themselves routes each broker id to that broker.
func themselves(_ context.Context, brokers []int32, _ bool) answers[int32, int32] {
	out := answers[int32, int32]{}
	for _, id := range brokers {
		out[id] = Result[int32]{Value: id}
	}
	return out
}

func (c *Cluster) askForList(ctx context.Context, broker int32, _ []int32, out answers[int32, []ListedGroup]) error {
	resp, err := send[*kmsg.ListGroupsResponse](ctx, c, broker, kmsg.NewPtrListGroupsRequest())
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return fmt.Errorf("broker %d: %w", broker, err)
	}
	groups := make([]ListedGroup, len(resp.Groups))
	for i, g := range resp.Groups {
		groups[i] = ListedGroup{
			Name:         g.Group,
			Type:         cmp.Or(strings.ToLower(g.GroupType), TypeClassic),
			State:        g.GroupState,
			ProtocolType: g.ProtocolType,
			Coordinator:  broker,
		}
	}
	out[broker] = Result[[]ListedGroup]{Value: groups}
	return nil
}

// groupCoordinators routes groups to their coordinators.
func (c *Cluster) groupCoordinators(ctx context.Context, groups []string, afresh bool) answers[string, int32] {
	out := make(answers[string, int32], len(groups))
	var unknown []string
	c.mu.Lock()
	first := len(c.coordinators) == 0
	for _, g := range groups {
		if id, ok := c.coordinators[g]; ok && !afresh {
			out[g] = Result[int32]{Value: id}
		} else {
			unknown = append(unknown, g)
		}
	}
	c.mu.Unlock()
	if len(unknown) == 0 {
		return out
	}
	if first && c.neverHadGroups(ctx, unknown) {
		return fillGaps(out, unknown, ErrGroupNotFound)
	}
	found, err := c.findCoordinators(ctx, unknown)
	c.noteCoordinators(found)
	for _, f := range found {
		out[f.Key] = Result[int32]{Value: f.NodeID, Err: kerr.ErrorForCode(f.ErrorCode)}
	}
	return fillGaps(out, unknown, err)
}

// neverHadGroups guards FindCoordinator, which makes a new cluster create its
// offsets topic. Some services hide that topic, so the groups are listed too. Some
// also list no empty group, so each broker is asked for the wanted groups' commits.
func (c *Cluster) neverHadGroups(ctx context.Context, wanted []string) bool {
	m, err := c.Metadata(ctx, OffsetsTopic)
	if err != nil || !errors.Is(m.Topics[OffsetsTopic].Err, kerr.UnknownTopicOrPartition) {
		return false
	}
	listing, err := c.listGroups(ctx, m)
	if err != nil || len(listing.Groups) > 0 || len(listing.Gaps) > 0 {
		return false
	}
	return !slices.ContainsFunc(m.Brokers, func(b Broker) bool {
		fetched, _ := c.fetchOffsets(ctx, b.ID, wanted, nil, false) // A broker that is no coordinator refuses.
		return slices.ContainsFunc(fetched, func(g kmsg.OffsetFetchResponseGroup) bool { return len(g.Topics) > 0 })
	})
}

func (c *Cluster) findCoordinators(ctx context.Context, groups []string) ([]kmsg.FindCoordinatorResponseCoordinator, error) {
	find := func(groups ...string) (*kmsg.FindCoordinatorResponse, error) {
		return sendAny[*kmsg.FindCoordinatorResponse](ctx, c, func() kmsg.Request {
			return &kmsg.FindCoordinatorRequest{CoordinatorKey: groups[0], CoordinatorKeys: groups}
		})
	}
	resp, err := find(groups...)
	if err != nil {
		return nil, err
	}
	if resp.Version >= 4 {
		return resp.Coordinators, nil
	}
	return oneByOne(groups, func(group string) (kmsg.FindCoordinatorResponseCoordinator, error) {
		r, err := find(group)
		if err != nil {
			return kmsg.FindCoordinatorResponseCoordinator{}, err
		}
		return kmsg.FindCoordinatorResponseCoordinator{Key: group, NodeID: r.NodeID, Host: r.Host, Port: r.Port, ErrorCode: r.ErrorCode}, nil
	})
}

// oneByOne serves brokers before Kafka 3.0, which take one group a request.
func oneByOne[V any](groups []string, ask func(group string) (V, error)) ([]V, error) {
	out := make([]V, len(groups))
	var requests errgroup.Group
	requests.SetLimit(pipelined)
	for i, group := range groups {
		requests.Go(func() (err error) {
			out[i], err = ask(group)
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return nil, err
	}
	return out, nil
}
