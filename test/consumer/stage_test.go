package consumer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

// stage is one run of one script.
type stage struct {
	t                *testing.T
	cluster          *harness.Cluster
	admin            *kadm.Client
	name             string // of the topic and the group
	protocol, client string
	partitions       int32
	consumers        map[string]driver
	transaction      *kgo.Client
	produced         int
}

func newStage(t *testing.T, c *harness.Cluster, protocol, client string) *stage {
	return &stage{t: t, cluster: c, admin: c.Admin(t), name: harness.Name(t), protocol: protocol, client: client, consumers: make(map[string]driver)}
}

func (s *stage) play(path, script string) {
	for i, line := range strings.Split(script, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		step, wants, _ := strings.Cut(line, "=>")
		want, wantOfTheirs, differs := strings.Cut(wants, "| "+theirs+":")
		if differs && s.client == theirs {
			want = wantOfTheirs
		}
		want = strings.TrimSpace(want)
		if got := s.do(strings.Fields(step), want); got != want {
			s.t.Fatalf("%s:%d: %s\n got %s\nwant %s", path, i+1, step, got, want)
		}
	}
}

// do takes a step. Those that must wait for something wait for want.
func (s *stage) do(words []string, want string) string {
	verb, args := words[0], words[1:]
	switch verb {
	case "topic":
		s.partitions = int32(number(s.t, args[0]))
		s.cluster.CreateTopic(s.t, s.name, s.partitions)
	case "produce":
		s.produce(s.producer(), args)
	case "begin":
		s.transaction = s.producer(kgo.TransactionalID(s.name))
		check(s.t, s.transaction.BeginTransaction())
		s.produce(s.transaction, args)
	case "end":
		s.endTransaction(args[0] == "commit")
	case "delete-below":
		deleted, err := s.admin.DeleteRecords(harness.Context(s.t), s.offsets(args[0]))
		check(s.t, errors.Join(err, deleted.Error()))
	case "set-commit":
		check(s.t, s.admin.CommitAllOffsets(harness.Context(s.t), s.name, s.offsets(args[0])))
	case "committed":
		return s.committed()
	case "await-committed":
		return until(want, s.committed)
	case "await-members":
		return until(want, s.members)
	case "open":
		s.open(s.client, args[0], args[1:])
	case "open-other":
		s.open(map[string]string{ours: theirs, theirs: ours}[s.client], args[0], args[1:])
	case "share":
		return until(want, func() string { return s.share(args) })
	default:
		return s.ask(s.consumers[verb], args, want)
	}
	return ""
}

func (s *stage) ask(consumer driver, words []string, want string) string {
	switch words[0] {
	case "read":
		return read(consumer, want)
	case "stats":
		return until(want, func() string { return consumer("poll", "") + s.stats(consumer, want) })
	case "quiet":
		var events string
		for range 6 {
			events += consumer("poll", "")
		}
		return events
	}
	return consumer(words[0], strings.Join(words[1:], ""))
}

// until returns the first result that is want, or the last before time is up.
func until(want string, get func() string) string {
	for deadline := time.Now().Add(harness.Patience / 3); ; time.Sleep(20 * time.Millisecond) {
		if got := get(); got == want || time.Now().After(deadline) {
			return got
		}
	}
}

// read polls for as long as the events are the start of want.
func read(consumer driver, want string) string {
	got := ""
	for deadline := time.Now().Add(harness.Patience / 3); got != want && strings.HasPrefix(want, got) && time.Now().Before(deadline); {
		got = strings.TrimSpace(got + " " + consumer("poll", ""))
	}
	return got
}

// open spells out the settings whose defaults differ.
func (s *stage) open(client, name string, properties []string) {
	base := []string{
		"group.id=" + s.name, "group.protocol=" + s.protocol, "auto.offset.reset=earliest", "enable.auto.offset.store=true",
		"auto.commit.interval.ms=3600000", "fetch.wait.max.ms=50",
	}
	if s.protocol == "classic" {
		base = append(base, "session.timeout.ms=30000", "heartbeat.interval.ms=100")
	} else {
		properties = slices.DeleteFunc(properties, func(p string) bool { return strings.HasPrefix(p, "session.timeout.ms=") })
	}
	s.consumers[name] = openers[client](s.t, s.cluster.Addr(), s.name, append(base, properties...))
}

