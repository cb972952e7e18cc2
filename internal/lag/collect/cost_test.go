package collect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
)

// write gives each partition of a new topic one batch for each age, and returns their timestamps.
func (s *scene) write(topic string, partitions int32, size int, ages func(partition int32) []time.Duration) (times [][]time.Time) {
	s.Helper()
	_, err := s.Admin.CreateTopic(s.Context(), partitions, 1, nil, topic)
	s.Must(err)
	client := s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	now := s.Now()
	for p := range partitions {
		times = append(times, nil)
		for _, age := range ages(p) {
			times[p] = append(times[p], now.Add(-age).Truncate(time.Millisecond))
		}
	}
	for i := range times[0] {
		var records []*kgo.Record
		for p := range partitions {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Timestamp: times[p][i], Value: make([]byte, size)})
		}
		s.Must(client.ProduceSync(s.Context(), records...).FirstErr())
	}
	return times
}

func hours(ages ...time.Duration) func(int32) []time.Duration {
	for i := range ages {
		ages[i] *= time.Hour
	}
	return func(int32) []time.Duration { return ages }
}

// received counts the bytes of replies to fetches, and the requests for offsets.
type received struct{ bytes, searches atomic.Int64 }

func (r *received) OnBrokerRead(_ kgo.BrokerMetadata, key int16, bytes int, _, _ time.Duration, _ error) {
	switch kmsg.Key(key) {
	case kmsg.Fetch:
		r.bytes.Add(int64(bytes))
	case kmsg.ListOffsets:
		r.searches.Add(1)
	}
}

func (s *scene) watchTraffic() *received {
	traffic := new(received)
	s.cluster = cluster.New(s.Client(kgo.WithHooks(traffic)), cluster.Options{})
	return traffic
}

func hasNote(reading *lag.Reading, part string) bool {
	return slices.ContainsFunc(reading.Notes, func(note string) bool { return strings.Contains(note, part) })
}

// misses returns by what share of its age a backlog's time is off, and fails if its bounds do not hold.
func (s *scene) misses(b *lag.Backlog, truth time.Time) float64 {
	s.Helper()
	if truth.Before(b.NotBefore.Time()) || !b.NotAfter.IsZero() && truth.After(b.NotAfter.Time()) || b.OldestExact && !truth.Equal(b.Oldest.Time()) {
		s.Fatalf("the record is of %v: %+v", truth, b)
	}
	return b.Oldest.Time().Sub(truth).Abs().Seconds() / s.Now().Sub(truth).Seconds()
}

func TestABurstyClusterPastTheBudgetIsDatedClosely(t *testing.T) {
	s := newScene(t, fake)
	const partitions, groups, batches, size = 12, 15, 60, 10_000
	random := rand.New(rand.NewPCG(1, 1))
	times := s.write("bursts", partitions, size, func(int32) (ages []time.Duration) {
		for range 6 {
			start := time.Duration(random.Int64N(int64(24*time.Hour))) + time.Hour
			for range batches / 6 {
				ages = append(ages, start-time.Duration(random.IntN(600))*time.Second)
			}
		}
		slices.Sort(ages)
		slices.Reverse(ages)
		return ages
	})
	for g := range groups {
		offsets := make([]int64, partitions)
		for p := range offsets {
			offsets[p] = random.Int64N(batches - 10)
		}
		s.CommitTo(fmt.Sprint("group-", g), "bursts", offsets...)
	}
	traffic := s.watchTraffic()
	s.collector.Budget = 80 * size
	for round, rowShare := range []float64{0.1, 0.05, 0.05} {
		traffic.searches.Store(0)
		for _, g := range s.collect(collect.Known{}).Groups {
			oldest, shown, read := s.Now(), s.Now(), 0
			for _, p := range g.Positions {
				truth := times[p.Log.Partition][p.Committed]
				if miss := s.misses(p.Backlog, truth); miss > rowShare {
					t.Errorf("round %d: %s is off by %.3f on partition %d", round, g.Name, miss, p.Log.Partition)
				}
				if p.Backlog.OldestExact {
					read++
				}
				oldest, shown = slices.MinFunc([]time.Time{oldest, truth}, time.Time.Compare), slices.MinFunc([]time.Time{shown, p.Backlog.Oldest.Time()}, time.Time.Compare)
			}
			if miss := s.misses(&lag.Backlog{Oldest: lag.TimestampOf(shown)}, oldest); miss > 0.02 || read == 0 || round == 0 && read == partitions {
				t.Errorf("round %d: %s is off by %.3f, with %d rows read", round, g.Name, miss, read)
			}
		}
		if round == 0 && traffic.bytes.Load() > s.collector.Budget {
			t.Errorf("read %d bytes", traffic.bytes.Load())
		}
	}
	if requests := traffic.searches.Load(); requests > 3*3 { // three for the bounds, from each broker
		t.Errorf("a cluster that was indexed and stands still took %d requests for offsets", requests)
	}
}

