// Command reader reads a topic in a group, with bare franz-go or with package consumer.
package main

import (
	"context"
	"errors"
	"flag"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
	"example.com/tidemark/test/bench/tally"
)

var readers = map[string]func(context.Context, *tally.Tally) error{"franz-go": bare, "Poll": poll, "Run": run}

func main() {
	with := flag.String("with", "", "franz-go, Poll or Run")
	t := tally.FromFlags()
	if readers[*with] == nil {
		log.Fatalf("no reader is named %q", *with)
	}
	t.Finish(readers[*with](context.Background(), t))
}

func bare(ctx context.Context, t *tally.Tally) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(t.Addr), kgo.ConsumerGroup(t.Group), kgo.ConsumeTopics(t.Topic),
		kgo.AutoCommitInterval(tally.Interval), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	for !t.Done() {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { t.Add(r.Partition, r.Offset, r.Value) })
	}
	return client.CommitUncommittedOffsets(ctx)
}

func join(t *tally.Tally) (*consumer.Consumer, error) {
	return consumer.New(consumer.Config{
		Topics: []string{t.Topic}, Group: t.Group, AutoCommitInterval: tally.Interval, StatsInterval: tally.Interval,
		OnEvent: func(consumer.Event) {},
	}, kgo.SeedBrokers(t.Addr))
}

func poll(ctx context.Context, t *tally.Tally) error {
	c, err := join(t)
	if err != nil {
		return err
	}
	for err == nil && !t.Done() {
		var event consumer.Event
		event, err = c.Poll(ctx)
		if r, ok := event.(*consumer.Record); ok {
			t.Add(r.Partition, r.Offset, r.Value)
			err = c.Store(r)
		}
	}
	return errors.Join(err, c.Close(ctx))
}

func run(ctx context.Context, t *tally.Tally) error {
	c, err := join(t)
	if err != nil {
		return err
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	err = c.Run(reading, func(_ context.Context, r *consumer.Record) error {
		if t.Add(r.Partition, r.Offset, r.Value); t.Done() {
			stop()
		}
		return nil
	})
	return errors.Join(err, c.Close(ctx))
}
