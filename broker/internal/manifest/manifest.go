// Package manifest is a durable map from keys to small values, in which the store keeps its topics
// and the state of their logs.
//
// A commit costs what it changes. It needs no free disk space and no new file handle, so that a
// broker which has run out of either can still delete.
//
// The map lives in two files that stay open and are padded with zeros. A commit is appended to the
// active one. When that is used up, the whole map is written over the other, which becomes active.
package manifest

import (
	"errors"
	"iter"
	"maps"
	"sync"
	"sync/atomic"

	"example.com/tidemark/broker/internal/disk"
)

// FileNames are the manifest's files. Generation g is in FileNames[g%2].
var FileNames = [2]string{"manifest.0", "manifest.1"}

// Changes maps keys to their new values. A nil value deletes its key. A key holds no blank, and
// neither holds a newline.
type Changes map[string][]byte

// Manifest is safe for concurrent use.
type Manifest struct {
	mu         sync.Mutex // held across a commit
	entries    Changes
	generation int64
	end        int64 // of the last record in the active file

	// live is the encoded size of entries, and expected what callers have said they may add to it.
	live, expected atomic.Int64

	sizeMu   sync.Mutex // guards the files' sizes; never held during a sync
	files    [2]*file
	capacity atomic.Int64 // the size of the smaller file
}

// Create writes a new manifest that holds entries, in place of any other. It is durable on return,
// but a crash before that can leave one that Open reports as damaged.
func Create(dir disk.FS, entries Changes) error {
	const first, padding = 2, 4 << 10
	record := encodeRecord(entries, first, headerSize)
	for generation := int64(first - 1); generation <= first; generation++ {
		data, end := make([]byte, headerSize+len(record)+padding), headerSize
		if generation == first {
			end += copy(data[headerSize:], record)
		}
		copy(data, header{generation, int64(end)}.encode())
		if err := disk.WriteSynced(dir, FileNames[generation%2], data); err != nil {
			return err
		}
	}
	return dir.SyncDir(".")
}

// Open reads the manifest in dir.
func Open(dir disk.FS) (*Manifest, error) {
	m := &Manifest{entries: Changes{}}
	if err := m.load(dir); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Manifest) load(dir disk.FS) error {
	var newest header
	for i, name := range FileNames {
		f, h, err := openFile(dir, name)
		if err != nil {
			return err
		}
		m.files[i] = f
		if h.generation%2 != int64(i) {
			return disk.Damage(dir, name, 0, "it holds generation %d, which belongs in the other file", h.generation)
		}
		if h.generation > newest.generation {
			newest = h
		}
	}
	m.generation = newest.generation
	m.noteSizes()
	var err error
	if m.end, err = m.active().replay(newest, m.apply); err != nil {
		return err
	}
	if m.end < newest.synced {
		return disk.Damage(dir, FileNames[m.generation%2], m.end, "a record that had been synced is cut short or does not match its checksum")
	}
	return m.active().Sync() // a killed broker may have left its last commit unsynced, and we are about to act on it
}

func (m *Manifest) active() *file { return m.files[m.generation%2] }
func (m *Manifest) idle() *file   { return m.files[(m.generation+1)%2] }

func (m *Manifest) apply(key string, value []byte) {
	if old, ok := m.entries[key]; ok {
		m.live.Add(-EntrySize(key, old))
		delete(m.entries, key)
	}
	if value != nil {
		m.live.Add(EntrySize(key, value))
		m.entries[key] = value
	}
}

// All yields every entry, in no order. It is for use before the first Commit.
func (m *Manifest) All() iter.Seq2[string, []byte] { return maps.All(m.entries) }

// Commit makes all of the changes durable, or none. It keeps their values. After a disk.SyncError
// either may be what lasts, and the manifest must not be used again.
func (m *Manifest) Commit(changes Changes) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	record := encodeRecord(changes, m.generation, m.end)
	var err error
	if end := m.end + int64(len(record)); end <= m.sizeOf(m.active()) && end <= oversize*m.needed() {
		err = m.append(record)
	} else {
		err = m.rewrite(changes)
	}
	if err != nil {
		return err
	}
	for key, value := range changes {
		m.apply(key, value)
	}
	m.shrink()
	return nil
}

func (m *Manifest) append(record []byte) error {
	f := m.active()
	_, err := f.WriteAt(record, m.end)
	if disk.IsFull(err) && m.emptyIdle() { // a copy-on-write file system needs space even to overwrite
		_, err = f.WriteAt(record, m.end)
	}
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	m.end += int64(len(record))
	// This lets Open tell damage to the record from a torn write. It needs no sync of its own.
	_, _ = f.WriteAt(header{m.generation, m.end}.encode(), 0)
	return nil
}

// rewrite starts the next generation with the whole map. Its header is written last, so that a
// crash before that leaves the present generation in force.
func (m *Manifest) rewrite(changes Changes) error {
	all := maps.Clone(m.entries)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value []byte) bool { return value == nil })
	f, record := m.idle(), encodeRecord(all, m.generation+1, headerSize)
	next := header{m.generation + 1, headerSize + int64(len(record))}
	fits := next.synced <= m.sizeOf(f)
	err := m.overwrite(f, record)
	if disk.IsFull(err) && fits && m.emptyIdle() { // as in append
		err = m.overwrite(f, record)
	}
	if err == nil {
		err = f.Sync()
	}
	if err == nil {
		_, err = f.WriteAt(next.encode(), 0)
	}
	if err == nil {
		err = f.Sync()
	}
	if err == nil {
		m.generation, m.end = next.generation, next.synced
	}
	return err
}

// Close closes the files.
func (m *Manifest) Close() (err error) {
	for _, f := range m.files {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}
