package store

import (
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

// hookedSyncs lets a test replace the syncs of the files whose names end in suffix.
type hookedSyncs struct {
	disk.FS
	suffix string
	sync   func(disk.File) error
}

type hookedFile struct {
	disk.File
	sync func(disk.File) error
}

func (f hookedFile) Sync() error { return f.sync(f.File) }

func (d hookedSyncs) Open(name string) (disk.File, error)   { return d.hook(name, d.FS.Open) }
func (d hookedSyncs) Create(name string) (disk.File, error) { return d.hook(name, d.FS.Create) }

func (d hookedSyncs) hook(name string, open func(string) (disk.File, error)) (disk.File, error) {
	f, err := open(name)
	if err != nil || !strings.HasSuffix(name, d.suffix) {
		return f, err
	}
	return hookedFile{f, d.sync}, nil
}

// Linux reports a failed write-back once. Later syncs succeed, without the data.
func TestASyncThatFailsDuringCloseIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := memdisk.New()
		var s *Store
		var first sync.Once
		s = must(open(hookedSyncs{mem, ".log", func(disk.File) (err error) {
			first.Do(func() {
				<-s.Done()
				err = &disk.SyncError{Err: syscall.EIO}
			})
			return err
		}}, true))
		if err := must(s.mustCreate(1).Partitions[0].Append(newBatch([]byte("a")))).Wait(); err != nil {
			t.Fatal(err)
		}
		s.checkpointDue <- struct{}{}
		synctest.Wait()
		if err := s.Close(); !errors.Is(err, syscall.EIO) {
			t.Errorf("Close returned %v", err)
		}
		for seed := range uint64(10) {
			again := must(open(mem.AfterPowerLoss(seed), true))
			end := again.Topic("t").Partitions[0].Bounds().HighWatermark
			if err := again.Close(); err != nil || end != 1 {
				t.Fatalf("the log ends at %d, with error %v", end, err)
			}
		}
	})
}
