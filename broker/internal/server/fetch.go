package server

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/segment"
	"example.com/tidemark/broker/internal/store"
)

const (
	fetchWithZstd  = 10
	fetchByTopicID = 13
	readCommitted  = 1
)

// fetchResponse keeps its batches apart, in their files: one range for each partition, in order.
type fetchResponse struct {
	*kmsg.FetchResponse
	records []segment.Range
}

func (r *fetchResponse) release() {
	for i, records := range r.records {
		records.Release()
		r.records[i] = segment.Range{}
	}
}

// fetchTarget is one partition of a request.
type fetchTarget struct {
	want      *kmsg.FetchRequestTopicPartition
	result    *kmsg.FetchResponseTopicPartition
	partition *store.Partition
	err       error
}

// fetch declines fetch sessions, as the protocol allows, so each request lists all its partitions.
func (c call) fetch(req *kmsg.FetchRequest) *fetchResponse {
	resp := &fetchResponse{FetchResponse: kmsg.NewPtrFetchResponse()}
	if req.SessionEpoch > 0 {
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return resp
	}
	targets := c.fetchTargets(req, resp)
	if c.readAll(req, resp, targets) || req.MaxWaitMillis <= 0 {
		return resp
	}
	changed := make(chan struct{}, 1)
	for _, t := range targets {
		t.partition.Watch(changed)
		defer t.partition.Unwatch(changed)
	}
	timeout := time.NewTimer(time.Duration(req.MaxWaitMillis) * time.Millisecond)
	defer timeout.Stop()
	// The first round covers what arrived before the watching began.
	for !c.readAll(req, resp, targets) {
		select {
		case <-changed:
		case <-timeout.C:
			return resp
		case <-c.memoryWanted:
			return resp
		case <-c.ctx.Done():
			return resp
		}
	}
	return resp
}

func (c call) fetchTargets(req *kmsg.FetchRequest, resp *fetchResponse) []fetchTarget {
	var targets []fetchTarget
	resp.Topics = make([]kmsg.FetchResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		results := make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: results}
		topic, err := c.findTopic(t.Topic, t.TopicID, req.Version >= fetchByTopicID)
		if err == nil && req.Version < fetchWithZstd {
			if codec := topic.Settings().Rules.Codec; codec != nil && *codec == batch.Zstd {
				err = kerr.UnsupportedCompressionType
			}
		}
		for j := range t.Partitions {
			target := fetchTarget{want: &t.Partitions[j], result: &results[j], err: err}
			if err == nil {
				target.partition, target.err = ledPartition(topic, target.want.Partition, target.want.CurrentLeaderEpoch)
			}
			targets = append(targets, target)
		}
	}
	resp.records = make([]segment.Range, len(targets))
	return targets
}

// readAll fills the response afresh, and reports whether there is no point in waiting for more.
func (c call) readAll(req *kmsg.FetchRequest, resp *fetchResponse, targets []fetchTarget) (ready bool) {
	resp.release()
	limit, total := min(int64(req.MaxBytes), c.limits.MaxFetchBytes), int64(0)
	for i, t := range targets {
		var fetched store.Fetched
		if t.err == nil {
			fetched, t.err = t.partition.Read(store.Query{
				Offset:        t.want.FetchOffset,
				MaxBytes:      max(0, min(int64(t.want.PartitionMaxBytes), limit-total)),
				AtLeastOne:    total == 0,
				CommittedOnly: req.IsolationLevel == readCommitted,
			})
		}
		*t.result = fetchResult(t, fetched, req.IsolationLevel == readCommitted)
		resp.records[i], total = fetched.Records, total+fetched.Records.Size
		ready = ready || t.err != nil || fetched.More
	}
	return ready || len(targets) == 0 || total >= min(int64(req.MinBytes), c.limits.MaxFetchBytes)
}

func fetchResult(t fetchTarget, fetched store.Fetched, committedOnly bool) kmsg.FetchResponseTopicPartition {
	result := kmsg.NewFetchResponseTopicPartition()
	result.Partition = t.want.Partition
	if t.err != nil {
		result.ErrorCode, result.HighWatermark = refuse.Code(t.err), -1
		return result
	}
	result.HighWatermark, result.LastStableOffset, result.LogStartOffset = fetched.HighWatermark, fetched.LastStable, fetched.Start
	if committedOnly {
		result.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(fetched.Aborted))
		for i, txn := range fetched.Aborted {
			result.AbortedTransactions[i].ProducerID, result.AbortedTransactions[i].FirstOffset = txn.ProducerID, txn.First
		}
	}
	return result
}
