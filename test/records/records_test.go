// Package records tests consume, find and replay beside real serializers and brokers.
package records

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"example.com/tidemark/test/bench/measure"
	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// jsonLines keeps numbers exact.
func jsonLines[T any](t *testing.T, text string) (lines []T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	for decoder.UseNumber(); decoder.More(); {
		var line T
		must(t, decoder.Decode(&line))
		lines = append(lines, line)
	}
	return lines
}

func TestConfluentsSerializersDecodeToWhatWasWritten(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, decodesWhatWasWritten)
}

func decodesWhatWasWritten(t *testing.T, kafka *harness.Cluster) {
	topic := harness.Name(t)
	kafka.CreateTopic(t, topic, 1)
	registry := srfake.New(srfake.WithAuth("Basic YW5uOnNlY3JldA==")) // ann:secret
	defer registry.Close()
	type decoded struct {
		Key   any    `json:"decoded_key"`
		Value any    `json:"decoded_value"`
		Error string `json:"value_decode_error"`
	}
	want := jsonLines[decoded](t, harness.Python(t, "serialize.py", kafka.Addr(), registry.URL(), topic).Output(t))
	properties := harness.WriteFile(t, "app.properties", "schema.registry.url="+registry.URL()+"\nbasic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ann:secret\n")
	got := jsonLines[decoded](t, kafka.Tidemark(t, "consume", topic, "--from-offset", "0", "-o", "json", "--command-config", properties).Output(t))
	if diff := cmp.Diff(want, got); diff != "" || len(got) != 9 {
		t.Errorf("decoded %d records (-written +decoded):\n%s", len(got), diff)
	}
	if found := kafka.Tidemark(t, "find", topic, "--contains", "größe", "--command-config", properties).Output(t); !strings.Contains(found, "Found 5 among 9 records") {
		t.Errorf("find printed:\n%s", found)
	}
}

// Java's hash is taken from librdkafka's murmur2 partitioner.
func TestAReplayPlacesKeysAsJavaDoes(t *testing.T) {
	t.Parallel()
	kafka, name := harness.SharedKafka(t), harness.Name(t)
	kafka.CreateTopic(t, name, 1)
	kafka.CreateTopic(t, name+"-ours", 7)
	kafka.CreateTopic(t, name+"-theirs", 7)
	var input strings.Builder
	for i := range 100 {
		fmt.Fprintf(&input, "größe-%d:%[1]d\n", i)
	}
	for _, topic := range []string{name, name + "-theirs"} {
		kafka.Kcat(t, "-P", "-t", topic, "-K", ":", "-X", "partitioner=murmur2").WithStdin(input.String()).Output(t)
	}
	kafka.Tidemark(t, "replay", name, "--to-topic", name+"-ours", "--execute").Output(t)
	read := func(topic string) string { return kafka.Tidemark(t, "consume", topic, "--tail", "100").Output(t) }
	if ours, theirs := read(name+"-ours"), read(name+"-theirs"); ours != theirs || strings.Count(ours, "\n") != 100 {
		t.Errorf("in order of partition, ours holds %q, and theirs %q", ours, theirs)
	}
}

