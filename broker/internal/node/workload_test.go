package node_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk/memdisk"
)

// Small segments make the internal topics roll and compact within a short workload.
var powerSettings = []string{"offsets.topic.segment.bytes=400", "transaction.state.log.segment.bytes=400", "log.cleaner.min.cleanable.ratio=0.1",
	"log.cleaner.delete.retention.ms=3600000"}

var powerTopics = map[string][]string{
	"timed":  {"internal.segment.bytes=1000000", "retention.ms=7200000", "segment.ms=1800000"},
	"sized":  {"internal.segment.bytes=300", "retention.bytes=600"},
	"keyed":  {"internal.segment.bytes=300", "cleanup.policy=compact"},
	"ledger": {"internal.segment.bytes=300", "cleanup.policy=compact"},
	"audit":  {"internal.segment.bytes=300", "retention.ms=-1"},
	"temp":   nil,
}

// state is what clients can see of a broker.
type state struct {
	logs    map[string]logState // by topic; those of transactions as read_committed shows them
	commits map[[2]string]int64 // by group and topic
}

type logState struct {
	start, end int64
	records    map[int64]string
}

func (s state) clone() state {
	logs := maps.Clone(s.logs)
	for topic, log := range logs {
		log.records = maps.Clone(log.records)
		logs[topic] = log
	}
	return state{logs, maps.Clone(s.commits)}
}

var powerCommits = [][2]string{{"plain", "timed"}, {"plain", "temp"}, {"exactly-once", "audit"}}

func observe(c *client) state {
	s := state{map[string]logState{}, map[[2]string]int64{}}
	for topic := range powerTopics {
		if c.describe(topic).ErrorCode != 0 {
			continue
		}
		bounds := c.bounds(topic)
		log := logState{bounds[0], bounds[2], map[int64]string{}}
		for _, r := range c.consume(topic, committed) {
			log.records[r.Offset] = word(r)
		}
		s.logs[topic] = log
	}
	for _, key := range powerCommits {
		if offset := c.committed(key[0], key[1]); offset >= 0 {
			s.commits[key] = offset
		}
	}
	return s
}

// promise is what must survive. The step in flight may take effect or not, so each log and commit
// is as it was before that step or after it.
type promise struct {
	before, after state
	clock         int64
	// retry is the last acknowledged batch of the idempotent producer, at retryOffset.
	retry       *sent
	retryOffset int64
	producerID  int64
}

func (p *promise) verify(t *testing.T, got state) {
	p.verifyPlain(t, got)
	p.verifyLogs(t, got, "ledger", "audit")
	p.verifyCommits(t, got, powerCommits[2])
	verifyTransactions(t, got)
}

// verifyPlain leaves out what transactions wrote, which is not settled until their markers are written.
func (p *promise) verifyPlain(t *testing.T, got state) {
	p.verifyLogs(t, got, "timed", "sized", "keyed", "temp")
	p.verifyCommits(t, got, powerCommits[:2]...)
}

func (p *promise) verifyLogs(t *testing.T, got state, topics ...string) {
	for _, topic := range topics {
		log, exists := got.logs[topic]
		matches := func(s state) bool {
			want, wanted := s.logs[topic]
			return exists == wanted && log.start == want.start && maps.Equal(log.records, want.records)
		}
		if !matches(p.before) && !matches(p.after) {
			t.Fatalf("%s (exists: %t) is %.2000v\nbefore the step: %.2000v\nafter it: %.2000v", topic, exists, fmt.Sprint(log), fmt.Sprint(p.before.logs[topic]), fmt.Sprint(p.after.logs[topic]))
		}
		if exists && log.end < p.before.logs[topic].end {
			t.Fatalf("%s ends at %d, so offsets below %d would be reused", topic, log.end, p.before.logs[topic].end)
		}
	}
}

func (p *promise) verifyCommits(t *testing.T, got state, keys ...[2]string) {
	for _, key := range keys {
		_, topicExists := got.logs[key[1]]
		if offset := got.commits[key]; offset != p.before.commits[key] && offset != p.after.commits[key] || offset > 0 && !topicExists {
			t.Fatalf("the commit of %v is %d, and not %d or %d", key, offset, p.before.commits[key], p.after.commits[key])
		}
	}
}

