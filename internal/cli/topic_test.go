package cli_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cli/clitest"
)

// startTopicCluster starts one node with the topic orders, of two partitions.
// It would create any topic that a request allowed it to.
func startTopicCluster(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, clitest.Runner) {
	t.Helper()
	cluster, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"), kfake.DefaultNumPartitions(4), kfake.AllowAutoTopicCreation(),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster, clitest.Runner{Bootstrap: cluster.ListenAddrs()[0]}
}

var topicID = regexp.MustCompile(`(, id |"id": ")[\w-]{22}`)

func wantStdout(t *testing.T, got clitest.Result, want string) {
	t.Helper()
	if diff := cmp.Diff(want, topicID.ReplaceAllString(got.Stdout, "${1}ID")); diff != "" {
		t.Errorf("standard output (-want +got):\n%s", diff)
	}
}

func wantDocument(t *testing.T, got clitest.Result, want string) {
	t.Helper()
	var gotDoc, wantDoc any
	got.Stdout = topicID.ReplaceAllString(got.Stdout, "${1}ID")
	got.Decode(t, &gotDoc)
	if err := json.Unmarshal([]byte(want), &wantDoc); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(wantDoc, gotDoc); diff != "" {
		t.Errorf("document (-want +got):\n%s", diff)
	}
}

func wantComplaint(t *testing.T, got clitest.Result, want string) {
	t.Helper()
	if !strings.Contains(got.Stderr, want) {
		t.Errorf("want %q on standard error, got %s", want, got)
	}
}

func TestTopicLifeAsTables(t *testing.T) {
	t.Parallel()
	_, run := startTopicCluster(t)
	wantStdout(t, run.OK(t, "topic", "create", "prices", "--partitions", "2", "--set", "cleanup.policy=compact,delete", "--set", "retention.ms=3600000"),
		"Created topic prices with 2 partitions.\n")
	wantStdout(t, run.OK(t, "topic", "create", "audit"), "Created topic audit with 4 partitions.\n")
	wantStdout(t, run.OK(t, "topic", "create", "audit", "--partitions", "9", "--if-not-exists"),
		"Topic audit already exists, with 4 partitions. Nothing was changed.\n")
	run.Stdin = "a\nb\n"
	run.OK(t, "produce", "prices", "-p", "1", "-k", "k")
	wantStdout(t, run.OK(t, "topic", "describe", "prices"), `Topic prices: 2 partitions, id ID
  cleanup.policy=compact,delete
  retention.ms=3600000

PARTITION  LEADER  REPLICAS  IN-SYNC  LOG-START  LOG-END
        0       0  0         0                0        0
        1       0  0         0                0        2
`)
	wantStdout(t, run.OK(t, "topic", "delete", "prices", "prices"), "Deleted topic prices.\n")
	wantStdout(t, run.OK(t, "topic", "list"), `TOPIC   PARTITIONS  REPLICAS
audit            4         1
orders           2         1
`)
}

func TestTopicLifeAsJSON(t *testing.T) {
	t.Parallel()
	_, run := startTopicCluster(t)
	const summary = `"topic": "a", "internal": false, "partition_count": 1, "replication_factor": 1`
	wantDocument(t, run.OK(t, "topic", "delete", "orders", "-o", "json"), `{"deleted": ["orders"], "errors": []}`)
	wantDocument(t, run.OK(t, "topic", "list", "-o", "json"), `{"topics": []}`)
	wantDocument(t, run.OK(t, "topic", "create", "a", "--partitions", "1", "-o", "json"), `{`+summary+`, "created": true}`)
	wantDocument(t, run.OK(t, "topic", "list", "-o", "json"), `{"topics": [{`+summary+`}]}`)
	wantDocument(t, run.Expect(t, 1, "topic", "describe", "a", "b", "-o", "json"), `{"topics": [{`+summary+`, "id": "ID", "settings": {},
		"partitions": [{"partition": 0, "leader": 0, "replicas": [0], "in_sync": [0], "log_start": 0, "high_watermark": 0, "error": null}]}],
		"errors": ["topic \"b\" does not exist"]}`)
}

func TestTopicMistakesChangeNothing(t *testing.T) {
	t.Parallel()
	_, run := startTopicCluster(t)
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"create", 2, "missing NAME"},
		{"create a --partitions 0", 2, "at least 1"},
		{"create a --replication-factor -1", 2, "at least 1"},
		{"create a --set retention.ms", 2, "key=value"},
		{"create a --replication-factor 3", 1, "INVALID_REPLICATION_FACTOR"},
		{"create orders", 1, `topic "orders" already exists`},
		{"describe a", 1, `topic "a" does not exist`},
		{"delete orders zzz", 1, `topic "zzz" does not exist; nothing was deleted`},
	} {
		wantComplaint(t, run.Expect(t, c.code, strings.Fields("topic "+c.args)...), c.want)
	}
	wantStdout(t, run.OK(t, "topic", "list"), "TOPIC   PARTITIONS  REPLICAS\norders           2         1\n")
}

func TestTopicDescribeShowsWhatIsKnown(t *testing.T) {
	t.Parallel()
	cluster, run := startTopicCluster(t)
	cluster.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Partitions: []int32{1}, Err: kerr.UnknownServerError, Count: -1},
		kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1},
	)
	got := run.Expect(t, 1, "topic", "describe", "orders")
	wantStdout(t, got, `Topic orders: 2 partitions, id ID

PARTITION  LEADER  REPLICAS  IN-SYNC  LOG-START  LOG-END
        0       0  0         0                0        0
        1       0  0         0                -        -
`)
	wantComplaint(t, got, "cannot read its settings")
	wantComplaint(t, got, "cannot read the offsets of 1 partition")
}

func TestTopicDeleteReportsEachOutcome(t *testing.T) {
	t.Parallel()
	cluster, run := startTopicCluster(t, kfake.SeedTopics(1, "audit"))
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DeleteTopics}, Topic: "audit", Err: kerr.TopicAuthorizationFailed})
	got := run.Expect(t, 1, "topic", "delete", "audit", "orders")
	wantStdout(t, got, "Deleted topic orders.\n")
	wantComplaint(t, got, `topic "audit": not authorized`)
}
