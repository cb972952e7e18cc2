package group

import (
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// Commit is an OffsetCommit or TxnOffsetCommit request.
type Commit struct {
	Transactional bool
	// KnowsEpochs is set from the version of the request that has the errors of KIP-848.
	KnowsEpochs bool
	// ByID is set if topics are named by id.
	ByID bool

	MemberID        string
	InstanceID      *string
	Generation      int32 // or member epoch; negative from a client that is no member
	RetentionMillis int64 // -1 for the broker's
	Offsets         []Offset
}

// Offset is one partition of a Commit.
type Offset struct {
	Topic       string
	TopicID     [16]byte
	Partition   int32
	Offset      int64
	LeaderEpoch int32
	Metadata    *string

	Err *kerr.Error // the outcome
}

// Refuse fails every partition that has not failed already.
func (c *Commit) Refuse(err *kerr.Error) {
	for i := range c.Offsets {
		if c.Offsets[i].Err == nil {
			c.Offsets[i].Err = err
		}
	}
}

// Commit stores offsets, and leaves each one's outcome in its Err.
func (g *Group) Commit(now time.Time, c *Commit) Change {
	if !g.resolveTopics(c) {
		return Change{}
	}
	if err := g.checkCommitter(now, c); err != nil {
		c.Refuse(err)
		return Change{}
	}
	change := Change{Records: make([]record.Record, 0, len(c.Offsets))}
	if !g.Exists() {
		change.roster = &roster{classic: newClassic(now)}
	}
	values := make([]kmsg.OffsetCommitValue, len(c.Offsets))
	for i := range c.Offsets {
		o := &c.Offsets[i]
		if o.Err == nil && g.metadataTooLarge(o) {
			o.Err = kerr.OffsetMetadataTooLarge
		}
		if o.Err != nil {
			continue
		}
		values[i] = kmsg.OffsetCommitValue{
			Version: 3, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Metadata: orEmpty(o.Metadata),
			CommitTimestamp: now.UnixMilli(), TopicID: o.TopicID,
		}
		if c.RetentionMillis != -1 { // only version 1 can hold it
			values[i].Version, values[i].ExpireTimestamp = 1, now.UnixMilli()+c.RetentionMillis
		}
		change.Records = append(change.Records, record.Record{Key: g.offsetKey(o.Topic, o.Partition), Value: &values[i]})
	}
	return change
}

// resolveTopics gives each offset both the name and the id of its topic, and
// reports whether any of the partitions exists.
func (g *Group) resolveTopics(c *Commit) (anyExists bool) {
	var topic Topic
	found := false
	for i := range c.Offsets {
		o := &c.Offsets[i]
		switch {
		case c.ByID && (!found || topic.ID != o.TopicID):
			topic, found = g.env.Topics.ByID(o.TopicID)
		case !c.ByID && (!found || topic.Name != o.Topic):
			topic, found = g.env.Topics.ByName(o.Topic)
		}
		switch {
		case !found && c.ByID:
			o.Err = kerr.UnknownTopicID
		case !found || o.Partition < 0 || o.Partition >= topic.Partitions:
			o.Err = kerr.UnknownTopicOrPartition
		default:
			o.Topic, o.TopicID, anyExists = topic.Name, topic.ID, true
		}
	}
	return anyExists
}

// metadataTooLarge counts as Java does, in UTF-16 units, whatever the setting's name says.
func (g *Group) metadataTooLarge(o *Offset) bool {
	metadata, units := orEmpty(o.Metadata), 0
	for _, r := range metadata {
		units += utf16.RuneLen(r)
	}
	return units > g.env.Settings.OffsetMetadataMaxBytes || len(metadata) > record.MaxString
}

func (g *Group) checkCommitter(now time.Time, c *Commit) *kerr.Error {
	switch {
	case c.Transactional && g.id == "":
		return kerr.InvalidGroupID
	case c.Generation < 0 && (!g.Exists() || g.state() == stateEmpty):
		return nil
	case g.classic != nil:
		return g.classic.checkCommitter(now, c)
	case g.consumer != nil:
		return g.checkConsumerCommitter(c)
	case c.KnowsEpochs:
		return kerr.GroupIDNotFound
	}
	return kerr.IllegalGeneration
}

// anonymous reports whether the commit claims no membership, as a producer's did before Kafka 2.5.
func (c *Commit) anonymous() bool { return c.Generation < 0 && c.MemberID == "" && c.InstanceID == nil }

func (c *classic) checkCommitter(now time.Time, commit *Commit) *kerr.Error {
	if commit.Transactional && commit.anonymous() {
		return nil
	}
	m, err := c.identifyAt(commit.MemberID, commit.InstanceID, commit.Generation)
	switch {
	case err != nil || commit.Transactional:
		return err
	case c.state == stateCompleting:
		return kerr.RebalanceInProgress
	}
	m.renew(now)
	return nil
}

// checkConsumerCommitter accepts an old epoch for partitions that the member has
// held ever since, because a commit can cross a heartbeat that raises the epoch.
func (g *Group) checkConsumerCommitter(c *Commit) *kerr.Error {
	if c.Transactional && c.anonymous() && c.Generation == -1 {
		return nil
	}
	stale := kerr.StaleMemberEpoch
	if !c.KnowsEpochs {
		stale = kerr.IllegalGeneration
	}
	current := g.consumer.current(c.MemberID)
	switch {
	case g.consumer.members[c.MemberID] == nil:
		return kerr.UnknownMemberID
	case !c.Transactional && !c.KnowsEpochs:
		return kerr.UnsupportedVersion
	case c.Generation == current.Epoch:
		return nil
	case c.Generation > current.Epoch:
		return stale
	}
	for i := range c.Offsets {
		o := &c.Offsets[i]
		if o.Err != nil || g.metadataTooLarge(o) {
			continue
		}
		p := record.Partition{Topic: o.TopicID, Index: o.Partition}
		since, held := current.Assigned[p]
		if !held {
			since, held = current.Revoked[p]
		}
		if !held || c.Generation < since {
			return stale
		}
	}
	return nil
}
