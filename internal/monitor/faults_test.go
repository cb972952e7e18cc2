package monitor_test

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/metrics"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/pattern"
)

const (
	healthy int32 = iota
	dropping
	silent
)

// faultyListener drops its connections, or reads them and never answers.
type faultyListener struct {
	net.Listener
	mode *atomic.Int32
}

type faultyConn struct {
	net.Conn
	mode *atomic.Int32
}

func (l faultyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return faultyConn{conn, l.mode}, err
}

func (c faultyConn) Write(p []byte) (int, error) {
	switch c.mode.Load() {
	case dropping:
		return 0, errors.Join(net.ErrClosed, c.Close())
	case silent:
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func groupOn(s *scene, broker int32) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint("g", i); s.Fake.CoordinatorFor(name) == broker {
			return name
		}
	}
}

func TestOneOfThreeBrokersFails(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]int32{"drops connections": dropping, "never answers": silent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var modes [3]atomic.Int32
			listeners := 0
			s := monitortest.Fake(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
				l, err := net.Listen(network, address)
				listeners++
				return faultyListener{l, &modes[listeners-1]}, err
			}))
			s.RequestTimeout = 2 * time.Second
			hidden, seen := groupOn(s, 0), groupOn(s, 1)
			for p := range int32(3) {
				s.Produce(p, 10)
			}
			s.Commit(hidden, 4, 4, 4)
			s.Commit(seen, 4, 4, 4)
			whole := func(got *monitor.Snapshot) bool { return got.Complete }
			s.SampleUntil("a whole sample", whole)

			s.Produce(1, 5)
			modes[0].Store(failure)
			got := s.SampleUntil("the other brokers' figures", func(got *monitor.Snapshot) bool {
				return figures(*got.Group(seen)) == "unknown [17,17,0]"
			})
			expect(t, *got.Group(hidden), "unknown [null,null,null]")
			rows := got.Group(seen).WithRows().Rows
			if !got.Reachable || got.Complete || !got.MayLackGroups || !got.Group(seen).Unreadable || rows[0].Verdict != lag.Unknown || rows[1].Verdict != lag.OK {
				t.Fatalf("got %+v with %+v", got, rows)
			}
			expectText(t, *rows[0].Error, "broker 0")
			expectNoPartialSums(s, got, seen)

			modes[0].Store(healthy)
			expect(t, *s.SampleUntil("recovery", whole).Group(hidden), "ok [23,23,0]")
			for _, e := range events(s, hidden) {
				if e.Verdict == nil {
					t.Errorf("the outage read as %+v", e)
				}
			}
		})
	}
}

// expectNoPartialSums checks where nothing could mark a total as too low.
func expectNoPartialSums(s *scene, snapshot *monitor.Snapshot, group string) {
	points, err := s.Monitor.Series(group, snapshot.At.Truncate(time.Millisecond), s.Now(), 10)
	s.Must(err)
	spark := snapshot.Group(group).Spark
	if p := points[0]; p.Lag != nil || p.Unread != nil || p.TimeLag != nil || !math.IsNaN(float64(spark[len(spark)-1])) {
		s.Errorf("a partial sum is stored: %+v, %v", p, spark)
	}
	var out strings.Builder
	dialects := []metrics.Dialect{metrics.KafkaExporter, metrics.KafkaLagExporter}
	s.Must(metrics.Write(&out, metrics.Source{Snapshot: s.Monitor.Snapshot, Options: metrics.Options{Now: s.Now, Dialects: dialects}}))
	expectText(s.TB.(*testing.T), out.String(), "kafka_consumergroup_lag{", "kafka_consumergroup_current_offset_sum{")
	for _, total := range []string{"lag_sum{", "sum_lag{", "max_lag{", "max_lag_seconds{"} {
		if strings.Contains(out.String(), total) {
			s.Errorf("%s is a partial sum in:\n%s", total, &out)
		}
	}
}

