package cli_test

import (
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/lag"
)

// estate is three fake brokers, for tests of the reading commands that need
// faults or made-up members. Partition N of "orders" is led by broker N.
type estate struct {
	*testing.T
	clitest.Runner
	fake   *kfake.Cluster
	client *kgo.Client
	now    time.Time
	gates  []*gate // by broker
}

func newEstate(t *testing.T) *estate {
	t.Parallel()
	e := &estate{T: t, now: time.Now().Truncate(time.Second)}
	var err error
	e.fake, err = kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(3, "orders"), kfake.AllowAutoTopicCreation(),
		kfake.ListenFn(func(network, address string) (net.Listener, error) {
			listener, err := net.Listen(network, address)
			e.gates = append(e.gates, &gate{Listener: listener})
			return e.gates[len(e.gates)-1], err
		}))
	e.check(err)
	t.Cleanup(e.fake.Close)
	for id := range int32(3) {
		e.check(e.fake.MoveTopicPartition("orders", id, id))
	}
	e.client, err = kgo.NewClient(kgo.SeedBrokers(e.fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	e.check(err)
	t.Cleanup(e.client.Close)
	e.Runner = clitest.Runner{Bootstrap: strings.Join(e.fake.ListenAddrs(), ","), Now: func() time.Time { return e.now }}
	return e
}

func (e *estate) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *estate) produce(partition int32, n int, age time.Duration) {
	e.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: "orders", Partition: partition, Value: []byte("v"), Timestamp: e.now.Add(-age)}
	}
	e.check(e.client.ProduceSync(e.Context(), records...).FirstErr())
}

// commit stores one offset for each partition from 0.
func (e *estate) commit(group string, offsets ...int64) {
	e.Helper()
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset("orders", int32(partition), offset, -1)
	}
	e.check(kadm.NewClient(e.client).CommitAllOffsets(e.Context(), group, commits))
}

// always answers requests of one kind. The fake itself takes those given nil.
func (e *estate) always(key kmsg.Key, answer func(kmsg.Request) kmsg.Response) {
	e.fake.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		e.fake.KeepControl()
		resp := answer(req)
		return resp, nil, resp != nil
	})
}

// populate has each group described with one member, which owns "orders", unless
// edit changes that.
func (e *estate) populate(edit func(*kmsg.DescribeGroupsResponseGroup)) {
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{0, 1, 2}}}}
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}
	e.always(kmsg.DescribeGroups, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.DescribeGroupsResponse)
		for _, name := range req.(*kmsg.DescribeGroupsRequest).Groups {
			g := kmsg.DescribeGroupsResponseGroup{Group: name, State: "Stable", ProtocolType: "consumer"}
			g.Members = []kmsg.DescribeGroupsResponseGroupMember{{
				MemberID: "worker-1234", ClientID: "worker", ClientHost: "/10.0.0.7",
				ProtocolMetadata: subscription.AppendTo(nil), MemberAssignment: assignment.AppendTo(nil),
			}}
			if edit != nil {
				edit(&g)
			}
			resp.Groups = append(resp.Groups, g)
		}
		return resp
	})
}

func (e *estate) report(code int, args ...string) lag.Report {
	e.Helper()
	var report lag.Report
	e.Expect(e.T, code, append(args, "-o", "json")...).Decode(e.T, &report)
	return report
}

func (e *estate) expectExactly(got, want string) {
	e.Helper()
	if got != want {
		e.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// expectText looks for each phrase in output, however it was wrapped or aligned.
func (e *estate) expectText(output string, phrases ...string) {
	e.Helper()
	flat := strings.Join(strings.Fields(strings.ReplaceAll(output, "\\\n", "")), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			e.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

// gate can make a broker take requests and never answer.
type gate struct {
	net.Listener
	shut atomic.Bool
}

func (g *gate) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	return gatedConn{conn, g}, err
}

type gatedConn struct {
	net.Conn
	gate *gate
}

func (c gatedConn) Write(p []byte) (int, error) {
	if c.gate.shut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}
