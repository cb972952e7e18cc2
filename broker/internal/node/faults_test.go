package node_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

// The kinds of fault.
const (
	powerCut     = "power cuts"
	cutInStart   = "power cuts during recovery from one"
	crashOnFull  = "crashes on a full disk"
	outOfSpace   = "disks that fill up under a running broker"
	outOfHandles = "shortages of file handles"
)

// TestFaults runs seeded workloads with a fault at every access to the disk, and compares what a new
// broker then finds with what had been acknowledged. It checks a sample of the faults, or, with
// TIDEMARK_FAULTS set, all of them until that many are done.
func TestFaults(t *testing.T) {
	wanted, sampled := fewerUnderRace(600), true
	if text, set := os.LookupEnv("TIDEMARK_FAULTS"); set {
		var err error
		wanted, err = strconv.Atoi(text)
		noError(t, err)
		sampled = false
	}
	counts, total, workloads := map[string]int{}, 0, uint64(0)
	for ; total < wanted && !t.Failed(); workloads++ {
		t.Run(fmt.Sprint("seed=", workloads), func(t *testing.T) {
			count := func(kind string) { counts[kind], total = counts[kind]+1, total+1 }
			crashEverywhere(t, workloads, sampled, count)
			runOutEverywhere(t, workloads, sampled, outOfSpace, count)
			runOutEverywhere(t, workloads, sampled, outOfHandles, count)
		})
	}
	t.Logf("%d faults in %d workloads", total, workloads)
	for _, kind := range []string{powerCut, cutInStart, crashOnFull, outOfSpace, outOfHandles} {
		if t.Logf("%7d %s", counts[kind], kind); counts[kind] == 0 {
			t.Errorf("there were no %s", kind)
		}
	}
}

// crash is a disk as a crash left it, with what must be found on it.
type crash struct {
	image    *memdisk.Disk
	promised *promise
	during   string
}

// crasher takes a copy of the disk before each change. It does not disturb the workload.
type crasher struct {
	stride, changes int
	copies          []crash
}

func (c *crasher) around(_ *workload, step func()) { step() }
func (c *crasher) lift(*workload) bool             { return false }

func (c *crasher) watch(w *workload, mem *memdisk.Disk) {
	mem.BeforeChange(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if c.changes++; c.changes%c.stride == 0 {
			c.copies = append(c.copies, crash{mem.AfterKill(), w.flight, w.during})
		}
	})
}

func crashEverywhere(t *testing.T, seed uint64, sampled bool, count func(kind string)) {
	copier := &crasher{stride: 1}
	if sampled {
		copier.stride = 9
	}
	runWorkload(t, seed, copier)
	for i, killed := range copier.copies {
		copier.copies[i] = crash{} // there are many, so let each go
		cut, outage := killed, seed<<32+uint64(i)
		cut.image = killed.image.AfterPowerLoss(outage)
		var again []crash
		if i%100 == 40 {
			cut.image.BeforeChange(func() {
				again = append(again, crash{cut.image.AfterPowerLoss(uint64(len(again))), cut.promised, cut.during})
			})
		}
		cut.check(t)
		count(powerCut)
		for _, second := range again {
			second.check(t)
			count(cutInStart)
		}

		if killed.during == "first start" {
			continue // a directory cannot be set up on a full disk, and holds nothing yet
		}
		if killed.image.Fill(); i%2 == 1 {
			killed.image = killed.image.AfterPowerLoss(^outage)
		}
		killed.checkFull(t)
		count(crashOnFull)
	}
}

// start runs check on a broker that has recovered from the crash.
func (c crash) start(t *testing.T, check func(r *rig)) {
	r := newRig(t, c.image, powerSettings...)
	r.clock.Store(c.promised.clock)
	defer func() {
		if t.Failed() {
			t.Logf("the fault came during: %s\n%s", c.during, r.log.String())
		}
	}()
	r.mustOpen()
	defer r.abandon()
	c.image.BeforeChange(nil)
	check(r)
}

func (c crash) check(t *testing.T) {
	c.start(t, func(r *rig) {
		if id := r.initProducer("").id; id <= c.promised.producerID {
			t.Fatalf("producer id %d was given out again", id)
		}
		r.initProducer("writer") // aborts what the crash left undecided
		got := observe(r.client)
		c.promised.verify(t, got)
		if c.promised.retry != nil {
			equal(t, "offset of a retried batch", r.produce("sized", *c.promised.retry), c.promised.retryOffset)
		}
		for topic, log := range got.logs {
			equal(t, topic+": last stable offset", r.bounds(topic)[1], log.end)
			equal(t, topic+": next offset", r.produce(topic, r.batch("probe=1")), log.end)
		}
	})
}

