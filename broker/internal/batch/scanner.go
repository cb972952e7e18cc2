package batch

import (
	"errors"
	"fmt"
	"math"
)

var errMalformed = errors.New("a record is malformed")

// scanner finds the fields of uncompressed records. Every produced record passes through it, so it
// works on positions, with helpers that are small enough to be inlined.
type scanner struct {
	data           []byte
	claimed, found int32
	malformed      bool

	// These describe the record that next last found.
	start, end                  int
	timestampDelta, offsetDelta int64
	key, value                  field
}

// field is where some bytes lie.
type field struct{ at, size int }

const (
	// null is the size of a field that is null.
	null = -1
	// lost is the position after a failure. It lies beyond any data, so all that follows fails too.
	lost = math.MaxInt32
)

func (f field) in(data []byte) []byte {
	if f.size == null {
		return nil
	}
	return data[f.at : f.at+f.size : f.at+f.size]
}

// next moves to the next record. After it returns false, err says whether all was well.
func (s *scanner) next() bool {
	if s.found >= s.claimed || s.end == len(s.data) {
		return false
	}
	size, at := varint(s.data, s.end, 32)
	if size <= 0 || size > int64(len(s.data)-at) {
		s.malformed = true
		return false
	}
	s.start, s.end = s.end, at+int(size)
	record := s.data[:s.end]
	s.timestampDelta, at = varint(record, at+1, 64) // after the attributes, all unused
	s.offsetDelta, at = varint(record, at, 32)
	s.key, at = takeField(varint(record, at, 32))
	s.value, at = takeField(varint(record, at, 32))
	headers, at := varint(record, at, 32)
	for ; headers > 0 && at < len(record); headers-- {
		var name field
		if name, at = takeField(varint(record, at, 32)); name.size == null {
			at = lost
		}
		_, at = takeField(varint(record, at, 32))
	}
	s.found++
	s.malformed = headers != 0 || at != len(record)
	return !s.malformed
}

func (s *scanner) err() error {
	switch {
	case s.malformed:
		return errMalformed
	case s.found < s.claimed:
		return fmt.Errorf("it claims %d records and holds %d", s.claimed, s.found)
	case s.end < len(s.data):
		return fmt.Errorf("it holds more than the %d records that it claims", s.claimed)
	}
	return nil
}

// varint reads a zigzag number of at most width bits, and returns the position after it.
func varint(data []byte, at int, width uint) (int64, int) {
	var bits uint64
	for shift := uint(0); uint(at) < uint(len(data)) && (shift+7 < width || data[at]>>(width-shift) == 0); shift += 7 {
		c := data[at]
		bits |= uint64(c&0x7f) << (shift & 63)
		if at++; c < 0x80 {
			return unzigzag(bits), at
		}
	}
	return null, lost
}

func unzigzag(bits uint64) int64 { return int64(bits>>1) ^ -int64(bits&1) }

// takeField returns the field whose size ends at a position, and the position after it.
func takeField(size int64, at int) (field, int) {
	if size < null || size > int64(lost-at) {
		return field{at, null}, lost
	}
	return field{at, int(size)}, at + max(int(size), 0)
}