func TestTimestampsOutOfOrderLeaveTheBoundsTrue(t *testing.T) {
	s := newScene(t, fake)
	random := rand.New(rand.NewPCG(2, 2))
	times := s.write("events", 3, 10_000, func(int32) (ages []time.Duration) {
		for range 40 {
			ages = append(ages, time.Duration(1+random.IntN(100))*time.Hour)
		}
		return ages
	})
	for g := range int64(30) {
		s.CommitTo(fmt.Sprint("group-", g), "events", g, g, g)
	}
	s.collector.Budget = 200_000
	reading, bounded := s.collect(collect.Known{}), 0
	for _, g := range reading.Groups {
		for _, p := range g.Positions {
			if s.misses(p.Backlog, times[p.Log.Partition][p.Committed]); !p.Backlog.NotAfter.IsZero() {
				bounded++
			}
		}
	}
	if bounded < 45 || !hasNote(reading, "timestamps are out of order") {
		t.Errorf("%d estimates have a bound, and the notes are %q", bounded, reading.Notes)
	}
}

func TestACommitAtAMarkerIsDatedByTheRecordAfterIt(t *testing.T) {
	s := newScene(t, embedded)
	client := s.Client(kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	var times []time.Time
	for range 12 {
		times = append(times, s.Now().Truncate(time.Millisecond))
		s.Must(client.BeginTransaction())
		s.Must(client.ProduceSync(t.Context(), &kgo.Record{Topic: orders, Timestamp: times[len(times)-1], Value: make([]byte, 10_000)}).FirstErr())
		s.Must(client.EndTransaction(t.Context(), kgo.TryCommit))
		s.Advance(time.Hour)
	}
	for i := range int64(11) {
		s.Commit(fmt.Sprint("group-", i), 2*i+1)
	}
	s.collector.Budget = 30_000
	estimated := 0
	for _, g := range s.collect(collect.Known{}).Groups {
		p := g.Positions[0]
		if miss := s.misses(p.Backlog, times[p.Committed/2+1]); miss > 0.02 {
			t.Errorf("%s is off by %.3f", g.Name, miss)
		}
		if !p.Backlog.OldestExact {
			estimated++
		}
	}
	if estimated < 5 {
		t.Errorf("only %d were estimated", estimated)
	}
}

func TestDecompressedBytesCountAgainstTheBudget(t *testing.T) {
	s := newScene(t, fake)
	client := s.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerLinger(0))
	for range 100 {
		s.Must(client.ProduceSync(t.Context(), &kgo.Record{Topic: orders, Value: make([]byte, 900_000)}).FirstErr())
	}
	s.Commit("far", 0)
	s.Commit("near", 95)
	groups := s.collect(collect.Known{}).Groups
	if far, near := groups[0].Positions[0].Backlog, groups[1].Positions[0].Backlog; far.CountExact || far.Count != 100 || !far.OldestExact || !near.CountExact {
		t.Errorf("90 MB gave %+v, and 4.5 MB %+v", far, near)
	}
}

func TestAThrottledCollectorSaysSoAndReadsLess(t *testing.T) {
	s := newScene(t, fake)
	times := s.write("big", 1, 10_000, hours(9, 8, 7, 6, 5, 4, 3, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1))
	s.CommitTo("billing", "big", 3)
	var fetches atomic.Int64
	s.Fake.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		if fetches.Add(1) > 1 {
			return nil, nil, false
		}
		withheld := req.ResponseKind().(*kmsg.FetchResponse)
		withheld.ThrottleMillis = 60_000
		return withheld, nil, true
	})
	s.collector.Budget = 600_000
	reading := s.collect(collect.Known{})
	if b := reading.Groups[0].Positions[0].Backlog; s.misses(b, times[0][3]) > 0.02 || !hasNote(reading, "throttled by a quota") || fetches.Load() != 1 {
		t.Errorf("after %d fetches: %+v, with notes %q", fetches.Load(), b, reading.Notes)
	}

	s.watchTraffic() // a new connection, as the pause is in real time
	for _, counted := range []bool{false, true} {
		s.Advance(time.Minute)
		if b := s.firstPosition().Backlog; b.CountExact != counted || !b.OldestExact {
			t.Errorf("counted should be %t: %+v", counted, b)
		}
		s.Advance(time.Second)
	}
}

