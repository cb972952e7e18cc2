package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cli/clitest"
	"example.com/tidemark/internal/lag"
)

// groupOn returns the name of a group that the broker coordinates.
func (e *estate) groupOn(broker int32) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint("g", i); e.fake.CoordinatorFor(name) == broker {
			return name
		}
	}
}

// rowVerdicts sums a report up as "group:verdict,verdict ...".
func rowVerdicts(report lag.Report) string {
	var groups []string
	for _, g := range report.Groups {
		var rows []string
		for _, r := range g.Rows {
			rows = append(rows, r.Verdict.String())
		}
		groups = append(groups, g.Name+":"+strings.Join(rows, ","))
	}
	return strings.Join(groups, " ")
}

// awaitRefresh waits until the latest report of a watch is the one wanted.
func (e *estate) awaitRefresh(watch *clitest.Process, want string) {
	e.Helper()
	var report lag.Report
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		lines := strings.Split(strings.TrimSpace(watch.Stdout()), "\n")
		report = lag.Report{}
		if json.Unmarshal([]byte(lines[len(lines)-1]), &report) == nil && rowVerdicts(report) == want {
			return
		}
	}
	e.Fatalf("the watch shows %q, %q; want %q", rowVerdicts(report), report.Errors, want)
}

func TestOneSilentBrokerLeavesTheRestKnown(t *testing.T) {
	e := newEstate(t)
	lost, kept := e.groupOn(0), e.groupOn(1)
	e.commit(lost, 0)
	e.commit(kept, 0)
	e.gates[0].shut.Store(true) // it is also the first bootstrap server

	report := e.report(1, "group", "describe", "--all-groups", "--timeout", "9s")
	e.expectExactly(rowVerdicts(report), kept+":unknown,ok,ok")
	e.expectText(strings.Join(report.Errors, " "), "groups may be missing: broker 0: no answer within 3s", `cannot read partition "orders:0"`)
}

func TestOneRefusingBrokerLeavesTheRestKnown(t *testing.T) {
	e := newEstate(t)
	lost, kept := e.groupOn(2), e.groupOn(1)
	e.commit(lost, 0)
	e.commit(kept, 0, 0, 0)
	e.check(e.gates[2].Close())
	e.expectText(e.OK(t, "status", lost, kept).Stdout, "2 not ok", kept+" unknown 0s+ 0+ 0+ 0", "Its commits could not be read: broker 2", "orders:2 could not be judged: broker 2", "refused")
	e.expectText(e.Expect(t, 1, "group", "list").Stdout, kept)
}

func TestPartitionsWithNoLeaderAreUnknown(t *testing.T) {
	e := newEstate(t)
	e.commit("g", 0)
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), e.client)
	e.check(err)
	metadata.Topics[0].Partitions = []kmsg.MetadataResponseTopicPartition{{}, {Partition: 1, Leader: -1}, {Partition: 2, Leader: 2}}
	metadata.Topics = append(metadata.Topics, kmsg.MetadataResponseTopic{
		Topic: new("__consumer_offsets"), Partitions: []kmsg.MetadataResponseTopicPartition{{Leader: -1}},
	})
	e.always(kmsg.Metadata, func(kmsg.Request) kmsg.Response { return metadata })
	report := e.report(1, "group", "describe", "--all-groups")
	e.expectExactly(rowVerdicts(report), "g:ok,unknown,ok")
	e.expectText(strings.Join(report.Errors, " "), "LEADER_NOT_AVAILABLE", "groups may be missing: some partitions of __consumer_offsets have no leader")
}

func TestAClusterThatIsDownIsAFailure(t *testing.T) {
	e := newEstate(t)
	e.fake.Close()
	for _, args := range []string{"status", "group list", "group describe g", "group peek g --topic t:0", "group wait g"} {
		if res := e.Expect(t, 1, strings.Fields(args)...); res.Stdout != "" || strings.Count(res.Stderr, "\n") != 1 {
			t.Errorf("%s: want one line of cause, got %s", args, res)
		}
	}
}

