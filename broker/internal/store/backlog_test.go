package store

import (
	"testing"
	"testing/synctest"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/disk/memdisk"
)

func TestAWriterCannotOutrunTheDiskWithoutBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		s := must(open(hookedSyncs{memdisk.New(), ".journal", func(f disk.File) error {
			<-resume
			return f.Sync()
		}}, true))
		defer s.Close()
		p, b := s.mustCreate(1).Partitions[0], newBatch(make([]byte, 200<<10))
		must(p.Append(b))
		synctest.Wait() // the WAL is now stuck in its sync
		const total = 40 << 20
		done := make(chan error)
		go func() {
			var last Appended
			for p.Size() < total {
				last = must(p.Append(b))
			}
			done <- last.Wait()
		}()
		synctest.Wait()
		if size := p.Size(); size >= total {
			t.Errorf("%d bytes wait in memory for the disk", size)
		}
		close(resume)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	})
}