func (s *stage) producer(options ...kgo.Opt) *kgo.Client {
	return s.cluster.Client(s.t, append(options, kgo.DefaultProduceTopic(s.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing())...)
}

// produce writes one batch, so that a consumer cannot catch up halfway. The
// values are a, b, c and so on through the script.
func (s *stage) produce(client *kgo.Client, args []string) {
	partition, count, _ := strings.Cut(args[0], ":")
	promise := kgo.AbortingFirstErrPromise(client)
	for range number(s.t, count) {
		record := &kgo.Record{Partition: int32(number(s.t, partition)), Value: []byte{'a' + byte(s.produced)}}
		client.Produce(harness.Context(s.t), record, promise.Promise())
		s.produced++
	}
	check(s.t, client.Flush(harness.Context(s.t)))
	check(s.t, promise.Err())
}

// endTransaction waits for the marker, which Kafka writes after it answers.
func (s *stage) endTransaction(commit bool) {
	check(s.t, s.transaction.EndTransaction(harness.Context(s.t), kgo.TransactionEndTry(commit)))
	harness.Eventually(s.t, "the marker", func() error {
		stable, err := s.admin.ListCommittedOffsets(harness.Context(s.t), s.name)
		check(s.t, err)
		ends, err := s.admin.ListEndOffsets(harness.Context(s.t), s.name)
		check(s.t, err)
		if stable[s.name][0].Offset != ends[s.name][0].Offset {
			return errors.New("the transaction is still open")
		}
		return nil
	})
}

func (s *stage) offsets(place string) kadm.Offsets {
	partition, offset, _ := strings.Cut(place, ":")
	var offsets kadm.Offsets
	offsets.AddOffset(s.name, int32(number(s.t, partition)), number(s.t, offset), -1)
	return offsets
}

func (s *stage) committed() string {
	commits, err := s.admin.FetchOffsets(harness.Context(s.t), s.name)
	check(s.t, err)
	shown := slices.Repeat([]string{"-"}, int(s.partitions))
	for partition, commit := range commits[s.name] {
		if commit.At >= 0 {
			shown[partition] = fmt.Sprint(commit.At) + commit.Metadata
		}
	}
	return strings.Join(shown, " ")
}

// members also shows that the group really uses the protocol under test.
func (s *stage) members() string {
	if s.protocol == "consumer" {
		groups, err := s.admin.DescribeConsumerGroups(harness.Context(s.t), s.name)
		check(s.t, errors.Join(err, groups.Error()))
		return fmt.Sprint(len(groups[s.name].Members))
	}
	groups, err := s.admin.DescribeGroups(harness.Context(s.t), s.name)
	check(s.t, errors.Join(err, groups.Error()))
	return fmt.Sprint(len(groups[s.name].Members))
}

// share polls the consumers, and returns how many partitions each holds. Any
// record fails the test.
func (s *stage) share(names []string) string {
	var counts []string
	for _, name := range names {
		if event := s.consumers[name]("poll", ""); event != "" {
			s.t.Fatalf("during a rebalance %s got %s", name, event)
		}
		counts = append(counts, fmt.Sprint(len(strings.Fields(s.consumers[name]("assignment", "")))))
	}
	return strings.Join(counts, " ")
}

// stats shows the fields of partition 0 that want names.
func (s *stage) stats(consumer driver, want string) string {
	var stats struct {
		Topics map[string]struct{ Partitions map[string]map[string]any }
	}
	check(s.t, json.Unmarshal([]byte(consumer("stats", "")), &stats))
	var shown []string
	for field := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(field, "=")
		shown = append(shown, fmt.Sprint(name, "=", stats.Topics[s.name].Partitions["0"][name]))
	}
	return strings.Join(shown, " ")
}
