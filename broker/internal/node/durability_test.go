package node_test

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
)

// fileIn returns the first file in dir whose name starts with prefix.
func fileIn(t *testing.T, mem disk.FS, dir, prefix string) string {
	t.Helper()
	entries, err := mem.List(dir)
	noError(t, err)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, prefix) {
			return path.Join(dir, entry.Name)
		}
	}
	t.Fatalf("no %s* in %s", prefix, dir)
	return ""
}

func firstSegment(t *testing.T, mem disk.FS, topic string) string {
	t.Helper()
	return fileIn(t, mem, fileIn(t, mem, "logs", topic+"-"), "0-")
}

func rewrite(t *testing.T, mem disk.FS, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := disk.ReadFile(mem, name)
	noError(t, err)
	noError(t, disk.WriteFile(mem, name, change(data)))
}

func flip(at int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[at] ^= 0x40
		return data
	}
}

// abc produces three batches of 69 bytes.
func (r *rig) abc() {
	for _, value := range []string{"a", "b", "c"} {
		r.produce("t", r.batch(value))
	}
}

func wantRefusedStart(t *testing.T, dir disk.FS, parts ...string) {
	t.Helper()
	r := newRig(t, dir)
	err := r.open()
	if err == nil {
		r.abandon()
	}
	wantText(t, err, parts...)
}

func TestATornTailIsTrimmedAndLogged(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.abc()
	image := r.mem().AfterKill()
	name := firstSegment(t, image, "t")
	rewrite(t, image, name, func(data []byte) []byte { return append(data, data[:40]...) })
	r.restartOn(image)
	wantText(t, r.log.String(), "torn write", name, "position=207")
	r.produce("t", r.batch("d"))
	r.eachRestart(func() { equal(t, "records", r.read("t", uncommitted), "0:a 1:b 2:c 3:d") })
}

func TestTheWALMendsASegment(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.abc()
	image := r.mem().AfterKill()
	noError(t, image.Remove(firstSegment(t, image, "t")))
	r.restartOn(image)
	equal(t, "records", r.read("t", uncommitted), "0:a 1:b 2:c")
}

func TestDamageInTheWALStopsTheStart(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.abc()
	const perWrite = 32 + 41 + 69 + 32 // a frame, then the empty one that records its sync
	for write := range 3 {
		for _, within := range []int{0, 9, 100} {
			image := r.mem().AfterKill()
			name := fileIn(t, image, "journal", "")
			rewrite(t, image, name, flip(write*perWrite+within))
			wantRefusedStart(t, image, name, fmt.Sprintf("damaged at byte %d:", write*perWrite))
		}
	}
}

func TestDamageInALargeAcknowledgedBatchStopsTheStartAndChangesNothing(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch("a"))
	r.produce("t", r.batch(strings.Repeat("x", 300<<10)))
	image := r.mem().AfterKill()
	name := firstSegment(t, image, "t")
	rewrite(t, image, name, flip(5000))
	wantRefusedStart(t, image, name, "damaged at byte 69:", "checksum")
	rewrite(t, image, name, flip(5000))
	r.restartOn(image)
	equal(t, "bounds once mended", r.bounds("t"), [3]int64{0, 2, 2})
}

func TestAShortOrMissingFileStopsTheStart(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.abc()
	r.stop()
	segment := firstSegment(t, r.dir, "t")
	for _, name := range []string{segment, "checkpoint", "catalog", fileIn(t, r.dir, "journal", "")} {
		image := r.mem().AfterKill()
		noError(t, image.Remove(name))
		wantRefusedStart(t, image, name, "missing")
	}
	for _, name := range []string{segment, "checkpoint", "catalog", "FORMAT"} {
		image := r.mem().AfterKill()
		rewrite(t, image, name, func(data []byte) []byte { return data[:20] })
		wantRefusedStart(t, image, name, "damaged at byte")
	}
}

