package cluster_test

import (
	"testing"

	"example.com/tidemark/internal/cluster"
)

func TestAGroupsOffsetsPartitionIsWhereJavaWouldPutIt(t *testing.T) {
	for name, want := range map[string]int32{
		"hello":              22, // 99162322
		"Hello World":        26, // -862545276
		"polygenelubricants": 0,  // the smallest int32, which has no opposite
	} {
		if got := cluster.OffsetsPartition(name, 50).ID; got != want {
			t.Errorf("%q is on partition %d, want %d", name, got, want)
		}
	}
}
