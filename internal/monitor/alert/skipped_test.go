package alert

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/history"
	"example.com/tidemark/internal/timeline"
)

func TestAConsumerThatCommitsEveryFiveMinutesWithoutJoiningSkipsNothing(t *testing.T) {
	r := newRig(t, webhook, "hold: 0, verdicts: [data_lost]")
	r.Commit("flink", 100)
	for end := int64(110); end <= 350; end += 10 {
		r.Produce(0, 10)
		r.expect(time.Minute, "")
		if end%50 == 0 {
			r.Commit("flink", end)
			r.expect(0, "")
		}
	}
	if g := r.Group("flink"); g.SkippedTotal+g.MaybeSkippedTotal > 0 || len(g.Skips) > 0 {
		t.Errorf("got %+v", g.Skips)
	}
}

func TestAJumpInDoubtIsToldOnceNoCommitFollows(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.Commit("billing", 10)
	r.expect(2*time.Minute, "firing group billing stopped")
	r.Produce(0, 10)
	r.Commit("billing", 110)
	expectText(t, r.expect(0, "resolved group billing stopped")[0].Reason, "perhaps only because records were skipped")
	r.Produce(0, 10)
	r.expect(0, "")
	r.restart()
	r.expect(2*time.Minute, "firing group billing stopped")
	expectText(t, r.expect(11*time.Minute, "firing records_skipped billing")[0].Reason, "from 10 to 110")
	r.restart()
	r.expect(30*time.Minute, "")
	expectText(t, r.expect(31*time.Minute, "resolved records_skipped billing")[0].Reason, "has not been read")
}

func TestALossIsASkipOnARouteThatDoesNotSendDataLost(t *testing.T) {
	r := newRig(t, webhook, "hold: 0, verdicts: [stuck]")
	trim := func(before int64) {
		_, err := r.Admin.DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: "orders", At: before}}.Offsets())
		r.Must(err)
	}
	r.Commit("billing", 10)
	trim(30)
	first := r.expect(0, "firing records_skipped billing")[0]
	trim(50)
	r.expect(time.Minute, "")
	again := r.expect(10*time.Minute, "firing records_skipped billing")[0]
	if expectText(t, again.Reason, "deleted 40 offsets"); again.ID != first.ID {
		t.Errorf("got %+v, then %+v", first, again)
	}
	r.expect(20*time.Minute, "")
}

func TestAJobsFirstCheckpointsAreNoJumps(t *testing.T) {
	r := newRig(t, webhook, "hold: 0")
	r.Commit("job", 10)
	r.expect(2*time.Minute, "firing group job stopped")
	for i, want := range []string{"resolved group job stopped", "", "", ""} {
		r.Produce(0, 10)
		r.Checkpoint("job", 110+20*int64(i))
		for _, n := range r.expect(0, want) {
			expectText(t, n.Reason, "It is now ok")
		}
		r.Produce(0, 10)
		r.expect(0, "")
		r.expect(5*time.Minute, "")
	}
	if g := r.Group("job"); len(g.Skips) > 0 {
		t.Errorf("got %+v", g.Skips)
	}
}

func TestACertainSkipAfterADoubtfulOnePagesAtOnce(t *testing.T) {
	t.Parallel()
	words := regexp.MustCompile(`warning|critical|trigger|resolve|confirms`)
	for kind, want := range map[string][]string{
		webhook:      {"critical"},
		alertmanager: {"warning", "critical", "critical"}, // the last is the reminder
		pagerDuty:    {"trigger", "critical", "critical", "critical", "resolve", "warning"},
	} {
		t.Run(kind, func(t *testing.T) {
			s, billing := newStorm(t, kind), groups(1, "billing", lag.OK)
			skip := func(kind timeline.Kind) []string {
				billing[0].Skips = append(billing[0].Skips, history.Skip{Kind: kind, RaisedAt: time.Now()})
				return words.FindAllString(strings.Join(s.show(billing), ""), -1)
			}
			if got := skip(timeline.MaybeSkipped); !slices.Contains(got, warning) || slices.Contains(got, critical) {
				t.Errorf("a doubtful skip gave %q", got)
			}
			if got := skip(timeline.Skipped); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
			billing[0].Skips = append(billing[0].Skips, history.Skip{Kind: timeline.Skipped, RaisedAt: time.Now()})
			s.step(&monitor.Snapshot{At: time.Now(), Reachable: true, Groups: billing})
			if waiting := s.Deliveries()[0].Waiting; waiting > 0 {
				t.Errorf("the next skip did not wait its turn: %d notices", waiting)
			}
		})
	}
}
