// Package topics changes the set of topics. It guards the internal ones, and keeps the group
// coordinator in step with the store.
package topics

import (
	"errors"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/group"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/settings"
	"example.com/tidemark/broker/internal/store"
)

// The topics in which the coordinators keep their state.
const (
	ConsumerOffsets  = "__consumer_offsets"
	TransactionState = "__transaction_state"
)

// IsInternal reports whether the broker keeps its own state in the topic.
func IsInternal(name string) bool { return name == ConsumerOffsets || name == TransactionState }

// CheckNotInternal refuses a client's change to an internal topic, which could lose commits.
func CheckNotInternal(name string) error {
	if IsInternal(name) {
		return refuse.With(kerr.InvalidTopicException, "%s holds the broker's own state, and only the broker may change it", name)
	}
	return nil
}

// Internal returns an internal topic, which it creates at its first use.
func Internal(s *store.Store, cfg *settings.Broker, name string) (*store.Topic, error) {
	partitions, segmentBytes := cfg.Groups.OffsetsPartitions, cfg.OffsetsSegmentBytes
	if name == TransactionState {
		partitions, segmentBytes = cfg.Transactions.Partitions, cfg.TransactionsSegmentBytes
	}
	return ensure(s, name, func() ([]*store.Topic, []error) {
		size := "segment.bytes"
		if segmentBytes < 1<<20 {
			size = "internal.segment.bytes"
		}
		overrides := map[string]string{"cleanup.policy": "compact", "compression.type": "producer", size: strconv.FormatInt(segmentBytes, 10)}
		return s.CreateTopics([]store.Spec{{Name: name, Partitions: partitions, Overrides: overrides, Internal: true}}, false)
	})
}

func ensure(s *store.Store, name string, create func() ([]*store.Topic, []error)) (*store.Topic, error) {
	if topic := s.Topic(name); topic != nil {
		return topic, nil
	}
	created, errs := create()
	if topic := s.Topic(name); topic != nil && errors.Is(errs[0], kerr.TopicAlreadyExists) {
		return topic, nil
	}
	return created[0], errs[0]
}

// Groups is the part of the group coordinator that follows topics.
type Groups interface {
	TopicsChanged()
	DropCommits(topic string) error
}

// Admin makes the changes that clients ask for. It is safe for concurrent use.
type Admin struct {
	Store    *store.Store
	Settings *settings.Broker
	Groups   Groups

	mu sync.Mutex
}

// ForGroups returns a topic as the group coordinator sees it.
func ForGroups(t *store.Topic) group.Topic {
	return group.Topic{Name: t.Name, ID: t.ID, Partitions: int32(len(t.Partitions))}
}

// claimName checks that a topic may have the name, and would inherit no commits with it.
func (a *Admin) claimName(name string) error {
	if err := checkNotReserved(name); err != nil || a.Store.Topic(name) != nil {
		return err
	}
	if err := a.Groups.DropCommits(name); err != nil {
		return refuse.With(kerr.KafkaStorageError, "the commits on a deleted topic of this name cannot be removed yet: %v", err)
	}
	return nil
}

// Ensure returns the topic, which it creates if it does not exist.
func (a *Admin) Ensure(spec store.Spec) (*store.Topic, error) {
	if IsInternal(spec.Name) {
		return Internal(a.Store, a.Settings, spec.Name)
	}
	return ensure(a.Store, spec.Name, func() ([]*store.Topic, []error) { return a.Create([]store.Spec{spec}, false) })
}

// Create creates the topics that can be, and returns each topic or its error.
func (a *Admin) Create(specs []store.Spec, dryRun bool) ([]*store.Topic, []error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	topics, errs := make([]*store.Topic, len(specs)), make([]error, len(specs))
	var allowed []store.Spec
	var at []int
	for i, spec := range specs {
		if errs[i] = a.claimName(spec.Name); errs[i] == nil {
			allowed, at = append(allowed, spec), append(at, i)
		}
	}
	created, failures := a.Store.CreateTopics(allowed, dryRun)
	for j, i := range at {
		topics[i], errs[i] = created[j], failures[j]
	}
	a.announce(dryRun)
	return topics, errs
}

// checkNotReserved also refuses the names that would collide with an internal topic not yet created.
func checkNotReserved(name string) error {
	if IsInternal(store.CollisionKey(name)) {
		return refuse.With(kerr.InvalidRequest, "the name %s is kept for the broker's own state", name)
	}
	return nil
}

// announce tells the groups of new partitions.
func (a *Admin) announce(dryRun bool) {
	if !dryRun {
		a.Groups.TopicsChanged()
	}
}

// Grow raises a topic's number of partitions.
func (a *Admin) Grow(name string, partitions int32, dryRun bool) error {
	if err := CheckNotInternal(name); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.announce(dryRun)
	return a.Store.GrowTopic(name, partitions, dryRun)
}

// Configure changes a topic's overrides.
func (a *Admin) Configure(name string, change func(overrides map[string]string) error, dryRun bool) error {
	return a.Store.ConfigureTopic(name, func(overrides map[string]string) error {
		if err := change(overrides); err != nil {
			return err
		}
		if IsInternal(name) && overrides["cleanup.policy"] != "compact" {
			return refuse.With(kerr.InvalidConfig, "the cleanup.policy of %s must stay compact, or the broker would lose its state", name)
		}
		return nil
	}, dryRun)
}

// Delete deletes a topic, and every group's commits on it.
func (a *Admin) Delete(topic *store.Topic) error {
	if err := CheckNotInternal(topic.Name); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.Store.DeleteTopic(topic.ID); err != nil {
		return err
	}
	a.Groups.TopicsChanged()
	// On a full disk the commits are hidden until they can be removed, and claimName keeps them from a successor.
	_ = a.Groups.DropCommits(topic.Name)
	return nil
}