func TestAReplayIsResumedAfterSIGKILL(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		const records = 60_000
		source, target := harness.Name(t), harness.Name(t)+"-copy"
		c.CreateTopic(t, source, 3)
		c.CreateTopic(t, target, 3)
		random, all := rand.NewChaCha8([32]byte{17}), make([]*kgo.Record, records)
		for i := range all {
			all[i] = &kgo.Record{Topic: source, Key: fmt.Append(nil, i), Value: make([]byte, 200)}
			_, _ = random.Read(all[i].Value) // It never fails.
		}
		must(t, c.Client(t).ProduceSync(t.Context(), all...).FirstErr())

		copies := c.Client(t, kgo.ConsumeTopics(target))
		running := c.Tidemark(t, "replay", source, "--to-topic", target, "--execute").Start(t)
		first := copies.PollFetches(harness.Context(t))
		running.Kill()
		must(t, first.Err())
		resume := regexp.MustCompile(`tidemark (replay .*)`).FindStringSubmatch(running.Stderr())[1]
		report := jsonLines[struct {
			Copied, Repeated int
			AlreadyCopied    int `json:"already_copied"`
		}](t, c.Tidemark(t, strings.Fields(resume+" -o json")...).Output(t))[0]
		t.Logf("%+v", report)
		if report.AlreadyCopied == 0 || report.AlreadyCopied+report.Copied != records {
			t.Errorf("the resumption reports %+v", report)
		}

		want, seen, repeated := map[int32][]*kgo.Record{}, map[string]bool{}, 0
		for _, r := range all {
			want[r.Partition] = append(want[r.Partition], r)
		}
		for fetches := first; ; fetches = copies.PollFetches(harness.Context(t)) {
			must(t, fetches.Err())
			for r := range fetches.RecordsAll() {
				if seen[string(r.Key)] {
					repeated++
					continue
				}
				if next := want[r.Partition][0]; !bytes.Equal(r.Key, next.Key) || !bytes.Equal(r.Value, next.Value) {
					t.Fatalf("partition %d has key %s where the source has %s", r.Partition, r.Key, next.Key)
				}
				seen[string(r.Key)], want[r.Partition] = true, want[r.Partition][1:]
			}
			if len(seen) == records && repeated >= report.Repeated {
				break
			}
		}
		ends, err := c.Admin(t).ListEndOffsets(t.Context(), target)
		must(t, err)
		if total := ends[target][0].Offset + ends[target][1].Offset + ends[target][2].Offset; total != int64(records+report.Repeated) {
			t.Errorf("the target holds %d records, with %d repeats reported", total, report.Repeated)
		}
	})
}

func TestTopicAlter(t *testing.T) {
	t.Parallel()
	harness.Compare(t, func(t *testing.T, c *harness.Cluster) []string {
		topic := harness.Name(t)
		c.CreateTopic(t, topic, 1, "segment.ms=7000")
		var results []string
		for _, args := range []string{"--set retention.ms=MILLISECONDS --partitions 2", "--set retention.bytes=BYTES", "--set retension.ms=1", "--set retention.ms=5000 --unset segment.ms --partitions 3", "--set retention.ms=5000"} {
			result := c.Tidemark(t, append([]string{"topic", "alter", topic}, strings.Fields(args)...)...).Run(t)
			results = append(results, fmt.Sprint(result.ExitCode, strings.Count(result.Stdout, "Changed"), strings.Contains(result.Stdout, "3 partitions, up from 1")))
		}
		if got := strings.Join(results, ", "); got != "1 0 false, 1 0 false, 1 0 false, 0 2 true, 0 0 false" {
			t.Errorf("got %s", got)
		}
		return results
	})
}

// 600 records of 900 kB are twice the limit once decompressed.
func TestCompressedRecordsTakeBoundedMemory(t *testing.T) {
	t.Parallel()
	c, topic := harness.StartEmbedded(t), harness.Name(t)
	c.CreateTopic(t, topic, 6)
	c.CreateTopic(t, "copy", 6)
	zeros, all := make([]byte, 900_000), make([]*kgo.Record, 600)
	for i := range all {
		all[i] = &kgo.Record{Topic: topic, Key: []byte("k"), Partition: int32(i % 6), Value: zeros}
	}
	writer := c.Client(t, kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, writer.ProduceSync(t.Context(), all...).FirstErr())
	for _, args := range []string{"consume --tail 99", "find --key k", "replay --to-topic copy --execute -X compression.type=zstd"} {
		command := c.Tidemark(t, append(strings.Fields(args), topic)...)
		command.Path, command.Args = harness.GoProgram(t, "../bench/cmd/stopwatch").Path, append([]string{os.DevNull, command.Path}, command.Args...)
		cost := jsonLines[measure.Finished](t, command.Output(t))[0]
		t.Logf("%s: %d MiB", args, cost.Peak>>20)
		if cost.Peak > 256<<20 {
			t.Errorf("%s took %d MiB", args, cost.Peak>>20)
		}
	}
}

func TestBuiltinImportsAreThoseOfTheirMakers(t *testing.T) {
	t.Parallel()
	embedded, err := os.ReadFile(filepath.Join(harness.Root(t), "internal", "cluster", "decode", "builtin_imports.binpb"))
	must(t, err)
	if harness.Python(t, "builtin_imports.py").Output(t) != string(embedded) {
		t.Error("builtin_imports.binpb is not what builtin_imports.py writes")
	}
}
