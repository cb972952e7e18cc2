// Package record reads and writes the records of __consumer_offsets in Apache
// Kafka's format, so that Kafka's formatters and tools like Burrow can read them.
package record

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxString is the most bytes that a string in a record may have.
const MaxString = math.MaxInt16

// ErrTooLong reports a string of more than MaxString bytes.
var ErrTooLong = errors.New("a string is longer than 32767 bytes")

// Kind is the number that starts a key. It decides the type of the value.
type Kind int16

// The kinds of record. Each comment gives the value and the meaning of Key.Name.
const (
	KindOffset      Kind = 1  // *kmsg.OffsetCommitValue; a topic
	KindClassic     Kind = 2  // *kmsg.GroupMetadataValue
	KindEpoch       Kind = 3  // *Epoch
	KindMember      Kind = 5  // *Member; a member id
	KindTargetEpoch Kind = 6  // *TargetEpoch
	KindTarget      Kind = 7  // *Target; a member id
	KindCurrent     Kind = 8  // *Current; a member id
	KindRegex       Kind = 16 // *Regex; the expression
)

type format struct {
	named    bool  // the key has a Name
	newest   int16 // the newest version of the value that can be read
	newValue func() Value
}

var formats = map[Kind]format{
	KindOffset:      {true, 4, func() Value { return new(kmsg.OffsetCommitValue) }},
	KindClassic:     {false, 4, func() Value { return new(kmsg.GroupMetadataValue) }},
	KindEpoch:       {false, 0, func() Value { return new(Epoch) }},
	KindMember:      {true, 0, func() Value { return new(Member) }},
	KindTargetEpoch: {false, 0, func() Value { return new(TargetEpoch) }},
	KindTarget:      {true, 0, func() Value { return new(Target) }},
	KindCurrent:     {true, 0, func() Value { return new(Current) }},
	KindRegex:       {true, 0, func() Value { return new(Regex) }},
}

// Key is what compaction keeps one value for.
type Key struct {
	Kind      Kind
	Group     string
	Name      string
	Partition int32 // of KindOffset alone
}

// Value is the value of a record. Its bytes start with its version.
type Value interface {
	AppendTo(dst []byte) []byte
	ReadFrom(src []byte) error
}

// Record is a key and its value. A nil Value is a tombstone.
type Record struct {
	Key   Key
	Value Value
}

// Append adds r's key and then its value to buf, and returns both as parts of
// the longer buffer. The value of a tombstone is nil.
func (r Record) Append(buf []byte) (longer, key, value []byte, err error) {
	if r.longestString() > MaxString {
		return buf, nil, nil, ErrTooLong
	}
	start := len(buf)
	buf = kbin.AppendInt16(buf, int16(r.Key.Kind))
	buf = kbin.AppendString(buf, r.Key.Group)
	if formats[r.Key.Kind].named {
		buf = kbin.AppendString(buf, r.Key.Name)
	}
	if r.Key.Kind == KindOffset {
		buf = kbin.AppendInt32(buf, r.Key.Partition)
	}
	keyEnd := len(buf)
	if r.Value != nil {
		buf = r.Value.AppendTo(buf)
		value = buf[keyEnd:len(buf):len(buf)]
	}
	return buf, buf[start:keyEnd:keyEnd], value, nil
}

// longestString measures the strings whose length is written in 16 bits. One
// that overflowed would leave a log that cannot be replayed.
func (r Record) longestString() int {
	n := max(len(r.Key.Group), len(r.Key.Name))
	switch v := r.Value.(type) {
	case *kmsg.OffsetCommitValue:
		n = max(n, len(v.Metadata))
	case *kmsg.GroupMetadataValue:
		n = max(n, len(v.ProtocolType), length(v.Protocol), length(v.Leader))
		for _, m := range v.Members {
			n = max(n, len(m.MemberID), length(m.InstanceID), len(m.ClientID), len(m.ClientHost))
		}
	}
	return n
}

func length(s *string) int {
	if s == nil {
		return 0
	}
	return len(*s)
}

// Decode reads a record. The byte fields of a classic group point into value.
func Decode(key, value []byte) (Record, error) {
	in := kbin.Reader{Src: key}
	r := Record{Key: Key{Kind: Kind(in.Int16())}}
	f, known := formats[r.Key.Kind]
	if in.Ok() && !known {
		return Record{}, fmt.Errorf("unknown kind of group record %d: a newer broker may have written it", r.Key.Kind)
	}
	r.Key.Group = in.String()
	if f.named {
		r.Key.Name = in.String()
	}
	if r.Key.Kind == KindOffset {
		r.Key.Partition = in.Int32()
	}
	if !in.Ok() {
		return Record{}, errors.New("the key of a group record is cut short")
	}
	if value == nil {
		return r, nil
	}
	in = kbin.Reader{Src: value}
	if version := in.Int16(); version < 0 || version > f.newest {
		return Record{}, fmt.Errorf("group %q: record of kind %d has version %d, and this broker reads 0 to %d",
			r.Key.Group, r.Key.Kind, version, f.newest)
	}
	r.Value = f.newValue()
	if r.Value.ReadFrom(value) != nil {
		return Record{}, fmt.Errorf("group %q: the value of a record of kind %d is malformed", r.Key.Group, r.Key.Kind)
	}
	return r, nil
}
