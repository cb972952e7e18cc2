package wire

import (
	"encoding/binary"
	"io"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Buffer is memory on loan.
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

// startFrame returns a buffer with a response's header, and room for the size in front of it.
func startFrame(correlationID int32, resp kmsg.Response) *Buffer {
	b := Borrow(4)
	b.Bytes = kbin.AppendInt32(b.Bytes, correlationID)
	// ApiVersions keeps the old header, since the client does not know yet which the broker has.
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		b.Bytes = append(b.Bytes, 0)
	}
	return b
}

// WriteResponse writes one response frame.
func WriteResponse(w io.Writer, correlationID int32, resp kmsg.Response) error {
	b := startFrame(correlationID, resp)
	defer b.Return()
	b.Bytes = resp.AppendTo(b.Bytes)
	binary.BigEndian.PutUint32(b.Bytes, uint32(len(b.Bytes)-4))
	_, err := w.Write(b.Bytes)
	return err
}
