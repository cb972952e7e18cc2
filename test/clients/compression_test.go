package clients

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// An older librdkafka quietly sends plain batches unless the broker advertises
// the exact API versions that it looks for.
func TestKcatReallyCompresses(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 20 {
		lines = append(lines, fmt.Sprintf("%d:%s", i, strings.Repeat("compressible ", 100)))
	}
	for codec, attribute := range map[string]uint8{"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4} {
		t.Run(codec, func(t *testing.T) {
			t.Parallel()
			harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
				topic := harness.Name(t)
				c.CreateTopic(t, topic, 1)
				c.Kcat(t, "-P", "-t", topic, "-K", ":", "-z", codec).WithStdin(joinLines(lines)).Output(t)

				records := readAll(t, c, topic)
				equal(t, "the records", lines, keyedLinesOf(records))
				for _, record := range records {
					equal(t, "the codec of the stored batch", attribute, record.Attrs.CompressionType())
				}
				equal(t, "what kcat reads back", joinLines(lines), c.Kcat(t, "-C", "-e", "-t", topic, "-K", ":").Output(t))
			})
		})
	}
}