func TestTheWholeClusterIsDown(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Produce(0, 10)
	s.Commit("billing", 4)
	readAt := s.Sample().At
	s.Advance(time.Second)
	s.Broker.Stop()
	for _, restarted := range []bool{false, true} {
		got := s.Sample()
		if got.Reachable || got.Complete || got.Problem == "" || len(got.Expired) > 0 || len(got.Readers(orders)) != 1 || got.ReadAt.Equal(readAt) == restarted {
			t.Fatalf("got %+v", got)
		}
		expect(t, *got.Group("billing"), "unknown [null,null,null]")
		series := scrape(s)
		expectText(t, series, "tidemark_cluster_reachable 0\n", `tidemark_group_verdict{group="billing",verdict="unknown"} 1`)
		if strings.Contains(series, "lag_") || strings.Contains(series, `verdict="ok"`) {
			t.Fatalf("a blind monitor gives figures:\n%s", series)
		}
		s.Stop()
	}
	s.Sample()
	s.Broker.Restart()
	s.Advance(time.Second)
	expect(t, *s.SampleUntil("recovery", func(got *monitor.Snapshot) bool { return got.Complete }).Group("billing"), "ok [6,6,0]")
	expectTimeline(s, "billing", "ok unknown ok")
}

func TestOneGroupIsForbidden(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 10)
	s.Commit("open", 4)
	s.Commit("secret", 4)
	s.Sample()
	s.Fake.Fault(kfake.Fault{Group: "secret", Err: kerr.GroupAuthorizationFailed, Count: -1})
	expect(t, s.Group("open"), "ok [6,6,0]")
	secret := s.Group("secret")
	expect(t, secret, "unknown [null,null,null]")
	expectText(t, secret.Reason, "GROUP_AUTHORIZATION_FAILED")
}

func TestGroupsThatAreNotConsumersAreHarmless(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t, brokertest.WithSetting("group.initial.rebalance.delay.ms", "0"))
	s.Commit("billing", 0)
	for group, protocol := range map[string]string{"workers": "connect", "garbled": "consumer"} {
		client := s.Client()
		joining := &kmsg.JoinGroupRequest{
			Group: group, ProtocolType: protocol, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000,
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: []byte{0xff}}},
		}
		joined, err := joining.RequestWith(t.Context(), client)
		s.Must(err)
		joining.MemberID = joined.MemberID
		joined, err = joining.RequestWith(t.Context(), client)
		s.Must(err)
		_, err = (&kmsg.SyncGroupRequest{
			Group: group, MemberID: joined.MemberID, Generation: joined.Generation,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: []byte{0xff}}},
		}).RequestWith(t.Context(), client)
		s.Must(err)
		if g := s.Group(group); figures(g) != "ok [null,null,null]" || len(g.Members) != 1 || g.Unreadable {
			t.Errorf("got %+v", g)
		}
	}
	if got := s.Sample(); !got.Complete || len(got.Groups) != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestTwoBrokersListTheSameGroup(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Commit("billing", 0)
	s.Fake.ControlKey(int16(kmsg.ListGroups), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.ListGroupsResponse)
		resp.Groups = []kmsg.ListGroupsResponseGroup{{Group: "billing", GroupState: "Empty"}}
		return resp, nil, true
	})
	expect(t, s.Group("billing"), "ok [0,0,0]")
	if n := strings.Count(scrape(s), "tidemark_group_lag_offsets{"); n != 1 || len(s.Monitor.Snapshot().Groups) != 1 {
		t.Errorf("%d series", n)
	}
}

func TestAGroupThatNoBrokerListsIsNotTakenForDeleted(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Commit("billing", 0)
	s.Sample()
	s.Fake.ControlKey(int16(kmsg.ListGroups), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.ListGroupsResponse)
		resp.Groups = []kmsg.ListGroupsResponseGroup{{Group: "other"}}
		return resp, nil, true
	})
	expect(t, s.Group("billing"), "ok [0,0,0]")
}

