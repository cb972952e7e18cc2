package walkthrough

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestAcknowledgedWritesSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	t.Run(string(harness.Kafka), func(t *testing.T) { killUnderLoad(t, harness.StartKafka(t), 1) })
	t.Run(string(harness.Embedded), func(t *testing.T) { killUnderLoad(t, harness.StartEmbedded(t), 3) })
}

func killUnderLoad(t *testing.T, c *harness.Cluster, kills int) {
	s := newScene(t, c, "", 4)
	producer := harness.Python(t, "producer.py", c.Addr(), s.topic).Start(t)

	for round := range kills {
		s.group = fmt.Sprintf("round-%d", round)
		committer := harness.Python(t, "committer.py", c.Addr(), s.topic, s.group).Start(t)
		awaitMoreLines(t, committer, 20)
		awaitMoreLines(t, producer, 2000)

		c.Node(1).Kill(t)
		committer.Kill() // Or its retries would hide a lost commit.
		c.Node(1).Restart(t)
		s.expectCommitAtLeast(committer.Lines())
	}

	awaitMoreLines(t, producer, 2000)
	producer.CloseStdin()
	if result := producer.Wait(t); result.ExitCode != 0 {
		t.Fatalf("producer.py: %s", result)
	}

	// The producer is idempotent and has flushed, so the log is exactly what was acknowledged.
	log := c.Kcat(t, "-C", "-e", "-t", s.topic, "-X", "check.crcs=true", "-f", "%p %o %s\n").Output(t)
	stored, acknowledged := strings.Split(strings.TrimSpace(log), "\n"), producer.Lines()
	slices.Sort(stored)
	slices.Sort(acknowledged)
	if !slices.Equal(acknowledged, stored) {
		s.equal("the log, against the acknowledgements", acknowledged, stored)
	}
}

func awaitMoreLines(t *testing.T, p *harness.Process, more int) {
	t.Helper()
	want := len(p.Lines()) + more
	p.Await(t, "acknowledgements", func() error {
		if got := len(p.Lines()); got < want {
			return fmt.Errorf("%d of %d", got, want)
		}
		return nil
	})
}

func (s scene) expectCommitAtLeast(acknowledged []string) {
	s.t.Helper()
	last, err := strconv.ParseInt(acknowledged[len(acknowledged)-1], 10, 64)
	if err != nil {
		s.t.Fatal(err)
	}
	rows := harness.AwaitGroup(s.t, s.cluster, s.group, true, func(rows []harness.Row) bool {
		return len(rows) > 0 && rows[0].Committed != nil
	})
	// One more commit may have been stored, and not yet been reported.
	if got := *rows[0].Committed; got != last && got != last+1 {
		s.t.Errorf("the commit is %d after the restart, but %d was acknowledged", got, last)
	}
}
