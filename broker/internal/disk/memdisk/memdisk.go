// Package memdisk is a disk in memory for tests. It can run out of space or of file handles, fail to sync, and lose power.
package memdisk

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"example.com/tidemark/broker/internal/disk"
)

// Disk implements disk.FS. It keeps a synced and a current image of each file and directory.
type Disk struct {
	mu          sync.Mutex
	root        *node
	locked      bool
	capacity    int64 // 0 is no limit
	syncErr     error
	onChange    func()
	onOpen      func()
	written     int64
	openFiles   int
	openLimit   int // 0 is no limit
	failedOpens int // how many of the next are to fail
}

// node is a directory if it has entries, and otherwise a file.
type node struct {
	data, syncedData       []byte
	entries, syncedEntries map[string]*node
}

func newDir() *node { return &node{entries: map[string]*node{}} }

// New returns an empty disk.
func New() *Disk { return &Disk{root: newDir()} }

// BeforeChange has hook called before each write, sync, creation, rename and removal.
func (d *Disk) BeforeChange(hook func()) { d.locking(func() { d.onChange = hook }) }

// BeforeOpen has hook called before each call that needs a file handle.
func (d *Disk) BeforeOpen(hook func()) { d.locking(func() { d.onOpen = hook }) }

// SetOpenLimit makes the calls that need a file handle fail while that many files are open. Zero lifts the limit.
func (d *Disk) SetOpenLimit(count int) { d.locking(func() { d.openLimit = count }) }

// FailOpens makes that many of the next calls that need a file handle fail, as if others held them all.
func (d *Disk) FailOpens(count int) { d.locking(func() { d.failedOpens = count }) }

// Fill takes all the free space, as another program might. What is deleted later is free again.
func (d *Disk) Fill() { d.locking(func() { d.capacity = max(1, d.root.used()) }) }

// SetCapacity makes writes, and new names, fail once the files hold that many bytes. Zero lifts the limit.
func (d *Disk) SetCapacity(bytes int64) { d.locking(func() { d.capacity = bytes }) }

// FailSyncs makes each later sync fail with err.
func (d *Disk) FailSyncs(err error) { d.locking(func() { d.syncErr = &disk.SyncError{Err: err} }) }

// Used returns the bytes held in files.
func (d *Disk) Used() (bytes int64) {
	d.locking(func() { bytes = d.root.used() })
	return bytes
}

// Written returns the bytes written to files so far.
func (d *Disk) Written() (bytes int64) {
	d.locking(func() { bytes = d.written })
	return bytes
}

// OpenFiles returns how many files are open.
func (d *Disk) OpenFiles() (count int) {
	d.locking(func() { count = d.openFiles })
	return count
}

func (n *node) used() int64 {
	total := int64(len(n.data))
	for _, child := range n.entries {
		total += child.used()
	}
	return total
}

func (d *Disk) locking(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

// change runs the hook without the lock, since a hook may copy the disk.
func (d *Disk) change(do func() error) (err error) {
	var hook func()
	d.locking(func() { hook = d.onChange })
	if hook != nil {
		hook()
	}
	d.locking(func() { err = do() })
	return err
}

// checkHandle fails if no file handle is left.
func (d *Disk) checkHandle(name string) error {
	var hook func()
	d.locking(func() { hook = d.onOpen })
	if hook != nil {
		hook()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failedOpens == 0 && (d.openLimit == 0 || d.openFiles < d.openLimit) {
		return nil
	}
	d.failedOpens = max(0, d.failedOpens-1)
	return &fs.PathError{Op: "open", Path: name, Err: syscall.EMFILE}
}

func (d *Disk) find(name string) (*node, error) {
	at := d.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if part == "." {
			continue
		}
		if at = at.entries[part]; at == nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
		}
	}
	return at, nil
}

// ensure gives name to fresh, unless it exists, and then calls do with what has the name.
func (d *Disk) ensure(name string, fresh *node, do func(*node)) error {
	return d.change(func() error {
		parent, err := d.find(path.Dir(name))
		if err != nil {
			return err
		}
		base := path.Base(name)
		if parent.entries[base] == nil {
			if d.capacity > 0 && d.root.used() >= d.capacity {
				return &fs.PathError{Op: "create", Path: name, Err: syscall.ENOSPC}
			}
			parent.entries[base] = fresh
		}
		do(parent.entries[base])
		return nil
	})
}

// Path implements disk.FS.
func (*Disk) Path(name string) string { return name }