func TestWhatIsDeletedGoesAtTheNextSample(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.CreateTopic("audit")
	s.ProduceTo("audit", 0, 10)
	s.Produce(0, 10)
	for _, group := range []string{"deleted", "loses-topic", "loses-offsets"} {
		s.Commit(group, 4)
		s.CommitTo(group, "audit", 4)
	}
	s.Sample()
	s.Advance(time.Second)
	_, err := s.Admin.DeleteGroup(t.Context(), "deleted")
	s.Must(err)
	_, err = s.Admin.DeleteOffsets(t.Context(), "loses-offsets", kadm.TopicsSet{"audit": {0: {}}})
	s.Must(err)
	if got := s.Sample(); got.Group("deleted") != nil || len(got.Readers("audit")) != 1 || len(got.Expired) > 0 {
		t.Fatalf("got %+v", got)
	}
	_, err = s.Admin.DeleteTopic(t.Context(), "audit")
	s.Must(err)
	if got := s.Sample(); !got.Complete || len(got.Expired) > 0 {
		t.Fatalf("got %+v", got)
	}
	if series := scrape(s); strings.Contains(series, `"deleted"`) || strings.Contains(series, "audit") {
		t.Errorf("series are left:\n%s", series)
	}
	expectTimeline(s, "deleted", "ok deleted:12")
	expectTimeline(s, "loses-offsets", "ok deleted:6")
	expectTimeline(s, "loses-topic", "ok deleted")
	topics, err := s.Admin.ListTopics(t.Context())
	if s.Must(err); topics.Has("audit") {
		t.Error("the monitor created the topic again")
	}
}

func TestOffsetsExpireWithABacklog(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t, brokertest.WithSetting("offsets.retention.minutes", "60"))
	s.Produce(0, 10)
	s.Commit("billing", 4)
	s.Commit("finished", 10)
	s.Sample()
	s.Advance(2 * time.Hour)
	for range 2 {
		if got := s.Sample(); len(got.Groups) > 0 || len(got.Expired) != 1 || got.Expired[0].Group != "billing" || !got.Expired[0].Certain {
			t.Fatalf("got %+v", got)
		}
		expectText(t, scrape(s), `tidemark_group_offsets_expired{group="billing"} 1`)
		expectTimeline(s, "billing", "ok expired:6")
		expectTimeline(s, "finished", "ok expired:0")
		s.Stop()
	}
	s.Commit("billing", 10)
	if got := s.Sample(); len(got.Expired) > 0 {
		t.Errorf("after a new commit: %+v", got.Expired)
	}
}

func TestExpiryIsSeenThroughATopicFilter(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t, brokertest.WithSetting("offsets.retention.minutes", "60"))
	s.CreateTopic("audit")
	s.Produce(0, 10)
	s.Commit("billing", 4)
	s.CommitTo("billing", "audit", 0)
	s.Sample()
	s.Stop()
	audit, err := pattern.Parse("audit")
	s.Must(err)
	s.Options.Topics.Exclude = []pattern.Pattern{audit}
	if got := s.Sample(); len(got.Readers("audit")) > 0 {
		t.Errorf("got %+v", got.Groups[0])
	}
	s.Advance(50 * time.Minute)
	s.CommitTo("billing", "audit", 0)
	s.Advance(40 * time.Minute)
	if got := s.Sample(); len(got.Groups) > 0 || len(got.Expired) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestOddNamesReachTheirOwnGroups(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Produce(0, 100)
	labels := map[string]string{
		"a/b": "a/b", "a%2Fb": "a%2Fb", "a#b": "a#b", "..": "..", "a b": "a b", `a,"b"`: `a,\"b\"`, "<b>x</b>": "<b>x</b>",
		"=1+1": "=1+1", "größe": "größe", "a\n\x1bb\\": "a\\n\x1bb\\\\", strings.Repeat("n", 32000): strings.Repeat("n", 32000),
	}
	lags := map[string]int{}
	for name := range labels {
		s.Commit(name, 100)
		lags[name] = len(lags) + 1
	}
	s.Sample()
	s.Stop()
	for name, n := range lags {
		s.Commit(name, int64(100-n))
	}
	got, series := s.Sample(), scrape(s)
	for name, n := range lags {
		expect(t, *got.Group(name), fmt.Sprintf("ok [%d,%[1]d,0]", n))
		expectTimeline(s, name, fmt.Sprintf("ok rewind:%d", n))
		expectText(t, series, fmt.Sprintf("tidemark_group_lag_offsets{group=\"%s\"} %d\n", labels[name], n))
	}
}