func TestDamageAtRestIsNeverServed(t *testing.T) {
	for part, at := range map[string]int{"record": 69 + 67, "offset": 69 + 7, "length": 69 + 9} {
		t.Run(part, func(t *testing.T) {
			r := start(t, "create.topics=t:1")
			r.abc()
			r.stop()
			name := firstSegment(t, r.dir, "t")
			rewrite(t, r.dir, name, flip(at))
			r.mustOpen()

			records, _ := decode(t, r.fetch(fetchRequest("t", 0, 0)), 0, uncommitted)
			equal(t, "records before the damage", words(records), "0:a")
			wantCode(t, r.fetch(fetchRequest("t", 0, 1)).ErrorCode, kerr.CorruptMessage)
			wantText(t, r.log.String(), name+" is damaged at byte 69")

			r.produce("t", r.batch("d"))
			r.deleteRecords("t", 3)
			r.eachRestart(func() { equal(t, "records after it", r.read("t", uncommitted), "3:d") })
		})
	}
}

func TestDamagedCommitsStopTheStart(t *testing.T) {
	r := start(t, "create.topics=t:1", "offsets.topic.num.partitions=1")
	r.commit("g", "t", 1)
	r.stop()
	name := firstSegment(t, r.dir, "__consumer_offsets")
	rewrite(t, r.dir, name, flip(80))
	wantRefusedStart(t, r.dir, name, "damaged at byte 0")
}

func TestTheDirectoryIsGuarded(t *testing.T) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	noError(t, disk.WriteFile(dir, "meta.properties", []byte("version=1")))
	wantRefusedStart(t, dir, "not a Tidemark data directory", "meta.properties")
	noError(t, dir.Remove("meta.properties"))

	r := startOn(t, dir, "create.topics=t:1")
	wantRefusedStart(t, dir, dir.Path("."), "in use by another broker")
	r.stop()

	noError(t, disk.WriteFile(dir, "FORMAT", []byte("Tidemark broker data, format 2\n")))
	wantRefusedStart(t, dir, "has format 2", "newer Tidemark")
	noError(t, dir.Remove("FORMAT"))
	wantRefusedStart(t, dir, "holds logs but no FORMAT file")
}

func TestAFailedSyncStopsTheBroker(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch("a"))
	r.mem().FailSyncs(syscall.EIO)
	r.send(produceRequest("t", r.batch("b").encode()))
	if body, err := r.readFrame(); err == nil { // the connection may close first
		resp := kmsg.ProduceResponse{Version: 9}
		noError(t, resp.ReadFrom(body[5:]))
		wantCode(t, resp.Topics[0].Partitions[0].ErrorCode, kerr.KafkaStorageError)
	}
	<-r.node.Done()
	if err := r.node.Close(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Close returned %v", err)
	}
}

func TestAFullDiskGivesErrorsLosesNothingAndCanBeEmptied(t *testing.T) {
	for _, room := range []int64{150_000, 150_700, 151_300} { // the segment or the WAL may be the first to fail
		r := start(t, "create.topics=t:1,other:1")
		r.commit("g", "t", 1)
		r.mem().SetCapacity(r.mem().Used() + room)
		var acknowledged int64
		for _, size := range []int{1000, 1} {
			for {
				result := r.tryProduce("t", r.batch(strings.Repeat("x", size)))
				if result.ErrorCode != 0 {
					wantCode(t, result.ErrorCode, kerr.KafkaStorageError)
					wantText(t, *result.ErrorMessage, "no space left")
					break
				}
				equal(t, "offset", result.BaseOffset, acknowledged)
				acknowledged++
			}
		}
		if err := kerr.ErrorForCode(r.tryCommit("g", "t", 2)); !kerr.IsRetriable(err) {
			t.Fatalf("a commit on a full disk gave %v", err)
		}
		equal(t, "commit", r.committed("g", "t"), 1)
		for seed := range uint64(5) {
			after := startOn(t, r.mem().AfterPowerLoss(seed))
			equal(t, "records after a power cut", len(after.consume("t", uncommitted)), int(acknowledged))
		}

		full := r.mem().AfterKill()
		full.SetCapacity(full.Used())
		r.restartOn(full)
		full.SetCapacity(full.Used())
		wantCode(t, r.deleteRecords("t", -1).ErrorCode, nil)
		equal(t, "offset once there is room", r.produce("t", r.batch("again")), acknowledged)
		full.SetCapacity(full.Used())
		wantCode(t, r.deleteTopic("other"), nil)
	}
}

