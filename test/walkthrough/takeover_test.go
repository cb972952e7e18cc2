package walkthrough

import (
	"fmt"
	"testing"
	"time"

	"example.com/tidemark/test/harness"
)

const sessionTimeout = 10 * time.Second

var shortSession = fmt.Sprintf("session.timeout.ms=%d", sessionTimeout.Milliseconds())

// shareFourPartitions leaves "doomed" with partitions 0 and 1, on each of which
// it has read two records and committed the first. "survivor" has the other
// two, and has committed all.
func shareFourPartitions(t *testing.T, c *harness.Cluster, doomedProperties ...string) (s scene, doomed, survivor consumer) {
	s = newScene(t, c, harness.Name(t), 4)
	doomed = s.startConsumer("doomed", append(doomedProperties, noAutoCommit)...)
	survivor = s.startConsumer("survivor", noAutoCommit)
	s.expect("- 0 - doomed", "- 0 - doomed", "- 0 - survivor", "- 0 - survivor")

	for partition, owner := range []consumer{doomed, doomed, survivor, survivor} {
		s.produce(partition, "committed")
		owner.awaitEOF(partition, 1)
	}
	doomed.Send(t, "commit")
	survivor.Send(t, "commit")
	s.expect("1 1 0 doomed", "1 1 0 doomed", "1 1 0 survivor", "1 1 0 survivor")

	for partition := range 2 {
		s.produce(partition, "in progress")
		doomed.awaitEOF(partition, 2)
	}
	s.expectInBothTools("1 2 1 doomed", "1 2 1 doomed", "1 1 0 survivor", "1 1 0 survivor")
	return s, doomed, survivor
}

// expectTakeover waits for survivor to repeat what was in progress, and no more.
func (s scene) expectTakeover(survivor consumer) {
	s.t.Helper()
	for partition := range 2 {
		survivor.awaitEOF(partition, 2)
		survivor.expectRecords(partition, "in progress")
		survivor.expectRecords(partition+2, "committed")
	}
	survivor.Send(s.t, "commit")
	s.expect("2 2 0 survivor", "2 2 0 survivor", "1 1 0 survivor", "1 1 0 survivor")
}

func TestKilledConsumerIsReplacedAfterItsSession(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		s, doomed, survivor := shareFourPartitions(t, c, shortSession)
		killed := time.Now()
		doomed.Kill()
		s.expectTakeover(survivor)

		// The session counts from the last heartbeat, some time before the kill.
		if waited := time.Since(killed); waited < sessionTimeout/2 {
			t.Errorf("the partitions moved after %v, with a session of %v", waited, sessionTimeout)
		}
	})
}

func TestConsumerThatStopsPollingLosesItsPartitions(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		pollInterval := fmt.Sprintf("max.poll.interval.ms=%d", sessionTimeout.Milliseconds())
		s, doomed, survivor := shareFourPartitions(t, c, shortSession, pollInterval)
		doomed.Send(t, "stall")
		s.expectTakeover(survivor)

		doomed.Send(t, "resume")
		doomed.await(event{Event: "error", Value: "_MAX_POLL_EXCEEDED"})
		doomed.await(event{Event: "lost", Partition: 0})
		doomed.await(event{Event: "lost", Partition: 1})
	})
}
