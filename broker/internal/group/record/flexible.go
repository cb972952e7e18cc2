package record

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
)

// This file holds the parts of Kafka's flexible encoding that kbin lacks. No
// value here has a tagged field other than number 0.

var errMalformed = errors.New("malformed value")

func appendVersion(dst []byte) []byte { return kbin.AppendInt16(dst, 0) }

// appendTag ends a structure with its tagged field 0, or with none if that is nil.
func appendTag(dst, field []byte) []byte {
	if field == nil {
		return append(dst, 0)
	}
	dst = kbin.AppendUvarint(append(dst, 1, 0), uint32(len(field)))
	return append(dst, field...)
}

// int64Field is a tagged number, which is left out when it is zero.
func int64Field(n int64) []byte {
	if n == 0 {
		return nil
	}
	return kbin.AppendInt64(nil, n)
}

func appendList[T any](dst []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(list))
	for _, item := range list {
		dst = appendOne(dst, item)
	}
	return dst
}

type reader struct {
	kbin.Reader
	malformed bool
}

func afterVersion(src []byte) *reader {
	in := &reader{Reader: kbin.Reader{Src: src}}
	in.Int16()
	return in
}

// tags reads the end of a structure, and passes tagged field 0 to read, if both exist.
func (in *reader) tags(read func(field *reader)) {
	for n := in.Uvarint(); n > 0 && in.Ok(); n-- {
		tag := in.Uvarint()
		field := reader{Reader: kbin.Reader{Src: in.Span(int(in.Uvarint()))}}
		if tag == 0 && read != nil {
			read(&field)
			in.malformed = in.malformed || field.done() != nil
		}
	}
}

func (in *reader) done() error {
	if in.malformed || !in.Ok() || len(in.Src) > 0 {
		return errMalformed
	}
	return nil
}

// each calls read once for every item of a list.
func (in *reader) each(read func()) {
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		read()
	}
}

func readList[T any](in *reader, readOne func() T) (list []T) {
	in.each(func() { list = append(list, readOne()) })
	return list
}
