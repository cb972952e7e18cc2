package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cli"
	"example.com/tidemark/internal/cli/clitest"
)

// consumeFixture is a cluster whose topic "orders" holds some records.
type consumeFixture struct {
	clitest.Runner
	*kfake.Cluster
}

func newConsumeFixture(t *testing.T, partitions int32, records ...*kgo.Record) consumeFixture {
	t.Helper()
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "orders"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return consumeFixture{clitest.Runner{Bootstrap: cluster.ListenAddrs()[0]}, cluster}
}

func letterRecords(letters string) (records []*kgo.Record) {
	for _, letter := range letters {
		records = append(records, kgo.StringRecord(string(letter)))
	}
	return records
}

func (f consumeFixture) wantOutput(t *testing.T, want string, args ...string) clitest.Result {
	t.Helper()
	result := f.OK(t, append([]string{"consume", "orders"}, args...)...)
	if result.Stdout != want {
		t.Fatalf("consume %q printed %q, want %q", args, result.Stdout, want)
	}
	return result
}

func (f consumeFixture) wantLeft(t *testing.T, group string) {
	t.Helper()
	if info := f.GroupInfo(group); info != nil && len(info.Members) > 0 {
		t.Errorf("group %s still has %d members", group, len(info.Members))
	}
}

func TestConsumeWithoutAGroupReadsEveryPartition(t *testing.T) {
	f := newConsumeFixture(t, 3, &kgo.Record{Value: []byte("a\x00\xff")}, &kgo.Record{Partition: 2, Value: []byte("b")})
	for range 2 {
		result := f.OK(t, "consume", "orders", "--until-eof")
		if lines := slices.Sorted(strings.Lines(result.Stdout)); !slices.Equal(lines, []string{"a\x00\xff\n", "b\n"}) {
			t.Errorf("printed %q", lines)
		}
		if !strings.Contains(result.Stderr, "orders:1: reached the end at offset 0") || strings.Contains(result.Stderr, "warning") {
			t.Errorf("standard error: %s", result.Stderr)
		}
	}
	f.wantOutput(t, "", "--until-eof", "-X", "auto.offset.reset=end")
}

func TestConsumeJSON(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 8e6, time.UTC)
	f := newConsumeFixture(t, 1,
		&kgo.Record{Key: []byte("k"), Value: []byte("größe\x1b"), Timestamp: at, Headers: []kgo.RecordHeader{{Key: "h"}}},
		&kgo.Record{Key: []byte{0xff}, Timestamp: at},
		&kgo.Record{Value: []byte{}, Timestamp: time.UnixMilli(-1)})
	f.wantOutput(t, `{"event":"record","topic":"orders","partition":0,"offset":0,"timestamp":"2026-03-04T05:06:07.008Z","key":"k","value":"größe\u001b","headers":[{"key":"h","value":null}]}
{"event":"record","topic":"orders","partition":0,"offset":1,"timestamp":"2026-03-04T05:06:07.008Z","key":{"base64":"/w=="},"value":null,"headers":[]}
{"event":"record","topic":"orders","partition":0,"offset":2,"timestamp":null,"key":null,"value":"","headers":[]}
{"event":"eof","topic":"orders","partition":0,"offset":3}
`, "--until-eof", "-o", "json")
}

func TestConsumeCommitsWhatItsSwitchesSay(t *testing.T) {
	f := newConsumeFixture(t, 1, letterRecords("abcde")...)
	for i, test := range []struct{ flags, next string }{
		{"", "c\n"},
		{"-X group.protocol=consumer", "c\n"},
		{"-X enable.auto.commit=false", "a\n"},
		{"-X enable.auto.offset.store=false", "a\n"},
		{"-X enable.auto.offset.store=false --store", "c\n"},
		{"-X enable.auto.offset.store=false -X enable.auto.commit=false --store", "a\n"},
	} {
		group := fmt.Sprint("group", i)
		args := append(strings.Fields(test.flags), "--group", group, "--max")
		f.wantOutput(t, "a\nb\n", append(args, "2")...)
		f.wantLeft(t, group)
		f.wantOutput(t, test.next, append(args, "1")...)
	}
}

