// Package wal is the write-ahead log. It makes appends to many segments durable with one sync.
//
// A small append is copied into the WAL, and its segment is synced at the next checkpoint. A large
// one is cheaper to sync in place, and the WAL only notes that it was acknowledged.
package wal

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"example.com/tidemark/broker/internal/disk"
)

// Dir is the directory of the WAL's files, one for each generation.
const Dir = "journal"

const (
	fileSuffix = ".journal"
	// copyLimit is the size from which writing data twice costs more than a sync of its own.
	// BenchmarkSyncStrategies in the store measures both.
	copyLimit = 256 << 10
	// maxBacklog is the size at which the group that waits for the disk takes no new writers.
	maxBacklog = 32 << 20
	// A sync that finds no file handle is tried again, since its writes cannot be taken back.
	handleRetry, handleTimeout = 5 * time.Millisecond, 30 * time.Second
)

func fileName(generation int64) string {
	return path.Join(Dir, fmt.Sprintf("%010d%s", generation, fileSuffix))
}

// Generations lists the WAL's files, oldest first.
func Generations(dir disk.FS) ([]int64, error) {
	entries, err := dir.List(Dir)
	var generations []int64
	for _, entry := range entries {
		generation, err := strconv.ParseInt(strings.TrimSuffix(entry.Name, fileSuffix), 10, 64)
		if err == nil && fileName(generation) == path.Join(Dir, entry.Name) {
			generations = append(generations, generation)
		}
	}
	return generations, err
}

// Segment is the file that a write went to.
type Segment interface{ Sync() error }

// Log is safe for concurrent use.
type Log struct {
	dir disk.FS

	mu      sync.Mutex
	filling *Group
	closed  bool
	work    chan struct{}
	stopped chan struct{}

	fileMu sync.Mutex // held while a group is written
	file   file       // with no File before the first Rotate
}

// Group is the writes that share a sync.
type Group struct {
	frame           []byte
	copied, inPlace []Segment
	durable         []func()
	done            chan struct{}
	err             error
}

// Wait blocks until the group, and every group before it, is durable. A nil Group already is.
func (g *Group) Wait() error {
	if g == nil {
		return nil
	}
	<-g.done
	return g.err
}

// Pending reports whether Wait would block.
func (g *Group) Pending() bool {
	if g == nil {
		return false
	}
	select {
	case <-g.done:
		return false
	default:
		return true
	}
}

// Start returns a WAL whose first Rotate begins the generation after the given one. It calls
// failed, once, when nothing more can be made durable.
func Start(dir disk.FS, generation int64, failed func(error)) *Log {
	l := &Log{dir: dir, file: file{generation: generation}, work: make(chan struct{}, 1), stopped: make(chan struct{})}
	go l.run(failed)
	return l
}

var frames = sync.Pool{New: func() any { return new(make([]byte, frameHeaderSize, 64<<10)) }}

// AwaitRoom holds back a writer that outruns the disk, since what is added stays in memory until
// it is synced. The caller must hold no lock that a durable function takes.
func (l *Log) AwaitRoom() {
	l.mu.Lock()
	g := l.filling
	full := g != nil && len(g.frame) >= maxBacklog
	l.mu.Unlock()
	if full {
		<-g.done
	}
}

// Add takes a write that has been made to segment. Durable is called before Wait returns, and in
// the order of the calls to Add.
func (l *Log) Add(w Write, segment Segment, durable func()) *Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.filling == nil {
		l.filling = &Group{frame: (*frames.Get().(*[]byte))[:frameHeaderSize], done: make(chan struct{})}
		l.wake()
	}
	g := l.filling
	if w.Size >= copyLimit {
		w.Data, g.inPlace = nil, append(g.inPlace, segment)
	} else {
		g.copied = append(g.copied, segment)
	}
	g.frame, g.durable = appendWrite(g.frame, w), append(g.durable, durable)
	return g
}

func (l *Log) wake() {
	select {
	case l.work <- struct{}{}:
	default:
	}
}

func (l *Log) run(failed func(error)) {
	defer close(l.stopped)
	var failure error
	for closed := false; !closed; {
		<-l.work
		l.mu.Lock()
		g := l.filling
		l.filling, closed = nil, l.closed
		l.mu.Unlock()
		if g == nil {
			continue
		}
		if failure == nil {
			if failure = l.commit(g); failure != nil {
				failed(failure)
			}
		}
		g.finish(failure)
	}
}

func (g *Group) finish(err error) {
	if g.err = err; err == nil {
		for _, durable := range g.durable {
			durable()
		}
	}
	if cap(g.frame) <= 8<<20 {
		frames.Put(new(g.frame))
	}
	g.frame, g.copied, g.inPlace, g.durable = nil, nil, nil, nil
	close(g.done)
}

func (l *Log) commit(g *Group) error {
	// These are synced first, because a frame that lists them says that they are durable.
	if err := syncAll(g.inPlace); err != nil {
		return err
	}
	l.fileMu.Lock()
	defer l.fileMu.Unlock()
	if l.file.File == nil || l.file.write(g.frame) != nil {
		// The disk is probably full. The segments already hold the data, and can be synced themselves.
		return syncAll(g.copied)
	}
	if len(g.copied) == 0 {
		return nil
	}
	return l.file.sync()
}

func syncAll(segments []Segment) error {
	for _, segment := range segments {
		err := segment.Sync()
		for waited := time.Duration(0); disk.IsOutOfFiles(err) && waited < handleTimeout; waited += handleRetry {
			time.Sleep(handleRetry)
			err = segment.Sync()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Rotate begins a new generation and returns it. Calls must not overlap.
func (l *Log) Rotate() (generation int64, err error) {
	generation = l.file.generation + 1
	created, err := l.dir.Create(fileName(generation))
	if err != nil {
		return 0, err
	}
	if err := l.dir.SyncDir(Dir); err != nil {
		created.Close()
		return 0, err
	}
	l.fileMu.Lock()
	defer l.fileMu.Unlock()
	l.file.close()
	l.file = file{File: created, generation: generation}
	return generation, nil
}

// DropBefore deletes the generations that a checkpoint has made needless.
func (l *Log) DropBefore(generation int64) error {
	generations, err := Generations(l.dir)
	for _, old := range generations {
		if old < generation && err == nil {
			err = l.dir.Remove(fileName(old))
		}
	}
	return err
}

// Close finishes the writes already added. None may be added after it.
func (l *Log) Close() {
	l.mu.Lock()
	l.closed = true
	l.wake()
	l.mu.Unlock()
	<-l.stopped
	l.file.close()
}
