package brokertest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
)

func TestAWeekLater(t *testing.T) {
	b := brokertest.Start(t, brokertest.WithTopic("orders", 1), brokertest.WithSetting("log.retention.hours", "24"))
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: b.Now()}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	if err := admin.CommitAllOffsets(t.Context(), "billing", kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}}); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		starts, startErr := admin.ListStartOffsets(t.Context(), "orders")
		commits, commitErr := admin.FetchOffsets(t.Context(), "billing")
		if got := fmt.Sprintf("start %d, %d commits", starts["orders"][0].Offset, len(commits)); got != want || startErr != nil || commitErr != nil {
			t.Fatalf("got %s (%v, %v), want %s", got, startErr, commitErr, want)
		}
	}

	b.Advance(23 * time.Hour)
	b.Restart()
	expect("start 0, 1 commits")
	b.Advance(2 * time.Hour)
	expect("start 1, 1 commits")
	b.Advance(6 * 24 * time.Hour)
	expect("start 1, 0 commits")
}
