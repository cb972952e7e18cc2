package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzClient struct{}

func (franzClient) produce(ctx context.Context, bootstrap, topic string, records []record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap))
	if err != nil {
		return err
	}
	defer client.Close()
	var batch []*kgo.Record
	for _, r := range records {
		batch = append(batch, &kgo.Record{Topic: topic, Key: r.key, Value: r.value})
	}
	return client.ProduceSync(ctx, batch...).FirstErr()
}

func (franzClient) consume(ctx context.Context, bootstrap, topic, group string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(bootstrap), kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group),
		kgo.HeartbeatInterval(heartbeatInterval), kgo.AutoCommitInterval(commitInterval), kgo.FetchMaxWait(heartbeatInterval))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) { printRecord(r.Partition, r.Offset, r.Key, r.Value) })
	}
}