func TestConsumeCommitsAndLeavesOnInterrupt(t *testing.T) {
	f := newConsumeFixture(t, 1, letterRecords("abc")...)
	running := f.Start(t, "consume", "orders", "-o", "json", "-X", "group.id=g", "-X", "statistics.interval.ms=10", "-X", "auto.commit.interval.ms=0")
	running.Await(t, `"stored_offset":3`)
	result := running.Interrupt(t)
	if result.Code != 0 {
		t.Fatal(result)
	}
	for line := range strings.Lines(result.Stdout) {
		var event struct {
			Event string
			Stats struct{ Type string }
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil || (event.Event == "stats") != (event.Stats.Type == "consumer") {
			t.Fatalf("bad line %q: %v", line, err)
		}
	}
	f.wantLeft(t, "g")
	f.wantOutput(t, "", "--group", "g", "--until-eof")
}

// failingOutput takes some writes, and fails after them.
type failingOutput struct {
	writes int
	fail   func() error
}

func (w *failingOutput) Write(p []byte) (int, error) {
	if w.writes--; w.writes < 0 {
		return 0, w.fail()
	}
	return len(p), nil
}

func TestConsumeStoresOnlyWhatItPrinted(t *testing.T) {
	f := newConsumeFixture(t, 1, letterRecords("abcde")...)
	for group, test := range map[string]struct {
		fail func(interrupt func()) error
		code int
	}{
		"closed pipe": {func(func()) error { return syscall.EPIPE }, 0},
		"full disk":   {func(func()) error { return syscall.ENOSPC }, 1},
		"blocked pipe": {func(interrupt func()) error {
			interrupt()
			<-t.Context().Done()
			return errors.New("the test is over")
		}, 0},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		var stderr bytes.Buffer
		code := cli.Run(ctx, []string{"tidemark", "consume", "orders", "-b", f.Bootstrap, "--group", group}, cli.Env{
			Stdin: io.MultiReader(), Stdout: &failingOutput{2, func() error { return test.fail(interrupt) }}, Stderr: &stderr,
			Getenv: func(string) string { return "" }, Now: time.Now,
		})
		interrupt()
		if code != test.code {
			t.Errorf("%s: exit code %d, want %d: %s", group, code, test.code, &stderr)
		}
		f.wantLeft(t, group)
		f.wantOutput(t, "c\n", "--group", group, "--max", "1")
	}
}

func TestConsumeWarnsOfLostRecords(t *testing.T) {
	f := newConsumeFixture(t, 1, letterRecords("abcde")...)
	f.wantOutput(t, "a\n", "--group", "g", "--max", "1")
	if err := f.DeleteRecords("orders", 0, 4); err != nil {
		t.Fatal(err)
	}
	refused := f.Expect(t, 1, "consume", "orders", "--group", "g", "-X", "auto.offset.reset=error")
	if want := "orders:0 at offset 1: the log starts at 4"; !strings.Contains(refused.Stderr, want) {
		t.Errorf("want %q in %s", want, refused)
	}
	result := f.wantOutput(t, "e\n", "--group", "g", "--max", "1")
	if want := "offsets 1 to 3 were deleted before they were read"; !strings.Contains(result.Stderr, want) {
		t.Errorf("want %q in %s", want, result)
	}
}

func TestConsumeRefusals(t *testing.T) {
	f := newConsumeFixture(t, 1)
	for _, test := range []struct {
		args string
		code int
		want string
	}{
		{"", 2, "missing TOPIC"},
		{"orders --max 0", 2, "--max must be at least 1"},
		{"orders --group=", 2, "--group is empty"},
		{"orders --group a -X group.id=b", 2, `--group is "a" but -X group.id is "b"`},
		{"orders -X auto.offset.reset=first", 2, `auto.offset.reset: "first" is not one of`},
		{"orders -X enable.auto.commit=no", 2, `"no" is not one of false, true`},
		{"orders --group g -X group.protocol=consumer -X session.timeout.ms=9000", 2, "the broker sets the session timeout"},
		{"orders -X enable.autocommit=false", 2, `unknown consumer property "enable.autocommit"`},
		{"orders -e -X client.id=me -X security.protocol=plaintext -X queued.min.messages=5", 0, "warning: -X queued.min.messages has no effect here\norders:0"},
		{"absent", 1, `topic "absent" does not exist`},
		{"absent --group g", 1, `topic "absent" does not exist`},
		{"orders --group g -X auto.offset.reset=none", 1, "orders:0: no committed offset"},
	} {
		result := f.Expect(t, test.code, append([]string{"consume"}, strings.Fields(test.args)...)...)
		if !strings.Contains(result.Stderr, test.want) {
			t.Errorf("consume %s: want %q in %s", test.args, test.want, result)
		}
	}
	f.Close()
	if result := f.Expect(t, 1, "consume", "orders", "--timeout", "1s"); !strings.Contains(result.Stderr, f.Bootstrap) {
		t.Errorf("the address is not named in %s", result)
	}
}
