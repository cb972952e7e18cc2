package node_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
)

var codecs = map[string]kgo.CompressionCodec{
	"uncompressed": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

func TestEveryCodecIsStoredAsSentOrAsTheTopicAsks(t *testing.T) {
	r := start(t)
	for stored, number := range map[string]int{"producer": -1, "uncompressed": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4} {
		r.create(stored, "compression.type="+stored)
		for i, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
			s := r.batch("k="+name, "plain")
			s.codec = codecs[name]
			offset := r.produce(stored, s)
			records, _ := decode(t, r.fetch(fetchRequest(stored, 0, offset)), offset, uncommitted)
			equal(t, "records", words(records), fmt.Sprintf("%d:k=%s %d:plain", 2*i, name, 2*i+1))
			if stored == "producer" {
				number = i
			}
			equal(t, "stored codec", int(records[0].Attrs.CompressionType()), number)
		}
	}
}

func TestBadBatchesAreRefusedAndLeaveNoTrace(t *testing.T) {
	r := start(t)
	r.create("t", "max.message.bytes=2000", "max.decompressed.message.bytes=5000")
	changed := func(at int, to byte) []byte {
		batch := r.batch("a", "b").encode()
		batch[at] = to
		return batch
	}
	bomb := func(codec string) []byte {
		return sent{records: recordsAt(epoch, strings.Repeat("0", 6000)), codec: codecs[codec]}.encode()
	}
	for name, c := range map[string]struct {
		batch []byte
		want  *kerr.Error
	}{
		"nothing":             {nil, kerr.InvalidRecord},
		"cut short":           {r.batch("a").encode()[:65], kerr.InvalidRecord},
		"two batches":         {append(r.batch("a").encode(), r.batch("b").encode()...), kerr.InvalidRecord},
		"old format":          {changed(16, 1), kerr.InvalidRecord},
		"wrong checksum":      {changed(67, 'z'), kerr.CorruptMessage},
		"base offset":         {changed(7, 5), kerr.InvalidRecord},
		"wrong count":         {reseal(changed(60, 3)), kerr.InvalidRecord},
		"marker":              {reseal(changed(22, 0x30)), kerr.InvalidRecord},
		"not really gzip":     {reseal(changed(22, 1)), kerr.InvalidRecord},
		"unknown codec":       {reseal(changed(22, 7)), kerr.InvalidRecord},
		"record length":       {reseal(changed(61, 100)), kerr.InvalidRecord},
		"too large":           {r.batch(strings.Repeat("x", 2000)).encode(), kerr.MessageTooLarge},
		"too large as gzip":   {bomb("gzip"), kerr.MessageTooLarge},
		"too large as snappy": {bomb("snappy"), kerr.MessageTooLarge},
		"too large as lz4":    {bomb("lz4"), kerr.MessageTooLarge},
		"too large as zstd":   {bomb("zstd"), kerr.MessageTooLarge},
		"from the future":     {sent{records: recordsAt(epoch.Add(2*time.Hour), "a")}.encode(), kerr.InvalidTimestamp},
	} {
		result := call[*kmsg.ProduceResponse](r.client, produceRequest("t", c.batch)).Topics[0].Partitions[0]
		if result.ErrorCode != c.want.Code || result.ErrorMessage == nil || result.BaseOffset != -1 {
			t.Errorf("%s: got %+v, want %v with a message", name, result, c.want)
		}
	}
	equal(t, "bounds", r.bounds("t"), [3]int64{})
	wantCode(t, r.tryProduce("missing", r.batch("a")).ErrorCode, kerr.UnknownTopicOrPartition)
	r.commit("g", "t", 0)
	wantCode(t, r.tryProduce("__consumer_offsets", r.batch("a=b")).ErrorCode, kerr.InvalidTopicException)
}

func TestAnyLeaderEpochInABatchIsAccepted(t *testing.T) {
	r := start(t, "create.topics=t:1")
	for _, epoch := range []int32{0, -1, 9} {
		batch := r.batch("a").encode()
		binary.BigEndian.PutUint32(batch[12:], uint32(epoch))
		wantCode(t, call[*kmsg.ProduceResponse](r.client, produceRequest("t", batch)).Topics[0].Partitions[0].ErrorCode, nil)
	}
	r.eachRestart(func() { equal(t, "records", r.read("t", uncommitted), "0:a 1:a 2:a") })
}

