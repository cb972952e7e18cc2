package wal

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"example.com/tidemark/broker/internal/disk"
)

// Replay calls apply for each write from the given generation on, in order, and returns the last
// generation. Generations count from 1. A write's data is valid only during the call.
//
// A bad frame is a torn write, and ends its file, unless a later frame shows that it had been
// synced. Then it is damage.
func Replay(dir disk.FS, from int64, apply func(Write) error) (last int64, err error) {
	generations, err := Generations(dir)
	if err != nil {
		return 0, err
	}
	last = slices.Max(append(generations, from))
	for generation := max(from, 1); generation <= last; generation++ {
		if err := replayFile(dir, generation, apply); err != nil {
			return 0, err
		}
	}
	return last, nil
}

func replayFile(dir disk.FS, generation int64, apply func(Write) error) error {
	name := fileName(generation)
	f, err := dir.Open(name)
	if disk.IsMissing(err) {
		return disk.Damage(dir, name, 0, "the file is missing")
	}
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	r := frameReader{in: bufio.NewReaderSize(io.NewSectionReader(f, 0, size), 256<<10), generation: generation, size: size}
	for position := int64(0); position < size; position += frameHeaderSize + int64(len(r.payload)) {
		whole, err := r.read(position)
		if err != nil {
			return err
		}
		if !whole {
			synced, err := wasSynced(f, generation, position, size)
			if synced {
				return disk.Damage(dir, name, position, "a frame that had been synced does not match its checksum")
			}
			return err
		}
		for rest := r.payload; len(rest) > 0; {
			var w Write
			if w, rest, whole = parseWrite(rest); !whole {
				return disk.Damage(dir, name, position, "a frame holds a malformed write")
			}
			if err := apply(w); err != nil {
				return err
			}
		}
	}
	return nil
}

type frameReader struct {
	in               *bufio.Reader
	generation, size int64
	payload          []byte
}

// read takes the next frame, which is at position, into payload and reports whether it is whole.
func (r *frameReader) read(position int64) (whole bool, err error) {
	var raw [frameHeaderSize]byte
	if position+frameHeaderSize > r.size {
		return false, nil
	}
	if _, err := io.ReadFull(r.in, raw[:]); err != nil {
		return false, err
	}
	header, ok := parseFrameHeader(raw[:], r.generation, position)
	if !ok || position+frameHeaderSize+int64(header.size) > r.size {
		return false, nil
	}
	r.payload = slices.Grow(r.payload[:0], int(header.size))[:header.size]
	if _, err := io.ReadFull(r.in, r.payload); err != nil {
		return false, err
	}
	return crc32.Checksum(r.payload, castagnoli) == header.checksum, nil
}

// wasSynced looks for a later frame which says that the byte at bad had been synced.
func wasSynced(f disk.File, generation, bad, size int64) (bool, error) {
	const step = 256 << 10
	buffer := make([]byte, step+frameHeaderSize)
	for start := bad; start < size; start += step {
		n, err := f.ReadAt(buffer, start)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		for at := 0; ; at++ {
			next := bytes.Index(buffer[at:n], []byte(frameMagic))
			if next < 0 {
				break
			}
			at += next
			if header, ok := parseFrameHeader(buffer[at:n], generation, start+int64(at)); ok && header.synced > bad {
				return true, nil
			}
		}
	}
	return false, nil
}