// Each transaction writes its number to two topics and commits it as an offset.
func verifyTransactions(t *testing.T, got state) {
	ledger, audit := slices.Sorted(maps.Values(got.logs["ledger"].records)), slices.Sorted(maps.Values(got.logs["audit"].records))
	equal(t, "transactions in the two topics", ledger, audit)
	var last int64
	for _, entry := range audit {
		number, err := strconv.ParseInt(entry[strings.Index(entry, "=")+1:], 10, 64)
		noError(t, err)
		last = max(last, number)
	}
	equal(t, "offset committed by the last transaction", got.commits[powerCommits[2]], last)
}

// workload drives a broker one step at a time, and keeps its own account of what that should do.
type workload struct {
	*rig
	random *rand.Rand
	want   state
	serial int64

	idempotent, writer producer
	sequence           int32
	writerSequence     int32
	retry              *sent
	retryOffset        int64

	faults injector

	mu     sync.Mutex // guards the rest, and the injector's state, against the disk's hooks
	flight *promise
	during string
}

// injector is how a test interferes with a workload.
type injector interface {
	// watch sets its hooks on the disk that the workload uses from now on.
	watch(w *workload, mem *memdisk.Disk)
	// around runs one step.
	around(w *workload, step func())
	// lift ends the fault that is in force, and reports whether there was one.
	lift(w *workload) bool
}

func runWorkload(t *testing.T, seed uint64, faults injector) {
	w := &workload{rig: newRig(t, memdisk.New(), powerSettings...), random: rand.New(rand.NewPCG(seed, 1)), faults: faults}
	w.want, w.idempotent.id = state{map[string]logState{}, map[[2]string]int64{}}, -1
	faults.watch(w, w.mem())
	w.step("first start", w.mustOpen)
	defer w.abandon()
	for _, topic := range slices.Sorted(maps.Keys(powerTopics)) {
		w.createTopic(topic)
	}
	w.step("new producers", func() { w.idempotent, w.writer = w.initProducer(""), w.initProducer("writer") })
	steps := []func(){
		w.produceTimed, w.produceIdempotent, w.produceIdempotent, w.produceKeyed, w.produceKeyed, w.produceKeyed, w.transact, w.transact,
		w.commitOffset, w.deleteSome, w.recycleTopic, w.passTime, w.passTime, w.bounce,
	}
	for range 40 {
		steps[w.random.IntN(len(steps))]()
	}
	w.step("clean stop", w.stop)
}

// step runs do, which updates want.
func (w *workload) step(name string, do func()) {
	p := &promise{before: w.want.clone(), retry: w.retry, retryOffset: w.retryOffset, producerID: w.idempotent.id}
	w.mu.Lock()
	w.flight, w.during = p, name
	w.mu.Unlock()
	w.faults.around(w, func() {
		do()
		p.after, p.clock = w.want.clone(), w.clock.Load()
	})
}

func (w *workload) next() int64 {
	w.serial++
	return w.serial
}

func (w *workload) createTopic(topic string) {
	w.step("create "+topic, func() {
		w.create(topic, powerTopics[topic]...)
		w.want.logs[topic] = logState{records: map[int64]string{}}
	})
}

// write produces a batch, and expects its records to be visible at once unless it is transactional.
func (w *workload) write(topic string, s sent) (offset int64) {
	w.step("produce to "+topic, func() {
		offset = w.produce(topic, s)
		log := w.want.logs[topic]
		if offset < log.end {
			w.t.Fatalf("%s: offset %d was reused", topic, offset)
		}
		for i, r := range s.records {
			if s.producer == nil || s.producer.name == "" {
				log.records[offset+int64(i)] = word(r)
			}
		}
		log.end = offset + int64(len(s.records))
		w.want.logs[topic] = log
	})
	return offset
}

func (w *workload) produceTimed() {
	value := fmt.Sprint(w.next())
	if w.random.IntN(6) == 0 { // large enough to be synced in place
		value += strings.Repeat("x", 260<<10)
	}
	w.write("timed", w.batch(value, "second"))
}

func (w *workload) produceIdempotent() {
	s := w.batch(fmt.Sprint(w.next(), strings.Repeat("-", w.random.IntN(120)))).by(w.idempotent, w.sequence)
	w.retryOffset, w.retry = w.write("sized", s), &s
	w.sequence++
}

func (w *workload) produceKeyed() {
	var entries []string
	for range 1 + w.random.IntN(4) {
		entry := fmt.Sprintf("key%d=", w.random.IntN(5))
		if w.random.IntN(4) > 0 {
			entry += fmt.Sprint(w.next(), strings.Repeat("-", 30))
		}
		entries = append(entries, entry)
	}
	w.write("keyed", w.batch(entries...))
}

