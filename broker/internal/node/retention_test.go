package node_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestOffsetsGoOnAfterEverythingExpired(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch(slices.Repeat([]string{"a"}, 32)...))
	r.advance(7 * day)
	equal(t, "bounds on the last day", r.bounds("t"), [3]int64{0, 32, 32})
	r.advance(time.Millisecond)
	r.eachRestart(func() {
		equal(t, "bounds", r.bounds("t"), [3]int64{32, 32, 32})
		wantCode(t, r.fetch(fetchRequest("t", 0, 31)).ErrorCode, kerr.OffsetOutOfRange)
	})
	equal(t, "next offset", r.produce("t", r.batch("b")), 32)
}

func TestRetentionTakesWholeSegmentsByTheirNewestRecord(t *testing.T) {
	r := start(t, "create.topics=t:1", "log.retention.hours=10", "log.roll.hours=2")
	for _, hour := range []string{"0", "2", "4", "6"} { // two segments
		r.produce("t", r.batch(hour))
		r.advance(2 * time.Hour)
	}
	r.advance(3 * time.Hour)
	equal(t, "at hour 11", r.read("t", uncommitted), "0:0 1:2 2:4 3:6")
	r.advance(2 * time.Hour)
	equal(t, "at hour 13", r.read("t", uncommitted), "2:4 3:6")
}

func TestSizeRetentionKeepsAtLeastTheLimit(t *testing.T) {
	r := start(t)
	r.create("t", "internal.segment.bytes=100", "retention.bytes=140") // a batch has 69 bytes
	for _, value := range strings.Fields("a b c d e") {
		r.produce("t", r.batch(value))
	}
	r.advance(0)
	equal(t, "records", r.read("t", uncommitted), "2:c 3:d 4:e")
}

func TestRetentionRunsOnItsTimer(t *testing.T) {
	r := start(t, "create.topics=t:1", "log.retention.check.interval.ms=5")
	r.produce("t", sent{records: recordsAt(epoch.Add(-8*day), "old")})
	eventually(t, "the record has expired", func() bool { return r.bounds("t")[0] == 1 })
}

func TestDeleteRecords(t *testing.T) {
	r := start(t, "create.topics=t:1,keyed:1:1:compact")
	r.produce("t", r.batch("a", "b", "c"))
	equal(t, "low watermark", r.deleteRecords("t", 2).LowWatermark, 2)
	equal(t, "low watermark after an earlier offset", r.deleteRecords("t", 1).LowWatermark, 2)
	wantCode(t, r.deleteRecords("t", 4).ErrorCode, kerr.OffsetOutOfRange)
	wantCode(t, r.deleteRecords("keyed", 0).ErrorCode, kerr.PolicyViolation)
	r.eachRestart(func() { equal(t, "records", r.read("t", uncommitted), "2:c") })
	equal(t, "low watermark after deleting all", r.deleteRecords("t", -1).LowWatermark, 3)
	equal(t, "next offset", r.produce("t", r.batch("d")), 3)
}

// oneBatchSegments makes every batch but the last eligible for compaction.
var oneBatchSegments = []string{"cleanup.policy=compact", "min.cleanable.dirty.ratio=0", "segment.ms=1"}

func (r *rig) produceApart(topic string, s sent) {
	r.t.Helper()
	r.clock.Add(10)
	for _, record := range s.records {
		record.Timestamp = r.now()
	}
	r.produce(topic, s)
}

func TestCompactionKeepsLastValuesThenDropsTombstones(t *testing.T) {
	for name, codec := range codecs {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.create("t", oneBatchSegments...)
			wantCode(t, r.tryProduce("t", r.batch("keyless")).ErrorCode, kerr.InvalidRecord)
			for _, entries := range []string{"a=1 b=1 c=1", "a=2 d=1", "c= a=3", "b=2"} {
				r.produceApart("t", sent{records: recordsAt(epoch, strings.Fields(entries)...), codec: codec})
			}
			r.advance(time.Second)
			r.eachRestart(func() { equal(t, "records", r.read("t", uncommitted), "1:b=1 4:d=1 5:c= 6:a=3 7:b=2") })
			r.advance(day - time.Millisecond)
			wantText(t, r.read("t", uncommitted), "5:c=")
			r.advance(time.Millisecond)
			r.eachRestart(func() {
				equal(t, "records", r.read("t", uncommitted), "1:b=1 4:d=1 6:a=3 7:b=2")
				equal(t, "bounds", r.bounds("t"), [3]int64{0, 8, 8})
			})
		})
	}
}

func TestCompactionLags(t *testing.T) {
	r := start(t)
	r.create("t", "cleanup.policy=compact", "min.compaction.lag.ms=60000", "max.compaction.lag.ms=120000", "delete.retention.ms=0")
	r.produce("t", r.batch("a=1", "b=1"))
	r.produce("t", r.batch("a="))
	r.advance(2 * time.Minute)
	equal(t, "records within the lag", r.read("t", uncommitted), "0:a=1 1:b=1 2:a=")
	r.advance(time.Millisecond)
	r.advance(0)
	r.eachRestart(func() { equal(t, "records, read to the end", r.read("t", uncommitted), "1:b=1") })
}

func TestCompactionRespectsTransactions(t *testing.T) {
	r := start(t)
	r.create("t", oneBatchSegments...)
	p := r.initProducer("p")
	write := func(entry string, sequence int32) {
		r.begin(p, "t")
		r.produceApart("t", r.batch(entry).by(p, sequence))
	}
	write("a=kept", 0)
	r.end(p, true)
	write("a=aborted", 1)
	r.end(p, false)
	write("b=later", 2)
	r.end(p, true)
	write("a=open", 3)
	r.produceApart("t", r.batch("z=1"))
	r.advance(0)
	equal(t, "all records", r.read("t", uncommitted), "0:a=kept 4:b=later 6:a=open 7:z=1")
	r.end(p, false)
	for range 2 { // the abort markers go too
		r.produceApart("t", r.batch("z=2"))
		r.advance(day)
	}
	r.eachRestart(func() { equal(t, "committed records", r.read("t", committed), "0:a=kept 4:b=later 9:z=2 10:z=2") })
}

func TestConsumerOffsetsStaysSmall(t *testing.T) {
	r := start(t, "create.topics=t:1", "offsets.topic.segment.bytes=2000", "offsets.topic.num.partitions=1")
	r.commit("idle", "t", 7)
	for offset := range int64(500) {
		r.commit("busy", "t", offset)
	}
	r.advance(0)
	r.eachRestart(func() {
		if count := len(r.consume("__consumer_offsets", uncommitted)); count > 25 {
			t.Fatalf("%d records remain of 501", count)
		}
		equal(t, "commits", []int64{r.committed("idle", "t"), r.committed("busy", "t")}, []int64{7, 499})
	})
}
