package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a kind of compression, numbered as on the wire.
type Codec int8

// The codecs.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// MaxInflatedBytes is the most that a topic may allow the records of one batch to decompress to.
const MaxInflatedBytes = 128 << 20

var errTooLarge = errors.New("its records decompress to more than the limit")

// inflater holds what decompression reuses.
type inflater struct {
	out   []byte
	limit int
	gzip  gzip.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

var (
	inflaters = sync.Pool{New: func() any { return new(inflater) }}
	// inflating bounds the batches being decompressed at once, and so the memory that they take.
	inflating = make(chan struct{}, 4)
)

// inflate calls use with the decompressed data, which is valid until use returns.
func inflate(codec Codec, data []byte, limit int, use func([]byte) error) error {
	if codec == Uncompressed {
		return use(data)
	}
	inflating <- struct{}{}
	defer func() { <-inflating }()
	in := inflaters.Get().(*inflater)
	in.limit = limit
	err := in.run(codec, data)
	if err == nil {
		err = use(in.out)
	}
	if cap(in.out) <= 16<<20 {
		inflaters.Put(in)
	}
	return err
}

func (in *inflater) run(codec Codec, data []byte) (err error) {
	in.out = in.out[:0]
	switch codec {
	case Gzip:
		if err := in.gzip.Reset(bytes.NewReader(data)); err != nil {
			return err
		}
		return in.drain(&in.gzip)
	case Snappy:
		return in.snappy(data)
	case LZ4:
		if in.lz4 == nil {
			in.lz4 = lz4.NewReader(nil)
		}
		in.lz4.Reset(bytes.NewReader(data))
		return in.drain(in.lz4)
	case Zstd:
		if in.zstd == nil {
			in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxInflatedBytes))
			if err != nil {
				return err
			}
		}
		if in.out, err = in.zstd.DecodeAll(data, in.out); errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(in.out) > in.limit {
			return errTooLarge
		}
		return err
	}
	return fmt.Errorf("compression codec %d is unknown", codec)
}

func (in *inflater) drain(r io.Reader) error {
	for len(in.out) <= in.limit {
		if len(in.out) == cap(in.out) {
			in.out = slices.Grow(in.out, min(max(len(in.out), 32<<10), in.limit+1-len(in.out)))
		}
		n, err := r.Read(in.out[len(in.out):min(cap(in.out), in.limit+1)])
		in.out = in.out[:len(in.out)+n]
		if errors.Is(err, io.EOF) && len(in.out) <= in.limit {
			return nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return errTooLarge
}

// Java clients frame their snappy blocks behind this header: a magic, then two version numbers.
var xerialHeader = []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")

func (in *inflater) snappy(data []byte) error {
	if len(data) < len(xerialHeader) || !bytes.HasPrefix(data, xerialHeader[:8]) {
		return in.snappyBlock(data)
	}
	for data = data[len(xerialHeader):]; len(data) > 0; {
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		if err := in.snappyBlock(data[4:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (in *inflater) snappyBlock(block []byte) error {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return err
	}
	start := len(in.out)
	if size > in.limit-start {
		return errTooLarge
	}
	in.out = slices.Grow(in.out, size)[:start+size]
	// The lenient decoder would let in extensions that Kafka's clients cannot read.
	_, err = snappy.DecodeStrict(in.out[start:], block)
	return err
}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
})

// deflate appends the compressed data to dst.
func deflate(dst []byte, codec Codec, data []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	var w io.WriteCloser
	switch codec {
	case Gzip:
		w = gzip.NewWriter(out)
	case LZ4:
		framed := lz4.NewWriter(out)
		if err := framed.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
			return nil, err
		}
		w = framed
	case Snappy:
		return append(dst, snappy.Encode(nil, data)...), nil
	case Zstd:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(data, dst), nil
	default:
		return append(dst, data...), nil
	}
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
