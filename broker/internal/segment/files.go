package segment

import (
	"container/list"
	"sync"

	"example.com/tidemark/broker/internal/disk"
)

// Files keeps the most recently used segments open, so that open files follow use and not the
// number of partitions.
type Files struct {
	dir   disk.FS
	limit int

	mu   sync.Mutex
	open list.List // of *Segment, most recently used first
}

// handle is a segment's open file, guarded by Files.mu.
type handle struct {
	file    disk.File
	users   int
	element *list.Element
}

// NewFiles returns a cache that keeps about limit files of dir open.
func NewFiles(dir disk.FS, limit int) *Files { return &Files{dir: dir, limit: limit} }

// use calls do with the segment's file, which stays open until do returns.
func (f *Files) use(s *Segment, do func(disk.File) error) error {
	file, err := f.acquire(s)
	if err != nil {
		return err
	}
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		s.handle.users--
	}()
	return do(file)
}

func (f *Files) acquire(s *Segment) (disk.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.handle.file == nil {
		for at := f.open.Back(); at != nil && f.open.Len() >= f.limit; {
			oldest := at.Value.(*Segment)
			at = at.Prev()
			f.closeLocked(oldest)
		}
		file, err := f.dir.Open(s.path)
		if err != nil {
			return nil, err
		}
		s.handle = handle{file: file, element: f.open.PushFront(s)}
	}
	f.open.MoveToFront(s.handle.element)
	s.handle.users++
	return s.handle.file, nil
}

func (f *Files) close(s *Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closeLocked(s)
}

func (f *Files) closeLocked(s *Segment) {
	if s.handle.file == nil || s.handle.users > 0 {
		return
	}
	// What must be durable is synced through a later handle, which reports any failed write.
	_ = s.handle.file.Close()
	f.open.Remove(s.handle.element)
	s.handle = handle{}
}

// Close closes every file that is not in use.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for at := f.open.Front(); at != nil; {
		s := at.Value.(*Segment)
		at = at.Next()
		f.closeLocked(s)
	}
}
