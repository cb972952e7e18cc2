package groupcoord

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
)

// allGroupOperations is what everybody may do to a group, as there are no ACLs.
const allGroupOperations int32 = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

// distinct drops repeats, with which a small request could ask for a huge reply.
func distinct(ids []string) []string {
	seen := make(map[string]bool, len(ids))
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		repeat := seen[id]
		seen[id] = true
		return repeat
	})
}

// ListGroups lists the groups that pass the request's filters, by name.
func (c *Coordinator) ListGroups(_ context.Context, _ Client, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	states, types := map[string]bool{}, map[string]bool{}
	for _, state := range req.StatesFilter {
		states[strings.ToLower(strings.TrimSpace(state))] = true
	}
	for _, groupType := range req.TypesFilter {
		types[strings.ToLower(groupType)] = true
	}
	resp := &kmsg.ListGroupsResponse{Version: req.Version}
	err := c.eachShard(func(s *shard, _ time.Time) error {
		for _, e := range s.entries {
			row := e.Listing()
			if (len(states) == 0 || states[strings.ToLower(row.GroupState)]) && (len(types) == 0 || types[row.GroupType]) {
				resp.Groups = append(resp.Groups, row)
			}
		}
		return nil
	})
	if err != nil {
		resp.Groups, resp.ErrorCode = nil, kerr.CoordinatorNotAvailable.Code
	}
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return cmp.Compare(a.Group, b.Group) })
	return resp
}

// DescribeGroups describes classic groups.
func (c *Coordinator) DescribeGroups(_ context.Context, _ Client, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	ids := distinct(req.Groups)
	groups := make([]kmsg.DescribeGroupsResponseGroup, len(ids))
	for i, err := range c.runEach(ids, func(i int, g *group.Group) group.Change {
		groups[i] = g.DescribeClassic(req.Version)
		return group.Change{}
	}) {
		switch g := &groups[i]; {
		case err != nil:
			*g = kmsg.NewDescribeGroupsResponseGroup()
			g.Group, g.ErrorCode = ids[i], err.Code
		case req.IncludeAuthorizedOperations && g.ErrorCode == 0:
			g.AuthorizedOperations = allGroupOperations
		}
	}
	return &kmsg.DescribeGroupsResponse{Version: req.Version, Groups: groups}
}

// ConsumerGroupDescribe describes KIP-848 groups.
func (c *Coordinator) ConsumerGroupDescribe(_ context.Context, _ Client, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	ids := distinct(req.Groups)
	groups := make([]kmsg.ConsumerGroupDescribeResponseGroup, len(ids))
	for i, err := range c.runEach(ids, func(i int, g *group.Group) group.Change {
		groups[i] = g.DescribeConsumer()
		return group.Change{}
	}) {
		switch g := &groups[i]; {
		case err != nil:
			*g = kmsg.NewConsumerGroupDescribeResponseGroup()
			g.Group, g.ErrorCode = ids[i], err.Code
		case req.IncludeAuthorizedOperations && g.ErrorCode == 0:
			g.AuthorizedOperations = allGroupOperations
		}
	}
	return &kmsg.ConsumerGroupDescribeResponse{Version: req.Version, Groups: groups}
}

// DeleteGroups removes empty groups and their offsets.
func (c *Coordinator) DeleteGroups(_ context.Context, _ Client, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	ids := distinct(req.Groups)
	outcomes := make([]*kerr.Error, len(ids))
	errs := c.runEach(ids, func(i int, g *group.Group) (change group.Change) {
		change, outcomes[i] = g.Delete()
		return change
	})
	resp := &kmsg.DeleteGroupsResponse{Version: req.Version}
	for i, id := range ids {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: group.Code(cmp.Or(errs[i], outcomes[i]))})
	}
	return resp
}
