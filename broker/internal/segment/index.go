package segment

import (
	"encoding/binary"
	"hash/crc32"
	"sort"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
)

const (
	// indexInterval is the least distance in bytes between two index entries.
	indexInterval = 16 << 10
	// unsavedIndexBytes is how much of the log a saved index may leave to be walked when it is loaded.
	unsavedIndexBytes = 4 << 20

	entrySize = 24
)

// entry marks the start of a batch.
type entry struct {
	offset, position int64
	// maxBefore is the largest timestamp of all earlier batches in the segment.
	maxBefore int64
}

// index is a cache: the log file alone can rebuild it. Entries are only ever appended.
type index struct {
	entries []entry
	// savedTo is how much of the log the index file covers.
	savedTo int64
	// broken is set if a damaged header hides the batches after it.
	broken bool
}

func (x *index) note(e entry) {
	if e.position-x.entries[len(x.entries)-1].position >= indexInterval {
		x.entries = append(x.entries, e)
	}
}

// lastWhere returns the last entry for which holds is true, or else the first.
func lastWhere(entries []entry, holds func(entry) bool) entry {
	return entries[max(0, sort.Search(len(entries), func(i int) bool { return !holds(entries[i]) })-1)]
}

// view returns the segment's present content and index, which later appends do not disturb.
func (s *Segment) view() (Info, []entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.useIndex(); err != nil {
		return Info{}, nil, err
	}
	return s.info, s.index.entries, nil
}

func (s *Segment) useIndex() (err error) {
	if s.usedLately = true; s.index == nil {
		s.index, err = s.loadIndex()
		s.files.noteLoaded(s)
	}
	return err
}

func (s *Segment) loadIndex() (*index, error) {
	x := &index{entries: []entry{{s.id.Base, 0, batch.NoTimestamp}}}
	if s.info.Size >= unsavedIndexBytes {
		// An index file that cannot be read is rebuilt, like one that is missing or damaged.
		data, _ := disk.ReadFile(s.files.dir, s.indexPath())
		if saved := decodeIndex(data, s.info); saved != nil {
			x.entries, x.savedTo = saved, saved[len(saved)-1].position
		}
	}
	last := x.entries[len(x.entries)-1]
	maxBefore := last.maxBefore
	_, err := s.walk(last.cursor(), s.info.Size, headersOnly, func(header batch.Batch, position int64) bool {
		x.note(entry{header.BaseOffset(), position, maxBefore})
		maxBefore = max(maxBefore, header.MaxTimestamp())
		return true
	})
	if disk.IsDamage(err) {
		x.broken = true // readers report it when they reach it
	} else if err != nil {
		return nil, err
	}
	return x, nil
}

// Appendable reports whether a batch appended now could be found again, which it could not behind
// a damaged header.
func (s *Segment) Appendable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.useIndex() == nil && !s.index.broken
}

// SaveIndex stores the index of the first durableSize bytes, if enough of it is new.
func (s *Segment) SaveIndex(durableSize int64) error {
	s.mu.Lock()
	x := s.index
	if x == nil || durableSize-x.savedTo < unsavedIndexBytes {
		s.mu.Unlock()
		return nil
	}
	entries := x.entries[:sort.Search(len(x.entries), func(i int) bool { return x.entries[i].position >= durableSize })]
	x.savedTo = durableSize
	s.mu.Unlock()
	return disk.WriteFile(s.files.dir, s.indexPath(), encodeIndex(entries))
}

// An index file is its entries, each three 64-bit numbers, then a checksum of them.
func encodeIndex(entries []entry) []byte {
	data := make([]byte, 0, len(entries)*entrySize+4)
	for _, e := range entries {
		for _, field := range [...]int64{e.offset, e.position, e.maxBefore} {
			data = binary.BigEndian.AppendUint64(data, uint64(field))
		}
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decodeIndex returns nil unless data is a whole index that fits the segment.
func decodeIndex(data []byte, info Info) []entry {
	size := len(data) - 4
	if size <= 0 || size%entrySize != 0 || crc32.ChecksumIEEE(data[:size]) != binary.BigEndian.Uint32(data[size:]) {
		return nil
	}
	field := func(at int) int64 { return int64(binary.BigEndian.Uint64(data[at:])) }
	entries := make([]entry, 0, size/entrySize)
	previous := entry{offset: info.Base - 1, position: -1}
	for at := 0; at < size; at += entrySize {
		e := entry{field(at), field(at + 8), field(at + 16)}
		if e.offset <= previous.offset || e.position <= previous.position || e.position >= info.Size || at == 0 && e.position != 0 {
			return nil
		}
		entries, previous = append(entries, e), e
	}
	return entries
}
