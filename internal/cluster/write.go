package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commit stores commits for a group from outside it, which Kafka allows only
// while the group is empty, and returns each partition's error or nil. A broker
// that takes topic ids refuses a topic that no longer has the one given.
func (c *Cluster) Commit(ctx context.Context, group string, commits []Commit, topicIDs map[string][16]byte) map[Partition]error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	names := map[[16]byte]string{}
	var partitions []Partition
	for _, commit := range commits {
		name := commit.Partition.Topic
		if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != name {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: topicIDs[name]})
			names[topicIDs[name]] = name
		}
		p := kmsg.NewOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.LeaderEpoch, p.Metadata = commit.Partition.ID, commit.Offset, commit.LeaderEpoch, &commit.Metadata
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
		partitions = append(partitions, commit.Partition)
	}
	codes := map[Partition]int16{}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				codes[Partition{Topic: cmp.Or(t.Topic, names[t.TopicID]), ID: p.Partition}] = p.ErrorCode
			}
		}
	}
	return c.writeErrors(partitions, codes, err)
}

// DeleteCommits removes a group's commits, and returns each partition's error or nil.
func (c *Cluster) DeleteCommits(ctx context.Context, group string, partitions []Partition) map[Partition]error {
	req := &kmsg.OffsetDeleteRequest{Group: group}
	for name, ids := range byTopic(partitions) {
		topic := kmsg.OffsetDeleteRequestTopic{Topic: name}
		for _, id := range ids {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: id})
		}
		req.Topics = append(req.Topics, topic)
	}
	codes := map[Partition]int16{}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				codes[Partition{Topic: t.Topic, ID: p.Partition}] = p.ErrorCode
			}
		}
	}
	return c.writeErrors(partitions, codes, err)
}

func (c *Cluster) writeErrors(partitions []Partition, codes map[Partition]int16, whole error) map[Partition]error {
	out := make(map[Partition]error, len(partitions))
	for _, p := range partitions {
		switch code, answered := codes[p]; {
		case whole != nil:
			out[p] = c.opts.Explain(whole)
		case !answered:
			out[p] = errLeftOut
		default:
			out[p] = kerr.ErrorForCode(code)
		}
	}
	return out
}

// DeleteGroup removes an empty group with its commits.
func (c *Cluster) DeleteGroup(ctx context.Context, group string) error {
	resp, err := (&kmsg.DeleteGroupsRequest{Groups: []string{group}}).RequestWith(ctx, c.client)
	switch {
	case err != nil:
		return c.opts.Explain(err)
	case len(resp.Groups) != 1:
		return errLeftOut
	}
	return kerr.ErrorForCode(resp.Groups[0].ErrorCode)
}

// Append writes one record, and returns nil once all in-sync replicas have it.
// The record then has its partition and offset. A retry may write it twice.
func (c *Cluster) Append(ctx context.Context, record *kgo.Record) error {
	// A client of its own, so that no setting can weaken the acknowledgement, the
	// broker alone limits the size, and a write in flight can be abandoned.
	producer, err := kgo.NewClient(slices.Concat(c.client.Opts(), []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(100 << 20), kgo.BrokerMaxWriteBytes(101 << 20),
	})...)
	if err != nil {
		return err
	}
	defer producer.Close()
	done := make(chan error, 1)
	producer.Produce(ctx, record, func(_ *kgo.Record, err error) { done <- err })
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the write was not acknowledged in time")
	}
	return c.opts.Explain(err)
}
