package wire

import (
	"encoding/binary"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/segment"
)

// sendFromFileBytes is the size from which a call of its own costs less than a copy.
const sendFromFileBytes = 32 << 10

// flushBytes is the size at which the copied parts of a response go out.
const flushBytes = 64 << 10

// Output is a connection, which can also send batches straight from their file.
type Output interface {
	io.Writer
	Send(segment.Range) error
}

// FetchMemory estimates what a Fetch response holds in memory until WriteFetch returns.
func FetchMemory(resp *kmsg.FetchResponse, records []segment.Range) int64 {
	const perPartition, perAborted = 320, 64 // the structure, its encoding, and the copy of that
	size := perPartition * int64(len(records))
	for i := range resp.Topics {
		topic := &resp.Topics[i]
		size += perPartition + 3*int64(len(topic.Topic))
		for j := range topic.Partitions {
			size += perAborted * int64(len(topic.Partitions[j].AbortedTransactions))
		}
	}
	return size + min(copiedSize(records), 2*flushBytes)
}

// copiedSize is the size of the ranges that are too small to be sent from their files.
func copiedSize(records []segment.Range) (size int64) {
	for _, r := range records {
		if r.Size < sendFromFileBytes {
			size += r.Size
		}
	}
	return size
}

// WriteFetch writes a Fetch response of version 4 or later, whose batches stay in their files until
// they are sent. Records has one range for each partition of resp, in order.
func WriteFetch(w Output, correlationID int32, resp *kmsg.FetchResponse, records []segment.Range) error {
	frame := Borrow(0)
	defer frame.Return()
	e := fetchEncoder{version: resp.Version, flexible: resp.IsFlexible(), dst: appendHeader(frame.Bytes, correlationID, resp), records: records}
	e.response(resp)
	frame.Bytes = e.dst
	size := int64(len(e.dst) - 4)
	for _, r := range records {
		size += r.Size
	}
	binary.BigEndian.PutUint32(e.dst, uint32(size))
	return splice(w, e.dst, e.gaps, records)
}

// splice writes skeleton with each range in its gap.
func splice(w Output, skeleton []byte, gaps []int, records []segment.Range) (err error) {
	buffer := Borrow(int(min(int64(len(skeleton))+copiedSize(records), 2*flushBytes)))
	defer buffer.Return()
	pending, written := buffer.Bytes[:0], 0
	for i, r := range records {
		pending, written = append(pending, skeleton[written:gaps[i]]...), gaps[i]
		large := r.Size >= sendFromFileBytes
		if large || len(pending) >= flushBytes {
			if _, err := w.Write(pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
		if large {
			err = w.Send(r)
		} else {
			pending, err = r.AppendTo(pending)
		}
		if err != nil {
			return err
		}
	}
	_, err = w.Write(append(pending, skeleton[written:]...))
	return err
}

// fetchEncoder writes all of a response but its batches, and notes where those belong.
type fetchEncoder struct {
	version  int16
	flexible bool
	dst      []byte
	records  []segment.Range
	gaps     []int
}

func (e *fetchEncoder) response(resp *kmsg.FetchResponse) {
	e.dst = kbin.AppendInt32(e.dst, resp.ThrottleMillis)
	if e.version >= 7 {
		e.dst = kbin.AppendInt32(kbin.AppendInt16(e.dst, resp.ErrorCode), resp.SessionID)
	}
	e.length(len(resp.Topics))
	for i := range resp.Topics {
		topic := &resp.Topics[i]
		switch {
		case e.version >= 13:
			e.dst = kbin.AppendUuid(e.dst, topic.TopicID)
		case e.flexible:
			e.dst = kbin.AppendCompactString(e.dst, topic.Topic)
		default:
			e.dst = kbin.AppendString(e.dst, topic.Topic)
		}
		e.length(len(topic.Partitions))
		for j := range topic.Partitions {
			e.partition(&topic.Partitions[j])
		}
		e.noTags()
	}
	e.noTags()
}

func (e *fetchEncoder) partition(p *kmsg.FetchResponseTopicPartition) {
	e.dst = kbin.AppendInt16(kbin.AppendInt32(e.dst, p.Partition), p.ErrorCode)
	e.dst = kbin.AppendInt64(kbin.AppendInt64(e.dst, p.HighWatermark), p.LastStableOffset)
	if e.version >= 5 {
		e.dst = kbin.AppendInt64(e.dst, p.LogStartOffset)
	}
	if p.AbortedTransactions == nil {
		e.length(-1)
	} else {
		e.length(len(p.AbortedTransactions))
	}
	for _, txn := range p.AbortedTransactions {
		e.dst = kbin.AppendInt64(kbin.AppendInt64(e.dst, txn.ProducerID), txn.FirstOffset)
		e.noTags()
	}
	if e.version >= 11 {
		e.dst = kbin.AppendInt32(e.dst, p.PreferredReadReplica)
	}
	e.length(int(e.records[len(e.gaps)].Size)) // empty and never null, which older librdkafka refuses
	e.gaps = append(e.gaps, len(e.dst))
	e.noTags()
}

// length writes the length of an array or of bytes. Null is -1.
func (e *fetchEncoder) length(n int) {
	if e.flexible {
		e.dst = kbin.AppendUvarint(e.dst, uint32(n+1))
	} else {
		e.dst = kbin.AppendInt32(e.dst, int32(n))
	}
}

func (e *fetchEncoder) noTags() {
	if e.flexible {
		e.dst = append(e.dst, 0)
	}
}
