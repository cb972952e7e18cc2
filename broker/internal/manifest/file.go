package manifest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"slices"

	"example.com/tidemark/broker/internal/disk"
)

// A file is a header, then records, then zeros or what an earlier generation left.
//
// The header is the magic, a checksum of the rest, the generation, and how much of the file is known
// to have been synced. It lies in one sector, so a power cut cannot tear it.
//
// A record is one commit: its size and checksum, then a line "KEY VALUE" for each change, or "KEY"
// for a deletion. The checksum covers the generation and the position, so leftovers never match.
const (
	magic            = "TMM2"
	headerSize       = 24
	recordHeaderSize = 12
)

type header struct{ generation, synced int64 }

func (h header) encode() []byte {
	fields := binary.BigEndian.AppendUint64(nil, uint64(h.generation))
	fields = binary.BigEndian.AppendUint64(fields, uint64(h.synced))
	return append(binary.BigEndian.AppendUint32([]byte(magic), crc32.ChecksumIEEE(fields)), fields...)
}

// EntrySize returns the bytes that an entry takes in a file.
func EntrySize(key string, value []byte) int64 { return int64(len(key) + len(value) + len(" \n")) }

func encodeRecord(changes Changes, generation, position int64) []byte {
	size := int64(recordHeaderSize)
	for key, value := range changes {
		size += EntrySize(key, value)
	}
	record := make([]byte, recordHeaderSize, size)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if record = append(record, key...); changes[key] != nil {
			record = append(append(record, ' '), changes[key]...)
		}
		record = append(record, '\n')
	}
	lines := record[recordHeaderSize:]
	binary.BigEndian.PutUint64(record, uint64(len(lines)))
	binary.BigEndian.PutUint32(record[8:], recordChecksum(lines, generation, position))
	return record
}

func recordChecksum(lines []byte, generation, position int64) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(header{generation, position}.encode()[8:]), crc32.IEEETable, lines)
}

type file struct {
	disk.File
	size int64
}

func openFile(dir disk.FS, name string) (*file, header, error) {
	opened, err := dir.Open(name)
	if disk.IsMissing(err) {
		err = disk.Damage(dir, name, 0, "the file is missing")
	}
	if err != nil {
		return nil, header{}, err
	}
	f, raw := &file{File: opened}, make([]byte, headerSize)
	if f.size, err = f.Size(); err == nil && f.size >= headerSize {
		_, err = f.ReadAt(raw, 0)
	}
	h := header{int64(binary.BigEndian.Uint64(raw[8:])), int64(binary.BigEndian.Uint64(raw[16:]))}
	if err == nil && !bytes.Equal(raw, h.encode()) {
		err = disk.Damage(dir, name, 0, "the header is cut short or does not match its checksum")
	}
	if err != nil {
		return nil, header{}, errors.Join(err, f.Close())
	}
	return f, h, nil
}

// replay calls apply for the changes of each whole record, and returns where those records end.
func (f *file) replay(h header, apply func(key string, value []byte)) (end int64, err error) {
	in := bufio.NewReader(io.NewSectionReader(f, headerSize, f.size-headerSize))
	for end = headerSize; end+recordHeaderSize <= f.size; {
		var raw [recordHeaderSize]byte
		if _, err := io.ReadFull(in, raw[:]); err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint64(raw[:])
		if size > uint64(f.size-end-recordHeaderSize) {
			break
		}
		lines := make([]byte, size)
		if _, err := io.ReadFull(in, lines); err != nil {
			return 0, err
		}
		if recordChecksum(lines, h.generation, end) != binary.BigEndian.Uint32(raw[8:]) {
			break
		}
		for line := range bytes.Lines(lines) {
			key, value, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
			apply(string(key), bytes.Clone(value)) // a copy, so that one entry does not keep the whole record in memory
		}
		end += recordHeaderSize + int64(size)
	}
	return end, nil
}

// pad writes zeros up to size. If they do not all fit, it leaves the space to others.
func (f *file) pad(size int64) error {
	zeros := make([]byte, min(size-f.size, 1<<20))
	for at := f.size; at < size; at += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), size-at)], at); err != nil {
			return errors.Join(err, f.Truncate(f.size))
		}
	}
	f.size = size
	return nil
}

// cut shortens the file, and reports whether it did.
func (f *file) cut(size int64) bool {
	if f.size <= size || f.Truncate(size) != nil {
		return false
	}
	f.size = size
	return true
}
