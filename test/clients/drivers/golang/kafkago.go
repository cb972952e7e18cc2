package main

import (
	"context"
	"errors"

	"github.com/segmentio/kafka-go"
)

type kafkaGoClient struct{}

func (kafkaGoClient) produce(ctx context.Context, bootstrap, topic string, records []record) error {
	// Its default is to ask for no acknowledgement.
	writer := &kafka.Writer{Addr: kafka.TCP(bootstrap), Topic: topic, RequiredAcks: kafka.RequireAll}
	var batch []kafka.Message
	for _, r := range records {
		batch = append(batch, kafka.Message{Key: r.key, Value: r.value})
	}
	return errors.Join(writer.WriteMessages(ctx, batch...), writer.Close())
}

func (kafkaGoClient) consume(ctx context.Context, bootstrap, topic, group string) error {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{bootstrap}, Topic: topic, GroupID: group,
		HeartbeatInterval: heartbeatInterval, CommitInterval: commitInterval, MaxWait: heartbeatInterval,
	})
	for {
		message, err := reader.ReadMessage(ctx)
		if errors.Is(err, context.Canceled) {
			return reader.Close()
		}
		if err != nil {
			return errors.Join(err, reader.Close())
		}
		printRecord(int32(message.Partition), message.Offset, message.Key, message.Value)
	}
}
