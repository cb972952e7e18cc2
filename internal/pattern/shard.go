package pattern

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
)

// Shard is one of several disjoint sets that together hold every name. Its zero
// value holds all.
type Shard struct{ index, count uint64 }

// ParseShard reads "2/3" as the second of three.
func ParseShard(s string) (Shard, error) {
	before, after, _ := strings.Cut(s, "/")
	number, err1 := strconv.ParseUint(before, 10, 32)
	count, err2 := strconv.ParseUint(after, 10, 32)
	if err1 != nil || err2 != nil || number < 1 || number > count {
		return Shard{}, errors.New("want N/M with N from 1 to M, such as 2/3")
	}
	return Shard{number - 1, count}, nil
}

// Picks reports whether the name is in this shard. Every release must agree on it.
func (s Shard) Picks(name string) bool {
	if s.count <= 1 {
		return true
	}
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])%s.count == s.index
}
