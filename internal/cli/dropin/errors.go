package dropin

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// usageError is a mistake in the arguments. It leaves standard output alone.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error {
	return usageError(fmt.Sprintf(format, args...) + "\nRun with --help for usage.")
}

// javaError is a failure for which Kafka's tool has words of its own.
type javaError struct {
	message string // for standard output
	cause   error  // for people
}

func (e *javaError) Error() string { return e.cause.Error() }
func (e *javaError) Unwrap() error { return e.cause }

func javaErrorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &javaError{err.Error(), err}
}

const (
	kafkaErrors = "org.apache.kafka.common.errors."
	// Kafka's tool leaves this around the errors of most calls.
	wrapped = "java.util.concurrent.ExecutionException: "
)

// exception is one of Kafka's error codes as its Java client shows it.
type exception struct{ class, message string }

// errNamelessTopic is the Java client's own refusal.
var errNamelessTopic = &kerr.Error{Message: kerr.InvalidTopicException.Message, Description: "The name is empty."}

var exceptions = map[*kerr.Error]exception{
	errNamelessTopic:              {"InvalidTopicException", "The given topic name '' cannot be represented in a request."},
	kerr.GroupAuthorizationFailed: {"GroupAuthorizationException", "Group authorization failed."},
	kerr.GroupIDNotFound:          {"GroupIdNotFoundException", "The group id does not exist."},
	kerr.GroupSubscribedToTopic: {
		"GroupSubscribedToTopicException",
		"Deleting offsets of a topic is forbidden while the consumer group is actively subscribed to it.",
	},
	kerr.InvalidGroupID:           {"InvalidGroupIdException", "The group id is invalid."},
	kerr.InvalidTopicException:    {"InvalidTopicException", "The request attempted to perform an operation on an invalid topic."},
	kerr.NonEmptyGroup:            {"GroupNotEmptyException", "The group is not empty."},
	kerr.TopicAuthorizationFailed: {"TopicAuthorizationException", "Topic authorization failed."},
	kerr.UnknownTopicOrPartition:  {"UnknownTopicOrPartitionException", "This server does not host this topic-partition."},
}

func codeOf(err error) *kerr.Error {
	code, _ := errors.AsType[*kerr.Error](err)
	return code
}

// exceptionText is err as Java prints it, or in our words if Java has no fixed ones.
func exceptionText(err error) string {
	if java, ok := errors.AsType[*javaError](err); ok {
		return java.message
	}
	if e, ok := exceptions[codeOf(err)]; ok {
		return kafkaErrors + e.class + ": " + e.message
	}
	return err.Error()
}

// thrown gives err Java's words, after a prefix, if it has any.
func thrown(prefix string, err error) error {
	if _, ok := exceptions[codeOf(err)]; ok {
		return &javaError{prefix + exceptionText(err), err}
	}
	return err
}

func groupError(group string, err error) error { return fmt.Errorf("group %q: %w", group, err) }

// unreadable is the error for a group that could not be described. If that is
// forbidden, the Java client finds out as it looks for the coordinator.
func unreadable(group string, err error) error {
	err = groupError(group, err)
	if !errors.Is(err, kerr.GroupAuthorizationFailed) {
		return err
	}
	return &javaError{kafkaErrors + "GroupAuthorizationException: FindCoordinator request for groupId " +
		"`CoordinatorKey(idValue='" + group + "', type=GROUP)` failed due to authorization failure", err}
}

// thrownBare is thrown for the calls whose errors Kafka's tool unwraps.
func thrownBare(err error) error {
	if e, ok := exceptions[codeOf(err)]; ok {
		return &javaError{e.message, err}
	}
	return err
}
