package store

import (
	"sync"
	"sync/atomic"

	"example.com/tidemark/broker/internal/disk"
)

const (
	reserveFile  = "reserve"
	reserveSlack = 32 << 10
)

// reserve is a file that holds disk space for the catalog and the checkpoint. Deleting anything
// starts by writing one of those, so without it a full disk could never be emptied.
type reserve struct {
	dir disk.FS
	// spent is set while the space is given up. Appends would take it, so they are refused.
	spent atomic.Bool

	mu        sync.Mutex
	size      int
	documents map[string]int // the size of each when last seen
}

// save writes a document, from the reserve if nothing else is left.
func (r *reserve) save(name string, content any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spendOn(func() error {
		size, err := saveDocument(r.dir, name, content)
		r.noteLocked(name, size)
		return err
	})
}

// cover runs a small write, from the reserve if nothing else is left.
func (r *reserve) cover(write func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spendOn(write)
}

func (r *reserve) spendOn(write func() error) error {
	err := write()
	if err == nil || disk.IsSyncFailure(err) {
		return err
	}
	r.spent.Store(true)
	r.size = 0
	if r.dir.Remove(reserveFile) != nil {
		return err
	}
	return write()
}

// note records the size of a document that was found on disk.
func (r *reserve) note(name string, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteLocked(name, size)
}

func (r *reserve) noteLocked(name string, size int) {
	if r.documents == nil {
		r.documents = map[string]int{}
	}
	r.documents[name] = size
}

// refill sets enough space aside again, and fails if the disk does not have it.
func (r *reserve) refill() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	needed := reserveSlack
	for _, size := range r.documents {
		needed += size + size/2
	}
	if r.size >= needed {
		return nil
	}
	r.size = 0
	err := disk.WriteFile(r.dir, reserveFile, make([]byte, 2*needed))
	if r.spent.Store(err != nil); err == nil {
		r.size = 2 * needed
	}
	return err
}

// check fails while the disk is too full to hold the reserve.
func (r *reserve) check() error {
	if !r.spent.Load() {
		return nil
	}
	return r.refill()
}
