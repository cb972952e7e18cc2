package cluster

import "testing"

func TestJumpHash(t *testing.T) {
	for _, c := range []struct {
		key     uint64
		buckets int
		want    int32
	}{{1, 1, 0}, {42, 57, 43}, {0xDEAD10CC, 666, 361}, {256, 1024, 520}} {
		if got := jumpHash(c.key, c.buckets); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
