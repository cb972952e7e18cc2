package node_test

import (
	"errors"
	"fmt"
	"path"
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
	for _, name := range []string{segment, "manifest.0", "manifest.1", fileIn(t, r.dir, "journal", "")} {
		image := r.mem().AfterKill()
		noError(t, image.Remove(name))
		wantRefusedStart(t, image, name, "missing")
	}
	for _, name := range []string{segment, "manifest.0", "manifest.1", "FORMAT"} {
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

	noError(t, disk.WriteFile(dir, "FORMAT", []byte("Tidemark broker data, format 3\n")))
	wantRefusedStart(t, dir, "has format 3", "newer Tidemark")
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
