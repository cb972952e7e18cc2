package segment

import (
	"errors"
	"io"
	"slices"
	"sync"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
)

// cursor is a place between two batches.
type cursor struct{ offset, position int64 }

func (e entry) cursor() cursor { return cursor{e.offset, e.position} }

// depth is how much of each batch a walk reads and checks.
type depth bool

const (
	headersOnly  depth = false
	wholeBatches depth = true
)

// walk visits the batches from at up to the position end. It returns where it stopped: at the end,
// before the batch for which visit returned false, or before the damage that its error describes.
// A batch is valid only during its visit.
func (s *Segment) walk(at cursor, end int64, depth depth, visit func(b batch.Batch, position int64) bool) (cursor, error) {
	if at.position >= end {
		return at, nil
	}
	err := s.files.use(s, func(f disk.File) error {
		w := openWindow(f, end, depth)
		defer w.close()
		for at.position < end {
			b, err := s.batchAt(w, at, depth)
			if err != nil || !visit(b, at.position) {
				return err
			}
			at = cursor{b.NextOffset(), at.position + b.Size()}
		}
		return nil
	})
	return at, err
}

func (s *Segment) batchAt(w *window, at cursor, depth depth) (batch.Batch, error) {
	damage := func(format string, args ...any) (batch.Batch, error) {
		return nil, disk.Damage(s.files.dir, s.path, at.position, format, args...)
	}
	b, err := w.read(at.position, batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	if err := b.CheckHeader(); err != nil {
		return damage("%v", err)
	}
	size, leavesGaps := b.Size(), s.id.Generation > 0
	switch {
	case b.BaseOffset() < at.offset, b.BaseOffset() > at.offset && !leavesGaps:
		return damage("a batch claims offset %d where %d is next", b.BaseOffset(), at.offset)
	case size > w.end-at.position:
		return damage("the batch at offset %d runs past the end", b.BaseOffset())
	case depth == headersOnly:
		return b, nil
	}
	if b, err = w.read(at.position, size); err != nil {
		return nil, err
	}
	if int64(len(b)) < size {
		return damage("the batch at offset %d is cut short", at.offset)
	}
	if !b.Intact() {
		return damage("the batch of offsets %d to %d does not match its checksum", b.BaseOffset(), b.NextOffset()-1)
	}
	return b, nil
}

// window reads a file forwards in large pieces.
type window struct {
	file       disk.File
	data       []byte
	start, end int64 // the position of data, and that past which nothing is read
	readAhead  int64
}

var windows = sync.Pool{New: func() any { return new(window) }}

func openWindow(f disk.File, end int64, depth depth) *window {
	w := windows.Get().(*window)
	// All headers between two index entries lie within one interval of the first.
	*w = window{file: f, data: w.data[:0], end: end, readAhead: indexInterval + batch.HeaderSize}
	if depth == wholeBatches {
		w.readAhead = 256 << 10
	}
	return w
}

func (w *window) close() {
	if w.file = nil; cap(w.data) <= 4<<20 {
		windows.Put(w)
	}
}

// read returns size bytes, or fewer if the file ends first.
func (w *window) read(position, size int64) (batch.Batch, error) {
	if position < w.start || position+size > w.start+int64(len(w.data)) {
		// With the next header in hand, a run of large batches is read only once.
		want := int(min(max(size+batch.HeaderSize, w.readAhead), w.end-position))
		w.data = slices.Grow(w.data[:0], want)[:want]
		n, err := w.file.ReadAt(w.data, position)
		if w.data, w.start = w.data[:n], position; err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	data := w.data[position-w.start:]
	return data[:min(size, int64(len(data)))], nil
}
