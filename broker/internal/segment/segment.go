// Package segment is one log file of record batches, with its index.
package segment

import (
	"errors"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
)

// Info describes a segment's content. The manifest stores it, so that a start need not read the log.
// Times are in milliseconds.
type Info struct {
	ID
	// Next is the offset after the last batch.
	Next int64 `json:"next"`
	Size int64 `json:"size"`
	// FirstTimestamp is the largest timestamp of the first batch, and MaxTimestamp that of all.
	FirstTimestamp int64 `json:"first_timestamp"`
	MaxTimestamp   int64 `json:"max_timestamp"`
	// Created and Modified are by the broker's clock. They stand in for missing timestamps.
	Created  int64 `json:"created"`
	Modified int64 `json:"modified"`
}

// Empty returns the Info of a segment with no batches.
func Empty(id ID) Info {
	return Info{ID: id, Next: id.Base, FirstTimestamp: batch.NoTimestamp, MaxTimestamp: batch.NoTimestamp}
}

// Newest returns the time from which retention counts.
func (i Info) Newest() int64 {
	if i.MaxTimestamp < 0 {
		return i.Modified
	}
	return i.MaxTimestamp
}

// Oldest returns the time from which the segment's age counts.
func (i Info) Oldest() int64 {
	if i.FirstTimestamp < 0 {
		return i.Created
	}
	return i.FirstTimestamp
}

func (i *Info) add(b batch.Batch, nowMillis int64) {
	if i.Size == 0 {
		i.FirstTimestamp, i.Created = b.MaxTimestamp(), nowMillis
	}
	i.Next, i.Size = b.NextOffset(), i.Size+b.Size()
	i.MaxTimestamp, i.Modified = max(i.MaxTimestamp, b.MaxTimestamp()), nowMillis
}

// Segment may be read and synced by many while one caller appends.
type Segment struct {
	files  *Files
	id     ID
	path   string
	handle handle
	// pins counts the owner and the readers. The last Release deletes the files.
	pins atomic.Int32

	mu         sync.Mutex
	info       Info
	index      *index // nil until it is needed
	usedLately bool
	// unchecked is what earlier runs wrote and this one has yet to verify.
	unchecked spans

	syncMu     sync.Mutex // held across a sync, so that a second caller waits for it to finish
	syncedSize int64
	syncErr    error
}

// Open returns the segment in dir whose durable content info describes. It does no I/O.
func Open(files *Files, dir string, info Info) *Segment {
	s := &Segment{files: files, id: info.ID, path: path.Join(dir, info.FileName()), info: info, syncedSize: info.Size}
	if info.Size > 0 {
		s.unchecked = spans{{0, info.Size}}
	}
	s.pins.Store(1)
	return s
}

// Create makes an empty segment in dir. Its file is durable after the first Sync.
func Create(files *Files, dir string, id ID) (*Segment, error) {
	s := Open(files, dir, Empty(id))
	f, err := files.dir.Create(s.path)
	if err != nil {
		return nil, err
	}
	return s, f.Close()
}

// Info returns what the segment holds now.
func (s *Segment) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// Path returns the log file's path, for messages.
func (s *Segment) Path() string { return s.files.dir.Path(s.path) }

func (s *Segment) indexPath() string { return strings.TrimSuffix(s.path, logSuffix) + indexSuffix }

// Append writes a batch that has its offsets. If that fails, the segment is as it was.
func (s *Segment) Append(b batch.Batch, nowMillis int64) error {
	info, _, err := s.view()
	if err != nil {
		return err
	}
	return s.files.use(s, func(f disk.File) error {
		if _, err := f.WriteAt(b, info.Size); err != nil {
			return errors.Join(err, f.Truncate(info.Size))
		}
		s.noteAppended(b, nowMillis)
		return nil
	})
}

func (s *Segment) noteAppended(b batch.Batch, nowMillis int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index != nil {
		s.index.note(entry{b.BaseOffset(), s.info.Size, s.info.MaxTimestamp})
	}
	s.info.add(b, nowMillis)
}

// Sync makes all that has been appended durable, the file's name included. After a failed sync it
// fails for good: the system would report a second one as a success, with the data dropped.
func (s *Segment) Sync() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	if !disk.IsSyncFailure(s.syncErr) {
		s.syncErr = s.sync()
	}
	return s.syncErr
}

func (s *Segment) sync() error {
	size := s.Info().Size
	if size == s.syncedSize || !s.Pin() {
		return nil
	}
	defer s.Release()
	if err := s.files.use(s, disk.File.Sync); err != nil {
		return err
	}
	if s.syncedSize == 0 {
		if err := s.files.dir.SyncDir(path.Dir(s.path)); err != nil {
			return err
		}
	}
	s.syncedSize = size
	return nil
}

// Pin keeps the segment's files until Release. It fails if they are gone already.
func (s *Segment) Pin() bool {
	for {
		pins := s.pins.Load()
		if pins == 0 || s.pins.CompareAndSwap(pins, pins+1) {
			return pins > 0
		}
	}
}

// Release undoes a Pin. The owner calls it once more than that to delete the segment.
func (s *Segment) Release() {
	if s.pins.Add(-1) > 0 {
		return
	}
	s.files.unload(s)
	// The next start removes whatever the manifest does not list, so a failure here only delays that.
	_ = s.files.dir.Remove(s.indexPath())
	_ = s.files.dir.Remove(s.path)
}

func (s *Segment) unloadIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.usedLately {
		s.index = nil
		s.files.unload(s)
	}
	s.usedLately = false
}
