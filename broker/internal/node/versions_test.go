package node_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func at[Req kmsg.Request](version int16, req Req) Req {
	req.SetVersion(version)
	return req
}

// versioned is a broker that has the topic "t" with the records a and b.
type versioned struct {
	*rig
	id [16]byte
}

// The group APIs are tested at each version in package broker, and SASL in access_test.go.
var testedElsewhere = []kmsg.Key{
	kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe, kmsg.ListGroups,
	kmsg.DescribeGroups, kmsg.DeleteGroups, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete, kmsg.SASLHandshake, kmsg.SASLAuthenticate,
}

var versionChecks = map[kmsg.Key]func(t *testing.T, r versioned, v int16){
	kmsg.ApiVersions: func(t *testing.T, r versioned, v int16) {
		equal(t, "first API", call[*kmsg.ApiVersionsResponse](r.client, at(v, kmsg.NewPtrApiVersionsRequest())).ApiKeys[0].ApiKey, 0)
	},
	kmsg.Produce: func(t *testing.T, r versioned, v int16) {
		req := at(v, produceRequest("t", r.batch("c").encode()))
		if req.Topics[0].TopicID = r.id; v < 3 { // advertised only so that older librdkafka compresses
			r.send(req)
			r.wantClosed()
			return
		}
		equal(t, "offset", call[*kmsg.ProduceResponse](r.client, req).Topics[0].Partitions[0].BaseOffset, 2)
	},
	kmsg.Fetch: func(t *testing.T, r versioned, v int16) {
		p := r.initProducer("p")
		r.begin(p, "t")
		r.produce("t", r.batch("aborted").by(p, 0))
		r.end(p, false)
		for isolation, want := range []string{"0:a 1:b 2:aborted", "0:a 1:b"} {
			req := at(v, fetchRequest("t", 0, 0))
			req.Topics[0].TopicID, req.IsolationLevel = r.id, int8(isolation)
			records, _ := decode(t, r.fetch(req), 0, int8(isolation))
			equal(t, "records", words(records), want)
		}
		if empty := r.fetch(at(min(v, 12), fetchRequest("t", 0, 4))).RecordBatches; empty == nil {
			t.Fatal("no records must be sent as empty, not as null")
		}
	},
	kmsg.ListOffsets: func(t *testing.T, r versioned, v int16) {
		req := at(v, listOffsetsRequest("t", latest))
		req.Topics[0].Partitions[0].MaxNumOffsets = 1
		found := call[*kmsg.ListOffsetsResponse](r.client, req).Topics[0].Partitions[0]
		equal(t, "end", append(found.OldStyleOffsets, found.Offset)[0], 2)
	},
	kmsg.OffsetForLeaderEpoch: func(t *testing.T, r versioned, v int16) {
		req := &kmsg.OffsetForLeaderEpochRequest{Version: v, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: make([]kmsg.OffsetForLeaderEpochRequestTopicPartition, 1)},
		}}
		equal(t, "end", call[*kmsg.OffsetForLeaderEpochResponse](r.client, req).Topics[0].Partitions[0].EndOffset, 2)
	},
	kmsg.DeleteRecords: func(t *testing.T, r versioned, v int16) {
		equal(t, "start", call[*kmsg.DeleteRecordsResponse](r.client, at(v, deleteRecordsRequest("t", 1))).Topics[0].Partitions[0].LowWatermark, 1)
	},
	kmsg.Metadata: func(t *testing.T, r versioned, v int16) {
		for _, req := range []*kmsg.MetadataRequest{metadataRequest("t"), {}} {
			resp := call[*kmsg.MetadataResponse](r.client, at(v, req))
			equal(t, "address", fmt.Sprint(resp.Brokers[0].Host, ":", resp.Brokers[0].Port), r.addr())
			equal(t, "leader", resp.Topics[0].Partitions[0].Leader, resp.Brokers[0].NodeID)
		}
	},
	kmsg.FindCoordinator: func(t *testing.T, r versioned, v int16) {
		resp := call[*kmsg.FindCoordinatorResponse](r.client, &kmsg.FindCoordinatorRequest{Version: v, CoordinatorKey: "g", CoordinatorKeys: []string{"g"}})
		found := append(resp.Coordinators, kmsg.FindCoordinatorResponseCoordinator{Host: resp.Host, Port: resp.Port})[0]
		equal(t, "address", fmt.Sprint(found.Host, ":", found.Port), r.addr())
		equal(t, "internal", r.describe("__consumer_offsets").IsInternal, true)
	},
	kmsg.DescribeCluster: func(t *testing.T, r versioned, v int16) {
		equal(t, "length of the id", len(call[*kmsg.DescribeClusterResponse](r.client, at(v, kmsg.NewPtrDescribeClusterRequest())).ClusterID), 22)
	},
	kmsg.DescribeLogDirs: func(t *testing.T, r versioned, v int16) {
		equal(t, "size", call[*kmsg.DescribeLogDirsResponse](r.client, &kmsg.DescribeLogDirsRequest{Version: v}).Dirs[0].Topics[0].Partitions[0].Size, 77)
	},
	kmsg.CreateTopics: func(t *testing.T, r versioned, v int16) {
		call[*kmsg.CreateTopicsResponse](r.client, at(v, createRequest("new", 2, "retention.ms=5")))
		equal(t, "setting", r.topicSetting("new", "retention.ms"), "5")
	},
	kmsg.DeleteTopics: func(t *testing.T, r versioned, v int16) {
		call[*kmsg.DeleteTopicsResponse](r.client, &kmsg.DeleteTopicsRequest{Version: v, TopicNames: []string{"t"}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: r.id}}})
		wantCode(t, r.describe("t").ErrorCode, kerr.UnknownTopicOrPartition)
	},
	kmsg.CreatePartitions: func(t *testing.T, r versioned, v int16) {
		call[*kmsg.CreatePartitionsResponse](r.client, at(v, growRequest("t", 2)))
		equal(t, "partitions", len(r.describe("t").Partitions), 2)
	},
	kmsg.DescribeConfigs: func(t *testing.T, r versioned, v int16) {
		req := at(v, describeConfigsRequest(kmsg.ConfigResourceTypeBroker, "1", "offsets.retention.minutes"))
		equal(t, "setting", *call[*kmsg.DescribeConfigsResponse](r.client, req).Resources[0].Configs[0].Value, "10080")
	},
	kmsg.AlterConfigs: func(t *testing.T, r versioned, v int16) {
		call[*kmsg.AlterConfigsResponse](r.client, &kmsg.AlterConfigsRequest{Version: v, Resources: []kmsg.AlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "t", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("5")}},
		}}})
		equal(t, "setting", r.topicSetting("t", "retention.ms"), "5")
	},
	kmsg.IncrementalAlterConfigs: func(t *testing.T, r versioned, v int16) {
		call[*kmsg.IncrementalAlterConfigsResponse](r.client, at(v, alterRequest("t", kmsg.IncrementalAlterConfigOpSet, "retention.ms", "5")))
		equal(t, "setting", r.topicSetting("t", "retention.ms"), "5")
	},
	kmsg.InitProducerID:     checkTransaction(kmsg.InitProducerID),
	kmsg.AddPartitionsToTxn: checkTransaction(kmsg.AddPartitionsToTxn),
	kmsg.AddOffsetsToTxn:    checkTransaction(kmsg.AddOffsetsToTxn),
	kmsg.TxnOffsetCommit:    checkTransaction(kmsg.TxnOffsetCommit),
	kmsg.EndTxn:             checkTransaction(kmsg.EndTxn),
	kmsg.DescribeProducers: func(t *testing.T, r versioned, v int16) {
		r.openTransaction()
		req := &kmsg.DescribeProducersRequest{Version: v, Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
		equal(t, "start", call[*kmsg.DescribeProducersResponse](r.client, req).Topics[0].Partitions[0].ActiveProducers[0].CurrentTxnStartOffset, 2)
	},
	kmsg.DescribeTransactions: func(t *testing.T, r versioned, v int16) {
		r.openTransaction()
		states := call[*kmsg.DescribeTransactionsResponse](r.client, &kmsg.DescribeTransactionsRequest{Version: v, TransactionalIDs: []string{"p", "x"}}).TransactionStates
		equal(t, "state", states[0].State+" "+states[0].Topics[0].Topic, "Ongoing t")
		wantCode(t, states[1].ErrorCode, kerr.TransactionalIDNotFound)
	},
	kmsg.ListTransactions: func(t *testing.T, r versioned, v int16) {
		r.openTransaction()
		r.initProducer("idle")
		req := &kmsg.ListTransactionsRequest{Version: v, StateFilters: []string{"Ongoing"}, DurationFilterMillis: -1}
		states := call[*kmsg.ListTransactionsResponse](r.client, req).TransactionStates
		equal(t, "listed", fmt.Sprint(len(states), states[0].TransactionalID), "1p")
	},
	kmsg.DescribeACLs: func(t *testing.T, r versioned, v int16) {
		wantCode(t, call[*kmsg.DescribeACLsResponse](r.client, &kmsg.DescribeACLsRequest{Version: v}).ErrorCode, kerr.SecurityDisabled)
	},
	kmsg.CreateACLs: func(t *testing.T, r versioned, v int16) {
		req := &kmsg.CreateACLsRequest{Version: v, Creations: make([]kmsg.CreateACLsRequestCreation, 1)}
		wantCode(t, call[*kmsg.CreateACLsResponse](r.client, req).Results[0].ErrorCode, kerr.SecurityDisabled)
	},
	kmsg.DeleteACLs: func(t *testing.T, r versioned, v int16) {
		req := &kmsg.DeleteACLsRequest{Version: v, Filters: make([]kmsg.DeleteACLsRequestFilter, 1)}
		wantCode(t, call[*kmsg.DeleteACLsResponse](r.client, req).Results[0].ErrorCode, kerr.SecurityDisabled)
	},
}