// Create implements disk.FS.
func (d *Disk) Create(name string) (disk.File, error) {
	if err := d.checkHandle(name); err != nil {
		return nil, err
	}
	if err := d.ensure(name, &node{}, func(n *node) { n.data = nil }); err != nil {
		return nil, err
	}
	return d.open(name)
}

// Open implements disk.FS.
func (d *Disk) Open(name string) (disk.File, error) {
	if err := d.checkHandle(name); err != nil {
		return nil, err
	}
	return d.open(name)
}

func (d *Disk) open(name string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(name)
	if err != nil {
		return nil, err
	}
	d.openFiles++
	return &file{disk: d, node: n, name: name}, nil
}

// Rename implements disk.FS, within one directory.
func (d *Disk) Rename(from, to string) error {
	return d.change(func() error {
		moved, err := d.find(from)
		if err != nil {
			return err
		}
		parent, err := d.find(path.Dir(from))
		if err != nil {
			return err
		}
		delete(parent.entries, path.Base(from))
		parent.entries[path.Base(to)] = moved
		return nil
	})
}

// Remove implements disk.FS.
func (d *Disk) Remove(name string) error {
	isDir := false
	d.locking(func() {
		n, _ := d.find(name)
		isDir = n != nil && len(n.entries) > 0
	})
	if isDir { // it has to be listed
		if err := d.checkHandle(name); err != nil {
			return err
		}
	}
	return d.change(func() error {
		if parent, _ := d.find(path.Dir(name)); parent != nil {
			delete(parent.entries, path.Base(name))
		}
		return nil
	})
}

// Mkdir implements disk.FS.
func (d *Disk) Mkdir(name string) error { return d.ensure(name, newDir(), func(*node) {}) }

// List implements disk.FS.
func (d *Disk) List(dir string) ([]disk.Entry, error) {
	if err := d.checkHandle(dir); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.find(dir)
	if err != nil {
		return nil, err
	}
	var list []disk.Entry
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		list = append(list, disk.Entry{Name: name, Size: int64(len(n.entries[name].data))})
	}
	return list, nil
}

// SyncDir implements disk.FS.
func (d *Disk) SyncDir(dir string) error {
	if err := d.checkHandle(dir); err != nil {
		return err
	}
	return d.change(func() error {
		n, err := d.find(dir)
		if err != nil {
			return err
		}
		if d.syncErr == nil {
			n.syncedEntries = maps.Clone(n.entries)
		}
		return d.syncErr
	})
}

// Lock implements disk.FS.
func (d *Disk) Lock(string) (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locked {
		return nil, disk.ErrLocked
	}
	d.locked = true
	return unlocker{d}, nil
}

type unlocker struct{ disk *Disk }

func (u unlocker) Close() error {
	u.disk.locking(func() { u.disk.locked = false })
	return nil
}

type file struct {
	disk *Disk
	node *node
	name string
}

func (f *file) ReadAt(p []byte, position int64) (n int, err error) {
	f.disk.locking(func() { n = copy(p, f.node.data[min(position, int64(len(f.node.data))):]) })
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// WriteAt writes as much as fits, as a real disk does.
func (f *file) WriteAt(p []byte, position int64) (n int, err error) {
	err = f.disk.change(func() error {
		size := int64(len(f.node.data))
		end := position + int64(len(p))
		if f.disk.capacity > 0 && end > size {
			end = min(end, size+max(0, f.disk.capacity-f.disk.root.used()))
		}
		if end > position {
			f.node.data = resized(f.node.data, max(size, end))
			n = copy(f.node.data[position:end], p)
			f.disk.written += int64(n)
		}
		if n < len(p) {
			return &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC}
		}
		return nil
	})
	return n, err
}

func resized(data []byte, size int64) []byte {
	if size <= int64(len(data)) {
		return data[:size]
	}
	return append(data, make([]byte, size-int64(len(data)))...)
}

func (f *file) Size() (size int64, err error) {
	f.disk.locking(func() { size = int64(len(f.node.data)) })
	return size, nil
}

func (f *file) Truncate(size int64) error {
	return f.disk.change(func() error {
		f.node.data = resized(f.node.data, size)
		return nil
	})
}

func (f *file) Sync() error {
	return f.disk.change(func() error {
		if f.disk.syncErr == nil {
			f.node.syncedData = append(f.node.syncedData[:0], f.node.data...)
		}
		return f.disk.syncErr
	})
}

func (f *file) Close() error {
	f.disk.locking(func() { f.disk.openFiles-- })
	return nil
}
