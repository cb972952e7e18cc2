package monitor_test

import (
	"errors"
	"testing"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/timeline"
)

func TestAShareGroupNeitherSkipsNorExpires(t *testing.T) {
	t.Parallel()
	s := monitortest.Fake(t)
	writer, first := cluster.New(s.Client(), cluster.Options{}).Writer("queue"), cluster.Partition{Topic: orders}
	moveTo := func(offset int64) {
		s.Must(writer.SetStartOffsets(t.Context(), []cluster.Commit{{Partition: first, Offset: offset}})[first])
		s.Sample()
	}
	s.Produce(0, 100)
	moveTo(10)
	expect(t, s.Group("queue"), "ok [90,90,0]")
	expectText(t, scrape(s), `group="queue"} 90`)
	moveTo(60)
	s.Advance(3 * time.Hour)
	s.Sample()
	deleteBefore(s, 0, 70)
	s.Sample()
	if g := s.Group("queue"); g.SkippedTotal+g.MaybeSkippedTotal != 0 || len(g.Skips) != 1 || g.Skips[0].Kind != timeline.Lost || g.Skips[0].Offsets != 10 {
		t.Errorf("want only a loss of 10, got %+v", g.Skips)
	}
	s.Monitor.Replay(t.Context(), []string{"queue"}, func(r *timeline.Record) { t.Errorf("it recorded %+v", r) })

	s.Advance(3 * time.Hour)
	deleted, err := s.Admin.DeleteGroup(t.Context(), "queue")
	s.Must(errors.Join(err, deleted.Err))
	s.Sample()
	all := events(s, "queue")
	if last := all[len(all)-1]; last.Kind != timeline.Deleted || last.AsOf != nil {
		t.Errorf("got %+v", last)
	}
}
