package monitor_test

import (
	"flag"
	"fmt"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/internal/metrics"
	"example.com/tidemark/internal/monitor/monitortest"
)

var benchGroups = flag.Int("groups", 1000, "groups in BenchmarkEstate, of 100 rows each")

// BenchmarkEstate has groups that each lag on two of 100 topics of 50 partitions.
// Both sides' times include the broker's, which runs in this process.
func BenchmarkEstate(b *testing.B) {
	const topics, partitions = 100, 50
	s := monitortest.Embedded(b)
	for t := range topics {
		_, err := s.Admin.CreateTopic(b.Context(), partitions, 1, nil, fmt.Sprint("topic-", t))
		s.Must(err)
		s.Fill(fmt.Sprint("topic-", t), partitions, 10)
	}
	for g := range *benchGroups {
		var offsets kadm.Offsets
		for row := range int32(2 * partitions) {
			offsets.AddOffset(fmt.Sprint("topic-", (g+int(row)/partitions)%topics), row%partitions, 4, -1)
		}
		s.Must(s.Admin.CommitAllOffsets(b.Context(), fmt.Sprint("group-", g), offsets))
	}

	b.Run("kadm.Lag", func(b *testing.B) {
		for b.Loop() {
			lags, err := s.Admin.Lag(b.Context())
			if err != nil || len(lags) != *benchGroups || lags["group-0"].Lag.Total() != 600 {
				b.Fatal(len(lags), err)
			}
		}
	})
	s.Sample()
	b.Run("sample and scrape", func(b *testing.B) {
		for b.Loop() {
			got := s.Sample()
			s.Must(metrics.Write(io.Discard, got, metrics.Options{Now: s.Now}))
			if g := got.Group("group-0"); len(got.Groups) != *benchGroups || *g.Unread != 600 || !g.TimeLagExact {
				b.Fatalf("%+v", g)
			}
		}
	})
}
