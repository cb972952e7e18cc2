package commits

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A file is a run of blocks. Each has the length of its content, a CRC-32C of that length
// and one of the content, so that a write cut short is told from damage.
const blockHead = 12

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errTorn     = errors.New("its last write was cut short")
	errChecksum = errors.New("a checksum does not match")
	errEncoding = errors.New("a sample cannot be decoded")
)

func appendBlock(file, content []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(content)))
	file = binary.BigEndian.AppendUint32(file, crc32.Checksum(file[len(file)-4:], castagnoli))
	file = binary.BigEndian.AppendUint32(file, crc32.Checksum(content, castagnoli))
	return append(file, content...)
}

func cutBlock(file []byte) (content, rest []byte, err error) {
	if len(file) < blockHead {
		return nil, nil, errTorn
	}
	if crc32.Checksum(file[:4], castagnoli) != binary.BigEndian.Uint32(file[4:]) {
		if len(bytes.TrimLeft(file, "\x00")) == 0 { // a power cut can leave the new length without the data
			return nil, nil, errTorn
		}
		return nil, nil, errChecksum
	}
	end := blockHead + int64(binary.BigEndian.Uint32(file))
	if end > int64(len(file)) {
		return nil, nil, errTorn
	}
	if crc32.Checksum(file[blockHead:end], castagnoli) != binary.BigEndian.Uint32(file[8:]) {
		return nil, nil, errChecksum
	}
	return file[blockHead:end], file[end:], nil
}

// sighting is when commits were read, in milliseconds: after began, and before at.
type sighting struct{ began, at int64 }

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// frame is one sample: a block with these fields as varints, and then its entries in zstd.
type frame struct {
	sighting
	// follows is the time of the sample just before, or zero if the monitor was down or
	// blind. Wherever a reader's last sighting is another, it has met a gap.
	follows int64
	// partial is set if groups that it does not name may have existed.
	partial bool
	// segment is the newest at the time, for a kept position.
	segment int64

	packed []byte
}

var (
	packer = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // the options are valid
			zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(false))
		return e
	})
	unpacker = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<30)) // the options are valid
		return d
	})
)

func (f frame) with(entries []byte) frame {
	f.packed = packer().EncodeAll(entries, nil)
	return f
}

func (f frame) appendTo(file []byte) []byte {
	var content []byte
	for _, field := range []int64{f.at, f.at - f.began, f.at - f.follows, f.segment} {
		content = binary.AppendVarint(content, field)
	}
	var flags byte
	if f.partial {
		flags = 1
	}
	return appendBlock(file, append(append(content, flags), f.packed...))
}

// parseFrames returns the frames up to the first fault, and the bytes that they take.
func parseFrames(data []byte) (frames []frame, sound int, err error) {
	for rest := data; len(rest) > 0; sound = len(data) - len(rest) {
		var content []byte
		if content, rest, err = cutBlock(rest); err != nil {
			break
		}
		r, f := reader{data: content}, frame{}
		f.at = r.int()
		f.began, f.follows, f.segment, f.partial = f.at-r.int(), f.at-r.int(), r.int(), r.count(1) == 1
		if f.packed = r.data; r.bad {
			return frames, sound, errEncoding
		}
		frames = append(frames, f)
	}
	return frames, sound, err
}

// reader takes fields off a buffer. After a fault it gives zeros.
type reader struct {
	data []byte
	bad  bool
}

func (r *reader) fail() { r.data, r.bad = nil, true }

func (r *reader) int() int64 {
	v, n := binary.Varint(r.data)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return v
}

func (r *reader) count(most int) int {
	v, n := binary.Uvarint(r.data)
	if n <= 0 || most < 0 || v > uint64(most) {
		r.fail()
		return 0
	}
	r.data = r.data[n:]
	return int(v)
}

func (r *reader) bytes() []byte {
	n := r.count(len(r.data))
	if n > len(r.data) {
		r.fail()
		return nil
	}
	b := r.data[:n]
	r.data = r.data[n:]
	return b
}

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendBytes[T string | []byte](b []byte, s T) []byte {
	return append(appendCount(b, len(s)), s...)
}
