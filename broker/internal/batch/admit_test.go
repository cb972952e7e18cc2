package batch

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func BenchmarkAdmit(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	shapes := []struct {
		name   string
		record func(i int32) kmsg.Record
	}{
		{"values", func(int32) kmsg.Record { return kmsg.Record{Value: make([]byte, 100)} }},
		{"mixed", func(i int32) kmsg.Record {
			return kmsg.Record{
				TimestampDelta64: int64(i / 10), Key: make([]byte, random.IntN(20)), Value: make([]byte, random.IntN(140)),
				Headers: make([]kmsg.Header, random.IntN(3)),
			}
		}},
	}
	for _, shape := range shapes {
		for _, count := range []int32{130, 8000} {
			records := make([]kmsg.Record, count)
			for i := range count {
				records[i] = shape.record(i)
			}
			batch := append(NewBuilder(0).Batch(), encodeInOrder(records)...)
			batch.put32(atCount, count)
			batch.put32(atLastOffsetDelta, count-1)
			batch.seal()
			b.Run(fmt.Sprintf("%s,records=%d", shape.name, count), func(b *testing.B) {
				for b.Loop() {
					if _, err := Admit(batch, anything, 0); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(count), "ns/record")
			})
		}
	}
}
