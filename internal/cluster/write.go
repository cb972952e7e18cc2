package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A coordinator appends a request's records as one batch, which must fit in
	// the offsets topic's max.message.bytes: 1 MiB by default.
	maxWriteBytes = 512 << 10
	// recordOverhead bounds a commit's record, apart from its names and metadata.
	recordOverhead = 80
	maxUnanswered  = 3
)

// ErrNotSent is the answer for the rest of a write, once a part of it has failed.
var ErrNotSent = errors.New("not attempted, because an earlier write reported an error")

// GroupWriter changes one group from outside it, which Kafka allows only while
// the group is empty. It is not safe for concurrent use.
type GroupWriter struct {
	cluster    *Cluster
	group      string
	unanswered int
}

// Writer returns a writer for one change to a group.
func (c *Cluster) Writer(group string) *GroupWriter { return &GroupWriter{cluster: c, group: group} }

// Unanswered reports whether an attempt got no answer. It may still take effect,
// even after a retry has succeeded.
func (w *GroupWriter) Unanswered() bool { return w.unanswered > 0 }

// Commit stores commits, and returns each partition's error or nil. A broker that
// takes topic ids refuses a topic that no longer has the one given.
func (w *GroupWriter) Commit(ctx context.Context, commits []Commit, topicIDs map[string][16]byte) map[Partition]error {
	return w.inParts(commits, func(part []Commit, codes map[Partition]int16) error {
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group = w.group
		names := map[[16]byte]string{}
		for _, commit := range part {
			name := commit.Partition.Topic
			if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != name {
				req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: topicIDs[name]})
				names[topicIDs[name]] = name
			}
			p := kmsg.NewOffsetCommitRequestTopicPartition()
			p.Partition, p.Offset, p.LeaderEpoch, p.Metadata = commit.Partition.ID, commit.Offset, commit.LeaderEpoch, &commit.Metadata
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, p)
		}
		return write(ctx, w, req, func(resp *kmsg.OffsetCommitResponse) (moved error) {
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					codes[Partition{Topic: cmp.Or(t.Topic, names[t.TopicID]), ID: p.Partition}] = p.ErrorCode
					if err := kerr.ErrorForCode(p.ErrorCode); coordinatorMoved(err) {
						moved = err
					}
				}
			}
			return moved
		})
	})
}

// DeleteCommits removes commits, and returns each partition's error or nil.
func (w *GroupWriter) DeleteCommits(ctx context.Context, partitions []Partition) map[Partition]error {
	none := make([]Commit, len(partitions))
	for i, p := range partitions {
		none[i] = Commit{Partition: p, Offset: -1, LeaderEpoch: -1}
	}
	// Kafka refuses OffsetDelete for the empty name, and lacks it before 2.4. Every client reads -1 as no commit.
	if w.group == "" || len(none) > 0 && w.cluster.Lacks(ctx, DeletesCommits) {
		return w.Commit(ctx, none, nil)
	}
	return w.inParts(none, func(part []Commit, codes map[Partition]int16) error {
		req := &kmsg.OffsetDeleteRequest{Group: w.group}
		for _, c := range part {
			if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != c.Partition.Topic {
				req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: c.Partition.Topic})
			}
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: c.Partition.ID})
		}
		return write(ctx, w, req, func(resp *kmsg.OffsetDeleteResponse) error {
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					codes[Partition{Topic: t.Topic, ID: p.Partition}] = p.ErrorCode
				}
			}
			return kerr.ErrorForCode(resp.ErrorCode)
		})
	})
}

// DeleteGroup removes an empty group with its commits, which are on the
// partitions given. If Kafka cannot remove so many at once, they go first.
func (w *GroupWriter) DeleteGroup(ctx context.Context, committed []Partition) error {
	err := write(ctx, w, &kmsg.DeleteGroupsRequest{Groups: []string{w.group}}, func(resp *kmsg.DeleteGroupsResponse) error {
		if len(resp.Groups) != 1 {
			return errLeftOut
		}
		return kerr.ErrorForCode(resp.Groups[0].ErrorCode)
	})
	if !tooLarge(err) || len(committed) < 2 {
		return err
	}
	errs := w.DeleteCommits(ctx, committed)
	for _, p := range committed {
		if errs[p] != nil {
			return errs[p]
		}
	}
	return w.DeleteGroup(ctx, nil)
}

