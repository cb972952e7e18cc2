package manifest

import "errors"

const (
	// slack is room for small changes that nobody announced, such as a topic's new retention.
	slack = 32 << 10
	// oversize is how many times the needed size a file may have before it is cut back.
	oversize = 4
)

// needed is the size at which a file holds the map with all that is expected, and a quarter more.
// That quarter is appended between two rewrites, which keeps the average cost of a commit constant.
func (m *Manifest) needed() int64 {
	size := m.live.Load() + m.expected.Load()
	return size + size/4 + slack
}

// Expect says that later commits may make the map larger by that many bytes. A negative number
// takes that back, as the caller must once the commit is made.
func (m *Manifest) Expect(bytes int64) { m.expected.Add(bytes) }

// Reserve sets disk space aside for all that is expected, and fails if the disk does not have it.
// The caller should then refuse whatever would make the map grow.
func (m *Manifest) Reserve() error {
	if m.capacity.Load() >= m.needed() {
		return nil
	}
	m.sizeMu.Lock()
	defer m.sizeMu.Unlock()
	defer m.noteSizes()
	needed := m.needed()
	for _, f := range m.files {
		if f.size < needed {
			if err := f.pad(needed + needed/4); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Manifest) noteSizes() { m.capacity.Store(min(m.files[0].size, m.files[1].size)) }

func (m *Manifest) sizeOf(f *file) int64 {
	m.sizeMu.Lock()
	defer m.sizeMu.Unlock()
	return f.size
}

// overwrite puts the first record into the idle file, which grows if it must.
func (m *Manifest) overwrite(f *file, record []byte) error {
	m.sizeMu.Lock()
	defer m.sizeMu.Unlock()
	defer m.noteSizes()
	if _, err := f.WriteAt(record, headerSize); err != nil {
		return errors.Join(err, f.Truncate(f.size)) // as in pad
	}
	f.size = max(f.size, headerSize+int64(len(record)))
	return nil
}

// emptyIdle gives the idle file's space back to the disk, and reports whether there was any.
// Reserve fails until the disk has room for it again.
func (m *Manifest) emptyIdle() bool {
	m.sizeMu.Lock()
	defer m.sizeMu.Unlock()
	defer m.noteSizes()
	return m.idle().cut(headerSize)
}

// shrink gives back the space of a map that has become much smaller.
func (m *Manifest) shrink() {
	m.sizeMu.Lock()
	defer m.sizeMu.Unlock()
	defer m.noteSizes()
	needed := m.needed()
	for _, f := range m.files {
		if f.size > oversize*needed && m.end <= 2*needed {
			f.cut(2 * needed)
		}
	}
}
