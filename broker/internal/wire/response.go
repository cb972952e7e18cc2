package wire

import (
	"encoding/binary"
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
	if size := cap(b.Bytes); size <= 1<<maxPooledBits {
		pools[bits.Len(uint(size))-1].Put(b)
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

// EncodeResponse returns one response frame, in a buffer to give back.
func EncodeResponse(correlationID int32, resp kmsg.Response) *Buffer {
	b := Borrow(sizeHint(resp))
	b.Bytes = AppendResponse(b.Bytes[:0], correlationID, resp)
	return b
}

// sizeHint covers Metadata, the one large reply that every client asks for. A buffer that grew to
// hold it would leave several times its size as garbage.
func sizeHint(resp kmsg.Response) (size int) {
	const perTopic, perPartition = 32, 34
	metadata, ok := resp.(*kmsg.MetadataResponse)
	if !ok {
		return 0
	}
	for i := range metadata.Topics {
		topic := &metadata.Topics[i]
		if size += perTopic + perPartition*len(topic.Partitions); topic.Topic != nil {
			size += len(*topic.Topic)
		}
	}
	return size + 384 // the header and the broker
}
