package change

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/test/harness"
)

func TestSkipOnCompactedPartition(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		topic := s.name + "-compacted"
		s.cluster.CreateTopic(t, topic, 1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.001")
		records := make([]*kgo.Record, 1000)
		for i := range records {
			records[i] = &kgo.Record{Topic: topic, Key: fmt.Append(nil, i%110), Value: fmt.Append(nil, "value ", i)}
		}
		s.Must(s.Client.ProduceSync(t.Context(), records...).FirstErr())
		harness.Eventually(t, "compaction", func() error {
			// The active segment is never cleaned, so keep rolling it.
			s.Must(s.Client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte("roll"), Value: []byte{}}).FirstErr())
			if first := s.firstRecord(topic).Offset; first != 890 {
				return fmt.Errorf("the first record is at %d", first)
			}
			return nil
		})
		s.Commit(s.name, topic, 0, at(0))
		says(t, s.group(0, "skip", "--topic", topic+":0", "--execute"), "value 890", "Offsets 0 to 889 hold no record")
		s.expect(commits{topic + ":0": at(891), s.p0: tagged})
	})
}

func TestSkipCountsOnlyCommittedRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.Commit(s.name, s.name, 2, at(0))
		producer := s.cluster.Client(t, kgo.TransactionalID(s.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.TransactionTimeout(harness.Patience))
		s.Must(producer.BeginTransaction())
		s.Must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: s.name, Partition: 2, Value: []byte("aborted")}).FirstErr())
		says(t, s.group(1, "skip", "--topic", s.p2, "--execute"), "an open transaction holds back")
		s.Must(producer.EndTransaction(t.Context(), kgo.TryAbort))
		harness.EventuallyEqual(t, "the abort marker", int64(2), func() int64 {
			stable, _ := s.Admin.ListCommittedOffsets(t.Context(), s.name)
			return stable[s.name][2].Offset
		})
		says(t, s.group(1, "skip", "--topic", s.p2, "--execute"), "nothing to skip")
		says(t, s.group(1, "skip", "--topic", s.p1, "--execute"), "has no commit")
		s.Fill(s.name, 2, 2, nine)
		says(t, s.group(1, "skip", "--topic", s.p2, "--offset", "0", "--execute"), "at offset 2, not 0")
		s.group(0, "skip", "--topic", s.p2, "--offset", "2", "--execute")
		s.expect(commits{s.p0: tagged, s.p2: at(3)})
	})
}

// poison puts a large binary record in the group's way on partition 2.
func (s *scene) poison() *kgo.Record {
	record := &kgo.Record{
		Topic: s.name, Partition: 2, Value: bytes.Repeat([]byte("\xff\x1b[2J"), 20000),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("t-1")}}, Timestamp: nine,
	}
	s.Must(s.Client.ProduceSync(s.t.Context(), record).FirstErr())
	s.Commit(s.name, s.name, 2, at(0))
	s.first[s.p2] = at(0)
	return record
}

func TestSkipKeepsTheRecord(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		record, dead, file := s.poison(), s.name+"-dead", filepath.Join(t.TempDir(), "poison.json")
		s.cluster.CreateTopic(t, dead, 1)
		args := []string{"--topic", s.p2, "--save", file, "--dead-letter", dead}
		if r := s.group(0, "skip", args...); strings.Contains(r.Stdout, "\x1b") {
			t.Fatalf("the record reached the terminal raw: %q", r.Stdout)
		}
		if _, err := os.Stat(file); err == nil {
			t.Fatal("a dry run saved the record")
		}
		s.group(0, "skip", append(args, "--execute")...)
		s.expect(commits{s.p0: tagged, s.p2: at(1)})

		var saved struct {
			Version, Partition int
			Key                *string
			Value              struct{ Base64 []byte }
		}
		data, err := os.ReadFile(file)
		s.Must(err)
		s.Must(json.Unmarshal(data, &saved))
		if saved.Version != 1 || saved.Partition != 2 || saved.Key != nil || !bytes.Equal(saved.Value.Base64, record.Value) {
			t.Errorf("the file holds %.300s", data)
		}
		letter := s.firstRecord(dead)
		if letter.Key != nil || !bytes.Equal(letter.Value, record.Value) || letter.Timestamp.Equal(nine) {
			t.Errorf("the dead letter differs from the record, or has its old time")
		}
		saysText(t, fmt.Sprintf("%s", letter.Headers), "{trace t-1}", "{tidemark.partition 2}", "{tidemark.offset 0}", "{tidemark.timestamp 1772355600000}")

		says(t, s.group(1, "skip", "--topic", s.p0, "--save", file, "--execute"), "is not overwritten")
		s.undo()
	})
}

func TestSkipStaysPutUnlessTheRecordIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		s.poison()
		dead := s.name + "-dead"
		skip := []string{"--topic", s.p2, "--execute"}
		says(t, s.group(1, "skip", append(skip, "--dead-letter", dead)...), "does not exist")
		says(t, s.group(1, "skip", append(skip, "--save", filepath.Join(t.TempDir(), "no", "dir"))...), "saving the record")
		s.cluster.CreateTopic(t, dead, 1, "max.message.bytes=200")
		says(t, s.group(1, "skip", append(skip, "--dead-letter", dead)...), "MESSAGE_TOO_LARGE", "was not changed")

		plan := s.MustPlan(s.name, change.Skip{Partition: change.Partition{Topic: s.name}, DeadLetter: dead})
		s.Timeout = 5 * time.Second
		s.Wire.OnWrite(func() changetest.Fate { return changetest.LoseReply })
		if result, err := s.Apply(t.Context(), plan); err == nil || result != nil && result.Status != journal.Failed {
			t.Errorf("with no acknowledgement: %+v, %v", result, err)
		}
		s.expect(s.first)
	})
}
