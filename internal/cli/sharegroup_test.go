package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/lag"
)

// startShareGroup gives a share group one start offset for each partition from 0.
func (e *estate) startShareGroup(group string, offsets ...int64) {
	e.Helper()
	topic := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: "orders"}
	for id, offset := range offsets {
		topic.Partitions = append(topic.Partitions, kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: int32(id), StartOffset: offset})
	}
	_, err := (&kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{topic}}).RequestWith(e.Context(), e.client)
	e.check(err)
}

// trail makes a share group's offsets on partition 0 read as on Kafka, whose start offset trails.
func (e *estate) trail(group string, start, kafkaLag int64) {
	e.always(kmsg.DescribeShareGroupOffsets, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.DescribeShareGroupOffsetsResponse)
		resp.Groups = []kmsg.DescribeShareGroupOffsetsResponseGroup{{GroupID: group, Topics: []kmsg.DescribeShareGroupOffsetsResponseGroupTopic{{
			Topic: "orders", Partitions: []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{{StartOffset: start, Lag: kafkaLag}},
		}}}}
		return resp
	})
}

func (e *estate) expectStartOffsets(group string, want ...int64) {
	e.Helper()
	g := e.report(0, "status", "--window", "0", group).Groups[0]
	var got []int64
	for _, r := range g.Rows {
		if r.Committed != nil {
			got = append(got, *r.Committed)
		}
	}
	if !g.Share() || !slices.Equal(got, want) {
		e.Fatalf("got a %s group at %v, want a share group at %v", *g.Type, got, want)
	}
}

func newShareEstate(t *testing.T) *estate {
	e := newEstate(t)
	e.Env = map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}
	e.produce(0, 10, time.Hour)
	e.startShareGroup("queue", 4)
	return e
}

func TestAStoppedShareGroupIsJudged(t *testing.T) {
	e := newShareEstate(t)
	for _, named := range [][]string{nil, {"queue"}} {
		g := e.report(3, append([]string{"status", "--check", "--window", "0"}, named...)...).Groups[0]
		if g.Verdict != lag.Stopped || *g.Lag != 6 || g.TimeLag.Duration() != time.Hour || g.OffsetsExpireAt != nil {
			t.Errorf("got %+v", g)
		}
	}
	e.expectText(e.OK(t, "group", "peek", "queue", "--topic", "orders:0", "-o", "json").Stdout, `"offset": 4`)
	e.expectText(e.Expect(t, 3, "group", "wait", "queue", "--timeout", "2s").Stderr, "not seen to catch up")
	e.expectText(e.Expect(t, 1, "group", "describe", "misspelt").Stderr, "does not exist")
}

func TestAShareGroupWithMembersIsFollowedAndNotChanged(t *testing.T) {
	e := newShareEstate(t)
	member, err := kgo.NewClient(kgo.SeedBrokers(e.fake.ListenAddrs()...), kgo.ShareGroup("queue"), kgo.ConsumeTopics("orders"), kgo.FetchMaxWait(100*time.Millisecond))
	e.check(err)
	defer member.Close()
	for left := 6; left > 0; {
		for _, r := range member.PollFetches(t.Context()).Records() {
			r.Ack(kgo.AckAccept)
			left--
		}
		e.check(member.FlushAcks(t.Context()))
	}
	e.OK(t, "group", "wait", "queue")
	if g := e.report(0, "status", "--check", "queue").Groups[0]; len(g.Members) != 1 || *g.Lag != 0 {
		t.Errorf("got %+v", g)
	}
	for _, args := range [][]string{{"reset", "--all-topics", "--to-earliest"}, {"delete"}, {"delete-offsets", "--topic", "orders"}} {
		e.expectText(e.Expect(t, 1, slices.Concat([]string{"group"}, args, []string{"queue", "--execute"})...).Stderr, "is active")
	}
}

func TestATrailingStartOffsetIsNoBacklog(t *testing.T) {
	e := newShareEstate(t)
	e.trail("queue", 4, 0)
	e.check(e.fake.DeleteRecords("orders", 0, 8))
	if g := e.report(0, "status", "--check").Groups[0]; *g.Lag != 0 || *g.Lost != 0 || *g.TimeLag != 0 {
		t.Errorf("got %+v", g)
	}
	e.OK(t, "group", "wait", "queue")
	e.expectText(e.OK(t, "group", "peek", "queue", "--topic", "orders:0").Stdout, "nothing to read")
}

func TestChangesToAShareGroupAreUndone(t *testing.T) {
	e := newShareEstate(t)
	for _, args := range [][]string{{"reset", "--topic", "orders", "--to-latest"}, {"delete-offsets", "--topic", "orders"}, {"delete"}} {
		out := e.OK(t, slices.Concat([]string{"group"}, args, []string{"queue", "--execute"})...).Stdout
		e.expectText(strings.Join(strings.Fields(out), " "), "cannot be restored")
		if args[0] == "reset" {
			e.expectStartOffsets("queue", 10, 0, 0)
		}
		e.OK(t, "group", "undo", "queue", "--execute")
		e.expectStartOffsets("queue", 4)
	}
	e.startShareGroup("queue", 4, 0)
	for want, args := range map[string][]string{
		"by whole topics":    {"delete-offsets", "--topic", "orders:0"},
		"delivery limit":     {"skip", "--topic", "orders:0"},
		"past start offsets": {"reset", "--all-topics", "--as-of", e.now.Format(time.RFC3339)},
		"is a share group":   {"backup", "--as-of", e.now.Format(time.RFC3339)},
	} {
		e.expectText(e.Expect(t, 1, slices.Concat([]string{"group"}, args, []string{"queue"})...).Stderr, want)
	}
}

func TestAShareGroupNeverComesBackAsAConsumerGroup(t *testing.T) {
	e := newShareEstate(t)
	backup, path := e.OK(t, "group", "backup", "--all-groups").Stdout, filepath.Join(t.TempDir(), "offsets.json")
	e.expectText(backup, `"version": 2`)
	e.check(os.WriteFile(path, []byte(backup), 0o600))
	e.OK(t, "group", "delete", "queue", "--execute")
	e.OK(t, "group", "restore", path, "--execute")
	e.expectStartOffsets("queue", 4)
	e.OK(t, "group", "copy", "queue", "twin", "--execute")
	e.expectStartOffsets("twin", 4)

	e.OK(t, "group", "delete", "queue", "--execute")
	e.commit("queue", 1)
	e.expectText(e.Expect(t, 1, "group", "restore", path, "--execute", "--force").Stderr, "is a consumer group")
	e.expectText(e.Expect(t, 1, "group", "undo", "queue", "--execute", "--force").Stderr, "is a consumer group")
	e.expectText(e.OK(t, "group", "backup", "queue").Stdout, `"version": 1`)
}

func TestTheDropInOnlyDeletesAShareGroup(t *testing.T) {
	e := newShareEstate(t)
	tool := func(args ...string) string {
		r := e.Runner.Run(t, append([]string{"consumer-groups", "--bootstrap-server", e.Bootstrap, "--group", "queue"}, args...)...)
		return r.Stdout + r.Stderr
	}
	e.expectText(tool("--describe"), "is not a consumer group")
	tool("--reset-offsets", "--topic", "orders", "--to-latest", "--execute")
	tool("--delete-offsets", "--topic", "orders")
	e.expectStartOffsets("queue", 4)
	e.expectText(tool("--delete"), "was successful")
	e.OK(t, "group", "undo", "queue", "--execute")
	e.expectStartOffsets("queue", 4)
}
