package lag_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/test/harness"
)

// The embedded broker has no streams groups.
func TestAStreamsGroupShowsItsTasksAsPartitions(t *testing.T) {
	t.Parallel()
	s := newScene(t, harness.SharedKafka(t), 2)
	s.produce(0, 10, 0)
	coordinator := s.writer.Broker(1)
	beat := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	beat.Group, beat.MemberID, beat.ProcessID, beat.RebalanceTimeoutMillis = s.name, "member", new("process"), 60_000
	beat.ActiveTasks, beat.StandbyTasks, beat.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	beat.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{s.name}}},
	}
	harness.EventuallyEqual(t, "an assignment", "streams uncommitted [null,10,0], 2 owned", func() string {
		resp, err := beat.RequestWith(t.Context(), coordinator)
		s.check(err)
		s.check(kerr.ErrorForCode(resp.ErrorCode))
		beat.MemberEpoch, beat.Topology = resp.MemberEpoch, nil
		g, owned := s.describe(s.name), 0
		for _, r := range g.Rows {
			if r.MemberID != nil && *r.MemberID == "member" {
				owned++
			}
		}
		return fmt.Sprintf("%s %s, %d owned", g.Type, g, owned)
	})
}