func TestOpenFilesFollowUse(t *testing.T) {
	r := start(t, "create.topics=t:3000")
	if open := r.mem().OpenFiles(); open > 1 {
		t.Fatalf("%d files are open before any use", open)
	}
	batches := make([][]byte, 3000)
	for i := range batches {
		batches[i] = r.batch(fmt.Sprint(i)).encode()
	}
	call[*kmsg.ProduceResponse](r.client, produceRequest("t", batches...))
	if open := r.mem().OpenFiles(); open > 1025 {
		t.Fatalf("%d files are open", open)
	}
	equal(t, "records of a partition whose file was closed", r.read("t", uncommitted), "0:0")
	r.stop()
	equal(t, "files open after the stop", r.mem().OpenFiles(), 0)
}

// The fixture was left by a killed broker, so it has a checkpoint and a WAL that goes beyond it.
// Every release must open it. To add one for a new format, run this test with TIDEMARK_WRITE_FIXTURE=DIR.
func TestFormatFixturesOpenWhole(t *testing.T) {
	if target := os.Getenv("TIDEMARK_WRITE_FIXTURE"); target != "" {
		writeFixture(t, target)
	}
	copied := t.TempDir()
	noError(t, os.CopyFS(copied, os.DirFS("testdata/format-1")))
	dir, err := disk.OpenDir(copied)
	noError(t, err)
	r := startOn(t, dir)
	for range 2 {
		equal(t, "orders", r.read("orders", uncommitted), "1:b 2:c 3:zipped 4:once 5:journalled")
		equal(t, "prices", r.read("prices", uncommitted), "1:b=1 2:a= 3:c=1")
		equal(t, "ledger", r.read("ledger", committed), "2:committed")
		equal(t, "ledger's bounds", r.bounds("ledger"), [3]int64{0, 4, 5})
		equal(t, "partitions", len(r.describe("orders").Partitions), 2)
		equal(t, "setting", r.topicSetting("prices", "cleanup.policy"), "compact")
		equal(t, "commits", []int64{r.committed("billing", "orders"), r.committed("exactly-once", "orders")}, []int64{5, 2})
		equal(t, "offset of a retry", r.produce("orders", r.batch("once").by(producer{id: 0}, 0)), 4)
		r.restart()
	}
	r.end(producer{"writer", 1, 0}, true)
	equal(t, "ledger once its open transaction commits", r.read("ledger", committed), "2:committed 4:open")
}

func writeFixture(t *testing.T, target string) {
	dir, err := disk.OpenDir(t.TempDir())
	noError(t, err)
	r := startOn(t, dir, "create.topics=orders:2,ledger:1")
	r.create("prices", oneBatchSegments...)
	for _, entries := range []string{"a=1 b=1", "a=", "c=1"} {
		r.produceApart("prices", r.batch(strings.Fields(entries)...))
	}
	r.produce("orders", r.batch("a", "b", "c"))
	r.produce("orders", sent{records: recordsAt(epoch, "zipped"), codec: codecs["gzip"]})
	r.produce("orders", r.batch("once").by(r.initProducer(""), 0))
	r.deleteRecords("orders", 1)
	p := r.initProducer("writer")
	for sequence, outcome := range []string{"aborted", "committed", "open"} {
		r.begin(p, "ledger")
		r.produce("ledger", r.batch(outcome).by(p, int32(sequence)))
		r.commitIn(p, "exactly-once", "orders", int64(sequence+1))
		if outcome != "open" {
			r.end(p, outcome == "committed")
		}
	}
	r.advance(0)
	r.produce("orders", r.batch("journalled"))
	r.commit("billing", "orders", 5)
	noError(t, os.CopyFS(target, os.DirFS(dir.Path("."))))
	noError(t, errors.Join(os.Remove(filepath.Join(target, "reserve")), os.Remove(filepath.Join(target, "LOCK"))))
}
