package record

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
)

// Partition names a partition by its topic's id.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic id and then by index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(bytes.Compare(p.Topic[:], q.Topic[:]), cmp.Compare(p.Index, q.Index))
}

// Held maps each of a member's partitions to the epoch at which it was given.
type Held map[Partition]int32

// Has reports whether p is held.
func (h Held) Has(p Partition) bool {
	_, ok := h[p]
	return ok
}

// Sorted lists the partitions in order.
func (h Held) Sorted() []Partition {
	return slices.SortedFunc(maps.Keys(h), Partition.Compare)
}

// ByTopic yields each topic of a sorted list with its partitions' indexes.
func ByTopic(sorted []Partition) iter.Seq2[[16]byte, []int32] {
	return func(yield func([16]byte, []int32) bool) {
		var indexes []int32
		for i, p := range sorted {
			indexes = append(indexes, p.Index)
			if i+1 < len(sorted) && sorted[i+1].Topic == p.Topic {
				continue
			}
			if !yield(p.Topic, indexes) {
				return
			}
			indexes = nil
		}
	}
}
