package shop

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/consumer"
)

func TestAnOrderIsBilledAndCommitted(t *testing.T) {
	seeds := kgo.SeedBrokers(brokertest.Start(t, brokertest.WithTopic("orders", 1)).Addr())
	producer, err := kgo.NewClient(seeds, kgo.DefaultProduceTopic("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	if err := producer.ProduceSync(t.Context(), kgo.StringRecord("apples")).FirstErr(); err != nil {
		t.Fatal(err)
	}

	c, err := consumer.New(consumer.Config{Group: "billing", Topics: []string{"orders"}}, seeds)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var billed string
	err = c.Run(ctx, func(_ context.Context, r *consumer.Record) error {
		billed = string(r.Value)
		stop()
		return nil
	})
	if err != nil || billed != "apples" {
		t.Errorf("billed %q, error %v", billed, err)
	}
	commits, err := c.Committed(t.Context())
	if err != nil || commits[consumer.TopicPartition{Topic: "orders"}] != 1 {
		t.Errorf("commits %v, error %v", commits, err)
	}
	if err := c.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
