package release

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
)

const day = 24 * time.Hour

// noon is the commands' time. It lies ahead because a broker's clock can only be advanced.
var noon = time.Date(2100, 3, 15, 12, 0, 0, 0, time.UTC)

// scene is a broker with a group in each kind of trouble, and a transcript of what is run on it.
type scene struct {
	*testing.T
	runner clitest.Runner
	broker *brokertest.Broker
	client *kgo.Client
	admin  *kadm.Client
	dir    string

	members      map[string]*kmsg.JoinGroupResponse // by group
	replacements []string                           // pairs of a random id and what stands for it
	transcript   strings.Builder
	fields       []string // of all the JSON seen
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{T: t, broker: brokertest.Start(t), dir: t.TempDir(), members: map[string]*kmsg.JoinGroupResponse{}}
	s.runner = clitest.Runner{
		Bootstrap: s.broker.Addr(), Now: func() time.Time { return noon },
		Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()},
	}
	s.broker.Advance(noon.Add(-6*day - 10*time.Minute).Sub(s.broker.Now()))
	s.client = s.newClient()
	s.admin = kadm.NewClient(s.client)
	metadata, err := s.admin.BrokerMetadata(t.Context())
	must(t, err)
	s.replacements = []string{s.dir, "DIR", metadata.Cluster, "CLUSTER-ID"}

	s.createTopic("ledger", 1, -1)
	s.produce(s.client, "ledger", 0, 10, 7*day)
	s.commit("monthly", "ledger", 10) // expiring
	s.broker.Advance(6 * day)

	s.createTopic("orders", 2, 7*day.Milliseconds())
	s.produce(s.client, "orders", 0, 100, 6*time.Hour)
	s.produce(s.client, "orders", 1, 50, 45*time.Second)
	s.commit("search", "orders", 100, 20)   // ok
	s.commit("reports", "orders", 40, 50)   // stopped
	s.commit("billing", "orders", 58, 50)   // stuck
	s.commit("mirrored", "orders", 500, 50) // past_end
	s.join("billing", "orders", 0, 1)
	s.join("newcomer", "ledger", 0) // uncommitted

	s.createTopic("clicks", 1, (8 * time.Hour).Milliseconds())
	s.produce(s.client, "clicks", 0, 100, 7*time.Hour)
	s.commit("archive", "clicks", 10)   // data_lost
	s.commit("analytics", "clicks", 70) // at_risk
	var cut kadm.Offsets
	cut.AddOffset("clicks", 0, 60, -1)
	deleted, err := s.admin.DeleteRecords(t.Context(), cut)
	must(t, err)
	must(t, deleted.Error())

	s.createTopic("payments", 1, -1)
	open := s.newClient(kgo.TransactionalID("open"), kgo.TransactionTimeout(15*time.Minute))
	must(t, open.BeginTransaction())
	s.produce(open, "payments", 0, 3, 20*time.Minute)
	s.produce(s.client, "payments", 0, 5, 15*time.Minute)
	s.commit("settlement", "payments", 0) // blocked
	s.join("settlement", "payments", 0)
	return s
}

func (s *scene) newClient(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(s.broker.Addr()), kgo.ClientID("worker"), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing())...)
	must(s, err)
	s.Cleanup(client.Close)
	return client
}

func (s *scene) createTopic(name string, partitions int32, retentionMs int64) {
	created, err := s.admin.CreateTopic(s.Context(), partitions, 1, map[string]*string{"retention.ms": new(fmt.Sprint(retentionMs))}, name)
	must(s, err)
	s.replacements = append(s.replacements, kafkaID(created.ID), "ID-OF-"+name)
}

// produce writes n records as one batch, so that the log's size is the same in every run.
func (s *scene) produce(client *kgo.Client, topic string, partition int32, n int, age time.Duration) {
	first := kgo.AbortingFirstErrPromise(client)
	for i := range n {
		client.Produce(s.Context(), &kgo.Record{
			Topic: topic, Partition: partition, Timestamp: noon.Add(-age),
			Key: fmt.Append(nil, "key-", i), Value: fmt.Append(nil, "value-", i), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0xff, 0}}},
		}, first.Promise())
	}
	must(s, client.Flush(s.Context()))
	must(s, first.Err())
}

