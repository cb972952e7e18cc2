package cluster

import (
	"strings"

	"github.com/cespare/xxhash/v2"
)

// IsRedpanda goes by the prefix that Redpanda gives its cluster id for this purpose.
// It is false until the first Metadata.
func (c *Cluster) IsRedpanda() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.HasPrefix(c.id, "redpanda.")
}

// HomeOf is the partition of the offsets topic in which this cluster keeps a group.
func (c *Cluster) HomeOf(group string, partitions int) Partition {
	if c.IsRedpanda() {
		return Partition{Topic: OffsetsTopic, ID: jumpHash(xxhash.Sum64String(group), partitions)}
	}
	return OffsetsPartition(group, partitions)
}

// jumpHash is Lamping and Veach's jump consistent hash.
func jumpHash(key uint64, buckets int) (bucket int32) {
	for next := int64(0); next < int64(buckets); {
		bucket, key = int32(next), key*2862933555777941757+1
		next = int64(float64(next+1) * (1 << 31 / float64(key>>33+1)))
	}
	return bucket
}
