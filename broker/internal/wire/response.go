package wire

import (
	"encoding/binary"
	"io"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Buffer is a byte slice from a pool.
type Buffer struct{ Bytes []byte }

// maxPooledBits keeps rare large buffers from staying in memory.
const maxPooledBits = 21

var pools [maxPooledBits + 1]sync.Pool

// Borrow returns a buffer of the given length, with arbitrary content.
func Borrow(size int) *Buffer {
	class := bits.Len(uint(max(size, 512) - 1))
	if class > maxPooledBits {
		return &Buffer{make([]byte, size)}
	}
	b, ok := pools[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{make([]byte, 1<<class)}
	}
	b.Bytes = b.Bytes[:size]
	return b
}

// Return gives the buffer back. Nothing may point into it any more.
func (b *Buffer) Return() {
	if class := bits.Len(uint(cap(b.Bytes))) - 1; class <= maxPooledBits {
		pools[class].Put(b)
	}
}

// appendHeader adds room for a response's size, and then its header.
func appendHeader(dst []byte, correlationID int32, resp kmsg.Response) []byte {
	dst = kbin.AppendInt32(kbin.AppendInt32(dst, 0), correlationID)
	// ApiVersions keeps the old header, since the client does not know yet which the broker has.
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		dst = append(dst, 0)
	}
	return dst
}

// AppendResponse adds one response frame to dst.
func AppendResponse(dst []byte, correlationID int32, resp kmsg.Response) []byte {
	start := len(dst)
	dst = resp.AppendTo(appendHeader(dst, correlationID, resp))
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// WriteResponse writes one response frame.
func WriteResponse(w io.Writer, correlationID int32, resp kmsg.Response) error {
	b := Borrow(0)
	defer b.Return()
	b.Bytes = AppendResponse(b.Bytes, correlationID, resp)
	_, err := w.Write(b.Bytes)
	return err
}