func TestWatchFollowsOutagesAndDeletions(t *testing.T) {
	e := newEstate(t)
	name := e.groupOn(1)
	e.produce(0, 5, time.Hour)
	e.commit(name, 1)
	e.populate(nil)
	e.Now = time.Now
	watch := e.Start(t, "group", "describe", "--all-groups", "--watch", "--interval", "10ms", "--window", "50ms", "--timeout", "3s", "-o", "json")
	e.awaitRefresh(watch, name+":stuck,ok,ok")

	e.gates[2].shut.Store(true)
	e.awaitRefresh(watch, name+":stuck,ok,unknown")
	e.gates[2].shut.Store(false)
	e.awaitRefresh(watch, name+":stuck,ok,ok")

	_, err := kadm.NewClient(e.client).DeleteGroup(t.Context(), name)
	e.check(err)
	e.awaitRefresh(watch, "")
	if res := watch.Interrupt(t); res.Code != 0 {
		t.Error(res)
	}
}

func TestReadingWritesNothingAndCreatesNothing(t *testing.T) {
	e := newEstate(t)
	var mu sync.Mutex
	sent := map[kmsg.Key]bool{}
	e.fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		sent[kmsg.Key(req.Key())] = true
		return nil, nil, false
	})
	forbid := func(keys ...kmsg.Key) {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			if sent[key] {
				t.Errorf("%s was sent", key.Name())
			}
		}
		clear(sent)
	}
	e.expectText(e.Expect(t, 1, "group", "describe", "g").Stderr, `"g": the group does not exist`)
	forbid(kmsg.FindCoordinator) // it would make a new cluster create its offsets topic

	e.produce(0, 5, 0)
	e.commit("g", 2)
	forbid()
	e.OK(t, "status")
	e.OK(t, "group", "peek", "g", "--topic", "orders:0")
	e.Expect(t, 1, "group", "peek", "g", "--topic", "misspelt:0")
	e.Expect(t, 1, "group", "wait", "g", "--topic", "misspelt")
	forbid(kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat, kmsg.OffsetCommit, kmsg.CreateTopics, kmsg.Produce)

	e.populate(nil) // the member still claims the topic once it is gone
	e.check(e.fake.DeleteTopic("orders"))
	e.expectText(e.Expect(t, 1, "group", "describe", "g").Stdout, "UNKNOWN_TOPIC_OR_PARTITION")
	if e.fake.TopicInfo("orders") != nil || e.fake.TopicInfo("misspelt") != nil {
		t.Error("a topic was created")
	}
}

func TestAStoppedGroupIsFoundWhereNoneIsListedAndTheOffsetsTopicIsHidden(t *testing.T) {
	e := newEstate(t) // kfake shows no offsets topic.
	e.produce(0, 5, 0)
	e.commit("g", 2)
	e.fake.ControlKey(kmsg.ListGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		e.fake.KeepControl()
		return req.ResponseKind(), nil, true
	})
	e.expectText(e.OK(t, "group", "describe", "g").Stdout, "orders")
	e.OK(t, "status", "g")
	e.expectText(e.Expect(t, 1, "group", "describe", "other").Stderr, "the group does not exist")
}

func TestDeletingWhatWasJustReadIsNoLoss(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, 0)
	e.commit("g", 8)
	e.check(e.fake.DeleteRecords("orders", 0, 8))
	// The first answer is from before the group committed 8 and purged.
	e.fake.ControlKey(kmsg.OffsetFetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetFetchResponse)
		resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "g", Topics: []kmsg.OffsetFetchResponseGroupTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 3}}},
		}}}
		return resp, nil, true
	})
	if g := e.report(0, "group", "describe", "g").Groups[0]; g.Verdict != lag.OK || *g.Lag != 2 {
		t.Errorf("%s: %s", g.Verdict, g.Reason)
	}
}

func TestAnEmptyFetchIsNotTakenForAnEmptyLog(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, 0)
	e.commit("g", 3)
	e.always(kmsg.Fetch, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{{Topic: "orders", Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 10, LastStableOffset: 10}}}}
		return resp
	})
	if g := e.report(0, "group", "describe", "g").Groups[0]; g.Verdict != lag.Unknown || g.Rows[0].Unread != nil {
		t.Errorf("%s: %s", g.Verdict, g.Reason)
	}
}
