package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// A frame is a header and the writes of one group. The header holds, in this order: the magic, a
// checksum of the rest of the header, the frame's own position, how much of the file had been
// synced before it was written, and the payload's size and checksum.
const (
	frameMagic      = "TMJ1"
	frameHeaderSize = 32

	// A write is its topic id, partition, segment base, position and size, then a byte that says
	// whether its data follows.
	writeHeaderSize = 16 + 4 + 8 + 8 + 4 + 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Write is one append to a segment.
type Write struct {
	Topic     [16]byte
	Partition int32
	// Base names the segment, and Position is the place in its file.
	Base, Position int64
	Size           int32
	// Data is nil if the segment itself was synced in place of a copy.
	Data []byte
}

func appendWrite(dst []byte, w Write) []byte {
	dst = append(dst, w.Topic[:]...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(w.Partition))
	dst = binary.BigEndian.AppendUint64(dst, uint64(w.Base))
	dst = binary.BigEndian.AppendUint64(dst, uint64(w.Position))
	dst = binary.BigEndian.AppendUint32(dst, uint32(w.Size))
	if w.Data == nil {
		return append(dst, 0)
	}
	return append(append(dst, 1), w.Data...)
}

func parseWrite(payload []byte) (w Write, rest []byte, ok bool) {
	if len(payload) < writeHeaderSize {
		return Write{}, nil, false
	}
	w = Write{
		Topic:     [16]byte(payload),
		Partition: int32(binary.BigEndian.Uint32(payload[16:])),
		Base:      int64(binary.BigEndian.Uint64(payload[20:])),
		Position:  int64(binary.BigEndian.Uint64(payload[28:])),
		Size:      int32(binary.BigEndian.Uint32(payload[36:])),
	}
	hasData, rest := payload[writeHeaderSize-1] == 1, payload[writeHeaderSize:]
	if w.Partition < 0 || w.Base < 0 || w.Position < 0 || w.Size <= 0 || hasData && int(w.Size) > len(rest) {
		return Write{}, nil, false
	}
	if hasData {
		w.Data, rest = rest[:w.Size], rest[w.Size:]
	}
	return w, rest, true
}

type frameHeader struct {
	position, synced int64
	size, checksum   uint32
}

// sealFrame fills in the header, for which frame has room at its start.
func sealFrame(frame []byte, generation, position, synced int64) {
	payload := frame[frameHeaderSize:]
	copy(frame, frameMagic)
	binary.BigEndian.PutUint64(frame[8:], uint64(position))
	binary.BigEndian.PutUint64(frame[16:], uint64(synced))
	binary.BigEndian.PutUint32(frame[24:], uint32(len(payload)))
	binary.BigEndian.PutUint32(frame[28:], crc32.Checksum(payload, castagnoli))
	binary.BigEndian.PutUint32(frame[4:], headerChecksum(frame, generation))
}

// parseFrameHeader accepts a header only in the file and at the position for which it was written,
// so that records which happen to hold a copy of a WAL are not taken for one.
func parseFrameHeader(data []byte, generation, position int64) (frameHeader, bool) {
	if len(data) < frameHeaderSize || string(data[:4]) != frameMagic || binary.BigEndian.Uint32(data[4:]) != headerChecksum(data, generation) {
		return frameHeader{}, false
	}
	header := frameHeader{
		position: int64(binary.BigEndian.Uint64(data[8:])),
		synced:   int64(binary.BigEndian.Uint64(data[16:])),
		size:     binary.BigEndian.Uint32(data[24:]),
		checksum: binary.BigEndian.Uint32(data[28:]),
	}
	return header, header.position == position
}

func headerChecksum(frame []byte, generation int64) uint32 {
	return crc32.Update(uint32(generation), castagnoli, frame[8:frameHeaderSize])
}
