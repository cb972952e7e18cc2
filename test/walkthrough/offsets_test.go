package walkthrough

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

const (
	noAutoCommit = "enable.auto.commit=false"
	noAutoStore  = "enable.auto.offset.store=false"
)

// lines returns the values of the records at offsets from to to, inclusive.
func lines(from, to int) []string {
	var values []string
	for offset := from; offset <= to; offset++ {
		values = append(values, fmt.Sprintf("line %d", offset))
	}
	return values
}

func TestOneConsumerFromFirstJoinToStatistics(t *testing.T) {
	t.Parallel()
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		s := newScene(t, c, "my-group-1", 1)
		reader := s.joiningCommitsNothing()
		s.readingCommitsNothing(reader)
		s.withoutCommitTheResetPolicyDecides()
		s.autoCommitOutlivesTheConsumer()
		s.commitOverridesTheResetPolicy()
		s.onlyStoredOffsetsAreCommitted()
	})
}

func (s scene) joiningCommitsNothing() consumer {
	reader := s.startConsumer("reader", noAutoCommit, noAutoStore)
	row := s.expectInBothTools("- 0 - reader")[0]
	if !strings.HasPrefix(row.MemberID, "reader-") || row.Host != "/127.0.0.1" {
		s.t.Errorf("member %q on host %q, want reader-... on /127.0.0.1", row.MemberID, row.Host)
	}

	table := s.cluster.Tidemark(s.t, "group", "describe", s.group).Output(s.t)
	for _, want := range []string{s.topic + ":0 - 0 - ", row.MemberID, row.Host, "client reader"} {
		if !strings.Contains(strings.Join(strings.Fields(table), " "), want) {
			s.t.Errorf("want %q in\n%s", want, table)
		}
	}
	return reader
}

func (s scene) readingCommitsNothing(reader consumer) {
	s.produce(0, "line 0")
	reader.awaitEOF(0, 1)
	reader.expectRecords(0, "line 0")
	s.expectInBothTools("- 1 - reader")
	reader.close()
}

// restartReads runs a consumer that commits nothing up to the log's end, and
// checks what it received.
func (s scene) restartReads(resetPolicy string, end int64, want ...string) {
	s.t.Helper()
	reader := s.startConsumer("reader", noAutoCommit, noAutoStore, "auto.offset.reset="+resetPolicy)
	reader.awaitEOF(0, end)
	reader.close()
	reader.expectRecords(0, want...)
}

func (s scene) withoutCommitTheResetPolicyDecides() {
	s.restartReads("earliest", 1, "line 0")
	s.restartReads("latest", 1)
}

func (s scene) autoCommitOutlivesTheConsumer() {
	reader := s.startConsumer("reader")
	s.produce(0, lines(1, 10)...)
	s.expectInBothTools("11 11 0 reader")
	reader.close()
	reader.expectRecords(0, lines(0, 10)...)
	s.expectInBothTools("11 11 0 -")
}

func (s scene) commitOverridesTheResetPolicy() {
	s.produce(0, "line 11") // Without it, "latest" would also start at 11.
	for _, resetPolicy := range []string{"earliest", "latest", "error"} {
		s.restartReads(resetPolicy, 12, "line 11")
	}
}

func (s scene) onlyStoredOffsetsAreCommitted() {
	reader := s.startConsumer("reader", noAutoStore, "statistics.interval.ms=200")
	reader.awaitEOF(0, 12)
	s.produce(0, "line 12")
	reader.awaitEOF(0, 13)
	s.produce(0, "line 13")
	reader.awaitEOF(0, 14)
	reader.expectRecords(0, lines(11, 13)...)
	s.expect("11 14 3 reader")

	reader.Send(s.t, "store 0 12")
	s.expectInBothTools("12 14 2 reader")
	reader.await(event{Event: "stats", Stats: statistics{High: 14, Stored: 12, Committed: 12, Lag: 2}})

	reader.Send(s.t, "store 0 14")
	s.expectInBothTools("14 14 0 reader")
	reader.await(event{Event: "stats", Stats: statistics{High: 14, Stored: 14, Committed: 14, Lag: 0}})
	reader.close()
}
