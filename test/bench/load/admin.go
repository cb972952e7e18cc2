package load

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// CreateTopic creates a topic with one replica, and returns once all its partitions are served.
func CreateTopic(l *Link, name string, partitions int, settings map[string]string) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1}
	for key, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	resp, err := Ask[*kmsg.CreateTopicsResponse](l, &kmsg.CreateTopicsRequest{
		Version: 5, TimeoutMillis: int32(patience.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{topic},
	})
	for _, t := range resp.Topics {
		err = errors.Join(err, kerr.ErrorForCode(t.ErrorCode))
	}
	if err != nil {
		return err
	}
	return Retry(func() error {
		_, err := (&Topic{Name: name}).fetch(l, make([]int64, partitions))
		return err
	})
}

// DeleteTopic deletes a topic. Its files may stay a little longer.
func DeleteTopic(l *Link, name string) error {
	resp, err := Ask[*kmsg.DeleteTopicsResponse](l, &kmsg.DeleteTopicsRequest{
		Version: 5, TimeoutMillis: int32(patience.Milliseconds()), TopicNames: []string{name},
	})
	for _, t := range resp.Topics {
		err = errors.Join(err, kerr.ErrorForCode(t.ErrorCode))
	}
	return err
}

// DeleteRecords empties a topic's first partition.
func DeleteRecords(l *Link, topic string) error {
	const highWatermark = -1
	resp, err := Ask[*kmsg.DeleteRecordsResponse](l, &kmsg.DeleteRecordsRequest{
		Version: 2, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: highWatermark}}}},
	})
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}
