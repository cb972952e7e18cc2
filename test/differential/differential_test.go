// Package differential sends the same seeded requests to Apache Kafka and to the
// embedded broker, and requires the same offsets, states and error codes of both.
//
// For a longer run, or to repeat one seed with all that led up to a difference:
//
//	go test ./differential -seeds 200 -timeout 1h
//	go test ./differential -run 'Random/log/17$' -seeds 18 -context 1000
package differential

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

var (
	seeds        = flag.Uint64("seeds", 4, "random sequences of each kind")
	steps        = flag.Int("steps", 200, "steps in a sequence")
	contextLines = flag.Int("context", 30, "lines to show before a difference")
)

func TestMain(m *testing.M) {
	harness.Main(m,
		harness.Setting("auto.create.topics.enable", "false"),
		harness.Setting("group.consumer.migration.policy", "disabled"),
		// No timer may fire during a sequence.
		harness.Setting("group.consumer.assignment.interval.ms", "0"),
		harness.Setting("group.consumer.session.timeout.ms", "600000"),
		harness.Setting("group.consumer.max.session.timeout.ms", "600000"),
		harness.Setting("offsets.retention.check.interval.ms", "86400000"),
	)
}

type step func(*script)

func times(n int, steps ...step) []step { return slices.Repeat(steps, n) }

var (
	topicSteps   = []step{(*script).changeTopic}
	classicSteps = slices.Concat(
		times(3, (*script).join, (*script).sync), times(2, (*script).leave), times(1, (*script).heartbeat, (*script).describeClassic))
	consumerSteps = slices.Concat(times(8, (*script).consumerHeartbeat), times(1, (*script).describeConsumer, (*script).removeConsumer))
	offsetSteps   = slices.Concat(
		times(3, (*script).commit, (*script).fetchOffsets), times(1, (*script).deleteOffsets, (*script).deleteGroup, (*script).listGroups))
	logSteps = slices.Concat(
		times(3, (*script).produceIdempotent, (*script).fetch, (*script).listOffsets), times(1, (*script).produce, (*script).deleteRecords))
	txnSteps = slices.Concat(times(3, (*script).produceInTxn), times(2, (*script).endTxn, (*script).commitInTxn), times(1, (*script).fenceProducer))
)

func TestRandom(t *testing.T) {
	for kind, mix := range map[string][]step{
		"classic":  slices.Concat(times(2, classicSteps...), times(2, offsetSteps...), topicSteps),
		"consumer": slices.Concat(times(2, consumerSteps...), offsetSteps, topicSteps),
		"log":      slices.Concat(times(2, logSteps...), times(2, txnSteps...), topicSteps),
		"all": slices.Concat(classicSteps, consumerSteps, offsetSteps, logSteps, txnSteps, topicSteps,
			[]step{(*script).everybodyLeaves}),
	} {
		for seed := range *seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				compare(t, seed, func(s *script) {
					for range *steps {
						pick(s, mix...)(s)
					}
				})
			})
		}
	}
}

// compare runs a script on each broker and reports the first line on which they differ.
func compare(t *testing.T, seed uint64, run func(*script)) {
	t.Parallel()
	addrs := []string{harness.SharedKafka(t).Addr(), harness.SharedEmbedded(t).Addr()}
	common := commonVersions(t, addrs...)
	var transcripts [2][]string
	for i, addr := range addrs {
		s := newScript(t, addr, harness.Name(t), seed, common)
		func() {
			// If the embedded broker's script gives up, a difference before that is the likely cause.
			defer func() {
				if transcripts[i] = s.lines; i == 1 {
					reportDifference(t, transcripts[0], transcripts[1])
				}
			}()
			run(s)
			s.say("the end")
		}()
	}
}

func reportDifference(t *testing.T, kafka, embedded []string) {
	for i := range min(len(kafka), len(embedded)) {
		if kafka[i] != embedded[i] {
			t.Errorf("the brokers differ at line %d:\n%s\n\nKafka:    %s\nembedded: %s",
				i+1, strings.Join(tail(kafka[:i]), "\n"), kafka[i], embedded[i])
			return
		}
	}
}