func (w *workload) transact() {
	number := w.next()
	entry := fmt.Sprintf("txn%d=%d", number, number)
	w.step("begin", func() { w.begin(w.writer, "ledger", "audit") })
	offsets := map[string]int64{}
	for _, topic := range []string{"ledger", "audit"} {
		offsets[topic] = w.write(topic, w.batch(entry).by(w.writer, w.writerSequence))
	}
	w.writerSequence++
	w.step("transactional commit", func() { w.commitIn(w.writer, "exactly-once", "audit", number) })
	switch w.random.IntN(6) {
	case 0:
		w.step("abort", func() { w.end(w.writer, false) })
	case 1, 2:
		if w.random.IntN(2) == 0 {
			w.passTime() // the transaction times out
		}
		w.step("fence", func() { w.writer, w.writerSequence = w.initProducer("writer"), 0 })
	default:
		w.step("commit", func() {
			w.end(w.writer, true)
			for topic, offset := range offsets {
				w.want.logs[topic].records[offset] = entry
			}
			w.want.commits[powerCommits[2]] = number
		})
	}
}

func (w *workload) commitOffset() {
	key, offset := powerCommits[w.random.IntN(2)], w.next()
	if _, has := w.want.commits[key]; has && w.random.IntN(4) == 0 {
		w.step("delete an offset", func() {
			req := &kmsg.OffsetDeleteRequest{Group: key[0], Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: key[1], Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
			wantCode(w.t, call[*kmsg.OffsetDeleteResponse](w.client, req).Topics[0].Partitions[0].ErrorCode, nil)
			delete(w.want.commits, key)
		})
		return
	}
	w.step("commit an offset", func() {
		w.commit(key[0], key[1], offset)
		w.want.commits[key] = offset
	})
}

func (w *workload) moveStart(topic string, start int64) {
	log := w.want.logs[topic]
	log.start = max(log.start, start)
	maps.DeleteFunc(log.records, func(offset int64, _ string) bool { return offset < start })
	w.want.logs[topic] = log
}

func (w *workload) deleteSome() {
	offset := w.random.Int64N(w.want.logs["timed"].end + 1)
	w.step("delete records", func() {
		wantCode(w.t, w.deleteRecords("timed", offset).ErrorCode, nil)
		w.moveStart("timed", offset)
	})
}

func (w *workload) recycleTopic() {
	w.write("temp", w.batch(fmt.Sprint(w.next())))
	w.step("delete a topic", func() {
		wantCode(w.t, w.deleteTopic("temp"), nil)
		delete(w.want.logs, "temp")
		delete(w.want.commits, powerCommits[1])
	})
	wantCode(w.t, w.describe("temp").ErrorCode, kerr.UnknownTopicOrPartition)
	w.createTopic("temp")
}

// passTime lets retention and compaction run. What they remove is theirs to choose, within their rules.
func (w *workload) passTime() {
	w.step("retention and compaction", func() {
		w.clock.Add((time.Duration(10+w.random.IntN(60)) * time.Minute).Milliseconds())
		err := w.node.CatchUp()
		if w.faults.lift(w) { // what the fault held up must be done in the next round
			err = w.node.CatchUp()
		}
		noError(w.t, err)
		got := observe(w.client)
		w.moveStart("timed", got.logs["timed"].start)
		w.moveStart("sized", got.logs["sized"].start)
		keyed := w.want.logs["keyed"].records
		before := latestValues(keyed)
		maps.DeleteFunc(keyed, func(offset int64, _ string) bool { return got.logs["keyed"].records[offset] == "" })
		equal(w.t, "latest values after compaction", latestValues(keyed), before)
		(&promise{before: w.want, after: w.want}).verify(w.t.(*testing.T), got)
	})
}

func latestValues(records map[int64]string) map[string]string {
	values := map[string]string{}
	for _, offset := range slices.Sorted(maps.Keys(records)) {
		key, value, _ := strings.Cut(records[offset], "=")
		if values[key] = value; value == "" {
			delete(values, key)
		}
	}
	return values
}

// bounce kills the broker or stops it, and the faults go on through its recovery.
func (w *workload) bounce() {
	if w.random.IntN(3) == 0 {
		w.step("clean stop", w.stop)
		w.step("restart", w.mustOpen)
		return
	}
	w.step("recovery after a kill", func() {
		image := w.mem().AfterKill()
		w.faults.watch(w, image)
		w.restartOn(image)
	})
}
