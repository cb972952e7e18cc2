package server

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/refuse"
)

// errNoACLs has the code of a Kafka broker without an authorizer, which tools know.
var errNoACLs = refuse.With(kerr.SecurityDisabled, "ACLs are not supported: every client that can log in may do anything")

// Without ACLs, these are the operations allowed on a topic and on the cluster, as sets of bits.
const (
	allTopicOperations   = 0b0_1101_1111_1000
	allClusterOperations = 0b1_1111_1010_0000
)

func (call) describeACLs(*kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	resp := kmsg.NewPtrDescribeACLsResponse()
	resp.ErrorCode, resp.ErrorMessage = refuse.Fields(errNoACLs)
	return resp
}

func (call) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	resp := &kmsg.CreateACLsResponse{Results: make([]kmsg.CreateACLsResponseResult, len(req.Creations))}
	for i := range resp.Results {
		resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = refuse.Fields(errNoACLs)
	}
	return resp
}

func (call) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	resp := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(req.Filters))}
	for i := range resp.Results {
		resp.Results[i].ErrorCode, resp.Results[i].ErrorMessage = refuse.Fields(errNoACLs)
	}
	return resp
}
