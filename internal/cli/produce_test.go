package cli_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cli"
	"example.com/tidemark/internal/cli/clitest"
)

// producedRecords reads back everything that a topic holds.
func producedRecords(t *testing.T, cluster *kfake.Cluster, topic string) (records []*kgo.Record) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	total := 0
	for _, p := range cluster.PartitionInfos(topic) {
		total += int(p.HighWatermark)
	}
	for len(records) < total {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func wantProduced(t *testing.T, cluster *kfake.Cluster, topic string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range producedRecords(t, cluster, topic) {
		if r.Value == nil {
			t.Errorf("offset %d is a tombstone", r.Offset)
		}
		got = append(got, string(r.Value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the topic holds %.40q, want %.40q", got, want)
	}
}

func TestProduceSplitsLinesAsTheyWereMeant(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 1_040_000)
	for name, c := range map[string]struct {
		input string
		want  []string
	}{
		"nothing":          {"", nil},
		"no final newline": {"a\nb", []string{"a", "b"}},
		"CRLF":             {"a\r\n\r\nb\rc\r\n", []string{"a", "", "b\rc"}},
		"blanks":           {"\n a \n", []string{"", " a "}},
		"byte order mark":  {"\ufeffa\n\xff\n", []string{"a", "\xff"}},
		"UTF-16":           {"\xff\xfe\xfc\x00\r\x00\n\x00b\x00", []string{"ü", "b"}},
		"binary":           {"\xff\x00\x01\n", []string{"\xff\x00\x01"}},
		"a long line":      {"a\n" + long + "\r\nb\n", []string{"a", long, "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, run := startTopicCluster(t)
			run.Stdin = c.input
			run.OK(t, "produce", "orders", "-p", "0")
			wantProduced(t, cluster, "orders", c.want...)
		})
	}
}

func TestProduceReportsWhereRecordsWent(t *testing.T) {
	t.Parallel()
	_, run := startTopicCluster(t)
	run.Stdin = "a\nb\nc\n"
	wantStdout(t, run.OK(t, "produce", "orders", "--partition", "1"), `Produced 3 records to orders.
PARTITION  RECORDS  FIRST-OFFSET  LAST-OFFSET
        1        3             0            2
`)
	wantDocument(t, run.OK(t, "produce", "orders", "--partition", "1", "-o", "json"), `{"topic": "orders", "records": 3, "unacknowledged": 0,
		"partitions": [{"partition": 1, "records": 3, "first_offset": 3, "last_offset": 5}]}`)
}

func TestProduceKeysHeadersAndCompression(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("v\t", 500)
	for codec, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		for _, choice := range []string{"--compression=", "-Xcompression.type="} {
			cluster, run := startTopicCluster(t)
			run.Stdin = "k\t" + value
			run.OK(t, "produce", "orders", "-K", `\t`, "-H", "a=1=2,3", "-H", "a=", choice+name)
			r := producedRecords(t, cluster, "orders")[0]
			if string(r.Key) != "k" || string(r.Value) != value || int(r.Attrs.CompressionType()) != codec ||
				len(r.Headers) != 2 || r.Headers[0].Key != "a" || string(r.Headers[0].Value) != "1=2,3" {
				t.Errorf("%s%s: got %+v", choice, name, r)
			}
		}
	}
}

func TestProduceFollowsTheTopicsLimit(t *testing.T) {
	t.Parallel()
	cluster, run := startTopicCluster(t)
	run.OK(t, "topic", "create", "large", "--partitions", "1", "--set", "max.message.bytes=4000000")
	run.Stdin = strings.Repeat("x", 3_000_000)
	run.OK(t, "produce", "large")
	wantProduced(t, cluster, "large", run.Stdin)

	run.OK(t, "topic", "create", "small", "--partitions", "1", "--set", "max.message.bytes=1000")
	fits := slices.Repeat([]string{strings.Repeat("x", 900)}, 20)
	run.Stdin = strings.Join(fits, "\n") + "\n" + strings.Repeat("y", 1001) + "\nz\n"
	got := run.Expect(t, 1, "produce", "small")
	wantComplaint(t, got, "line 21: longer than the 900 bytes")
	wantProduced(t, cluster, "small", fits...)
}

func TestProduceMistakesSendNothing(t *testing.T) {
	t.Parallel()
	cluster, run := startTopicCluster(t)
	run.Stdin = "a\nk:v\n"
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"ordres", 1, `topic "ordres" does not exist; create it with: tidemark topic create ordres`},
		{"orders -p 2", 1, "no partition 2: its last is 1"},
		{"orders -p -1", 1, "no partition -1"},
		{"orders -K :", 1, `line 1: no ":" between key and value; nothing from this line on was sent`},
		{"orders -K : -k a", 2, "key-separator"},
		{"orders --key-separator=", 2, "must not be empty"},
		{"orders -H a", 2, "name=value"},
		{"orders -z brotli", 2, `unknown compression "brotli"`},
	} {
		wantComplaint(t, run.Expect(t, c.code, strings.Fields("produce "+c.args)...), c.want)
	}
	wantProduced(t, cluster, "orders")
	if cluster.TopicInfo("ordres") != nil {
		t.Error("the misspelt topic was created")
	}
}

func TestProduceCountsOnlyWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	const none = `{"topic": "orders", "records": 0, "unacknowledged": 1, "partitions": []}`
	t.Run("refused", func(t *testing.T) {
		cluster, run := startTopicCluster(t)
		cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord, Count: -1})
		run.Stdin = "a\n"
		got := run.Expect(t, 1, "produce", "orders", "-o", "json")
		wantDocument(t, got, none)
		wantComplaint(t, got, "line 1: INVALID_RECORD")
	})
	t.Run("never answered", func(t *testing.T) {
		cluster, run := startTopicCluster(t)
		cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			cluster.KeepControl()
			return nil, nil, true
		})
		run.Stdin = "a\n"
		got := run.Expect(t, 1, "produce", "orders", "-o", "json", "--timeout", "3s")
		wantDocument(t, got, none)
		wantComplaint(t, got, "line 1: not acknowledged within 3s (1 record sent, 0 acknowledged;")
	})
}

func produceFrom(ctx context.Context, cluster *kfake.Cluster, input io.Reader) clitest.Result {
	var stdout, stderr bytes.Buffer
	env := cli.Env{Stdin: input, Stdout: &stdout, Stderr: &stderr, Getenv: func(string) string { return "" }, Now: time.Now}
	code := cli.Run(ctx, []string{"tidemark", "produce", "orders", "-b", cluster.ListenAddrs()[0]}, env)
	return clitest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

func TestProduceDropsTheLineThatAFailedReadCutShort(t *testing.T) {
	t.Parallel()
	cluster, _ := startTopicCluster(t)
	got := produceFrom(t.Context(), cluster, io.MultiReader(strings.NewReader("a\nhal"), iotest.ErrReader(errors.New("disk gone"))))
	wantComplaint(t, got, "line 2: disk gone")
	wantProduced(t, cluster, "orders", "a")
}

func TestProduceSendsAtOnceAndStopsOnInterrupt(t *testing.T) {
	t.Parallel()
	cluster, _ := startTopicCluster(t)
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		interrupt()
		return nil, nil, false
	})
	openEnded, feeder := io.Pipe()
	defer feeder.Close()
	got := produceFrom(ctx, cluster, io.MultiReader(strings.NewReader("a\n"), openEnded))
	if got.Code != 1 || !strings.HasPrefix(got.Stdout, "Produced 1 record ") || errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Errorf("after %v: %s", ctx.Err(), got)
	}
	wantComplaint(t, got, "line 2: interrupted")
}
