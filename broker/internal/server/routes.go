package server

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/groupcoord"
	"example.com/tidemark/broker/internal/wire"
)

// call is one request on a connection.
type call struct {
	*conn
	clientID     string
	memoryWanted <-chan struct{}
}

// route is an API and the versions of it that are served, and tested.
type route struct {
	min, max int16
	handle   func(call, kmsg.Request) kmsg.Response
}

func api[Req kmsg.Request, Resp kmsg.Response](minVersion, maxVersion int16, handle func(call, Req) Resp) route {
	return route{minVersion, maxVersion, func(c call, req kmsg.Request) kmsg.Response { return handle(c, req.(Req)) }}
}

func groupAPI[Req kmsg.Request, Resp kmsg.Response](
	minVersion, maxVersion int16, handle func(*groupcoord.Coordinator, context.Context, groupcoord.Client, Req) Resp,
) route {
	return api(minVersion, maxVersion, func(c call, req Req) Resp { return handle(c.Groups, c.ctx, c.groupClient(), req) })
}

func (c call) groupClient() groupcoord.Client { return groupcoord.Client{ID: c.clientID, Host: c.host} }

var routes = map[kmsg.Key]route{
	// Like Kafka, the broker advertises Produce from version 0 and serves it from 3: older librdkafka
	// compresses only if it sees version 0.
	kmsg.Produce:     {min: 0, max: 13},
	kmsg.ApiVersions: {min: 0, max: 5},

	kmsg.Fetch:                api(4, 18, call.fetch),
	kmsg.ListOffsets:          api(0, 11, call.listOffsets),
	kmsg.OffsetForLeaderEpoch: api(0, 4, call.offsetForLeaderEpoch),
	kmsg.DeleteRecords:        api(0, 2, call.deleteRecords),

	kmsg.Metadata:        api(0, 13, call.metadata),
	kmsg.FindCoordinator: api(0, 6, call.findCoordinator),
	kmsg.DescribeCluster: api(0, 2, call.describeCluster),
	kmsg.DescribeLogDirs: api(0, 3, call.describeLogDirs),

	kmsg.CreateTopics:            api(0, 7, call.createTopics),
	kmsg.DeleteTopics:            api(0, 6, call.deleteTopics),
	kmsg.CreatePartitions:        api(0, 3, call.createPartitions),
	kmsg.DescribeConfigs:         api(0, 4, call.describeConfigs),
	kmsg.AlterConfigs:            api(0, 2, call.alterConfigs),
	kmsg.IncrementalAlterConfigs: api(0, 1, call.incrementalAlterConfigs),

	kmsg.JoinGroup:              groupAPI(0, 9, (*groupcoord.Coordinator).JoinGroup),
	kmsg.SyncGroup:              groupAPI(0, 5, (*groupcoord.Coordinator).SyncGroup),
	kmsg.Heartbeat:              groupAPI(0, 4, (*groupcoord.Coordinator).Heartbeat),
	kmsg.LeaveGroup:             groupAPI(0, 5, (*groupcoord.Coordinator).LeaveGroup),
	kmsg.ConsumerGroupHeartbeat: groupAPI(0, 1, (*groupcoord.Coordinator).ConsumerGroupHeartbeat),
	kmsg.ConsumerGroupDescribe:  groupAPI(0, 1, (*groupcoord.Coordinator).ConsumerGroupDescribe),
	kmsg.ListGroups:             groupAPI(0, 5, (*groupcoord.Coordinator).ListGroups),
	kmsg.DescribeGroups:         groupAPI(0, 6, (*groupcoord.Coordinator).DescribeGroups),
	kmsg.DeleteGroups:           groupAPI(0, 3, (*groupcoord.Coordinator).DeleteGroups),
	kmsg.OffsetCommit:           groupAPI(1, 10, (*groupcoord.Coordinator).OffsetCommit),
	kmsg.OffsetFetch:            groupAPI(1, 10, (*groupcoord.Coordinator).OffsetFetch),
	kmsg.OffsetDelete:           groupAPI(0, 0, (*groupcoord.Coordinator).OffsetDelete),

	// These stop at the last versions of the original transaction protocol, which every client has.
	kmsg.InitProducerID:       api(0, 5, call.initProducerID),
	kmsg.AddPartitionsToTxn:   api(0, 3, call.addPartitionsToTxn),
	kmsg.AddOffsetsToTxn:      api(0, 4, call.addOffsetsToTxn),
	kmsg.TxnOffsetCommit:      api(0, 4, call.txnOffsetCommit),
	kmsg.EndTxn:               api(0, 4, call.endTxn),
	kmsg.DescribeProducers:    api(0, 0, call.describeProducers),
	kmsg.DescribeTransactions: api(0, 0, call.describeTransactions),
	kmsg.ListTransactions:     api(0, 2, call.listTransactions),

	kmsg.SASLHandshake:    api(0, 1, call.saslHandshake),
	kmsg.SASLAuthenticate: api(0, 2, call.saslAuthenticate),
	kmsg.DescribeACLs:     api(0, 3, call.describeACLs),
	kmsg.CreateACLs:       api(0, 3, call.createACLs),
	kmsg.DeleteACLs:       api(0, 3, call.deleteACLs),
}

