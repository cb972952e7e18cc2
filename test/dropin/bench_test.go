package dropin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/test/harness"
)

// BenchmarkDescribe times whole processes, on 1,000 groups of 100 partitions.
func BenchmarkDescribe(b *testing.B) {
	const groups, partitions = 1000, 100
	kafka := harness.StartKafka(b)
	kafka.CreateTopic(b, "orders", partitions)
	var commits kadm.Offsets
	for p := range int32(partitions) {
		commits.AddOffset("orders", p, 0, -1)
	}
	admin := kafka.Admin(b)
	for g := range groups {
		if err := admin.CommitAllOffsets(b.Context(), fmt.Sprintf("group-%d", g), commits); err != nil {
			b.Fatal(err)
		}
	}
	for _, scope := range []struct {
		flag string
		rows int
	}{{"--group=group-0", partitions}, {"--all-groups", groups * partitions}} {
		for name, tool := range map[string]harness.Command{
			"kafka":    kafka.Tool(b, "consumer-groups"),
			"tidemark": kafka.Tidemark(b, "consumer-groups"),
		} {
			b.Run(fmt.Sprintf("%d rows/%s", scope.rows, name), func(b *testing.B) {
				for b.Loop() {
					if rows := strings.Count(tool.WithArgs("--describe", scope.flag).Output(b), " orders "); rows != scope.rows {
						b.Fatalf("got %d rows", rows)
					}
				}
			})
		}
	}
}
