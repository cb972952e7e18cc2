package history

import (
	"encoding/binary"
	"errors"
	"iter"
)

// Offsets is a group's place on one topic. A moving group's are written at every sample, so they are packed.
type Offsets struct {
	Topic   string `json:"topic"`
	TopicID []byte `json:"topic_id,omitempty"`
	// Packed has four varints for each row: its partition less that of the row before, its end
	// less that of the row before, and how far its commit and its start lie below its end.
	Packed []byte `json:"packed"`
}

// Row is a group's commit on one partition, with that log's bounds.
type Row struct {
	Partition int32
	// Committed is -1 if there is none, and Start if the log was never read.
	Committed, Start, End int64
}

// Pack returns n rows in the form of Offsets.Packed.
func Pack(n int, row func(i int) Row) []byte {
	packed, before := make([]byte, 0, 8*n), Row{}
	for i := range n {
		r := row(i)
		for _, difference := range [...]int64{int64(r.Partition - before.Partition), r.End - before.End, r.End - r.Committed, r.End - r.Start} {
			packed = binary.AppendVarint(packed, difference)
		}
		before = r
	}
	return packed
}

// Rows yields the rows of offsets that a Store gave.
func (o *Offsets) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) { _ = o.unpack(yield) } // the store has checked them
}

var errIncomplete = errors.New("a group's offsets are incomplete")

func (o *Offsets) unpack(yield func(Row) bool) error {
	var r Row
	for rest := o.Packed; len(rest) > 0; {
		var differences [4]int64
		for i := range differences {
			value, size := binary.Varint(rest)
			if size <= 0 {
				return errIncomplete
			}
			differences[i], rest = value, rest[size:]
		}
		end := r.End + differences[1]
		if r = (Row{r.Partition + int32(differences[0]), end - differences[2], end - differences[3], end}); !yield(r) {
			break
		}
	}
	return nil
}

// storedOffsets reads both versions. Version 1 has columns in the place of Packed.
type storedOffsets struct {
	Offsets
	Partitions []int32 `json:"partitions"`
	Committed  []int64 `json:"committed"`
	Start      []int64 `json:"start"`
	End        []int64 `json:"end"`
}

func (s storedOffsets) checked() (Offsets, error) {
	n := len(s.Partitions)
	if len(s.Committed) != n || len(s.Start) != n || len(s.End) != n {
		return Offsets{}, errIncomplete
	}
	if n > 0 {
		s.Packed = Pack(n, func(i int) Row { return Row{s.Partitions[i], s.Committed[i], s.Start[i], s.End[i]} })
	}
	return s.Offsets, s.unpack(func(Row) bool { return true })
}