// answer handles any request but Produce, and writes its reply.
func (c *conn) answer(prefix wire.Prefix, b body) error {
	// The request's share stands for its response too, until that has memory of its own.
	giveBack := sync.OnceFunc(b.giveBack)
	defer giveBack() // the bytes are not reused, since a response may point into them
	if prefix.Key == kmsg.ApiVersions && prefix.Version > routes[kmsg.ApiVersions].max {
		// The client cannot know our versions yet. Version 0 of the reply tells it which to try.
		resp := &kmsg.ApiVersionsResponse{ErrorCode: kerr.UnsupportedVersion.Code, ApiKeys: advertised}
		giveBack()
		_, err := c.out().Write(wire.AppendResponse(nil, prefix.CorrelationID, resp))
		return err
	}
	req, clientID, err := wire.Decode(prefix, b.Bytes)
	if err != nil {
		return err
	}
	if prefix.Key == kmsg.JoinGroup || prefix.Key == kmsg.SyncGroup {
		giveBack() // these wait for the group's other members, whose requests need the same memory
	}
	build := func() (kmsg.Response, error) { return call{c, clientID, b.wanted}.respond(req) }
	if isListing(req) {
		return c.reply(giveBack, func() (*wire.Buffer, error) { return c.encodeListing(prefix, build) })
	}
	resp, err := build()
	if err != nil {
		return err
	}
	if fetched, ok := resp.(*fetchResponse); ok {
		return c.replyToFetch(giveBack, prefix.CorrelationID, fetched)
	}
	return c.reply(giveBack, func() (*wire.Buffer, error) { return wire.EncodeResponse(prefix.CorrelationID, resp), nil })
}

func (c *conn) reply(releaseRequest func(), encode func() (*wire.Buffer, error)) error {
	frame, held, err := c.encodeInBudget(encode)
	if err != nil {
		return err
	}
	defer held.release()
	defer frame.Return()
	releaseRequest()
	if _, err := c.out().Write(frame.Bytes); err != nil {
		return err
	}
	return c.login.failure
}

func (c *conn) replyToFetch(releaseRequest func(), correlationID int32, fetched *fetchResponse) error {
	defer fetched.release()
	held, err := c.replies.take(c, wire.FetchMemory(fetched.FetchResponse, fetched.records))
	if err != nil {
		return err
	}
	defer held.release()
	releaseRequest()
	return wire.WriteFetch(c.out(), correlationID, fetched.FetchResponse, fetched.records)
}

func (c call) respond(req kmsg.Request) (resp kmsg.Response, err error) {
	key, version := kmsg.Key(req.Key()), req.GetVersion()
	switch r, known := routes[key]; {
	case !known || version < r.min || version > r.max:
		return unsupported(req)
	case key == kmsg.ApiVersions:
		resp = c.apiVersions(req.(*kmsg.ApiVersionsRequest))
	default:
		resp = r.handle(c, req)
	}
	resp.SetVersion(version)
	return resp, nil
}

// unsupported returns a reply with UNSUPPORTED_VERSION, or an error if the reply has no error code:
// a client would take an empty reply for success.
func unsupported(req kmsg.Request) (kmsg.Response, error) {
	resp := req.ResponseKind()
	// Compare the encodings, because the field may exist only in other versions.
	before := string(resp.AppendTo(nil))
	if code := reflect.ValueOf(resp).Elem().FieldByName("ErrorCode"); code.IsValid() {
		code.SetInt(int64(kerr.UnsupportedVersion.Code))
	}
	if string(resp.AppendTo(nil)) == before {
		return nil, errUnsupported(req)
	}
	return resp, nil
}

func errUnsupported(req kmsg.Request) error {
	return fmt.Errorf("version %d of %s is not supported", req.GetVersion(), kmsg.NameForKey(req.Key()))
}

var advertised = func() []kmsg.ApiVersionsResponseApiKey {
	var keys []kmsg.ApiVersionsResponseApiKey
	for _, key := range slices.Sorted(maps.Keys(routes)) {
		keys = append(keys, kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: routes[key].min, MaxVersion: routes[key].max})
	}
	return keys
}()

func (c *conn) apiVersions(req *kmsg.ApiVersionsRequest) *kmsg.ApiVersionsResponse {
	resp := kmsg.NewPtrApiVersionsResponse()
	// From version 5 a client may say whom it expects, to learn that another broker now has the address.
	if req.ClusterID != nil && (*req.ClusterID != c.Store.ClusterID() || req.NodeID != c.limits.NodeID) {
		resp.ErrorCode = kerr.RebootstrapRequired.Code
		return resp
	}
	resp.ApiKeys = advertised
	return resp
}
