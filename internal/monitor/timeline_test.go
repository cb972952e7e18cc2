package monitor_test

import (
	"testing"
	"time"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/monitor/monitortest"
)

func TestRewindsAndJumpsByAnyTool(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 100)
	s.Produce(1, 100)
	s.Commit("billing", 50, 50)
	s.Sample()
	s.Commit("billing", 10, 45)
	s.Advance(time.Second)
	s.Sample()
	s.Stop()
	s.Commit("billing", 100, 45) // while no monitor runs
	s.Advance(time.Second)
	s.Sample()
	expectTimeline(s, "billing", "ok rewind:45 jump:90")
	expectText(t, events(s, "billing")[1].Text, "went back by 45 offsets: orders:0 from 50 to 10, and 1 more partition.")
}

func TestAConsumerThatAssignsItsOwnPartitionsDoesNotKeepJumping(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Produce(0, 100)
	for offset := range int64(10) {
		s.Commit("flink", offset)
		s.Advance(time.Second)
		s.Sample()
	}
	expectTimeline(s, "flink", "ok jump:1 jump:1")
}

func TestAConsumerWhoseHistoryShowsItsCheckpointsNeverJumps(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	for n := range int64(6) {
		s.Advance(5 * time.Minute)
		s.Produce(0, 10)
		if s.Commit("flink", 10*n); n >= 2 {
			s.Sample()
		}
	}
	expectTimeline(s, "flink", "ok")
}

func TestAMoveWithALeaderEpochIsAJumpOnlyOnceNoCommitFollows(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Options.MaxTimeLag = time.Hour
	s.Produce(0, 100)
	s.Commit("job", 10)
	s.Sample()
	s.Advance(time.Second)
	s.Checkpoint("job", 60)
	if g := s.Group("job"); len(g.Skips) > 0 {
		t.Errorf("got %+v", g.Skips)
	}
	s.Advance(time.Minute)
	s.Sample()
	expectTimeline(s, "job", "ok")
	s.Stop()
	s.Advance(12 * time.Minute)
	if g := s.Group("job"); g.SkippedTotal != 50 || len(g.Skips) != 1 || g.Skips[0].AsOf == nil {
		t.Errorf("it skipped %d: %+v", g.SkippedTotal, g.Skips)
	}
	expectTimeline(s, "job", "ok jump:50")
}

func TestRebalances(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	s.Commit("billing", 0)
	settledWith := func(n int) {
		s.SampleUntil("the rebalance", func(got *monitor.Snapshot) bool {
			g := got.Group("billing")
			return len(g.Members) == n && (*g.State == "Stable" || *g.State == "Empty")
		})
	}
	settledWith(0)
	member := join(s, "billing")
	settledWith(1)
	s.Sample()
	member.Close()
	settledWith(0)
	expectTimeline(s, "billing", "ok rebalance rebalance")
	expectText(t, events(s, "billing")[1].Text+events(s, "billing")[2].Text, "from 0 to 1 member.", "Its last member left.")
}

func TestLossIsCountedOnceAndRemembered(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Produce(0, 1000)
	s.Commit("billing", 100)
	s.Sample()
	s.Advance(time.Second)
	deleteBefore(s, 0, 400)
	expect(t, s.Group("billing"), "data_lost [900,600,300]")
	s.Sample()
	s.Stop()
	deleteBefore(s, 0, 600)
	expect(t, s.Group("billing"), "data_lost [900,400,500]")

	s.Advance(time.Second)
	s.Commit("billing", 1000)
	s.Sample()
	s.Stop()
	g := s.Group("billing")
	if expect(t, g, "ok [0,0,0]"); g.LostTotal != 500 {
		t.Errorf("%d lost in all", g.LostTotal)
	}
	expectTimeline(s, "billing", "ok lost:500 data_lost jump:900 ok")
	expectText(t, scrape(s), `tidemark_group_lost_offsets_total{group="billing"} 500`)
}

func TestDeletingWhatWasJustReadIsNoLoss(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Produce(0, 100)
	s.Commit("streams", 10)
	s.Sample()
	s.Commit("streams", 100)
	deleteBefore(s, 0, 100)
	s.Advance(time.Second)
	if g := s.Group("streams"); g.LostTotal != 0 {
		t.Errorf("%d lost", g.LostTotal)
	}
	expectTimeline(s, "streams", "ok jump:90")
}

func TestAStoppedGroupOvertakenAndMovedBetweenTwoSamples(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Options.Window = 0
	s.Produce(0, 100)
	s.Commit("billing", 10)
	s.Advance(2 * time.Minute)
	s.Sample()
	deleteBefore(s, 0, 70)
	s.Commit("billing", 100)
	s.Advance(time.Second)
	s.Sample()
	expectTimeline(s, "billing", "stopped jump:90 maybe_lost:60 ok")
}

