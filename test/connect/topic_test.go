package connect_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/test/harness"
)

func wantFailure(t *testing.T, command harness.Command, want string) {
	t.Helper()
	got := command.Run(t)
	if got.ExitCode != 1 || !strings.Contains(got.Stderr, want) {
		t.Errorf("%s: want a failure with %q, got %s", command, want, got)
	}
}

func TestTopicCommandsAgreeWithKafkasTool(t *testing.T) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) { topicLife(t, harness.SharedKafka(t)) })
	t.Run("embedded", func(t *testing.T) { topicLife(t, harness.StartEmbedded(t)) })
}

func topicLife(t *testing.T, kafka *harness.Cluster) {
	name := harness.Name(t)
	kafka.Tidemark(t, "topic", "create", name, "--partitions", "3", "--set", "cleanup.policy=compact").Output(t)
	kafka.Tidemark(t, "produce", name, "-k", "k", "-p", "2").WithStdin("a\nb\n").Output(t)
	wantFailure(t, kafka.Tidemark(t, "produce", name).WithStdin("no key\n"), "1 record sent, 0 acknowledged")

	var described struct {
		Topics []struct {
			ID         string
			Settings   map[string]string
			Partitions []struct {
				End int `json:"high_watermark"`
			}
		}
	}
	if err := json.Unmarshal([]byte(kafka.Tidemark(t, "topic", "describe", name, "-o", "json").Output(t)), &described); err != nil {
		t.Fatal(err)
	}
	ours, theirs := described.Topics[0], kafka.Tool(t, "topics", "--describe", "--topic", name).Output(t)
	if !strings.Contains(theirs, "TopicId: "+ours.ID+"\tPartitionCount: 3") || fmt.Sprint(ours.Settings, ours.Partitions) != "map[cleanup.policy:compact] [{0} {0} {2}]" {
		t.Errorf("ours: %+v\ntheirs: %s", ours, theirs)
	}

	wantFailure(t, kafka.Tidemark(t, "topic", "create", name), "already exists")
	wantFailure(t, kafka.Tidemark(t, "topic", "create", "a b"), "INVALID_TOPIC_EXCEPTION")
	wantFailure(t, kafka.Tidemark(t, "topic", "create", name+"2", "--set", "retention=1"), "retention")
	kafka.Tidemark(t, "topic", "delete", name).Output(t)
	wantFailure(t, kafka.Tidemark(t, "produce", name).WithStdin("a\n"), "does not exist")
	wantFailure(t, kafka.Tidemark(t, "topic", "describe", name), "does not exist")
}

func TestKafkasOwnTopicsAreHiddenAndKept(t *testing.T) {
	t.Parallel()
	const offsets = "__consumer_offsets"
	kafka := harness.SharedKafka(t)
	kafka.Admin(t).FindGroupCoordinators(t.Context(), harness.Name(t))
	kafka.AwaitTopic(t, offsets, 3)
	if strings.Contains(kafka.Tidemark(t, "topic", "list").Output(t), offsets) || !strings.Contains(kafka.Tidemark(t, "topic", "list", "--internal").Output(t), offsets) {
		t.Error("the offsets topic must be listed with --internal, and only then")
	}
	wantFailure(t, kafka.Tidemark(t, "topic", "delete", offsets), "nothing was deleted")
}

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	t.Parallel()
	kafka, name := harness.SharedKafka(t), harness.Name(t)
	var input strings.Builder
	for i := range 100 {
		fmt.Fprintf(&input, "key-%d:%d\r\n", i, i)
	}
	input.WriteString(":empty key\nempty value:\nlong:" + strings.Repeat("x", 1_000_000))
	kafka.CreateTopic(t, name+"-ours", 7)
	kafka.CreateTopic(t, name+"-theirs", 7)
	kafka.Tidemark(t, "produce", name+"-ours", "-K", ":", "-z", "zstd").WithStdin(input.String()).Output(t)
	kafka.Tool(t, "console-producer", "--topic", name+"-theirs", "--reader-property", "parse.key=true", "--reader-property", "key.separator=:").
		WithStdin(input.String()).Output(t)
	read := func(topic string) []string {
		return slices.Sorted(strings.Lines(kafka.Kcat(t, "-C", "-e", "-q", "-t", topic, "-f", `%p %o %K %k %S\n`).Output(t)))
	}
	ours := read(name + "-ours")
	if diff := cmp.Diff(read(name+"-theirs"), ours); diff != "" || len(ours) != 103 {
		t.Errorf("%d records (-Java +ours):\n%s", len(ours), diff)
	}
}
