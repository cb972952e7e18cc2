package offsetslog_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
	"example.com/tidemark/internal/timeline/offsetslog"
)

func TestATailGivesTheCadenceOfActiveGroupsWithinItsBudget(t *testing.T) {
	b := brokertest.Start(t, brokertest.WithTopic("t", 100), brokertest.WithSetting("offsets.topic.num.partitions", "1"))
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	c := cluster.New(client, cluster.Options{RequestTimeout: time.Minute})
	commit := func(group string, offset int64) {
		var commits []cluster.Commit
		for id := range int32(100) {
			commits = append(commits, cluster.Commit{Partition: cluster.Partition{Topic: "t", ID: id}, Offset: offset, LeaderEpoch: -1})
		}
		for _, err := range c.Writer(group).Commit(t.Context(), commits, nil) {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	commit("quiet", 1)
	for n := range int64(100) {
		b.Advance(5 * time.Minute)
		commit("busy", n)
	}
	var cadence timeline.Cadence
	var last time.Time
	got := offsetslog.Tail{Cluster: c, Budget: 200 << 10}.Replay(t.Context(), []string{"busy", "quiet"}, func(r *timeline.Record) {
		cadence.Add(r)
		last = r.At
	})
	usual, measured := cadence.Interval()
	if got["busy"].Err != nil || usual.Truncate(time.Minute) != 5*time.Minute || measured < 5 || b.Now().Sub(last) > time.Minute {
		t.Errorf("the busy group: every %v, from %d intervals, last at %v: %v", usual, measured, last, got["busy"].Err)
	}
	if !errors.Is(got["quiet"].Err, cluster.ErrBudget) {
		t.Errorf("the quiet group lies past the budget, but has %+v", got["quiet"])
	}
}