// tier has the fake brokers play a tiered topic that is local from an offset on. It counts the
// fetches and searches that would go to remote storage.
func (s *scene) tier(localStart int64, lastRemote time.Time) (remote *atomic.Int64) {
	remote = new(atomic.Int64)
	s.Fake.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		switch req := req.(type) {
		case *kmsg.DescribeConfigsRequest:
			resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
			for _, r := range req.Resources {
				resp.Resources = append(resp.Resources, kmsg.DescribeConfigsResponseResource{
					ResourceType: r.ResourceType, ResourceName: r.ResourceName, Configs: []kmsg.DescribeConfigsResponseResourceConfig{
						{Name: "remote.storage.enable", Value: kadm.StringPtr("true")}, {Name: "cleanup.policy", Value: kadm.StringPtr("delete")},
					},
				})
			}
			return resp, nil, true
		case *kmsg.FetchRequest:
			for _, p := range req.Topics[0].Partitions {
				if p.FetchOffset < localStart {
					remote.Add(1)
				}
			}
		case *kmsg.ListOffsetsRequest:
			local := kmsg.ListOffsetsResponseTopic{Topic: req.Topics[0].Topic}
			for _, p := range req.Topics[0].Partitions {
				if p.Timestamp == -4 {
					local.Partitions = append(local.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: localStart, Timestamp: -1})
				} else if p.Timestamp >= 0 && p.Timestamp <= lastRemote.UnixMilli() {
					remote.Add(1)
				}
			}
			resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
			resp.Topics = append(resp.Topics, local)
			return resp, nil, len(local.Partitions) > 0
		}
		return nil, nil, false
	})
	return remote
}

func TestEveryGroupOnATieredTopicIsDatedByFewRemoteReads(t *testing.T) {
	s := newScene(t, fake)
	const partitions = 96
	times := s.write("tiered", partitions, 5000, hours(90, 80, 70, 60, 50, 40, 30, 20, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1, 1))
	for name, offset := range map[string]int64{"a": 3, "b": 5, "c": 7, "local": 16} {
		offsets := slices.Repeat([]int64{offset}, partitions)
		offsets[77] -= 2
		s.CommitTo(name, "tiered", offsets...)
	}
	remote := s.tier(8, times[0][7])
	s.collector.Budget = 2 << 20
	reading := s.collect(collect.Known{})
	for _, g := range reading.Groups {
		for _, p := range g.Positions {
			b := p.Backlog
			miss := s.misses(b, times[p.Log.Partition][p.Committed])
			if b.Oldest.IsZero() || !b.OldestExact && b.NotAfter.IsZero() || p.Log.Partition == 77 && miss > 0.02 || g.Name == "local" && miss > 0.1 {
				t.Fatalf("%s on partition %d: %+v", g.Name, p.Log.Partition, b)
			}
		}
	}
	if remote.Load() > 24 || !hasNote(reading, "only a lower bound") {
		t.Errorf("%d remote reads, and the notes are %q", remote.Load(), reading.Notes)
	}
}

func TestMovingGroupsAreDatedToAnIntervalByFewSearches(t *testing.T) {
	s := newScene(t, fake)
	const interval, groups, batch, samples = 10 * time.Second, 10, 100, 24
	var times []time.Time
	beat := func() {
		s.Advance(interval / 4)
		s.Fill(orders, 3, batch)
		times = append(times, s.Now())
		s.Advance(interval / 4)
	}
	for range 2 * groups {
		beat()
	}
	traffic := s.watchTraffic()
	s.collector.Budget = 100_000
	for sample := range samples {
		beat()
		beat()
		for g := range groups {
			s.Commit(fmt.Sprint("group-", g), slices.Repeat([]int64{int64((len(times)-2*g)*batch - 50)}, 3)...)
		}
		if sample == 2 {
			traffic.searches.Store(0)
		}
		for _, g := range s.collect(collect.Known{}).Groups {
			for _, p := range g.Positions {
				if truth := times[p.Committed/batch]; p.Backlog.Oldest.Time().Sub(truth).Abs() > interval {
					t.Fatalf("sample %d: %s has a record of %v: %+v", sample, g.Name, truth, p.Backlog)
				}
			}
		}
	}
	// Each of three brokers gets three requests for the bounds.
	if searches := traffic.searches.Load() - 9*(samples-2); searches > 3*samples/2 {
		t.Errorf("%d samples of 3 partitions took %d searches", samples-2, searches)
	}
}
