package node_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

// crowded starts a broker with that many topics and partitions in each, which no operation below
// touches. Each partition has a record, a producer and a commit, and both cleanup policies.
func crowded(t testing.TB, dir disk.FS, topics, partitions int) *rig {
	r := startOn(t, dir, "log.cleanup.policy=compact,delete")
	record := r.batch("k=v").by(r.initProducer(""), 0)
	create, produce, commit := createRequest("", 0), produceRequest(""), commitRequest("crowd", "", 0)
	create.Topics, produce.Topics, commit.Topics = nil, nil, nil
	for i := range topics {
		name := fmt.Sprint("crowd-", i)
		create.Topics = append(create.Topics, createRequest(name, int32(partitions)).Topics...)
		produce.Topics = append(produce.Topics, kmsg.ProduceRequestTopic{Topic: name})
		commit.Topics = append(commit.Topics, kmsg.OffsetCommitRequestTopic{Topic: name})
		for index := range int32(partitions) {
			produce.Topics[i].Partitions = append(produce.Topics[i].Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: record.encode()})
			commit.Topics[i].Partitions = append(commit.Topics[i].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index, Offset: 1})
		}
	}
	for _, req := range []kmsg.Request{create, produce, commit} {
		wantCode(t, firstErrorCode(call[kmsg.Response](r.client, req)), nil)
	}
	r.create("keyed", "cleanup.policy=compact", "internal.segment.bytes=100", "min.cleanable.dirty.ratio=0")
	r.create("timed", "cleanup.policy=delete")
	r.create("plain", "cleanup.policy=delete")
	r.produce("keyed", r.batch("k=v"))
	r.advance(0)
	return r
}

// operation is one whose cost must not depend on other topics. Only run is measured.
type operation struct {
	name               string
	prepare, run, undo func(r *rig)
}

func maintain(r *rig) { r.advance(0) }
func nothing(*rig)    {}

var operations = []operation{
	{"create", nothing, func(r *rig) { r.create("new") }, func(r *rig) { wantCode(r.t, r.deleteTopic("new"), nil) }},
	{"delete", func(r *rig) {
		r.create("old")
		r.produce("old", r.batch("k=v"))
		r.commit("crowd", "old", 1)
	}, func(r *rig) { wantCode(r.t, r.deleteTopic("old"), nil) }, nothing},
	{"compact", func(r *rig) { r.produce("keyed", r.batch("k=v")) }, maintain, func(r *rig) {
		equal(r.t, "records after compaction", len(r.consume("keyed", uncommitted)), 2) // one is in the active segment
	}},
	{"retention", func(r *rig) { r.produce("timed", sent{records: recordsAt(epoch.Add(-8*day), "old")}) }, maintain, func(r *rig) {
		equal(r.t, "records after retention", len(r.consume("timed", uncommitted)), 0)
	}},
	{"checkpoint", func(r *rig) { r.produce("plain", r.batch("a")) }, maintain, nothing},
}

var crowds = []struct {
	name  string
	shape func(size int) (topics, partitions int)
}{
	{"topics", func(size int) (int, int) { return size, 1 }},
	{"partitions", func(size int) (int, int) { return 1, size }},
}

// BenchmarkAmongMany times each operation on a real disk, among 1,000 and among 10,000 topics or
// partitions. The two brokers take turns, so that both meet the same noise. The growth should be under 2.
func BenchmarkAmongMany(b *testing.B) {
	for _, crowd := range crowds {
		b.Run(crowd.name, func(b *testing.B) {
			var rigs []*rig
			for _, size := range []int{1000, 10_000} {
				dir, err := disk.OpenDir(b.TempDir())
				noError(b, err)
				topics, partitions := crowd.shape(size)
				rigs = append(rigs, crowded(b, dir, topics, partitions))
			}
			for _, op := range operations {
				b.Run(op.name, func(b *testing.B) { benchmarkInTurn(b, op, rigs) })
			}
		})
	}
}

func benchmarkInTurn(b *testing.B, op operation, rigs []*rig) {
	var took [2]time.Duration
	for b.Loop() {
		for i, r := range rigs {
			r.t = b
			op.prepare(r)
			began := time.Now()
			op.run(r)
			took[i] += time.Since(began)
			op.undo(r)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[0].Microseconds())/float64(b.N), "µs/among-1k")
	b.ReportMetric(float64(took[1].Microseconds())/float64(b.N), "µs/among-10k")
	b.ReportMetric(float64(took[1])/float64(took[0]), "growth")
}

// The benchmark's rule, by counts that do not depend on the machine.
func TestNoOperationCostsMoreAmongMoreTopics(t *testing.T) {
	underMemoryCap(t, func() {
		cost := func(r *rig, op operation) (written, allocations int64) {
			for range 10 {
				var before, after runtime.MemStats
				op.prepare(r)
				written -= r.mem().Written()
				runtime.ReadMemStats(&before)
				op.run(r)
				runtime.ReadMemStats(&after)
				written, allocations = written+r.mem().Written(), allocations+int64(after.Mallocs-before.Mallocs)
				op.undo(r)
			}
			return written, allocations
		}
		for _, crowd := range crowds {
			topics, partitions := crowd.shape(fewerUnderRace(1000))
			few := crowded(t, memdisk.New(), topics, partitions)
			topics, partitions = crowd.shape(fewerUnderRace(10_000))
			many := crowded(t, memdisk.New(), topics, partitions)
			for _, op := range operations {
				fewBytes, fewAllocations := cost(few, op)
				manyBytes, manyAllocations := cost(many, op)
				if manyBytes > 2*fewBytes || manyAllocations > 2*fewAllocations {
					t.Errorf("%s among ten times the %s: %d bytes written and %d allocations, up from %d and %d",
						op.name, crowd.name, manyBytes, manyAllocations, fewBytes, fewAllocations)
				}
			}
		}
	})
}

func TestCompactingManyPartitionsWritesInProportion(t *testing.T) {
	underMemoryCap(t, func() {
		written := func(partitions int) int64 {
			r := start(t)
			create := createRequest("t", int32(partitions), "cleanup.policy=compact", "internal.segment.bytes=100")
			wantCode(t, firstErrorCode(call[kmsg.Response](r.client, create)), nil)
			for _, entry := range []string{"k=1", "k=2", "k=3"} {
				r.produceToAll("t", partitions, r.batch(entry))
			}
			before := r.mem().Written()
			r.advance(0)
			equal(t, "records", r.read("t", uncommitted), "1:k=2 2:k=3")
			return r.mem().Written() - before
		}
		if few, many := written(100), written(1000); many > 2*10*few {
			t.Fatalf("compacting 100 partitions wrote %d bytes, and 1,000 wrote %d", few, many)
		}
	})
}
