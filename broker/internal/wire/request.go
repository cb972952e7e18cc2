// Package wire reads request frames and writes response frames.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// PrefixSize is the size of a Prefix on the wire.
const PrefixSize = 12

// Prefix is the start of a request, which is enough to decide whether to read the rest.
type Prefix struct {
	// Remaining is the number of bytes that follow the prefix.
	Remaining     int64
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
}

// ParsePrefix reads a prefix, and refuses a request of more than maxSize bytes.
func ParsePrefix(raw [PrefixSize]byte, maxSize int64) (Prefix, error) {
	size := int64(int32(binary.BigEndian.Uint32(raw[:])))
	if size < PrefixSize-4 || size > maxSize {
		return Prefix{}, fmt.Errorf("%s claims %d bytes, and the limit is %d", guessSender(raw), size, maxSize)
	}
	return Prefix{
		Remaining:     size - (PrefixSize - 4),
		Key:           kmsg.Key(binary.BigEndian.Uint16(raw[4:])),
		Version:       int16(binary.BigEndian.Uint16(raw[6:])),
		CorrelationID: int32(binary.BigEndian.Uint32(raw[8:])),
	}, nil
}

func guessSender(raw [PrefixSize]byte) string {
	switch start := string(raw[:4]); {
	case raw[0] == 0x16 && raw[1] == 0x03:
		return "a TLS handshake on a listener without TLS, read as a request,"
	case start == "GET " || start == "POST" || start == "HEAD":
		return "an HTTP request, read as a Kafka request,"
	}
	return "a request"
}

// maxTags is far above the tagged fields of any request header.
const maxTags = 64

// Decode reads what follows the prefix. The request's byte fields point into rest.
func Decode(prefix Prefix, rest []byte) (req kmsg.Request, clientID string, err error) {
	req = prefix.Key.Request()
	if req == nil || prefix.Version < 0 || prefix.Version > req.MaxVersion() {
		return nil, "", fmt.Errorf("version %d of API %d is unknown", prefix.Version, prefix.Key)
	}
	req.SetVersion(prefix.Version)
	r := kbin.Reader{Src: rest}
	if id := r.NullableString(); id != nil {
		clientID = *id
	}
	if req.IsFlexible() && !skipTags(&r) || !r.Ok() {
		return nil, "", errors.New("the request header is malformed")
	}
	if prefix.Key == kmsg.Produce && !plausibleProduce(r, req) {
		return nil, "", fmt.Errorf("the Produce request is malformed, or has over %d topics and partitions", maxProduceEntries)
	}
	if err := req.ReadFrom(r.Src); err != nil {
		return nil, "", fmt.Errorf("the %s request is malformed: %w", prefix.Key.Name(), err)
	}
	return req, clientID, nil
}

func skipTags(r *kbin.Reader) bool {
	count := r.Uvarint()
	for range min(count, maxTags) {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
	return count <= maxTags
}

const maxProduceEntries = 200_000

// plausibleProduce counts a Produce request's entries before kmsg allocates for them. It alone may
// be so large that many times its size is too much memory.
func plausibleProduce(r kbin.Reader, req kmsg.Request) bool {
	arrayLen, skipString, skipBytes := r.ArrayLen, func() { r.Span(max(0, int(r.Int16()))) }, func() { r.NullableBytes() }
	entries := int64(0)
	endEntry := func() bool { return true }
	if req.IsFlexible() {
		arrayLen, skipBytes = r.CompactArrayLen, func() { r.CompactNullableBytes() }
		skipString = skipBytes
		endEntry = func() bool { return r.Uvarint() == 0 } // no version has tagged fields here
	}
	skipString() // transactional id
	r.Span(6)    // acks and timeout
	topics := arrayLen()
	for entries += int64(topics); topics > 0 && entries <= maxProduceEntries; topics-- {
		if req.GetVersion() >= 13 {
			r.Uuid()
		} else {
			skipString()
		}
		partitions := max(0, arrayLen())
		for entries += int64(partitions); partitions > 0 && r.Ok(); partitions-- {
			r.Int32()
			if skipBytes(); !endEntry() {
				return false
			}
		}
		if !endEntry() {
			return false
		}
	}
	return entries <= maxProduceEntries && endEntry() && r.Ok()
}
