package cluster

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupRecordKind says what a record of the offsets topic is about.
type GroupRecordKind uint8

// The kinds that are decoded. The last three are written for KIP-848 groups, and the
// epoch and members for streams groups too.
const (
	OtherRecord      GroupRecordKind = iota
	CommitRecord                     // the commit on one partition
	ClassicRecord                    // a classic group, with all its members
	EpochRecord                      // the group's epoch, which rises with each rebalance
	MemberRecord                     // one member
	AssignmentRecord                 // the partitions that one member holds
)

// groupRecordKinds is indexed by the number that starts a key.
var groupRecordKinds = [...]GroupRecordKind{
	0: CommitRecord, 1: CommitRecord, 2: ClassicRecord,
	3: EpochRecord, 5: MemberRecord, 8: AssignmentRecord,
	17: EpochRecord, 19: MemberRecord,
}

// newestValue is the newest version of a commit or a classic group that is understood.
const newestValue = 4

// GroupRecord is a record of the offsets topic. Its kind says which fields are set.
type GroupRecord struct {
	Kind GroupRecordKind
	// Deleted marks a tombstone, which has only what is in the key: the commit's
	// partition, or the member's id.
	Deleted bool

	Commit  Commit
	TopicID [16]byte // zero unless the broker stores it, as Kafka does from 4.1
	Stored  StoredCommit

	Members []Member  // of a classic group
	Joined  bool      // it has had members, and is not only a place for commits
	Changed time.Time // when a classic group took its state; zero before Kafka 2.1

	Member Member               // the id, client and host
	Held   map[[16]byte][]int32 // partitions by topic id
}

// GroupOfKey returns the group that a key of the offsets topic names, without copying it.
// It is false for a kind of record that is not decoded.
func GroupOfKey(key []byte) (group []byte, ok bool) {
	kind, group, _ := splitKey(key)
	return group, kind != OtherRecord
}

func splitKey(key []byte) (kind GroupRecordKind, group, rest []byte) {
	if len(key) < 4 {
		return OtherRecord, nil, nil
	}
	number, end := int(binary.BigEndian.Uint16(key)), 4+int(binary.BigEndian.Uint16(key[2:]))
	if number >= len(groupRecordKinds) || end > len(key) {
		return OtherRecord, nil, nil
	}
	return groupRecordKinds[number], key[4:end], key[end:]
}

// DecodeGroupRecord reads a record of the offsets topic. With an error it still returns
// what it could read of the key.
func DecodeGroupRecord(key, value []byte) (GroupRecord, error) {
	kind, _, rest := splitKey(key)
	r, in := GroupRecord{Kind: kind, Deleted: value == nil}, kbin.Reader{Src: rest}
	switch kind {
	case CommitRecord:
		r.Commit.Partition = Partition{Topic: in.String(), ID: in.Int32()}
	case MemberRecord, AssignmentRecord:
		r.Member.ID = in.String()
	}
	err := in.Complete()
	if err == nil && !r.Deleted {
		err = r.decodeValue(value)
	}
	if err != nil {
		return r, fmt.Errorf("a record of type %d cannot be decoded: %w", binary.BigEndian.Uint16(key), err)
	}
	return r, nil
}

func (r *GroupRecord) decodeValue(value []byte) error {
	in := kbin.Reader{Src: value}
	if version := in.Int16(); version > newestValue {
		return fmt.Errorf("its version is %d, and the newest that Tidemark knows is %d", version, newestValue)
	}
	switch r.Kind {
	case CommitRecord:
		var v kmsg.OffsetCommitValue
		err := v.ReadFrom(value)
		if v.Version < 3 {
			v.LeaderEpoch = -1
		}
		r.Commit.Offset, r.Commit.LeaderEpoch, r.Commit.Metadata, r.TopicID = v.Offset, v.LeaderEpoch, v.Metadata, v.TopicID
		r.Stored = StoredCommit{At: instant(v.CommitTimestamp), ExpiresAt: instant(v.ExpireTimestamp)}
		return err
	case ClassicRecord:
		var v kmsg.GroupMetadataValue
		err := v.ReadFrom(value)
		r.Changed, r.Joined = instant(v.CurrentStateTimestamp), v.ProtocolType != ""
		for _, m := range v.Members {
			r.Members = append(r.Members, classicMember(kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, ClientHost: m.ClientHost,
				ProtocolMetadata: m.Subscription, MemberAssignment: m.Assignment,
			}, v.ProtocolType))
		}
		return err
	case MemberRecord:
		r.Member.InstanceID = deref(in.CompactNullableString())
		in.CompactNullableString() // the rack
		r.Member.ClientID, r.Member.Host = in.CompactString(), in.CompactString()
	case AssignmentRecord:
		in.Span(4 + 4 + 1) // the member's epoch, the one before, and its state
		r.Held = map[[16]byte][]int32{}
		r.readHeld(&in) // assigned
		r.readHeld(&in) // revoked, but not yet given up
	}
	return in.Complete()
}

func (r *GroupRecord) readHeld(in *kbin.Reader) {
	for topics := in.CompactArrayLen(); topics > 0 && in.Ok(); topics-- {
		id := in.Uuid()
		for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
			r.Held[id] = append(r.Held[id], in.Int32())
		}
		for tags := in.Uvarint(); tags > 0 && in.Ok(); tags-- {
			in.Uvarint()
			in.Span(int(in.Uvarint()))
		}
	}
}

func instant(millis int64) time.Time { return RecordTime(time.UnixMilli(millis)) }
