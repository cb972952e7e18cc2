package node_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
)

func describeConfigsRequest(kind kmsg.ConfigResourceType, name, setting string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, ConfigNames: []string{setting}},
	}}
}

func (c *client) topicSetting(topic, name string) string {
	c.t.Helper()
	return *call[*kmsg.DescribeConfigsResponse](c, describeConfigsRequest(kmsg.ConfigResourceTypeTopic, topic, name)).Resources[0].Configs[0].Value
}

func alterRequest(topic string, op kmsg.IncrementalAlterConfigOp, name, value string) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Op: op, Value: &value}},
	}}}
}

func (c *client) alter(topic string, op kmsg.IncrementalAlterConfigOp, name, value string) (code int16) {
	c.t.Helper()
	return call[*kmsg.IncrementalAlterConfigsResponse](c, alterRequest(topic, op, name, value)).Resources[0].ErrorCode
}

func growRequest(topic string, count int32) *kmsg.CreatePartitionsRequest {
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}}
}

func (c *client) grow(topic string, count int32) (code int16) {
	c.t.Helper()
	return call[*kmsg.CreatePartitionsResponse](c, growRequest(topic, count)).Topics[0].ErrorCode
}

func TestCreateTopicsRefusals(t *testing.T) {
	r := start(t, "create.topics=a.b:1", "max.partitions=10")
	replicated, dryRun := createRequest("t", 1), createRequest("t", 1)
	replicated.Topics[0].ReplicationFactor, dryRun.ValidateOnly = 3, true
	for req, want := range map[*kmsg.CreateTopicsRequest]*kerr.Error{
		createRequest("a.b", 1):                     kerr.TopicAlreadyExists,
		createRequest("a_b", 1):                     kerr.InvalidTopicException,
		createRequest("..", 1):                      kerr.InvalidTopicException,
		createRequest("../up", 1):                   kerr.InvalidTopicException,
		createRequest(strings.Repeat("n", 250), 1):  kerr.InvalidTopicException,
		createRequest("__consumer_offsets", 1):      kerr.InvalidRequest,
		createRequest("__consumer.offsets", 1):      kerr.InvalidRequest,
		createRequest("t", 0):                       kerr.InvalidPartitions,
		createRequest("t", 10):                      kerr.PolicyViolation,
		createRequest("t", math.MaxInt32):           kerr.PolicyViolation,
		createRequest("t", 1, "retention.ms=a day"): kerr.InvalidConfig,
		createRequest("t", 1, "retention=1"):        kerr.InvalidConfig,
		replicated:                                  kerr.InvalidReplicationFactor,
		dryRun:                                      nil,
	} {
		wantCode(t, call[*kmsg.CreateTopicsResponse](r.client, req).Topics[0].ErrorCode, want)
	}
	equal(t, "topics", len(call[*kmsg.MetadataResponse](r.client, &kmsg.MetadataRequest{Version: 12}).Topics), 1)
}

func TestTheLongestNameWorksOnRealFiles(t *testing.T) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	r, name := startOn(t, dir), strings.Repeat("n", 249)
	r.create(name)
	r.produce(name, r.batch("a"))
	r.restart()
	equal(t, "records", r.read(name, uncommitted), "0:a")
}

func TestAutomaticCreationNeedsBothSides(t *testing.T) {
	for _, broker := range []bool{false, true} {
		r := start(t, fmt.Sprint("auto.create.topics.enable=", broker), "num.partitions=3")
		wantCode(t, r.describe("t").ErrorCode, kerr.UnknownTopicOrPartition)
		req := metadataRequest("t")
		req.AllowAutoTopicCreation = true
		equal(t, "created", len(call[*kmsg.MetadataResponse](r.client, req).Topics[0].Partitions) == 3, broker)
	}
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	r := start(t)
	first := r.create("t")
	r.produce("t", r.batch("old"))
	r.commit("g", "t", 1)
	wantCode(t, r.deleteTopic("t"), nil)
	wantCode(t, r.deleteTopic("t"), kerr.UnknownTopicOrPartition)
	second := r.create("t")
	r.eachRestart(func() {
		equal(t, "id", r.describe("t").TopicID, second)
		equal(t, "bounds", r.bounds("t"), [3]int64{})
		equal(t, "commit", r.committed("g", "t"), -1)
		req := fetchRequest("", 0, 0)
		req.Version, req.Topics[0].TopicID = 13, first
		wantCode(t, r.fetch(req).ErrorCode, kerr.UnknownTopicID)
	})
}

func TestSettingsAndPartitionsCanBeChanged(t *testing.T) {
	r := start(t, "create.topics=t:1", "log.retention.minutes=90")
	described := call[*kmsg.DescribeConfigsResponse](r.client, describeConfigsRequest(kmsg.ConfigResourceTypeTopic, "t", "retention.ms")).Resources[0].Configs[0]
	equal(t, "inherited", fmt.Sprint(*described.Value, " ", described.Source, " ", described.ConfigSynonyms[0].Name), "5400000 STATIC_BROKER_CONFIG log.retention.minutes")

	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpSet, "retention.ms", "1000"), nil)
	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpSet, "retention.ms", "-2"), kerr.InvalidConfig)
	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "compact"), nil)
	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpAppend, "retention.ms", "1"), kerr.InvalidConfig)
	wantCode(t, r.grow("t", 3), nil)
	wantCode(t, r.grow("t", 2), kerr.InvalidPartitions)
	r.eachRestart(func() {
		equal(t, "settings", r.topicSetting("t", "retention.ms")+" "+r.topicSetting("t", "cleanup.policy"), "1000 delete,compact")
		equal(t, "partitions", len(r.describe("t").Partitions), 3)
	})
	r.produce("t", r.batch("k=v"))
	r.advance(2 * time.Second)
	equal(t, "bounds", r.bounds("t"), [3]int64{1, 1, 1})
	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpDelete, "retention.ms", ""), nil)
	wantCode(t, r.alter("t", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", "delete"), nil)
	equal(t, "settings", r.topicSetting("t", "retention.ms")+" "+r.topicSetting("t", "cleanup.policy"), "5400000 compact")
}

func TestClientsCannotHarmTheCommits(t *testing.T) {
	const offsets = "__consumer_offsets"
	r := start(t, "create.topics=t:1")
	r.commit("g", "t", 4)
	wantCode(t, r.deleteTopic(offsets), kerr.InvalidTopicException)
	wantCode(t, r.grow(offsets, 9), kerr.InvalidTopicException)
	wantCode(t, r.deleteRecords(offsets, -1).ErrorCode, kerr.InvalidTopicException)
	wantCode(t, r.alter(offsets, kmsg.IncrementalAlterConfigOpSet, "cleanup.policy", "delete"), kerr.InvalidConfig)
	r.settings["offsets.topic.num.partitions"] = "7"
	r.eachRestart(func() { equal(t, "commit", r.committed("g", "t"), 4) })
}