func TestAcksAndPipelining(t *testing.T) {
	r := start(t, "create.topics=t:1")
	for i := range 100 {
		req := produceRequest("t", r.batch("a").encode())
		req.Acks = int16(i%3 - 1)
		r.send(req)
	}
	for i := range int64(100) {
		if i%3 != 1 { // acks=0 gets no reply
			equal(t, "offset", r.receive(&kmsg.ProduceResponse{Version: 9}).(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset, i)
		}
	}
	equal(t, "bounds", r.bounds("t"), [3]int64{0, 100, 100})

	req := produceRequest("t", r.batch("a").encode())
	req.Acks = 2
	wantCode(t, call[*kmsg.ProduceResponse](r.client, req).Topics[0].Partitions[0].ErrorCode, kerr.InvalidRequiredAcks)
	req.Acks, req.Topics[0].Topic = 0, "missing"
	r.send(req)
	r.wantClosed()
}

func TestIdempotentProducers(t *testing.T) {
	r := start(t, "create.topics=t:1")
	p := r.initProducer("")
	for sequence := range int32(7) {
		r.produce("t", r.batch("a", "b").by(p, 2*sequence))
	}
	r.eachRestart(func() {
		equal(t, "offset of the fifth last batch, sent again", r.produce("t", r.batch("a", "b").by(p, 4)), 4)
		wantCode(t, r.tryProduce("t", r.batch("a", "b").by(p, 2)).ErrorCode, kerr.OutOfOrderSequenceNumber)
		wantCode(t, r.tryProduce("t", r.batch("a").by(p, 15)).ErrorCode, kerr.OutOfOrderSequenceNumber)
		equal(t, "bounds", r.bounds("t"), [3]int64{0, 14, 14})
	})
	bumped := producer{id: p.id, epoch: 1}
	wantCode(t, r.tryProduce("t", r.batch("a").by(bumped, 14)).ErrorCode, kerr.OutOfOrderSequenceNumber)
	r.produce("t", r.batch("a").by(bumped, 0))
	wantCode(t, r.tryProduce("t", r.batch("a").by(p, 14)).ErrorCode, kerr.InvalidProducerEpoch)

	r.advance(25 * time.Hour) // the producer is forgotten, so any sequence will do
	r.produce("t", r.batch("a", "b").by(bumped, math.MaxInt32))
	r.produce("t", r.batch("wrapped").by(bumped, 1))
}

func TestReadersSeeOnlyWhatIsDurable(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch("old"))
	reader, syncing, proceed := dial(t, r.addr()), make(chan struct{}), make(chan struct{})
	var changes atomic.Int32
	r.mem().BeforeChange(func() {
		if changes.Add(1) == 3 { // the segment's write, the WAL's write, the WAL's sync
			close(syncing)
			<-proceed
		}
	})
	r.send(produceRequest("t", r.batch("new").encode()))
	<-syncing
	equal(t, "records before the sync", reader.read("t", uncommitted), "0:old")
	equal(t, "a search before the sync", len(reader.fetch(fetchRequest("t", 0, 1)).RecordBatches), 0)
	close(proceed)
	r.receive(&kmsg.ProduceResponse{Version: 9})
	equal(t, "records after the sync", reader.read("t", uncommitted), "0:old 1:new")
}

