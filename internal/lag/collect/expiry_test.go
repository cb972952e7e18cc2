package collect

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
)

func TestALargeOffsetsTopicYieldsItsRecentGroupsWithinTheBudget(t *testing.T) {
	const partitions = 50
	b := brokertest.Start(t, brokertest.WithTopic("orders", partitions), brokertest.WithSetting("offsets.topic.num.partitions", "1"))
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	commit := func(group string) {
		var offsets kadm.Offsets
		for p := range int32(partitions) {
			offsets.Add(kadm.Offset{Topic: "orders", Partition: p, LeaderEpoch: -1, Metadata: strings.Repeat("x", 50)})
		}
		if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), group, offsets); err != nil {
			t.Fatal(err)
		}
	}
	commit("old")
	for range 300 { // about 1.5 MB
		commit("busy")
	}
	take := func(budget int64) lag.Report {
		reading, err := (&Collector{Budget: budget, Now: time.Now}).Collect(t.Context(), cluster.New(client, cluster.Options{}), Known{})
		if err != nil {
			t.Fatal(err)
		}
		return new(lag.Judge).Evaluate(reading)
	}
	tight := take(1 << 20)
	if busy, old := tight.Groups[0], tight.Groups[1]; busy.OffsetsExpireAt == nil || old.OffsetsExpireAt != nil {
		t.Errorf("busy expires at %v and old at %v; want only the first known", busy.OffsetsExpireAt, old.OffsetsExpireAt)
	}
	if len(tight.Errors) != 1 || !strings.Contains(tight.Errors[0], `"old": __consumer_offsets: the budget`) {
		t.Errorf("the errors are %q", tight.Errors)
	}
	if whole := take(DefaultBudget); whole.Groups[1].OffsetsExpireAt == nil || len(whole.Errors) > 0 {
		t.Errorf("within the budget, got %+v, %q", whole.Groups[1].OffsetsExpireAt, whole.Errors)
	}
}
