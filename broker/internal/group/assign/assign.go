// Package assign holds the server-side assignors of KIP-848 groups.
package assign

import (
	"cmp"
	"slices"

	"example.com/tidemark/broker/internal/group/record"
)

// Topic is a topic that exists.
type Topic struct {
	Name       string
	ID         [16]byte
	Partitions int32
}

// Member is one of those who share the partitions.
type Member struct {
	ID         string
	InstanceID *string
	Topics     []Topic // its subscription
	Previous   []record.Partition
}

// An Assignor gives every subscribed partition to one of its subscribers. It
// returns a sorted list for each member id, and the same for the same input.
type Assignor func(members []Member) map[string][]record.Partition

// Range gives each subscriber of a topic one run of its partitions, so topics of
// one size and the same subscribers are shared out alike. Static members come
// first, by instance id, and so keep their runs when their member ids change.
func Range(members []Member) map[string][]record.Partition {
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int {
		switch {
		case a.InstanceID != nil && b.InstanceID != nil:
			return cmp.Compare(*a.InstanceID, *b.InstanceID)
		case a.InstanceID != nil:
			return -1
		case b.InstanceID != nil:
			return 1
		}
		return cmp.Compare(a.ID, b.ID)
	})
	subscribers := map[Topic][]string{}
	for _, m := range members {
		for _, t := range m.Topics {
			subscribers[t] = append(subscribers[t], m.ID)
		}
	}
	result := map[string][]record.Partition{}
	for t, ids := range subscribers {
		next := int32(0)
		for i, id := range ids {
			left := int32(len(ids) - i)
			for range (t.Partitions - next + left - 1) / left {
				result[id] = append(result[id], record.Partition{Topic: t.ID, Index: next})
				next++
			}
		}
	}
	for _, partitions := range result {
		slices.SortFunc(partitions, record.Partition.Compare)
	}
	return result
}
