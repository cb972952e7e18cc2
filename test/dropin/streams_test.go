package dropin

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/test/harness"
)

// resetStreamsGroup leaves no group behind, as the other cases know of none.
func (b *bench) resetStreamsGroup(t *testing.T) {
	beat := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	beat.Group, beat.MemberID, beat.ProcessID, beat.RebalanceTimeoutMillis = "streams", "member", new("process"), 60_000
	beat.ActiveTasks, beat.StandbyTasks, beat.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	beat.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"orders"}}},
	}
	send := func() {
		resp, err := beat.RequestWith(t.Context(), b.client.Broker(1))
		check(t, err)
		check(t, kerr.ErrorForCode(resp.ErrorCode))
	}
	ours := func(args []string) harness.Result {
		return harness.Tidemark(t, "consumer-groups").WithArgs(args...).Run(t)
	}
	reset := b.words(t, "--group streams --reset-offsets --topic orders:0 --to-offset 1 --execute")
	send()
	if theirs, got := b.java.run(t, reset), ours(reset); !strings.Contains(theirs.Stderr, "UnknownMemberId") || !strings.Contains(got.Stdout, "is inactive, but") {
		t.Errorf("with a member, Kafka's tool: %s\nours: %s", theirs, got)
	}
	beat.MemberEpoch, beat.Topology = -1, nil
	send()
	b.commit(t, "streams", b.first["classic"])
	theirs := b.java.run(t, reset)
	want := b.state(t)["streams"]
	b.commit(t, "streams", b.first["classic"])
	compareResults(t, reset, theirs, ours(reset), 0, whole)
	if got := b.state(t)["streams"]; !slices.Equal(got, want) {
		t.Errorf("Kafka's tool left %v, ours %v", want, got)
	}
	describe := b.words(t, "--group streams --describe")
	compareResults(t, describe, b.java.run(t, describe), ours(describe), 1, whole)
	_, err := b.admin.DeleteGroup(t.Context(), "streams")
	check(t, err)
}
