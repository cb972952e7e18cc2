package segment

import (
	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/disk"
)

// Restore writes again what the WAL says was written at position. It is for use before Recover.
func (s *Segment) Restore(position int64, data []byte) error {
	return s.files.use(s, func(f disk.File) error {
		_, err := f.WriteAt(data, position)
		return err
	})
}

// Recover takes in the batches that the file holds beyond the segment's known content, and calls
// found for each. A bad batch within the first acknowledged bytes is damage, and is reported. After
// those it is a torn write, whose size is returned. The file is not changed.
func (s *Segment) Recover(acknowledged, nowMillis int64, found func(batch.Batch)) (torn int64, err error) {
	err = s.files.use(s, func(f disk.File) error {
		size, err := f.Size()
		if err != nil {
			return err
		}
		known := s.Info()
		end, err := s.walk(cursor{known.Next, known.Size}, size, wholeBatches, func(b batch.Batch, _ int64) bool {
			s.noteAppended(b, nowMillis)
			found(b)
			return true
		})
		switch {
		case err != nil && (end.position < acknowledged || !disk.IsDamage(err)):
			return err
		case end.position < acknowledged:
			return disk.Damage(s.files.dir, s.path, size, "the file ends there, and %d bytes of it were acknowledged", acknowledged)
		}
		torn = size - end.position
		return nil
	})
	return torn, err
}

// Trim cuts off the torn write that Recover found.
func (s *Segment) Trim() error {
	return s.files.use(s, func(f disk.File) error {
		if err := f.Truncate(s.Info().Size); err != nil {
			return err
		}
		// Otherwise a whole batch behind the torn one could come back after a later crash.
		return f.Sync()
	})
}
