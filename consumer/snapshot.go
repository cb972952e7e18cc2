package consumer

import (
	"fmt"
	"sync/atomic"
	"time"
)

var (
	processStart = time.Now()
	instances    atomic.Int64
)

// instanceName tells the consumers of one process apart, in librdkafka's form.
func instanceName(clientID string) string {
	return fmt.Sprintf("%s#consumer-%d", clientID, instances.Add(1))
}

// statsFallDue also has the bounds looked up, so that the lag of a partition
// that is paused or backed up goes on growing.
func (c *Consumer) statsFallDue() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statsDue = true
	for _, p := range c.partitions {
		p.boundsDue = true
	}
	wake(c.session.locator)
	c.notify()
}

// stats needs c.mu, as does the rest of this file.
func (c *Consumer) stats(now time.Time) *Stats {
	stats := &Stats{
		Name: c.name, ClientID: c.session.clientID(), Type: "consumer",
		TS: now.Sub(processStart).Microseconds(), Time: now.Unix(), Age: now.Sub(c.born).Microseconds(),
		ReplyQ: c.notices.len(), RxMsgs: c.received.records, RxMsgBytes: c.received.bytes,
		Topics: make(map[string]TopicStats),
	}
	described := c.traffic.addTo(stats)
	for _, topic := range c.cfg.Topics {
		stats.Topics[topic] = TopicStats{topic, now.Sub(c.born).Milliseconds(), now.Sub(described).Milliseconds(), make(map[int32]PartitionStats)}
	}
	for _, p := range c.held() {
		if topic, ok := stats.Topics[p.Topic]; ok {
			topic.Partitions[p.Partition] = p.stats(now)
		}
	}
	if c.cfg.Group != "" {
		stats.Group = c.groupStats(now)
	}
	return stats
}

func (c *Consumer) groupStats(now time.Time) *GroupStats {
	s, held := c.session, names(c.held())
	group := &GroupStats{
		State: "up", StateAge: now.Sub(s.memberSince).Milliseconds(), JoinState: "steady",
		RebalanceCount: c.rebalances.count, RebalanceReason: c.rebalances.reason,
		AssignmentSize: len(held), MemberID: s.memberID, Assignment: make(map[string][]int32),
	}
	switch {
	case s.memberID == "":
		group.State, group.JoinState = "query-coord", "wait-join"
	case len(held) < len(c.partitions):
		group.JoinState = "wait-unassign-to-complete"
	}
	if c.rebalances.count > 0 {
		group.RebalanceAge = now.Sub(c.rebalances.last).Milliseconds()
	}
	for _, tp := range held {
		group.Assignment[tp.Topic] = append(group.Assignment[tp.Topic], tp.Partition)
	}
	return group
}

var fetchStates = [...]string{awaitingCommit: "offset-wait", locating: "offset-query", moving: "active", fetching: "active", halted: "none"}

func (p *partition) stats(now time.Time) PartitionStats {
	s := blankPartitionStats(p.Partition)
	if leader, epoch, err := p.owner.session.client.PartitionLeader(p.Topic, p.Partition); err == nil {
		s.Broker, s.Leader, s.LeaderEpoch = leader, leader, epoch
	}
	s.Desired, s.Unknown, s.FetchState = true, s.Leader < 0, fetchStates[p.phase]
	if p.phase == awaitingCommit || p.phase == locating {
		s.QueryOffset = p.goal
	}
	for i := range p.queue.len() {
		b := p.queue.at(i)
		s.FetchQCount += int64(len(b.records) - b.taken)
		s.FetchQSize += int64(b.bytesLeft())
	}
	s.NextOffset, s.AppOffset, s.EOFOffset = max(0, p.fetched), p.position.Offset, p.eofAt
	s.StoredOffset, s.StoredLeaderEpoch = p.stored.Offset, p.stored.Epoch
	s.CommittedOffset, s.CommittedLeaderEpoch = p.committed.Offset, p.committed.Epoch
	s.LoOffset, s.HiOffset, s.LsOffset = p.bounds.start, p.bounds.high, p.bounds.end
	s.ConsumerLag, s.ConsumerLagStored = lag(s.CommittedOffset, s.LsOffset), lag(s.StoredOffset, s.LsOffset)
	s.TimeLag = p.timeLag(now)
	s.RxMsgs, s.RxBytes, s.Msgs = p.received.records, p.received.bytes, p.received.records
	return s
}

func lag(offset, end int64) int64 {
	if offset < 0 || end < offset {
		return -1
	}
	return end - offset
}

func (p *partition) timeLag(now time.Time) int64 {
	timestamp, waiting := p.oldestWaiting()
	if !waiting && p.bounds.reachedBy(p.fetched) {
		return 0
	}
	if old, known := age(timestamp, now); known {
		return old.Milliseconds()
	}
	return -1
}

// oldestWaiting returns the timestamp of the first record that the application
// has yet to deal with, if that record has been seen.
func (p *partition) oldestWaiting() (time.Time, bool) {
	for i := range p.window.tasks.len() {
		if t := p.window.tasks.at(i); !t.finished {
			return t.timestamp, true
		}
	}
	for i := range p.queue.len() {
		if b := p.queue.at(i); b.taken < len(b.records) {
			return b.records[b.taken].Timestamp, true
		}
	}
	if p.stallProbe.recordAt == p.fetched {
		return p.stallProbe.timestamp, true
	}
	return time.Time{}, false
}
