package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/cli/clitest"
)

// twoClusters has "orders" on a source, and its copy "old.orders" on a target that began with 800 other records.
type twoClusters struct {
	*testing.T
	clitest.Runner
	source, target *kgo.Client
	to             []string
	start          time.Time
}

func newTwoClusters(t *testing.T, targetOptions ...brokertest.Option) *twoClusters {
	t.Parallel()
	source, target := brokertest.Start(t, brokertest.WithTopic("orders", 1)), brokertest.Start(t, append(targetOptions, brokertest.WithTopic("old.orders", 1))...)
	c := &twoClusters{T: t, start: time.Now().Add(-12 * time.Hour), to: []string{"--to-bootstrap-server", target.Addr(), "--topic-prefix", "old."}}
	c.Runner = clitest.Runner{Bootstrap: source.Addr(), Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}
	c.source, c.target = c.client(source.Addr()), c.client(target.Addr())
	c.write(c.source, "orders", 0, 2000)
	c.write(c.target, "old.orders", -800, 0)
	return c
}

func (c *twoClusters) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *twoClusters) client(addr string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ProducerBatchMaxBytes(4096))
	c.must(err)
	c.Cleanup(client.Close)
	return client
}

func (c *twoClusters) write(client *kgo.Client, topic string, from, until int) {
	var records []*kgo.Record
	for n := from; n < until; n++ {
		r := &kgo.Record{Topic: topic, Value: fmt.Append(nil, "order ", n), Timestamp: c.start.Add(time.Duration(n) * time.Second)}
		if r.Headers = []kgo.RecordHeader{{Key: "trace", Value: r.Value}}; client == c.target {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: "mirrored-by", Value: []byte("a script")})
		}
		records = append(records, r)
	}
	c.must(client.ProduceSync(c.Context(), records...).FirstErr())
}

func (c *twoClusters) mirror(from, until int) { c.write(c.target, "old.orders", from, until) }

func (c *twoClusters) commit(group string, offset int64) {
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: offset, LeaderEpoch: 7, Metadata: "kept"})
	c.must(kadm.NewClient(c.source).CommitAllOffsets(c.Context(), group, offsets))
}

func (c *twoClusters) migrate(code int, args ...string) clitest.Result {
	c.Helper()
	return c.Expect(c.T, code, slices.Concat([]string{"group", "migrate"}, c.to, args)...)
}

func (c *twoClusters) expectCommit(group, want string) {
	c.Helper()
	offsets, _ := kadm.NewClient(c.target).FetchOffsets(c.Context(), group) // A missing group has none.
	got := "none"
	if o, ok := offsets.Lookup("old.orders", 0); ok {
		got = fmt.Sprintf("%d %d %s", o.At, o.LeaderEpoch, o.Metadata)
	}
	if got != want {
		c.Errorf("on the target, %s has the commit %q, want %q", group, got, want)
	}
}

func (c *twoClusters) expectText(output, want string) {
	c.Helper()
	if !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
		c.Errorf("%q is missing from:\n%s", want, output)
	}
}

func TestMigrateFindsTheSameRecordAndCanBeUndone(t *testing.T) {
	for name, options := range map[string][]brokertest.Option{"CreateTime": nil, "LogAppendTime": {brokertest.WithSetting("log.message.timestamp.type", "LogAppendTime")}} {
		t.Run(name, func(t *testing.T) {
			c := newTwoClusters(t, options...)
			c.mirror(0, 2000)
			c.commit("billing", 1000)
			var out struct{ Changes []change.Report }
			c.migrate(0, "billing", "-o", "json").Decode(t, &out)
			if p := out.Changes[0].Partitions[0]; *p.NewOffset != 1800 || p.SourceOffset != 1000 || p.Method != "aligned" || *p.Repeated != 0 || p.Compared < 64 || p.NewTime == nil {
				t.Errorf("got %+v, %+v", p, p.Translated)
			}
			c.expectCommit("billing", "none")
			c.expectText(c.migrate(0, "billing", "--execute").Stdout, "tidemark group undo billing")
			c.expectCommit("billing", "1800 -1 kept")
			c.OK(t, "group", "undo", "billing", "-b", c.to[1], "--execute")
			c.expectCommit("billing", "none")
		})
	}
}

func TestMigratingAgainSaysThatItRewinds(t *testing.T) {
	c := newTwoClusters(t)
	c.mirror(0, 2000)
	c.commit("billing", 1500)
	c.migrate(0, "billing", "--execute")
	c.commit("billing", 1000)
	c.expectText(c.migrate(0, "billing").Stdout, "On old.orders:0 the group is already past the place")
	c.expectText(c.migrate(0, "--match", "billing").Stdout, "repeats unknown")
}

