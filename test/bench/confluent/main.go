// Command confluent reads a topic in a group with confluent-kafka-go. It is a module of its own,
// since it needs cgo and a large download.
package main

import (
	"errors"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"example.com/tidemark/test/bench/tally"
)

func main() {
	t := tally.FromFlags()
	t.Finish(read(t))
}

func read(t *tally.Tally) error {
	interval := int(tally.Interval.Milliseconds())
	c, err := kafka.NewConsumer(&kafka.ConfigMap{
		"bootstrap.servers": t.Addr, "group.id": t.Group, "auto.offset.reset": "earliest",
		"auto.commit.interval.ms": interval, "statistics.interval.ms": interval,
		// By default it rests for a second whenever its queue is full.
		"fetch.queue.backoff.ms": 10,
	})
	if err != nil {
		return err
	}
	// Its automatic store is cheaper than a call of StoreMessage for each record.
	for err = c.Subscribe(t.Topic, nil); err == nil && !t.Done(); {
		switch event := c.Poll(interval).(type) {
		case *kafka.Message:
			t.Add(event.TopicPartition.Partition, int64(event.TopicPartition.Offset), event.Value)
		case kafka.Error:
			err = event
		}
	}
	return errors.Join(err, c.Close())
}
