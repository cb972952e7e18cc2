package differential

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/test/harness"
)

func TestKafkasFormattersReadOurRecords(t *testing.T) {
	t.Parallel()
	embedded := harness.StartEmbedded(t, harness.Setting("offsets.topic.num.partitions", "1"))
	s := newScript(t, embedded.Addr(), "g", 0, commonVersions(t, embedded.Addr()))
	// The first is written in version 2, and the static one in version 3.
	for _, m := range []*member{s.members[0], s.members[3]} {
		m.kind, m.protocols = "consumer", []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
		s.startJoin(m, 600_000)
		s.settle()
		send[*kmsg.SyncGroupResponse](s, s.syncRequest(m, m.identity))
		s.sendLeave(m.identity, m.name)
	}
	for version, retention := range map[int16]int64{4: 60_000, 8: -1} {
		send[*kmsg.OffsetCommitResponse](s, &kmsg.OffsetCommitRequest{
			Version: version, Group: "g", Generation: -1, RetentionTimeMillis: retention,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "g-a", Partitions: []kmsg.OffsetCommitRequestTopicPartition{
				{Offset: int64(version), LeaderEpoch: 7, Metadata: new("note")},
			}}},
		})
	}
	// Kafka has no formatter for these records, but the others must get past them.
	s.until("a stable group", func() bool { return s.converge(s.consumers[:1], "g-a", 2) })

	ends, err := embedded.Admin(t).ListEndOffsets(t.Context(), "__consumer_offsets")
	if err != nil {
		t.Fatal(err)
	}
	for formatter, wants := range map[string][]string{
		"OffsetsMessageFormatter": {
			`"key":{"type":1,"data":{"group":"g","topic":"g-a","partition":0}}`,
			`{"version":1,"data":{"offset":4,"metadata":"note"`,
			`{"version":3,"data":{"offset":8,"leaderEpoch":7,"metadata":"note"`,
		},
		"GroupMetadataMessageFormatter": {
			`{"version":2,"data":{"protocolType":"consumer","generation":1,"protocol":"range"`,
			`"groupInstanceId":"static","clientId":"static","clientHost":"/127.0.0.1"`,
		},
	} {
		output := embedded.Tool(t, "console-consumer", "--topic", "__consumer_offsets", "--partition", "0", "--offset", "earliest",
			"--max-messages", fmt.Sprint(ends["__consumer_offsets"][0].Offset),
			"--formatter", "org.apache.kafka.tools.consumer."+formatter).Output(t)
		for _, want := range wants {
			if !strings.Contains(output, want) {
				t.Errorf("%s did not print %s in:\n%s", formatter, want, output)
			}
		}
	}
}
