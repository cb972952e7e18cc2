package record

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Epoch is the epoch of a KIP-848 group. The group exists while this record does.
type Epoch struct {
	Epoch      int32
	TopicsHash int64 // of the subscribed topics as they were at this epoch
}

// AppendTo implements Value.
func (v *Epoch) AppendTo(dst []byte) []byte {
	return appendTag(kbin.AppendInt32(appendVersion(dst), v.Epoch), int64Field(v.TopicsHash))
}

// ReadFrom implements Value.
func (v *Epoch) ReadFrom(src []byte) error {
	in := afterVersion(src)
	*v = Epoch{Epoch: in.Int32()}
	in.tags(func(field *reader) { v.TopicsHash = field.Int64() })
	return in.done()
}

// TargetEpoch is the group epoch for which the members' targets were computed.
type TargetEpoch struct {
	Epoch      int32
	ComputedAt int64 // Unix milliseconds, or 0
}

// AppendTo implements Value.
func (v *TargetEpoch) AppendTo(dst []byte) []byte {
	return appendTag(kbin.AppendInt32(appendVersion(dst), v.Epoch), int64Field(v.ComputedAt))
}

// ReadFrom implements Value.
func (v *TargetEpoch) ReadFrom(src []byte) error {
	in := afterVersion(src)
	*v = TargetEpoch{Epoch: in.Int32()}
	in.tags(func(field *reader) { v.ComputedAt = field.Int64() })
	return in.done()
}

// Member is what a member has said about itself.
type Member struct {
	InstanceID      *string
	RackID          *string
	ClientID        string
	ClientHost      string
	Topics          []string // sorted
	Regex           string
	RebalanceMillis int32
	Assignor        *string
}

// AppendTo implements Value.
func (v *Member) AppendTo(dst []byte) []byte {
	dst = kbin.AppendCompactNullableString(appendVersion(dst), v.InstanceID)
	dst = kbin.AppendCompactNullableString(dst, v.RackID)
	dst = kbin.AppendCompactString(dst, v.ClientID)
	dst = kbin.AppendCompactString(dst, v.ClientHost)
	dst = appendList(dst, v.Topics, kbin.AppendCompactString)
	dst = kbin.AppendCompactString(dst, v.Regex)
	dst = kbin.AppendInt32(dst, v.RebalanceMillis)
	dst = kbin.AppendCompactNullableString(dst, v.Assignor)
	return appendTag(dst, []byte{0}) // null: it is no classic member in a migrating group
}

// ReadFrom implements Value.
func (v *Member) ReadFrom(src []byte) error {
	in := afterVersion(src)
	*v = Member{InstanceID: in.CompactNullableString(), RackID: in.CompactNullableString()}
	v.ClientID, v.ClientHost = in.CompactString(), in.CompactString()
	v.Topics = readList(in, in.CompactString)
	if regex := in.CompactNullableString(); regex != nil {
		v.Regex = *regex
	}
	v.RebalanceMillis = in.Int32()
	v.Assignor = in.CompactNullableString()
	in.tags(nil)
	return in.done()
}

// Target is what the assignor wants a member to have.
type Target struct {
	Partitions []Partition // sorted
}

// AppendTo implements Value.
func (v *Target) AppendTo(dst []byte) []byte {
	return appendTag(appendPartitions(appendVersion(dst), v.Partitions, nil), nil)
}

// ReadFrom implements Value.
func (v *Target) ReadFrom(src []byte) error {
	in := afterVersion(src)
	v.Partitions = readPartitions(in, 0).Sorted()
	in.tags(nil)
	return in.done()
}

// Progress says how far a member is from its target.
type Progress int8

// The steps of a member towards its target.
const (
	Settled  Progress = 0
	Revoking Progress = 1 // it has yet to give partitions up
	Awaiting Progress = 2 // others have yet to give up partitions that it should get
)

// Current is what a member has now.
type Current struct {
	Epoch         int32
	PreviousEpoch int32
	Progress      Progress
	Assigned      Held
	Revoked       Held // taken away, but not yet given up by the member
}

// AppendTo implements Value.
func (v *Current) AppendTo(dst []byte) []byte {
	dst = kbin.AppendInt32(appendVersion(dst), v.Epoch)
	dst = kbin.AppendInt32(dst, v.PreviousEpoch)
	dst = kbin.AppendInt8(dst, int8(v.Progress))
	dst = appendPartitions(dst, v.Assigned.Sorted(), v.Assigned)
	dst = appendPartitions(dst, v.Revoked.Sorted(), v.Revoked)
	return appendTag(dst, nil)
}

// ReadFrom implements Value.
func (v *Current) ReadFrom(src []byte) error {
	in := afterVersion(src)
	*v = Current{Epoch: in.Int32(), PreviousEpoch: in.Int32(), Progress: Progress(in.Int8())}
	v.Assigned = readPartitions(in, v.Epoch)
	v.Revoked = readPartitions(in, v.Epoch)
	in.tags(nil)
	return in.done()
}

// Regex is the topics that a subscribed expression matches.
type Regex struct {
	Topics     []string // sorted
	ResolvedAt int64    // Unix milliseconds
}

// AppendTo implements Value.
func (v *Regex) AppendTo(dst []byte) []byte {
	dst = appendList(appendVersion(dst), v.Topics, kbin.AppendCompactString)
	dst = kbin.AppendInt64(dst, 0) // the offset in Kafka's metadata log, which this broker lacks
	return appendTag(kbin.AppendInt64(dst, v.ResolvedAt), nil)
}

// ReadFrom implements Value.
func (v *Regex) ReadFrom(src []byte) error {
	in := afterVersion(src)
	v.Topics = readList(in, in.CompactString)
	in.Int64()
	v.ResolvedAt = in.Int64()
	in.tags(nil)
	return in.done()
}

// appendPartitions writes a list of topics, each tagged with its partitions'
// epochs unless epochs is nil.
func appendPartitions(dst []byte, sorted []Partition, epochs Held) []byte {
	var topics [][]byte
	for topic, indexes := range ByTopic(sorted) {
		var field []byte
		if epochs != nil {
			field = appendList(nil, indexes, func(dst []byte, index int32) []byte {
				return kbin.AppendInt32(dst, epochs[Partition{topic, index}])
			})
		}
		topics = append(topics, appendTag(appendList(kbin.AppendUuid(nil, topic), indexes, kbin.AppendInt32), field))
	}
	return append(kbin.AppendCompactArrayLen(dst, len(topics)), slices.Concat(topics...)...)
}

func readPartitions(in *reader, defaultEpoch int32) Held {
	held := Held{}
	in.each(func() {
		topic, indexes := in.Uuid(), readList(in, in.Int32)
		var epochs []int32
		in.tags(func(field *reader) { epochs = readList(field, field.Int32) })
		for i, index := range indexes {
			epoch := defaultEpoch
			if len(epochs) == len(indexes) {
				epoch = epochs[i]
			}
			held[Partition{topic, index}] = epoch
		}
	})
	return held
}
