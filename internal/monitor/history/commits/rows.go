package commits

import (
	"encoding/binary"
	"unique"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

type topic struct {
	name string
	id   [16]byte
}

// row is one whole commit. A group's rows are in partition order.
type row struct {
	topic            unique.Handle[topic]
	partition, epoch int32
	offset           int64
	metadata         string
}

func (r *row) name() cluster.Partition {
	return cluster.Partition{Topic: r.topic.Value().name, ID: r.partition}
}

// appendCommitted appends the positions that have a commit.
func appendCommitted(rows []row, positions []lag.Position) []row {
	var last topic
	var handle unique.Handle[topic]
	for i := range positions {
		p := &positions[i]
		if p.Committed == lag.NoCommit {
			continue
		}
		if t := (topic{p.Log.Topic, p.Log.TopicID}); t != last || len(rows) == 0 {
			last, handle = t, unique.Make(t)
		}
		rows = append(rows, row{handle, p.Log.Partition, p.LeaderEpoch, p.Committed, p.Metadata})
	}
	return rows
}

// appendWhole writes each topic once, and then its rows field by field, as that packs best.
func appendWhole(b []byte, rows []row) []byte {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].topic == rows[0].topic {
			n++
		}
		t, run := rows[0].topic.Value(), rows[:n]
		b = appendCount(appendBytes(appendBytes(b, t.name), t.id[:]), n)
		var before row
		for _, r := range run {
			b = appendBytes(binary.AppendVarint(binary.AppendVarint(b, int64(r.partition-before.partition)), int64(r.epoch)), r.metadata)
			before = r
		}
		for _, r := range run {
			b = binary.AppendVarint(b, r.offset)
		}
		rows = rows[n:]
	}
	return b
}

func (r *reader) whole(rows []row) []row {
	for len(r.data) > 0 {
		t := topic{name: string(r.bytes())}
		copy(t.id[:], r.bytes())
		handle, first, partition := unique.Make(t), len(rows), int32(0)
		for range r.count(len(r.data)) {
			partition += int32(r.int())
			rows = append(rows, row{topic: handle, partition: partition, epoch: int32(r.int()), metadata: string(r.bytes())})
		}
		for i := first; i < len(rows); i++ {
			rows[i].offset = r.int()
		}
	}
	return rows
}

// compare says whether two lists are of the same partitions, and whether they are equal.
func compare(was, is []row) (alike, equal bool) {
	if len(was) != len(is) {
		return false, false
	}
	equal = true
	for i := range is {
		if was[i].topic != is[i].topic || was[i].partition != is[i].partition {
			return false, false
		}
		equal = equal && was[i] == is[i]
	}
	return true, equal
}

// appendMoves writes how far each row moved, and then the rows with a new epoch or metadata.
func appendMoves(b []byte, was, is []row) []byte {
	for i := range is {
		b = binary.AppendVarint(b, is[i].offset-was[i].offset)
	}
	last := 0
	for i := range is {
		if is[i].epoch != was[i].epoch || is[i].metadata != was[i].metadata {
			b, last = appendBytes(binary.AppendVarint(appendCount(b, i-last), int64(is[i].epoch)), is[i].metadata), i
		}
	}
	return b
}

func (r *reader) moves(rows []row) {
	for i := range rows {
		rows[i].offset += r.int()
	}
	for i := 0; len(r.data) > 0; {
		if i += r.count(len(rows) - 1 - i); !r.bad {
			rows[i].epoch, rows[i].metadata = int32(r.int()), string(r.bytes())
		}
	}
}