func TestRetentionByTimeOvertakesAStoppedGroup(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.CreateTopic("short", "retention.ms", "3600000")
	s.ProduceTo("short", 0, 100)
	s.CommitTo("billing", "short", 30)
	expect(t, s.Group("billing"), "ok [70,70,0]")
	s.Advance(40 * time.Minute)
	expect(t, s.Group("billing"), "stopped [70,70,0]")
	s.Advance(10 * time.Minute)
	g := s.Group("billing")
	if expect(t, g, "at_risk [70,70,0]"); *g.Rows[0].LogStart != 0 {
		t.Fatal("the warning came after the first deletion")
	}
	s.Advance(20 * time.Minute)
	expect(t, s.Group("billing"), "data_lost [70,0,70]")
	expectTimeline(s, "billing", "ok stopped at_risk lost:70 data_lost")
}

func TestRetentionBySizeOvertakesAStoppedGroup(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t, brokertest.WithSetting("log.retention.check.interval.ms", "10000"))
	s.Options.MaxTimeLag = time.Hour
	s.CreateTopic("small", "retention.bytes", "110000", "internal.segment.bytes", "12000") // about 1,000 records
	s.ProduceTo("small", 0, 50)
	s.CommitTo("billing", "small", 0)
	var forecast time.Time
	var warned bool
	g := s.Group("billing")
	for g.Verdict != lag.DataLost {
		if *g.Lag > 2000 {
			t.Fatal("retention deleted nothing")
		} else if *g.Lag == 500 {
			expectAbout(t, "share used", &g.SizeLoss.Used, 0.5, 0.1)
			expect(t, g, "ok [500,500,0]")
			forecast = *g.SizeLoss.At
		}
		if warned = g.Verdict == lag.AtRisk; warned {
			expectText(t, g.Reason, "retention.bytes", "by estimate")
		}
		s.ProduceTo("small", 0, 50)
		s.Advance(time.Minute)
		g = s.Group("billing")
	}
	if early := s.Now().Sub(forecast); !warned || early < -time.Minute || early > 5*time.Minute {
		t.Errorf("warned: %t; the forecast was %v early", warned, early)
	}
	if *g.Lost != *g.Rows[0].LogStart || g.LostTotal != *g.Lost {
		t.Errorf("lost %d and %d in all, with the log at %d", *g.Lost, g.LostTotal, *g.Rows[0].LogStart)
	}
}

func TestEachTopicDeletedBetweenTwoSamplesHasItsEvent(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.Commit("billing", 0)
	for _, topic := range []string{"audit", "refunds"} {
		s.CreateTopic(topic)
		s.CommitTo("billing", topic, 0)
	}
	s.Sample()
	s.Advance(time.Second)
	_, err := s.Admin.DeleteTopics(t.Context(), "audit", "refunds")
	s.Must(err)
	s.Sample()
	expectTimeline(s, "billing", "ok deleted deleted")
}

func TestATopicThatIsCreatedAgainBetweenSamplesIsANewLog(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.CreateTopic("audit")
	s.ProduceTo("audit", 0, 100)
	s.CommitTo("returns", "audit", 80)
	s.CommitTo("stays-away", "audit", 80)
	s.Sample()
	s.Stop()
	_, err := s.Admin.DeleteTopic(t.Context(), "audit")
	s.Must(err)
	s.CreateTopic("audit")
	s.CommitTo("returns", "audit", 0)
	s.Advance(time.Second)
	s.Sample()
	for _, group := range []string{"returns", "stays-away"} {
		expectTimeline(s, group, "ok deleted")
		expectText(t, events(s, group)[1].Text, "Topic audit was deleted")
	}
}

func TestAnOldCommitOnATopicThatWasCreatedAgainIsReadOnceMore(t *testing.T) {
	t.Parallel()
	s := monitortest.Embedded(t)
	s.CreateTopic("audit")
	s.CommitTo("billing", "audit", 80)
	s.Sample()
	_, err := s.Admin.DeleteTopic(t.Context(), "audit")
	s.Must(err)
	s.CreateTopic("audit")
	s.CommitTo("billing", "audit", 80) // as a sample sees it that began before the deletion
	expectText(t, s.Group("billing").Reason, "created again")
	s.CommitTo("billing", "audit", 0)
	s.Advance(time.Second)
	s.Sample()
	for _, e := range events(s, "billing") {
		if e.Verdict == nil && e.Text != "Topic audit was deleted, and its commits with it." {
			t.Errorf("got %+v", e)
		}
	}
}
