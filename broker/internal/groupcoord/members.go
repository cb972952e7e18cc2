package groupcoord

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group"
)

// JoinGroup blocks until the group's next generation begins.
func (c *Coordinator) JoinGroup(ctx context.Context, from Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	resp, err := c.await(ctx, req.Group, func(g *group.Group, now time.Time, ticket group.Ticket) group.Change {
		return g.Join(now, ticket, from, req)
	})
	if err != nil {
		resp = group.RefusedJoin(req.MemberID, err)
	}
	resp.SetVersion(req.Version)
	return resp.(*kmsg.JoinGroupResponse)
}

// SyncGroup blocks until the leader's assignment is durable.
func (c *Coordinator) SyncGroup(ctx context.Context, _ Client, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	resp, err := c.await(ctx, req.Group, func(g *group.Group, now time.Time, ticket group.Ticket) group.Change {
		return g.Sync(now, ticket, req)
	})
	if err != nil {
		resp = group.RefusedSync(err)
	}
	resp.SetVersion(req.Version)
	return resp.(*kmsg.SyncGroupResponse)
}

// Heartbeat keeps a classic member in its group.
func (c *Coordinator) Heartbeat(_ context.Context, _ Client, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	var outcome *kerr.Error
	err := c.run(req.Group, nil, func(g *group.Group, now time.Time) group.Change {
		outcome = g.Heartbeat(now, req)
		return group.Change{}
	})
	return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: group.Code(cmp.Or(err, outcome))}
}

// LeaveGroup removes members of either protocol.
func (c *Coordinator) LeaveGroup(_ context.Context, _ Client, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	leavers := req.Members
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	var outcomes []*kerr.Error
	err := kerr.InvalidGroupID
	if req.Group != "" {
		err = c.run(req.Group, nil, func(g *group.Group, now time.Time) (change group.Change) {
			outcomes, change = g.Leave(now, leavers)
			return change
		})
	}
	resp := &kmsg.LeaveGroupResponse{Version: req.Version}
	switch {
	case err != nil:
		resp.ErrorCode = err.Code
	case req.Version < 3:
		resp.ErrorCode = group.Code(outcomes[0])
	default:
		for i, l := range leavers {
			resp.Members = append(resp.Members,
				kmsg.LeaveGroupResponseMember{MemberID: l.MemberID, InstanceID: l.InstanceID, ErrorCode: group.Code(outcomes[i])})
		}
	}
	return resp
}

// ConsumerGroupHeartbeat lets a KIP-848 member join, stay or leave.
func (c *Coordinator) ConsumerGroupHeartbeat(_ context.Context, from Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	var resp *kmsg.ConsumerGroupHeartbeatResponse
	err := c.run(req.Group, nil, func(g *group.Group, now time.Time) (change group.Change) {
		resp, change = g.ConsumerHeartbeat(now, from, req)
		return change
	})
	if err != nil {
		resp = &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: err.Code}
		if err == kerr.PolicyViolation {
			resp.ErrorMessage = new(errTooManyGroups.Error())
		}
	}
	resp.Version = req.Version
	return resp
}
