package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commit sends the stored offsets to the group and waits for its answer. It
// returns nil only if all that was stored is committed, which includes having
// nothing to send. A failure is a [*CommitError]; what failed stays stored.
func (c *Consumer) Commit(ctx context.Context) error {
	s, err := c.groupSession()
	if err != nil {
		return err
	}
	err = s.commit(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if lost := commitFailure(c.lost, ErrNotAssigned); lost != nil {
		if failure, ok := errors.AsType[*CommitError](err); ok {
			maps.Copy(lost.Failed, failure.Failed)
		}
		return lost
	}
	return err
}

// Committed asks the group for its commits on the consumer's topics, whoever
// holds them. A partition with no commit is not in the map.
func (c *Consumer) Committed(ctx context.Context) (map[TopicPartition]int64, error) {
	s, err := c.groupSession()
	if err != nil {
		return nil, err
	}
	fetched, err := kadm.NewClient(s.client).FetchOffsets(ctx, c.cfg.Group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the commits of group %q: %w", c.cfg.Group, err)
	}
	commits := make(map[TopicPartition]int64)
	for _, topic := range c.cfg.Topics {
		for partition, commit := range fetched[topic] {
			tp := TopicPartition{topic, partition}
			if commit.Err != nil {
				return nil, &PartitionError{tp, NoOffset, commit.Err}
			}
			if commit.At >= 0 {
				commits[tp] = commit.At
			}
		}
	}
	return commits, nil
}

func (c *Consumer) groupSession() (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cfg.Group == "":
		return nil, errNoGroup
	case c.ctx.Err() != nil:
		return nil, ErrClosed
	}
	return c.session, nil
}

func (c *Consumer) autoCommits() bool { return c.cfg.Group != "" && !c.cfg.DisableAutoCommit }

func (s *session) commitLoop() {
	every(s.ctx, s.c.cfg.AutoCommitInterval, func() {
		if err := s.commit(s.ctx); err != nil && !s.ended() {
			s.c.warn(err)
		}
	})
}

// commitFailure blames cause for each partition with something to commit. It
// returns nil if none has.
func commitFailure(partitions []*partition, cause error) *CommitError {
	failed := make(map[TopicPartition]error)
	for _, p := range partitions {
		if p.uncommitted() {
			failed[p.TopicPartition] = cause
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return &CommitError{failed}
}

// commit sends what is stored. Commits go one at a time, each reading the
// stored offsets when its turn comes, so an old one never follows a newer one.
func (s *session) commit(ctx context.Context) error {
	c := s.c
	select {
	case c.committing <- struct{}{}:
		defer func() { <-c.committing }()
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		if failure := commitFailure(c.all(), ctx.Err()); failure != nil {
			return failure
		}
		return nil
	}
	attempt := s.newCommit()
	if len(attempt.sent) == 0 {
		return nil
	}
	s.client.CommitOffsetsSync(kgo.PreCommitFnContext(ctx, attempt.prepare), attempt.offsets, attempt.finish)
	if len(attempt.failed) > 0 {
		return &CommitError{attempt.failed}
	}
	return nil
}

// commitAttempt is one OffsetCommit request.
type commitAttempt struct {
	s       *session
	sent    map[TopicPartition]*partition
	offsets map[string]map[int32]mark
	failed  map[TopicPartition]error
}

func (s *session) newCommit() *commitAttempt {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	a := &commitAttempt{s, make(map[TopicPartition]*partition), make(map[string]map[int32]mark), make(map[TopicPartition]error)}
	for tp, p := range s.c.partitions {
		if p.uncommitted() && s == s.c.session {
			a.sent[tp] = p
			put(a.offsets, tp, p.stored)
		}
	}
	return a
}

// prepare takes out the partitions that have gone. franz-go holds a commit
// back during a rebalance and then sends it under the new generation, and
// Kafka does not check who owns a partition.
func (a *commitAttempt) prepare(req *kmsg.OffsetCommitRequest) error {
	c := a.s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range req.Topics {
		t := &req.Topics[i]
		t.Partitions = slices.DeleteFunc(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) bool {
			tp := TopicPartition{t.Topic, p.Partition}
			return c.partitions[tp] != a.sent[tp]
		})
		for j := range t.Partitions {
			t.Partitions[j].Metadata = new("") // franz-go would put the member id there
		}
	}
	req.Topics = slices.DeleteFunc(req.Topics, func(t kmsg.OffsetCommitRequestTopic) bool { return len(t.Partitions) == 0 })
	return nil
}

// finish counts a partition as committed only if the broker says so.
func (a *commitAttempt) finish(_ *kgo.Client, req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
	a.s.c.mu.Lock()
	defer a.s.c.mu.Unlock()
	outcomes := make(map[TopicPartition]error)
	if err == nil {
		outcomes, err = commitOutcomes(req, resp), ErrNotAssigned
	}
	for tp, p := range a.sent {
		switch outcome, answered := outcomes[tp]; {
		case answered && outcome == nil:
			p.committed = a.offsets[tp.Topic][tp.Partition]
		case answered:
			a.failed[tp] = outcome
		default:
			a.failed[tp] = err
		}
	}
}

func commitOutcomes(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) map[TopicPartition]error {
	outcomes := make(map[TopicPartition]error)
	for _, t := range resp.Topics {
		name := t.Topic
		for _, asked := range req.Topics {
			if name == "" && asked.TopicID == t.TopicID { // newer versions answer by id
				name = asked.Topic
			}
		}
		for _, p := range t.Partitions {
			outcomes[TopicPartition{name, p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return outcomes
}
