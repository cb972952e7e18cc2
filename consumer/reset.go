package consumer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/when"
)

// ResetPolicy says where to read a partition that has no commit, or whose
// position is out of range. It never overrides a commit that can be used. The
// values are those of auto.offset.reset.
type ResetPolicy string

const (
	// Earliest reads from the oldest record.
	Earliest ResetPolicy = "earliest"
	// Latest reads only what is written from now on.
	Latest ResetPolicy = "latest"
	// None reads nothing until a Seek, and reports a [*PartitionError] that
	// wraps [ErrNoOffset] or [ErrOutOfRange].
	None ResetPolicy = "none"

	byDuration ResetPolicy = "by_duration:"
)

// ByDuration reads from the first record that is no older than d.
func ByDuration(d time.Duration) ResetPolicy {
	return byDuration + ResetPolicy("PT"+strconv.FormatFloat(d.Seconds(), 'f', 3, 64)+"S")
}

var resetAliases = map[string]ResetPolicy{
	"earliest": Earliest, "smallest": Earliest, "beginning": Earliest,
	"latest": Latest, "largest": Latest, "end": Latest,
	"none": None, "error": None,
}

// resetRule is a policy that has been parsed.
type resetRule struct {
	policy ResetPolicy
	back   time.Duration // for byDuration
}

func parseResetPolicy(value string) (ResetPolicy, error) {
	rule, err := ResetPolicy(value).rule()
	if rule.policy == byDuration {
		return ResetPolicy(value), err
	}
	return rule.policy, err
}

func (p ResetPolicy) rule() (resetRule, error) {
	name := strings.ToLower(string(p))
	if policy, ok := resetAliases[name]; ok {
		return resetRule{policy: policy}, nil
	}
	period, ok := strings.CutPrefix(name, string(byDuration))
	if !ok {
		return resetRule{}, fmt.Errorf("%q is not one of earliest, latest, none, by_duration:PT1H", p)
	}
	back, err := when.ISODuration(strings.ToUpper(period))
	if err != nil || back < 0 {
		return resetRule{}, fmt.Errorf("%q needs a length of time such as by_duration:PT1H or by_duration:P2DT30M", p)
	}
	return resetRule{byDuration, back}, nil
}

// apply chooses a position in place of from, which is NoOffset or out of range.
func (r resetRule) apply(tp TopicPartition, from int64, log boundsResult) (*Reset, error) {
	event := &Reset{TopicPartition: tp, From: from, To: log.end}
	switch {
	case r.policy == None && from == NoOffset:
		return nil, &PartitionError{tp, NoOffset, ErrNoOffset}
	case r.policy == None:
		return nil, &PartitionError{tp, from, fmt.Errorf("the log starts at %d and ends at %d: %w", log.start, log.high, ErrOutOfRange)}
	case r.policy == Earliest:
		event.To = log.start
	case r.policy == byDuration && log.atTime >= 0:
		event.To = log.atTime
	}
	if from != NoOffset && from < log.start {
		event.Lost = Range{from, log.start}
	}
	if log.start < event.To {
		event.Skipped = Range{log.start, event.To}
	}
	return event, nil
}

// afterCut follows a log that a new leader has cut back to an offset. Like
// Kafka's own clients, it goes on from there whatever the policy, bar None.
func (r resetRule) afterCut(tp TopicPartition, from, to int64) (*Reset, error) {
	if r.policy == None {
		return nil, &PartitionError{tp, from, fmt.Errorf("the log was cut back to %d: %w", to, ErrOutOfRange)}
	}
	return &Reset{TopicPartition: tp, From: from, To: to}, nil
}
