package segment

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tidemark/broker/internal/disk"
)

// Files keeps the most recently used segments open, so that open files follow use and not the
// number of partitions.
type Files struct {
	// dir closes idle files when the process has no handle left. plain does not, and is used under mu.
	dir, plain disk.FS
	limit      int
	// sending counts the files that are held open while a client takes its time to read.
	sending atomic.Int64

	mu   sync.Mutex
	open list.List // of *Segment, most recently used first
	// loaded holds the segments that may have an open file or an index in memory.
	loaded map[*Segment]struct{}
}

// handle is a segment's open file, guarded by Files.mu.
type handle struct {
	file    disk.File
	users   int
	element *list.Element
}

// NewFiles returns a cache that keeps about limit files of dir open.
func NewFiles(dir disk.FS, limit int) *Files {
	f := &Files{plain: dir, limit: limit, loaded: map[*Segment]struct{}{}}
	f.dir = disk.Reclaiming(dir, f.CloseUnused)
	return f
}

// Dir returns the directory. When it finds no file handle left, it closes idle segments and tries again.
func (f *Files) Dir() disk.FS { return f.dir }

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
		f.closeDownTo(f.limit) // more than that may have been in use at once
	}()
	return do(file)
}

func (f *Files) acquire(s *Segment) (disk.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.handle.file == nil {
		f.closeDownTo(f.limit - 1)
		file, err := f.plain.Open(s.path)
		if disk.IsOutOfFiles(err) {
			f.closeDownTo(0)
			file, err = f.plain.Open(s.path)
		}
		if err != nil {
			return nil, err
		}
		s.handle, f.loaded[s] = handle{file: file, element: f.open.PushFront(s)}, struct{}{}
	}
	f.open.MoveToFront(s.handle.element)
	s.handle.users++
	return s.handle.file, nil
}

// closeDownTo closes the least recently used files until count are left, or all the rest are in use.
func (f *Files) closeDownTo(count int) {
	for at := f.open.Back(); at != nil && f.open.Len() > count; {
		oldest := at.Value.(*Segment)
		at = at.Prev()
		f.closeLocked(oldest)
	}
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

func (f *Files) noteLoaded(s *Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loaded[s] = struct{}{}
}

// unload closes the file of a segment that has no more need of its index.
func (f *Files) unload(s *Segment) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closeLocked(s); s.handle.file == nil {
		delete(f.loaded, s)
	}
}

// CloseUnused closes every file that is not in use at this moment.
func (f *Files) CloseUnused() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closeDownTo(0)
}

// UnloadIdle closes the files and frees the indexes that nothing has used since the last call.
func (f *Files) UnloadIdle() {
	f.mu.Lock()
	loaded := slices.Collect(maps.Keys(f.loaded))
	f.mu.Unlock()
	for _, s := range loaded {
		s.unloadIfIdle()
	}
}
