package clients

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// toolSession runs Kafka's tools and keeps what they print, for comparison.
type toolSession struct {
	t          *testing.T
	cluster    *harness.Cluster
	name       string // of the topic and the group
	transcript []string
}

func compareTools(t *testing.T, scenario func(s *toolSession)) {
	t.Parallel()
	harness.Compare(t, func(t *testing.T, c *harness.Cluster) []string {
		s := &toolSession{t: t, cluster: c, name: harness.Name(t)}
		scenario(s)
		return s.transcript
	})
}

// Topic ids are random, Kafka's settings for the whole cluster are its own, and a
// broker without replication has no eligible leader replicas (ELR) to report.
var incidental = regexp.MustCompile(`TopicId: \S+|synonyms=\{.*\}|min\.insync\.replicas=1,?|Elr:.*`)

// command splits line into a tool and its arguments. NAME stands for s.name.
func (s *toolSession) command(line string) harness.Command {
	words := strings.Fields(strings.ReplaceAll(line, "NAME", s.name))
	return s.cluster.Tool(s.t, words[0], words[1:]...)
}

// run runs a tool, whose output must contain each of want, spacing aside.
func (s *toolSession) run(line string, want ...string) {
	s.t.Helper()
	output := strings.ReplaceAll(s.command(line).Output(s.t), s.name, "NAME")
	var lines []string
	for _, line := range splitLines(incidental.ReplaceAllString(output, "")) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, text := range want {
		if !strings.Contains(joinLines(lines), text) {
			s.t.Fatalf("%s: want %q in\n%s", line, text, output)
		}
	}
	s.transcript = append(s.transcript, lines...)
}

func TestTopicsAndConfigsTools(t *testing.T) {
	compareTools(t, func(s *toolSession) {
		s.run("topics --create --topic NAME --partitions 2 --config retention.ms=3600000", "Created topic NAME.")
		s.cluster.AwaitTopic(s.t, s.name, 2)
		s.run("configs --alter --topic NAME --add-config cleanup.policy=compact --delete-config retention.ms", "Completed")
		s.run("topics --alter --topic NAME --partitions 3")
		s.cluster.AwaitTopic(s.t, s.name, 3)
		s.run("topics --describe --topic NAME", "PartitionCount: 3 ReplicationFactor: 1 Configs: cleanup.policy=compact\n", "Partition: 2")
		s.run("configs --describe --topic NAME", "cleanup.policy=compact sensitive=false")
		s.run("topics --list --topic NAME", "NAME\n")
		s.run("topics --delete --topic NAME")
		harness.EventuallyEqual(s.t, "the topic to exist", false, func() bool {
			topics, err := s.cluster.Admin(s.t).ListTopics(harness.Context(s.t))
			check(s.t, err)
			return topics.Has(s.name)
		})
	})
}

func TestConsoleAndOffsetTools(t *testing.T) {
	compareTools(t, func(s *toolSession) {
		s.cluster.CreateTopic(s.t, s.name, 1)
		s.command("console-producer --topic NAME").WithStdin("one\ntwo\nthree\nfour\n").Output(s.t)
		s.run("console-consumer --topic NAME --group NAME --from-beginning --max-messages 3", "one\ntwo\nthree\n")
		s.run("consumer-groups --describe --group NAME", "NAME NAME 0 3 4 1 - - -")
		s.expectInOffsetsTopic(3)

		cut := fmt.Sprintf(`{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":2}]}`, s.name)
		s.run("delete-records --offset-json-file "+harness.WriteFile(s.t, "cut.json", cut), "low_watermark: 2")
		s.run("get-offsets --topic NAME --time earliest", "NAME:0:2\n")
		s.run("get-offsets --topic NAME", "NAME:0:4\n")

		s.run("consumer-groups --reset-offsets --group NAME --topic NAME --to-earliest --execute", "NAME NAME 0 2")
		s.run("console-consumer --topic NAME --group NAME --max-messages 2", "three\nfour\n")
		s.run("consumer-groups --delete-offsets --group NAME --topic NAME", "NAME 0 Successful")
		s.run("consumer-groups --delete --group NAME", "was successful")
	})
}

// expectInOffsetsTopic waits for Kafka's formatter to decode a commit of the group.
func (s *toolSession) expectInOffsetsTopic(offset int) {
	s.t.Helper()
	reader := s.command("console-consumer --topic __consumer_offsets --from-beginning " +
		"--formatter org.apache.kafka.tools.consumer.OffsetsMessageFormatter").Start(s.t)
	defer reader.Stop(s.t)
	commit := regexp.MustCompile(fmt.Sprintf(
		`"group":"%[1]s","topic":"%[1]s","partition":0}},"value":{"version":\d,"data":{"offset":%[2]d,`, s.name, offset))
	reader.Await(s.t, "the commit in __consumer_offsets", func() error {
		if !commit.MatchString(reader.Stdout()) {
			return fmt.Errorf("nothing matches %s", commit)
		}
		return nil
	})
}
