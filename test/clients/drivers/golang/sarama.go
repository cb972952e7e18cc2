package main

import (
	"context"
	"errors"

	"github.com/IBM/sarama"
)

type saramaClient struct{}

func (saramaClient) produce(_ context.Context, bootstrap, topic string, records []record) error {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer([]string{bootstrap}, config)
	if err != nil {
		return err
	}
	var batch []*sarama.ProducerMessage
	for _, r := range records {
		batch = append(batch, &sarama.ProducerMessage{Topic: topic, Key: sarama.ByteEncoder(r.key), Value: sarama.ByteEncoder(r.value)})
	}
	return errors.Join(producer.SendMessages(batch), producer.Close())
}

func (c saramaClient) consume(ctx context.Context, bootstrap, topic, group string) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = commitInterval
	config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
	consumer, err := sarama.NewConsumerGroup([]string{bootstrap}, group, config)
	if err != nil {
		return err
	}
	for err == nil && ctx.Err() == nil {
		err = consumer.Consume(ctx, []string{topic}, c) // It returns at each rebalance.
	}
	return errors.Join(err, consumer.Close())
}

func (saramaClient) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaClient) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaClient) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		printRecord(message.Partition, message.Offset, message.Key, message.Value)
		session.MarkMessage(message, "")
	}
	return nil
}