func TestLongPoll(t *testing.T) {
	r := start(t, "create.topics=t:1")
	req := fetchRequest("t", 0, 0)
	req.MaxWaitMillis = 1
	equal(t, "bytes after the wait ran out", len(r.fetch(req).RecordBatches), 0)

	reader := dial(t, r.addr())
	req.MaxWaitMillis, req.MinBytes = 3_600_000, 100
	reader.send(req)
	r.produce("t", r.batch("a")) // 69 bytes are not enough
	r.produce("t", r.batch("b"))
	records, _ := decode(t, &reader.receive(req.ResponseKind()).(*kmsg.FetchResponse).Topics[0].Partitions[0], 0, uncommitted)
	equal(t, "records", words(records), "0:a 1:b")

	req.Topics[0].Partitions[0].FetchOffset = 2
	reader.send(req)
	r.deleteTopic("t")
	wantCode(t, reader.receive(req.ResponseKind()).(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestFetchLimits(t *testing.T) {
	r := start(t, "create.topics=t:2")
	one := func() []byte { return r.batch("a").encode() }
	for range 3 {
		call[*kmsg.ProduceResponse](r.client, produceRequest("t", one(), one()))
	}
	size := len(one())
	batches := func(total, each int) (counts []int) {
		req := fetchRequest("t", 0, 0)
		req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = int32(total), int32(each)
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, req.Topics[0].Partitions[0])
		req.Topics[0].Partitions[1].Partition = 1
		for _, p := range call[*kmsg.FetchResponse](r.client, req).Topics[0].Partitions {
			counts = append(counts, len(p.RecordBatches)/size)
		}
		return counts
	}
	equal(t, "with room for none", batches(1, 1), []int{1, 0})
	equal(t, "with a limit for each partition", batches(100*size, 2*size+1), []int{2, 2})
	equal(t, "with a limit in all", batches(4*size, 100*size), []int{3, 1})
	wantCode(t, r.fetch(fetchRequest("t", 0, 4)).ErrorCode, kerr.OffsetOutOfRange)
	wantCode(t, r.fetch(fetchRequest("t", 2, 0)).ErrorCode, kerr.UnknownTopicOrPartition)
}

// This runs on real files, with batches on both sides of the size from which they go by sendfile.
func TestEveryOffsetIsFoundThroughTheIndex(t *testing.T) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	r := newRig(t, dir, "create.topics=t:1", "log.segment.bytes=6000000")
	r.noSync = true
	r.mustOpen()
	defer r.abandon()
	random := rand.New(rand.NewPCG(1, 1))
	var timestamps []int64
	for i := range 600 {
		at := epoch.Add(time.Duration(i-random.IntN(50)-600) * time.Second)
		r.produce("t", sent{records: recordsAt(at, fmt.Sprint(i, "=", strings.Repeat("x", 1<<random.IntN(18))))})
		timestamps = append(timestamps, at.UnixMilli())
	}
	check := func() {
		for offset, timestamp := range timestamps {
			req := fetchRequest("t", 0, int64(offset))
			req.Topics[0].Partitions[0].PartitionMaxBytes = 1 << random.IntN(17)
			records, _ := decode(t, r.fetch(req), 0, uncommitted)
			equal(t, "first key", string(records[0].Key), fmt.Sprint(offset))
			want := slices.IndexFunc(timestamps, func(other int64) bool { return other >= timestamp })
			equal(t, "offset by time", r.listOffset("t", timestamp, uncommitted).Offset, int64(want))
		}
	}
	check()
	r.restart()
	check()
	r.stop()
	indexes, _ := filepath.Glob(dir.Path("logs/t-*/*.index"))
	noError(t, os.WriteFile(indexes[0], bytes.Repeat([]byte{1}, 52), 0o600))
	r.mustOpen()
	check()
}

func TestSearchByTimeInsideCompressedUnorderedBatches(t *testing.T) {
	r := start(t, "create.topics=t:1")
	at := func(seconds int) time.Time { return epoch.Add(time.Duration(seconds-100) * time.Second) }
	for _, seconds := range [][]int{{10, 30, 20}, {5, 50, 40, 50}} {
		s := sent{codec: codecs["zstd"]}
		for _, second := range seconds {
			s.records = append(s.records, recordsAt(at(second), "x")...)
		}
		r.produce("t", s)
	}
	search := func(timestamp int64) [2]int64 {
		found := r.listOffset("t", timestamp, uncommitted)
		return [2]int64{found.Offset, found.Timestamp}
	}
	for second, want := range map[int][2]int{0: {0, 10}, 11: {1, 30}, 20: {1, 30}, 31: {4, 50}, 50: {4, 50}} {
		equal(t, fmt.Sprint("search for second ", second), search(at(second).UnixMilli()), [2]int64{int64(want[0]), at(want[1]).UnixMilli()})
	}
	equal(t, "search past the end", search(at(51).UnixMilli()), [2]int64{-1, -1})
	equal(t, "newest", search(newest), [2]int64{4, at(50).UnixMilli()})
	r.deleteRecords("t", 2)
	equal(t, "search below the start", search(0), [2]int64{2, at(20).UnixMilli()})
	r.produce("t", sent{records: recordsAt(at(45), "x")})
	r.deleteRecords("t", 7)
	equal(t, "newest once the newest is deleted", search(newest), [2]int64{7, at(45).UnixMilli()})
}

func TestAppendTime(t *testing.T) {
	r := start(t)
	r.create("t", "message.timestamp.type=LogAppendTime")
	equal(t, "time in the reply", r.tryProduce("t", sent{records: recordsAt(epoch.Add(9*day), "a")}).LogAppendTime, epoch.UnixMilli())
	equal(t, "time of the record", r.consume("t", uncommitted)[0].Timestamp.UnixMilli(), epoch.UnixMilli())
}