// commit stores one offset for each partition from 0, as the group's member if it has one.
func (s *scene) commit(group, topic string, offsets ...int64) {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.Topics = group, []kmsg.OffsetCommitRequestTopic{{Topic: topic}}
	if member := s.members[group]; member != nil {
		req.MemberID, req.Generation = member.MemberID, member.Generation
	}
	for partition, offset := range offsets {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: int32(partition), Offset: offset, Metadata: new("by " + group)})
	}
	resp, err := req.RequestWith(s.Context(), s.client)
	must(s, err)
	for _, p := range resp.Topics[0].Partitions {
		must(s, kerr.ErrorForCode(p.ErrorCode))
	}
}

// join gives the group one member, which owns the partitions and never reads.
func (s *scene) join(group, topic string, partitions ...int32) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{topic}}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.InstanceID, join.ProtocolType = group, new(group+"-1"), "consumer"
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = 1_800_000, 60_000
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
	joined, err := join.RequestWith(s.Context(), s.client)
	must(s, err)
	must(s, kerr.ErrorForCode(joined.ErrorCode))

	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: partitions}}}
	sync := kmsg.NewPtrSyncGroupRequest()
	sync.Group, sync.InstanceID, sync.MemberID, sync.Generation = group, join.InstanceID, joined.MemberID, joined.Generation
	sync.ProtocolType, sync.Protocol = &join.ProtocolType, joined.Protocol
	sync.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}}
	synced, err := sync.RequestWith(s.Context(), s.client)
	must(s, err)
	must(s, kerr.ErrorForCode(synced.ErrorCode))
	s.members[group] = joined
}

// run adds a command to the transcript, and returns its standard output. DIR is a scratch directory.
func (s *scene) run(command string) string {
	s.Helper()
	args := strings.Fields(command)
	for i := range args {
		args[i] = strings.Replace(args[i], "DIR", s.dir, 1)
	}
	res := s.runner.Run(s.T, args...)
	fmt.Fprintf(&s.transcript, "$ tidemark %s\n%s", command, res.Stdout)
	if res.Stderr != "" {
		fmt.Fprintf(&s.transcript, "--- stderr\n%s", res.Stderr)
	}
	fmt.Fprintf(&s.transcript, "--- exit %d\n\n", res.Code)
	if slices.Contains(args, "json") {
		name := args[0]
		if name == "group" || name == "topic" {
			name += " " + args[1]
		}
		s.fields = append(s.fields, jsonFields(s.T, name, res.Stdout)...)
	}
	return res.Stdout
}

// runBoth runs a command for its table, and again for its JSON.
func (s *scene) runBoth(command string) {
	s.Helper()
	s.run(command)
	s.run(command + " -o json")
}

// expectTranscript compares what was run since the last call with a golden file.
func (s *scene) expectTranscript(name string) {
	s.Helper()
	got := strings.NewReplacer(s.replacements...).Replace(s.transcript.String())
	for _, u := range unstable {
		got = u.pattern.ReplaceAllString(got, u.with)
	}
	s.transcript.Reset()
	expectGolden(s.T, name, got)
}

// runningMonitor takes one sample, and no other while a test lasts.
type runningMonitor struct {
	*clitest.Process
	scene *scene
	url   string
}

func (s *scene) startMonitor(at time.Time, flags ...string) runningMonitor {
	s.Helper()
	runner := s.runner
	runner.Now = func() time.Time { return at }
	p := runner.Start(s.T, append([]string{"monitor", "--http", "127.0.0.1:0", "--interval", "1h", "--data-dir", s.dir, "--cluster-name", "test"}, flags...)...)
	p.Await(s.T, "Dashboard on ")
	m := runningMonitor{p, s, regexp.MustCompile(`http://\S+`).FindString(p.Stdout())}
	s.await("the first sample", func() bool {
		_, body := m.request(http.MethodGet, "/metrics")
		return strings.Contains(body, "\ntidemark_samples_total 1\n")
	})
	return m
}

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (m runningMonitor) request(method, path string) (status int, body string) {
	req, err := http.NewRequestWithContext(m.scene.Context(), method, m.url+path, nil)
	must(m.scene, err)
	resp, err := http.DefaultClient.Do(req)
	must(m.scene, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	must(m.scene, err)
	return resp.StatusCode, string(data)
}

// get adds an answer to the transcript, and returns its body.
func (m runningMonitor) get(path string) string {
	status, body := m.request(http.MethodGet, path)
	if route, _, _ := strings.Cut(path, "?"); strings.HasPrefix(route, "/api/") {
		m.scene.fields = append(m.scene.fields, jsonFields(m.scene.T, route, body)...)
		body = indented(m.scene.T, body)
	}
	fmt.Fprintf(&m.scene.transcript, "GET %s\n%s--- status %d\n\n", path, body, status)
	return body
}

// kafkaID writes an id as Kafka's tools do.
func kafkaID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
