package collect_test

import (
	"hash/crc32"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/internal/present"
)

// judged is the first group as a single reading shows it.
func (s *scene) judged() (lag.Group, []string) {
	s.Helper()
	report := (&lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute}}).Evaluate(s.collect(collect.Known{}))
	return report.Groups[0], report.Errors
}

func (s *scene) produceDated(times ...time.Time) {
	s.Helper()
	client := s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, at := range times {
		s.Must(client.ProduceSync(s.Context(), &kgo.Record{Topic: orders, Timestamp: at}).FirstErr())
	}
}

func TestALogThatIsPurgedBetweenTwoRequestsIsReadAgain(t *testing.T) {
	s := newScene(t, fake)
	s.Produce(0, 100)
	s.Commit("streams", 40)
	s.Fake.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.DropControl()
		s.Fake.SleepControl(func() {
			s.Commit("streams", 90)
			s.Must(s.Fake.DeleteRecords(orders, 0, 90))
		})
		return nil, nil, false
	})
	g, errs := s.judged()
	if g.Verdict != lag.OK || *g.Unread != 10 || strings.Contains(strings.Join(errs, ""), "OUT_OF_RANGE") {
		t.Errorf("got %s, %q: %s", g.Verdict, errs, g.Reason)
	}
}

func TestALogThatIsAlwaysOutOfRangeStaysUnknown(t *testing.T) {
	s := newScene(t, fake)
	s.Produce(0, 100)
	s.Commit("streams", 40)
	s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: -1})
	if g, errs := s.judged(); g.Verdict != lag.Unknown || !strings.Contains(strings.Join(errs, ""), "OUT_OF_RANGE") {
		t.Errorf("got %s, %q: %s", g.Verdict, errs, g.Reason)
	}
}

func TestAFirstRecordDatedAheadIsDatedByThoseBehindIt(t *testing.T) {
	s := newScene(t, embedded)
	old := s.Now().Add(-3 * time.Hour)
	s.produceDated(s.Now().Add(50*time.Minute), old, old, old)
	s.Commit("billing", 0)
	for range 2 {
		if g, _ := s.judged(); g.Verdict != lag.Stopped || *g.TimeLag != 0 || !strings.Contains(g.Reason, "at least 3h") {
			t.Errorf("got %s: %s", g.Verdict, g.Reason)
		}
	}
}

func TestATimestampInMicrosecondsIsNoTime(t *testing.T) {
	s := newScene(t, fake)
	// The producer converts through nanoseconds too, so the batch is changed on its way in.
	s.Fake.ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.DropControl()
		inMicroseconds(s, req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records)
		return nil, nil, false
	})
	s.produceDated(s.Now())
	s.Commit("billing", 0)
	if g, _ := s.judged(); g.TimeLag != nil || g.Rows[0].LossAt != nil || !strings.Contains(g.Reason, "no usable timestamp") {
		t.Errorf("got %s: %s", g.Verdict, g.Reason)
	}
	next, err := collect.Peek(t.Context(), s.cluster, "billing", cluster.Partition{Topic: orders})
	s.Must(err)
	if shown := present.NewRecord(next.Record).Text(s.Now()); !strings.Contains(shown, "not a usable time") {
		t.Errorf("got\n%s", shown)
	}
}

func inMicroseconds(s *scene, encoded []byte) {
	var batch kmsg.RecordBatch
	s.Must(batch.ReadFrom(slices.Clone(encoded)))
	batch.FirstTimestamp, batch.MaxTimestamp = 1000*batch.FirstTimestamp, 1000*batch.MaxTimestamp
	const checkedFrom = 21
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	copy(encoded, batch.AppendTo(nil))
}

