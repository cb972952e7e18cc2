package segment

import (
	"cmp"
	"io"
	"slices"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
)

// Range is a run of whole batches, left in its file until it is sent. The zero Range is empty.
type Range struct {
	segment  *Segment
	position int64
	Size     int64
	// Next is the offset after the last batch.
	Next int64
}

// Query says which batches to read.
type Query struct {
	// Offset is in the first batch wanted, or in a gap before it. Limit is the first offset not wanted.
	Offset, Limit int64
	MaxBytes      int64
	// AtLeastOne lets the first batch exceed MaxBytes, so that a consumer always makes progress.
	AtLeastOne bool
}

// Read returns the batches that q asks for, up to any damage. It fails if the first is damaged.
// The caller must hold a pin on the segment for as long as it uses the Range.
func (s *Segment) Read(q Query) (Range, error) {
	info, entries, err := s.view()
	if err != nil {
		return Range{}, err
	}
	var firstSize int64
	start, err := s.walk(lastWhere(entries, func(e entry) bool { return e.offset <= q.Offset }).cursor(), info.Size, headersOnly,
		func(header batch.Batch, _ int64) bool {
			firstSize = header.Size()
			return header.NextOffset() <= q.Offset
		})
	if err != nil {
		return Range{}, err
	}
	if q.AtLeastOne {
		q.MaxBytes = max(q.MaxBytes, firstSize)
	}
	end, walkErr := s.findEnd(info, entries, start, q)
	end, checkErr := s.check(start, end)
	if end.position == start.position {
		return Range{}, cmp.Or(checkErr, walkErr)
	}
	return Range{segment: s, position: start.position, Size: end.position - start.position, Next: end.offset}, nil
}

func (s *Segment) findEnd(info Info, entries []entry, start cursor, q Query) (cursor, error) {
	maxPosition := start.position + q.MaxBytes
	if info.Next <= q.Limit && info.Size <= maxPosition {
		return cursor{info.Next, info.Size}, nil
	}
	from := lastWhere(entries, func(e entry) bool { return e.offset <= q.Limit && e.position <= maxPosition }).cursor()
	if from.position < start.position {
		from = start
	}
	return s.walk(from, info.Size, headersOnly, func(header batch.Batch, position int64) bool {
		return header.BaseOffset() < q.Limit && position+header.Size() <= maxPosition
	})
}

// check verifies the checksums of what earlier runs wrote, once, and returns where the good batches end.
// Clients cannot be left to do this: librdkafka, by default, does not.
func (s *Segment) check(start, end cursor) (cursor, error) {
	s.mu.Lock()
	needed := s.unchecked.overlap(start.position, end.position)
	s.mu.Unlock()
	if !needed {
		return end, nil
	}
	end, err := s.walk(start, end.position, wholeBatches, func(batch.Batch, int64) bool { return true })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unchecked = s.unchecked.without(start.position, end.position)
	return end, err
}

// Send writes the range to w.
func (r Range) Send(w io.Writer) error {
	files := r.segment.files
	defer files.sending.Add(-1)
	if files.sending.Add(1) <= int64(files.limit/2) {
		return files.use(r.segment, func(f disk.File) error { return disk.Send(w, f, r.position, r.Size) })
	}
	// Slow clients must not hold every file open, so the rest get copies, with no file held while they read.
	const pieceSize = 32 << 10
	var piece []byte
	for sent := int64(0); sent < r.Size; sent += pieceSize {
		var err error
		part := Range{segment: r.segment, position: r.position + sent, Size: min(pieceSize, r.Size-sent)}
		if piece, err = part.AppendTo(piece[:0]); err != nil {
			return err
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// AppendTo appends the range to dst.
func (r Range) AppendTo(dst []byte) ([]byte, error) {
	if r.Size == 0 {
		return dst, nil
	}
	start := len(dst)
	dst = slices.Grow(dst, int(r.Size))[:start+int(r.Size)]
	return dst, r.segment.files.use(r.segment, func(f disk.File) error {
		_, err := f.ReadAt(dst[start:], r.position)
		return err
	})
}

// Release gives up the pin on the range's segment.
func (r Range) Release() {
	if r.segment != nil {
		r.segment.Release()
	}
}

// Each visits the batches that reach past offset, checked, until visit returns false or an error.
// A batch is valid only during its visit.
func (s *Segment) Each(offset int64, visit func(batch.Batch) (more bool, err error)) error {
	return s.each(offset, batch.NoTimestamp, visit)
}

// each may skip the batches whose timestamps are all before notBefore.
func (s *Segment) each(offset, notBefore int64, visit func(batch.Batch) (more bool, err error)) error {
	info, entries, err := s.view()
	if err != nil {
		return err
	}
	from := lastWhere(entries, func(e entry) bool { return e.offset <= offset || e.maxBefore < notBefore }).cursor()
	// Damage in the records of a batch that is not wanted must not stop those that are.
	if from, err = s.walk(from, info.Size, headersOnly, func(b batch.Batch, _ int64) bool { return b.NextOffset() <= offset }); err != nil {
		return err
	}
	var visitErr error
	_, err = s.walk(from, info.Size, wholeBatches, func(b batch.Batch, _ int64) (more bool) {
		more, visitErr = visit(b)
		return more && visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

// MaxTimestampFrom returns the largest timestamp among the records at or after offset.
func (s *Segment) MaxTimestampFrom(offset int64) (int64, error) {
	info := s.Info()
	if offset <= info.Base {
		return info.MaxTimestamp, nil
	}
	newest := int64(batch.NoTimestamp)
	err := s.Each(offset, func(b batch.Batch) (bool, error) {
		if b.BaseOffset() >= offset {
			newest = max(newest, b.MaxTimestamp())
			return newest < info.MaxTimestamp, nil
		}
		return true, b.Each(func(r *batch.Record) error {
			if r.Offset >= offset {
				newest = max(newest, r.Timestamp)
			}
			return nil
		})
	})
	return newest, err
}

// Found is a record's offset and timestamp.
type Found struct{ Offset, Timestamp int64 }

// SearchTime returns the first record at or after offset whose timestamp is at least the given one,
// or nil.
func (s *Segment) SearchTime(offset, timestamp int64) (found *Found, err error) {
	err = s.each(offset, timestamp, func(b batch.Batch) (bool, error) {
		if b.MaxTimestamp() < timestamp {
			return true, nil
		}
		err := b.Each(func(r *batch.Record) error {
			if found == nil && r.Offset >= offset && r.Timestamp >= timestamp {
				found = &Found{r.Offset, r.Timestamp}
			}
			return nil
		})
		return found == nil, err
	})
	return found, err
}
