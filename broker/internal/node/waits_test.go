package node_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

// slowDisk holds up each sync of a file until it is let through, once it is told to.
type slowDisk struct {
	*memdisk.Disk
	holding atomic.Bool
	held    atomic.Int32
	through chan struct{}
}

type slowFile struct {
	disk.File
	on *slowDisk
}

func newSlowDisk(mem *memdisk.Disk) *slowDisk {
	return &slowDisk{Disk: mem, through: make(chan struct{})}
}

func (d *slowDisk) Create(name string) (disk.File, error) {
	f, err := d.Disk.Create(name)
	return slowFile{f, d}, err
}

func (f slowFile) Sync() error {
	if f.on.holding.Load() {
		f.on.held.Add(1)
		<-f.on.through
	}
	return f.File.Sync()
}

func TestAReplyDoesNotWaitForTheNextRequestsSync(t *testing.T) {
	slow := newSlowDisk(memdisk.New())
	r := startOn(t, slow, "create.topics=t:1")
	defer close(slow.through)
	r.produce("t", r.batch("a"))
	slow.holding.Store(true)
	r.send(produceRequest("t", r.batch("b").encode()))
	eventually(t, "the first sync begins", func() bool { return slow.held.Load() == 1 })
	// Once the last of these is written, the one before it is in the queue.
	for range 2 {
		used := slow.Used()
		r.send(produceRequest("t", r.batch("c").encode()))
		eventually(t, "a batch is written", func() bool { return slow.Used() > used })
	}

	slow.through <- struct{}{}
	reply := r.receive(&kmsg.ProduceResponse{Version: 9}).(*kmsg.ProduceResponse)
	equal(t, "offset", reply.Topics[0].Partitions[0].BaseOffset, 1)
}

func TestMetadataDoesNotQueueBehindListingsThatWaitForTheDisk(t *testing.T) {
	slow := newSlowDisk(memdisk.New())
	r := startOn(t, slow, "create.topics=t:1")
	defer close(slow.through)
	r.commit("g", "t", 1)
	slow.holding.Store(true)
	dial(t, r.addr()).send(commitRequest("g", "t", 2))
	eventually(t, "the commit's sync begins", func() bool { return slow.held.Load() == 1 })
	for range 20 {
		dial(t, r.addr()).send(offsetFetchRequest("g", "t"))
		wantCode(t, dial(t, r.addr()).describe("t").ErrorCode, nil)
	}
}

func TestWithoutSyncsAStartServesFirstAndCheckpointsAfter(t *testing.T) {
	r := newRig(t, memdisk.New(), "create.topics=t:1")
	r.noSync = true
	r.mustOpen()
	r.produce("t", r.batch("a", "b"))
	slow := newSlowDisk(r.mem().AfterKill())
	r.abandon()
	slow.holding.Store(true)
	r.dir = slow
	r.mustOpen()
	defer r.abandon()
	equal(t, "bounds", r.bounds("t"), [3]int64{0, 2, 2})

	close(slow.through)
	eventually(t, "the checkpoint", func() bool {
		saved, _ := disk.ReadFile(slow.AfterPowerLoss(1), "manifest.0")
		return strings.Contains(string(saved), `"next":2`)
	})
}

func TestWhatWasSyncedSurvivesPowerCutsInALaterRunWithoutSyncs(t *testing.T) {
	r := start(t, "create.topics=t:1")
	r.produce("t", r.batch("a", "b"))
	killed := r.mem().AfterKill()
	var mu sync.Mutex
	var images []*memdisk.Disk
	killed.BeforeChange(func() {
		mu.Lock()
		defer mu.Unlock()
		for range 8 {
			images = append(images, killed.AfterPowerLoss(uint64(len(images))))
		}
	})
	r.noSync = true
	r.restartOn(killed)
	r.produce("t", r.batch("c"))
	r.restart()
	r.restartOn(killed.AfterKill())
	for _, image := range images {
		r.restartOn(image)
		wantText(t, r.read("t", uncommitted), "0:a 1:b")
	}
}