func TestOneReadingLearnsACadenceFromTheOffsetsTopic(t *testing.T) {
	s := newScene(t, embedded)
	for n := range int64(4) {
		s.Advance(5 * time.Minute)
		s.Commit("flink", 10*n)
		s.Produce(0, 10)
	}
	s.Advance(4 * time.Minute)
	g, _ := s.judged()
	if g.Verdict != lag.OK || g.CommitInterval.Duration().Round(time.Minute) != 5*time.Minute || s.Now().Sub(*g.LastCommitAt).Round(time.Minute) != 4*time.Minute {
		t.Errorf("got %+v", g)
	}
	s.Advance(10 * time.Minute)
	s.collector = collect.Collector{Budget: collect.DefaultBudget, MaxTimeLag: time.Minute, Now: s.Now}
	if g, _ := s.judged(); g.Verdict != lag.Stopped || !strings.Contains(g.Reason, "used to commit about every 5m") {
		t.Errorf("got %s: %s", g.Verdict, g.Reason)
	}
}

func TestTombstonesAreKeptForTheCompactionLagToo(t *testing.T) {
	s := newScene(t, embedded)
	s.CreateTopic("table", "cleanup.policy", "compact", "delete.retention.ms", "60000", "min.compaction.lag.ms", "1000")
	s.CommitTo("cache", "table", 0)
	s.Commit("plain", 0)
	groups := s.collect(collect.Known{}).Groups
	if table, plain := groups[0].Positions[0].Log, groups[1].Positions[0].Log; table.TombstoneRetention != 61*time.Second || plain.TombstoneRetention != 0 {
		t.Errorf("got %s and %s", table.TombstoneRetention, plain.TombstoneRetention)
	}
}

// The broker's disk holds the last 100 of 1,000 offsets, and its size is of those alone.
func TestATieredLogsShareOfRetentionBytesCountsItsRemotePart(t *testing.T) {
	s := newScene(t, fake)
	s.Produce(0, 1000)
	s.Commit("billing", 140)
	var localStart atomic.Int64
	answer := func(key kmsg.Key, respond func(kmsg.Request) kmsg.Response) {
		s.Fake.ControlKey(int16(key), func(req kmsg.Request) (kmsg.Response, error, bool) {
			s.Fake.KeepControl()
			resp := respond(req)
			return resp, nil, resp != nil
		})
	}
	answer(kmsg.DescribeConfigs, func(req kmsg.Request) kmsg.Response {
		if req.(*kmsg.DescribeConfigsRequest).Resources[0].ResourceType != kmsg.ConfigResourceTypeTopic {
			return nil
		}
		resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
		resp.Resources = []kmsg.DescribeConfigsResponseResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: orders}}
		for name, value := range map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "100000", "remote.storage.enable": "true"} {
			resp.Resources[0].Configs = append(resp.Resources[0].Configs, kmsg.DescribeConfigsResponseResourceConfig{Name: name, Value: &value})
		}
		return resp
	})
	answer(kmsg.DescribeLogDirs, func(req kmsg.Request) kmsg.Response {
		resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
		resp.Dirs = []kmsg.DescribeLogDirsResponseDir{{Topics: []kmsg.DescribeLogDirsResponseDirTopic{
			{Topic: orders, Partitions: []kmsg.DescribeLogDirsResponseDirTopicPartition{{Size: 10_000}}},
		}}}
		return resp
	})
	answer(kmsg.ListOffsets, func(req kmsg.Request) kmsg.Response {
		if req.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp != -4 || req.GetVersion() < 8 {
			return nil
		}
		resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
		resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: orders, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Timestamp: -1, Offset: localStart.Load()}}}}
		return resp
	})
	localStart.Store(900)
	if g, _ := s.judged(); g.Verdict != lag.AtRisk || !strings.Contains(g.Reason, "86%") {
		t.Errorf("got %s: %s", g.Verdict, g.Reason)
	}
	localStart.Store(-1)
	if g, errs := s.judged(); g.Trend.SizeLoss != nil || !strings.Contains(strings.Join(errs, ""), "tiered") {
		t.Errorf("with no local start, got %+v and %q", g.Trend.SizeLoss, errs)
	}
}