// checkFull requires that the broker starts, serves reads and can be emptied, while another program
// takes every byte that it frees.
func (c crash) checkFull(t *testing.T) {
	c.start(t, func(r *rig) {
		c.image.Fill()
		got := observe(r.client)
		c.promised.verifyPlain(t, got)
		for _, topic := range []string{"timed", "sized", "audit"} {
			if log, exists := got.logs[topic]; exists {
				c.image.Fill()
				equal(t, topic+": start after deleting all", r.deleteRecords(topic, -1).LowWatermark, log.end)
			}
		}
		for topic := range got.logs {
			c.image.Fill()
			wantCode(t, r.deleteTopic(topic), nil)
		}
		r.restartOn(c.image.AfterPowerLoss(0))
		equal(t, "topics", len(observe(r.client).logs), 0)
		r.mem().SetCapacity(0)
		r.create("timed")
		r.restartOn(r.mem().AfterPowerLoss(0))
		equal(t, "commit on a topic that was deleted and created again", r.committed("plain", "timed"), -1)
	})
}

// exhauster takes away the space, or the handles, at the same access in every step. A request that
// is refused for that is sent again once the fault is lifted, so the workload's account holds.
type exhauster struct {
	kind  string
	onset int // the access of each step, from 1, before which the fault begins

	accesses      int
	fired, active bool
	// crashes has a power cut for each fault: after the refusal, or after the step.
	crashes []crash
}

// runOutEverywhere repeats a workload with a later onset each time, until no step has that many accesses.
func runOutEverywhere(t *testing.T, seed uint64, sampled bool, kind string, count func(kind string)) {
	for onset := 1; ; onset++ {
		if sampled && (uint64(onset)+seed)%5 != 1 {
			continue
		}
		faults := &exhauster{kind: kind, onset: onset}
		runWorkload(t, seed, faults)
		if len(faults.crashes) == 0 {
			return
		}
		for _, c := range faults.crashes {
			c.check(t)
			count(kind)
		}
	}
}

func (e *exhauster) watch(w *workload, mem *memdisk.Disk) {
	before, begin := mem.BeforeChange, mem.Fill
	if e.kind == outOfHandles {
		// One failure is mended by closing idle files. More reach the caller.
		before, begin = mem.BeforeOpen, func() { mem.FailOpens([]int{2, 1, 2, 5}[(e.onset+len(e.crashes))%4]) }
	}
	before(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if e.accesses++; e.accesses == e.onset {
			e.fired, e.active = true, true
			begin()
		}
	})
}

func (e *exhauster) lift(w *workload) (wasActive bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mem().SetCapacity(0)
	w.mem().FailOpens(0)
	wasActive, e.active, e.accesses = e.active, false, e.onset // no second onset in this step
	return wasActive
}

var refusals = []int16{kerr.KafkaStorageError.Code, kerr.NotCoordinator.Code, kerr.CoordinatorNotAvailable.Code}

func (e *exhauster) around(w *workload, step func()) {
	w.mu.Lock()
	e.accesses, e.fired = 0, false
	w.mu.Unlock()
	seed, during := uint64(e.onset<<16+len(e.crashes)), fmt.Sprintf("%s, with %s from access %d", w.during, e.kind, e.onset)
	var refused *memdisk.Disk
	w.again = func(resp kmsg.Response) bool {
		if !slices.Contains(refusals, firstErrorCode(resp)) || !e.lift(w) {
			return false
		}
		refused = w.mem().AfterPowerLoss(seed)
		return true
	}
	w.tolerate = func(err error) bool {
		return (disk.IsOutOfFiles(err) || disk.IsFull(err) && w.during == "first start") && e.lift(w)
	}
	step()
	e.lift(w)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case refused != nil && seed%2 == 0:
		e.crashes = append(e.crashes, crash{refused, w.flight, during})
	case e.fired:
		done := *w.flight
		done.before = done.after
		e.crashes = append(e.crashes, crash{w.mem().AfterPowerLoss(seed), &done, during})
	}
}

// firstErrorCode searches a response at every depth.
func firstErrorCode(resp kmsg.Response) int16 { return errorCodeIn(reflect.ValueOf(resp)) }

func errorCodeIn(v reflect.Value) (code int16) {
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Struct:
		if field := v.FieldByName("ErrorCode"); field.IsValid() {
			code = int16(field.Int())
		}
		for i := 0; code == 0 && i < v.NumField(); i++ {
			code = errorCodeIn(v.Field(i))
		}
	case reflect.Slice:
		for i := 0; code == 0 && i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			code = errorCodeIn(v.Index(i))
		}
	}
	return code
}
