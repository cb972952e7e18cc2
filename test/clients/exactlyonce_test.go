package clients

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestJavaCopiesExactlyOnce(t *testing.T) {
	t.Parallel()
	t.Run("through an abort and a crash", func(t *testing.T) {
		t.Parallel()
		harness.Compare(t, func(t *testing.T, c *harness.Cluster) string {
			job := newCopyJob(t, c, "classic")
			first := job.start()
			first.finish(0, "commit")
			first.finish(10, "abort")
			first.finish(10, "commit")
			first.awaitOpen(20)
			first.Kill()
			job.expectCopied(20)

			second := job.start()
			second.finish(20, "commit")
			return job.expectCopied(30)
		})
	})
	// Here a static member that crashed would keep its successor out for a whole session.
	t.Run("through an abort with KIP-848", func(t *testing.T) {
		t.Parallel()
		harness.Compare(t, func(t *testing.T, c *harness.Cluster) string {
			job := newCopyJob(t, c, "consumer")
			copier := job.start()
			copier.finish(0, "abort")
			copier.finish(0, "commit")
			copier.finish(10, "commit")
			copier.finish(20, "commit")
			return job.expectCopied(30)
		})
	})
}

// copyJob copies 30 records from the topic name to name-out, in the group name.
type copyJob struct {
	t              *testing.T
	cluster        *harness.Cluster
	name, protocol string
}

func newCopyJob(t *testing.T, c *harness.Cluster, protocol string) copyJob {
	job := copyJob{t, c, harness.Name(t), protocol}
	c.CreateTopic(t, job.name, 1)
	c.CreateTopic(t, job.name+"-out", 1)
	c.Kcat(t, "-P", "-t", job.name).WithStdin(joinLines(keyedLines(30))).Output(t)
	return job
}

// expectCopied checks the commit and what a read_committed consumer sees. It
// returns the offsets at which it sees them.
func (j copyJob) expectCopied(count int) string {
	j.t.Helper()
	harness.AwaitGroup(j.t, j.cluster, j.name, int64(count), func(rows []harness.Row) int64 {
		if len(rows) != 1 || rows[0].Committed == nil {
			return -1
		}
		return *rows[0].Committed
	})
	read := j.cluster.Kcat(j.t, "-C", "-e", "-t", j.name+"-out", "-X", "isolation.level=read_committed")
	harness.EventuallyEqual(j.t, "the copy", strings.ToUpper(joinLines(keyedLines(count))), func() string {
		return read.Output(j.t)
	})
	return read.WithArgs("-f", "%o ").Output(j.t)
}

// copier is a running ExactlyOnce.java.
type copier struct {
	*harness.Process
	t          *testing.T
	transcript []string // what it should have printed
}

func (j copyJob) start() *copier {
	command := harness.Java(j.t, "drivers/ExactlyOnce.java", j.cluster.Addr(), j.name, j.name+"-out", j.name, j.protocol)
	return &copier{Process: command.Start(j.t), t: j.t}
}

func (c *copier) awaitOpen(offset int) {
	c.t.Helper()
	c.awaitLine(fmt.Sprintf("open %d", offset))
}

func (c *copier) finish(offset int, outcome string) {
	c.t.Helper()
	c.awaitOpen(offset)
	c.Send(c.t, outcome)
	c.awaitLine("done")
}

func (c *copier) awaitLine(line string) {
	c.t.Helper()
	c.transcript = append(c.transcript, line)
	c.Await(c.t, line, func() error {
		if got := c.Lines(); len(got) < len(c.transcript) {
			return fmt.Errorf("so far: %q", got)
		}
		return nil
	})
	equal(c.t, "the copier's output", c.transcript, c.Lines()[:len(c.transcript)])
}