// inParts sends commits in requests of a size that the coordinator can store. A
// cluster may allow less than the default, so a part that is too large is halved.
func (w *GroupWriter) inParts(commits []Commit, send func(part []Commit, codes map[Partition]int16) error) map[Partition]error {
	out := make(map[Partition]error, len(commits))
	for limit := maxWriteBytes; len(commits) > 0; {
		part, size := w.firstPart(commits, limit)
		codes := map[Partition]int16{}
		whole := send(part, codes)
		accepted, oversized := false, false
		for _, c := range part {
			err := errLeftOut
			if code, answered := codes[c.Partition]; answered {
				err = kerr.ErrorForCode(code)
			}
			err = cmp.Or(whole, err)
			out[c.Partition] = err
			accepted, oversized = accepted || err == nil, oversized || tooLarge(err)
		}
		if oversized && len(part) > 1 {
			limit = size / 2
			continue
		}
		if commits = commits[len(part):]; !accepted && (whole != nil || oversized) {
			for _, c := range commits {
				out[c.Partition] = ErrNotSent
			}
			break
		}
	}
	return out
}

// firstPart returns as many commits as fit in limit, and one at least.
func (w *GroupWriter) firstPart(commits []Commit, limit int) (part []Commit, size int) {
	for i, c := range commits {
		record := recordOverhead + len(w.group) + len(c.Partition.Topic) + len(c.Metadata)
		if i > 0 && size+record > limit {
			return commits[:i], size
		}
		size += record
	}
	return commits, size
}

// tooLarge includes the vague code with which Kafka 4 refuses an oversized batch.
func tooLarge(err error) bool {
	return errors.Is(err, kerr.InvalidCommitOffsetSize) || errors.Is(err, kerr.UnknownServerError)
}

func coordinatorMoved(err error) bool {
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress)
}

// write sends a request to the group's coordinator, and follows one that moves.
// The client's own retries are not used, as they hide an attempt with no answer.
func write[R kmsg.Response](ctx context.Context, w *GroupWriter, req kmsg.Request, read func(R) error) error {
	c, before := w.cluster, w.unanswered
	return persist(ctx, func(afresh bool) (again bool, err error) {
		id, err := c.coordinator(ctx, w.group, afresh)
		if err != nil {
			return false, err
		}
		// Only the client's own timeout closes a silent connection. After a shorter
		// one, the retry would wait behind the first attempt.
		resp, err := c.client.Broker(int(id)).Request(ctx, req)
		if err == nil {
			err = read(resp.(R))
			return coordinatorMoved(err), err
		}
		if unsupported(err) {
			return false, fmt.Errorf("%w: %s", errUnsupported, kmsg.NameForKey(req.Key()))
		}
		if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "dial" {
			w.unanswered++
		}
		return w.unanswered-before < maxUnanswered, cmp.Or(context.Cause(ctx), c.opts.Explain(err))
	})
}

// persist repeats try for as long as it asks and ctx lasts, and returns its last error.
func persist(ctx context.Context, try func(repeat bool) (again bool, err error)) error {
	for pause := time.Duration(0); ; pause = min(max(2*pause, firstPause), maxPause) {
		again, err := try(pause > 0)
		if !again {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// Locate finds a group's coordinator, so that the reads that follow ask it.
// Otherwise they take a cluster that shows no offsets topic and lists no group to
// have none, which is untrue of services that hide both. On a new cluster, this
// makes Kafka create its offsets topic.
func (c *Cluster) Locate(ctx context.Context, group string) error {
	_, err := c.coordinator(ctx, group, false)
	return err
}

// LocateAll is Locate for many groups, in one request where the brokers allow it. It
// returns the error of each group that has one.
func (c *Cluster) LocateAll(ctx context.Context, groups []string) map[string]error {
	c.mu.Lock()
	unknown := slices.DeleteFunc(slices.Clone(groups), func(group string) bool { _, known := c.coordinators[group]; return known })
	c.mu.Unlock()
	errs := map[string]error{}
	if len(unknown) > 1 {
		found, _ := c.findCoordinators(ctx, unknown) // What it misses is asked for again below.
		c.noteCoordinators(found)
	}
	for _, group := range unknown {
		if err := c.Locate(ctx, group); err != nil {
			errs[group] = err
		}
	}
	return errs
}

func (c *Cluster) noteCoordinators(found []kmsg.FindCoordinatorResponseCoordinator) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range found {
		if f.ErrorCode == 0 {
			c.coordinators[f.Key], c.brokers[f.NodeID] = f.NodeID, Broker{ID: f.NodeID, Host: f.Host, Port: f.Port}
		}
	}
}

func (c *Cluster) coordinator(ctx context.Context, group string, afresh bool) (int32, error) {
	c.mu.Lock()
	id, known := c.coordinators[group]
	c.mu.Unlock()
	if known && !afresh {
		return id, nil
	}
	err := persist(ctx, func(bool) (again bool, err error) {
		found, err := c.findCoordinators(ctx, []string{group})
		if err != nil || len(found) != 1 {
			return false, cmp.Or(err, errLeftOut)
		}
		if err := kerr.ErrorForCode(found[0].ErrorCode); err != nil {
			return coordinatorMoved(err), err
		}
		id = found[0].NodeID
		c.noteCoordinators(found)
		return false, nil
	})
	if err == nil {
		err = c.discover(ctx)
	}
	return id, err
}
