package consumer

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// These errors may come wrapped: test for them with errors.Is.
var (
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("the consumer is closed")
	// ErrNotAssigned means that the consumer does not hold the partition.
	ErrNotAssigned = errors.New("the partition is not assigned to this consumer")
	// ErrStaleRecord means that a record cannot be stored, because its
	// partition was revoked, lost or moved by a seek after it was read.
	ErrStaleRecord = errors.New("the record was read before its partition was given up or repositioned")
	// ErrNoOffset means that a partition has no commit and OffsetReset is None.
	ErrNoOffset = errors.New("no committed offset, and auto.offset.reset is none")
	// ErrOutOfRange means that the position is not in the log and OffsetReset
	// is None.
	ErrOutOfRange = errors.New("out of range, and auto.offset.reset is none")
	// ErrMaxPollExceeded means that the application was away for longer than
	// MaxPollInterval, and the consumer gave up its partitions.
	ErrMaxPollExceeded = errors.New("max.poll.interval.ms exceeded")
	// ErrUnknownProperty means that [Config.Set] does not know a name.
	ErrUnknownProperty = errors.New("unknown consumer property")
)

// Mistakes in the calling code, which has no reason to test for them.
var (
	errNoGroup   = errors.New("the consumer has no group, so it has no commits")
	errAutoStore = errors.New("AutoStore is on, so records are stored as they are delivered: turn it off to use Store or Run")
	errRunStores = errors.New("records are stored by Run when their handler succeeds, not by Store")
	errBusy      = errors.New("another call to Poll or Run is in progress")
)

// PartitionError is a failure at one place in a partition: it could not be
// read there, or the handler of that record failed.
type PartitionError struct {
	TopicPartition
	Offset int64 // NoOffset if the partition has no position
	Err    error
}

func (e *PartitionError) Error() string {
	if e.Offset == NoOffset {
		return fmt.Sprintf("%v: %v", e.TopicPartition, e.Err)
	}
	return fmt.Sprintf("%v at offset %d: %v", e.TopicPartition, e.Offset, e.Err)
}

// Unwrap returns the cause.
func (e *PartitionError) Unwrap() error { return e.Err }

// CommitError lists the partitions whose commit failed, each with its cause.
// The other partitions of the same commit succeeded.
type CommitError struct {
	Failed map[TopicPartition]error
}

func (e *CommitError) Error() string {
	names := e.partitions()
	switch len(names) {
	case 0:
		return "commit failed"
	case 1:
		return fmt.Sprintf("commit failed for %v: %v", names[0], e.Failed[names[0]])
	}
	return fmt.Sprintf("commit failed for %d partitions, first %v: %v", len(names), names[0], e.Failed[names[0]])
}

// Unwrap returns the causes.
func (e *CommitError) Unwrap() []error {
	var causes []error
	for _, tp := range e.partitions() {
		causes = append(causes, e.Failed[tp])
	}
	return causes
}

func (e *CommitError) partitions() []TopicPartition {
	return slices.SortedFunc(maps.Keys(e.Failed), comparePartitions)
}

// transient reports whether err can be expected to go away by itself.
func transient(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		switch code {
		case kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch:
			return true
		case kerr.UnknownTopicID, kerr.CorruptMessage:
			return false // Kafka calls these retriable, but the topic is deleted or damaged
		}
		return code.Retriable
	}
	_, network := errors.AsType[net.Error](err)
	_, group := errors.AsType[*kgo.ErrGroupSession](err)
	return network || group || kgo.IsRetryableBrokerErr(err)
}