func TestMigrateShowsNoLowerBoundAsACount(t *testing.T) {
	c := newTwoClusters(t)
	c.write(c.source, "orders", 2000, 40_000)
	c.mirror(0, 39_000)
	c.mirror(38_700, 40_000)
	for group, commit := range map[string]int64{"shop-far": 100, "shop-near": 30_000, "shop-past": 39_500} {
		c.commit(group, commit)
	}
	var out struct{ Changes []change.Report }
	c.migrate(0, "shop-far", "-o", "json").Decode(t, &out)
	if p := out.Changes[0].Partitions[0]; p.Repeated != nil || p.RepeatedAtLeast != 300 {
		t.Errorf("got %+v", p.Translated)
	}
	c.expectText(c.migrate(0, "--match", "shop-*").Stdout, "shop-far 1 repeats at least 300 shop-near 1 repeats 300 shop-past 1 repeats 0 shop-far: On old.orders:0 the repeats could not all be counted")
}

func TestMigrateWaitsForAMirrorThatIsBehind(t *testing.T) {
	c := newTwoClusters(t)
	c.mirror(0, 990)
	c.commit("shop-a", 500)
	c.commit("shop-b", 1000)
	c.commit("shop-c", 2000)
	refusal := c.migrate(1, "--match", "shop-*", "--execute", "--force").Stderr
	c.expectText(refusal, `group "shop-b" on orders:0: the mirror is behind: it has copied up to source offset 989`)
	c.expectText(refusal, "Add --wait")
	c.expectCommit("shop-a", "none")

	waiting := c.Start(t, slices.Concat([]string{"group", "migrate", "--match", "shop-*", "--wait", "--execute"}, c.to)...)
	waiting.Await(t, "the mirror is behind")
	c.mirror(900, 2000) // it was restarted
	c.expectText(waiting.Wait(t).Stdout, "3 changes applied")
	for group, want := range map[string]string{"shop-a": "1300 -1 kept", "shop-b": "1890 -1 kept", "shop-c": "2890 -1 kept"} {
		c.expectCommit(group, want)
	}
}

func TestMigrateNeedsForceWhereTheTargetLacksUnreadRecords(t *testing.T) {
	c := newTwoClusters(t)
	c.mirror(1010, 2000)
	c.commit("billing", 1000)
	c.expectText(c.migrate(1, "billing", "--execute").Stderr, "the target lacks 10 unread records")
	c.expectCommit("billing", "none")
	c.migrate(0, "billing", "--execute", "--force")
	c.expectCommit("billing", "800 -1 kept")
}

func TestMigrateRefusesWhatCannotBeACopy(t *testing.T) {
	c := newTwoClusters(t, brokertest.WithTopic("wider", 2))
	c.commit("billing", 1000)
	c.commit("ahead", 5000)
	target := c.to[1]
	c.to = nil
	for args, want := range map[string]string{
		"billing --to-bootstrap-server TO":                          `1 if its copy is "old.orders", give --topic-prefix old.`,
		"billing --to-bootstrap-server TO --map-topic orders=wider": "1 has 1 partition on the source and 2 on the target",
		"billing --to-bootstrap-server TO --map-topic ordres=wider": "2 no group to migrate has a commit on it",
		"billing --to-bootstrap-server TO --map-topic orders":       "2 want a topic and its copy",
		"ahead --to-bootstrap-server TO --topic-prefix old.":        "1 the source's log ends at 2000",
		"nobody --to-bootstrap-server TO --topic-prefix old.":       "1 on the source: there is no such group",
		"billing --to-bootstrap-server " + c.Bootstrap:              "2 the same cluster",
		"billing":                  "2 name the target",
		"--to-bootstrap-server TO": "2 give either GROUP or --match",
		"billing --to-bootstrap-server TO --from-checkpoints":               "1 no topic of MirrorMaker's checkpoints",
		"billing --to-bootstrap-server TO --topic-prefix old. --topic none": `1 topic "none" does not exist`,
	} {
		c.expectText(c.migrate(int(want[0]-'0'), strings.Fields(strings.ReplaceAll(args, "TO", target))...).Stderr, want[2:])
	}
}

func TestMigrateFromCheckpointsNeedsNoSource(t *testing.T) {
	c := newTwoClusters(t, brokertest.WithTopic("old.checkpoints.internal", 1))
	c.mirror(0, 2000)
	for _, offset := range []int64{900, 1701} {
		key := kbin.AppendInt32(kbin.AppendString(kbin.AppendString(nil, "billing"), "old.orders"), 0)
		value := kbin.AppendString(kbin.AppendInt64(kbin.AppendInt64([]byte{0, 0}, 1000), offset), "kept")
		c.must(c.target.ProduceSync(t.Context(), &kgo.Record{Topic: "old.checkpoints.internal", Key: key, Value: value}).FirstErr())
	}
	c.Bootstrap = "127.0.0.1:0"
	c.expectText(c.migrate(1, "other", "--from-checkpoints").Stderr, `no checkpoint for group "other"`)
	c.expectText(c.migrate(0, "billing", "--from-checkpoints", "--execute").Stdout, "Checkpoints are approximate")
	c.expectCommit("billing", "1701 -1 kept")
}
