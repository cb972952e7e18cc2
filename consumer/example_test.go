package consumer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/broker"
	"example.com/tidemark/consumer"
)

// Run stores a record only after its handler has succeeded.
func ExampleConsumer_Run() {
	addr, stop := brokerWith("apples", "pears", "plums")
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, err := consumer.New(consumer.Config{Group: "billing", Topics: []string{"orders"}}, kgo.SeedBrokers(addr))
	if err != nil {
		log.Print(err)
		return
	}
	defer closeConsumer(c)

	err = c.Run(ctx, func(_ context.Context, r *consumer.Record) error {
		if string(r.Value) == "plums" {
			return fmt.Errorf("no %s in stock", r.Value)
		}
		fmt.Printf("billed %s\n", r.Value)
		return nil
	})
	fmt.Println(err)
	fmt.Println(c.Committed(ctx))
	// Output:
	// billed apples
	// billed pears
	// orders:0 at offset 2: no plums in stock
	// map[orders:0:2] <nil>
}

// A poll loop decides for itself when a record is finished.
func ExampleConsumer_Poll() {
	addr, stop := brokerWith("apples", "pears")
	defer stop()

	ctx := context.Background()
	c, err := consumer.New(consumer.Config{Group: "billing", Topics: []string{"orders"}, PartitionEOF: true}, kgo.SeedBrokers(addr))
	if err != nil {
		log.Print(err)
		return
	}
	defer closeConsumer(c)

	for {
		event, err := c.Poll(ctx)
		if err != nil {
			log.Print(err)
			return
		}
		switch e := event.(type) {
		case *consumer.Record:
			fmt.Printf("offset %d: %s\n", e.Offset, e.Value)
			if err := c.Store(e); err != nil {
				log.Print(err) // the partition has gone, and its new owner will read e
			}
		case *consumer.Reset, *consumer.Warning:
			fmt.Println(e)
		case *consumer.EOF:
			fmt.Println(e)
			fmt.Println("commit:", c.Commit(ctx))
			return
		}
	}
	// Output:
	// orders:0: no committed offset, so reading from 0
	// offset 0: apples
	// offset 1: pears
	// orders:0: reached the end at offset 2
	// commit: <nil>
}

// Statistics arrive as events. Marshal them for a parser of librdkafka's.
func ExampleStats() {
	addr, stop := brokerWith("apples", "pears", "plums")
	defer stop()

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c, err := consumer.New(consumer.Config{
		Group: "billing", Topics: []string{"orders"},
		AutoCommitInterval: 50 * time.Millisecond, StatsInterval: 50 * time.Millisecond,
		OnEvent: func(event consumer.Event) {
			if stats, ok := event.(*consumer.Stats); ok {
				if p := stats.Topics["orders"].Partitions[0]; p.CommittedOffset == 3 {
					fmt.Println("high:", p.HiOffset, "stored:", p.StoredOffset, "lag:", p.ConsumerLag)
					cancel()
				}
			}
		},
	}, kgo.SeedBrokers(addr))
	if err != nil {
		log.Print(err)
		return
	}
	defer closeConsumer(c)

	if err := c.Run(ctx, func(context.Context, *consumer.Record) error { return nil }); err != nil {
		log.Print(err)
	}
	// Output: high: 3 stored: 3 lag: 0
}

// Set takes the properties of an application that used librdkafka.
func ExampleConfig_Set() {
	var cfg consumer.Config
	fmt.Println(cfg.Set("auto.offset.reset", "largest"), cfg.OffsetReset)
	fmt.Println(cfg.Set("enable.auto.commit", "sometimes"))
	// Output:
	// <nil> latest
	// enable.auto.commit: "sometimes" is not one of false, true
}

func closeConsumer(c *consumer.Consumer) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := c.Close(ctx); err != nil {
		log.Print(err)
	}
}

// brokerWith starts a broker whose topic "orders" holds the values.
func brokerWith(values ...string) (addr string, stop func()) {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	dir, err := os.MkdirTemp("", "example")
	must(err)
	b, err := broker.Start(broker.Config{
		DataDir: dir, Listen: "127.0.0.1:0", Topics: map[string]int32{"orders": 1}, NoSync: true,
		Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"},
	})
	must(err)
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.DefaultProduceTopic("orders"))
	must(err)
	defer producer.Close()
	for _, value := range values {
		must(producer.ProduceSync(context.Background(), kgo.StringRecord(value)).FirstErr())
	}
	return b.Addr(), func() {
		must(b.Close())
		must(os.RemoveAll(dir))
	}
}
