package clients

import (
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// The application has a repartition topic, a store with a changelog, and transactions over both.
func TestKafkaStreamsCountsExactlyOnceThroughACrash(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		words, counts, state := harness.Name(t), harness.Name(t)+"-counts", t.TempDir()
		c.CreateTopic(t, words, 2)
		c.CreateTopic(t, counts, 2)
		start := func(stuckAt string) *harness.Process {
			return harness.KafkaStreams(t, "drivers/WordCount.java", c.Addr(), words, counts, state, stuckAt).Start(t)
		}
		write := func(text string) {
			c.Kcat(t, "-P", "-t", words).WithStdin(joinLines(strings.Fields(text))).Output(t)
		}
		read := func(isolation string) string {
			output := c.Kcat(t, "-C", "-e", "-t", counts, "-f", `%k=%s\n`, "-X", "isolation.level="+isolation, "-X", "fetch.wait.max.ms=50").Output(t)
			return strings.Join(sorted(splitLines(output)), " ")
		}
		await := func(isolation, want string) {
			t.Helper()
			harness.EventuallyEqual(t, "the counts with "+isolation, want, func() string { return read(isolation) })
		}

		first := start("storm")
		write("ebb flow ebb ebb")
		await("read_committed", "ebb=1 ebb=2 ebb=3 flow=1")
		write("storm")
		await("read_uncommitted", "ebb=1 ebb=2 ebb=3 flow=1 storm=1")
		first.Kill()
		equal(t, "the committed counts after the crash", "ebb=1 ebb=2 ebb=3 flow=1", read("read_committed"))

		start("never")
		write("flow storm ebb")
		await("read_committed", "ebb=1 ebb=2 ebb=3 ebb=4 flow=1 flow=2 storm=1 storm=2")
		equal(t, "the counts with the aborted one", "ebb=1 ebb=2 ebb=3 ebb=4 flow=1 flow=2 storm=1 storm=1 storm=2", read("read_uncommitted"))
	})
}