func (r *rig) openTransaction() {
	p := r.initProducer("p")
	r.begin(p, "t")
	r.produce("t", r.batch("open").by(p, 0))
}

// checkTransaction runs a whole transaction with one of its APIs at the version under test.
func checkTransaction(key kmsg.Key) func(*testing.T, versioned, int16) {
	return func(t *testing.T, r versioned, v int16) {
		do := func(req kmsg.Request) kmsg.Response {
			if req.Key() == key.Int16() {
				req.SetVersion(v)
			}
			return call[kmsg.Response](r.client, req)
		}
		granted := do(initRequest("p")).(*kmsg.InitProducerIDResponse)
		p := producer{"p", granted.ProducerID, granted.ProducerEpoch}
		do(p.addRequest("t"))
		r.produce("t", r.batch("c").by(p, 0))
		add, commit := p.offsetRequests("g", "t", 2)
		do(add)
		do(commit)
		do(p.endRequest(true))
		equal(t, "records", r.read("t", committed), "0:a 1:b 2:c")
		equal(t, "commit", r.committed("g", "t"), 2)
	}
}

func TestEveryAdvertisedVersionWorks(t *testing.T) {
	for _, api := range call[*kmsg.ApiVersionsResponse](start(t).client, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		if slices.Contains(testedElsewhere, key) {
			continue
		}
		if versionChecks[key] == nil {
			t.Fatalf("%s is advertised and has no test", key.Name())
		}
		for v := api.MinVersion; v <= api.MaxVersion; v++ {
			t.Run(fmt.Sprintf("%s/v%d", key.Name(), v), func(t *testing.T) {
				r := start(t)
				id := r.create("t")
				r.produce("t", r.batch("a", "b"))
				versionChecks[key](t, versioned{r, id}, v)
			})
		}
	}
}

func TestWhatIsNotSupportedSaysSo(t *testing.T) {
	r := start(t)
	r.send(&kmsg.ApiVersionsRequest{Version: 99})
	resp := r.receive(&kmsg.ApiVersionsResponse{}).(*kmsg.ApiVersionsResponse)
	wantCode(t, resp.ErrorCode, kerr.UnsupportedVersion)
	equal(t, "the reply lists versions", len(resp.ApiKeys) > 0, true)

	wantCode(t, call[*kmsg.ShareGroupHeartbeatResponse](r.client, &kmsg.ShareGroupHeartbeatRequest{Version: 1}).ErrorCode, kerr.UnsupportedVersion)
	wantCode(t, call[*kmsg.AlterPartitionAssignmentsResponse](r.client, &kmsg.AlterPartitionAssignmentsRequest{}).ErrorCode, kerr.UnsupportedVersion)
	r.send(at(3, fetchRequest("t", 0, 0))) // its reply has no place for an error
	r.wantClosed()
	r.awaitLog("version 3 of Fetch is not supported")
}
