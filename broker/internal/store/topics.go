package store

import (
	"cmp"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/refuse"
)

// Spec describes a topic to create.
type Spec struct {
	Name       string
	Partitions int32
	Overrides  map[string]string
	// Internal topics are made even when the broker is at its limit of partitions.
	Internal bool
}

var topicNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`) })

// CheckName says why name cannot be a topic's, if it cannot.
func CheckName(name string) error {
	if !topicNamePattern().MatchString(name) || name == "." || name == ".." {
		return refuse.With(kerr.InvalidTopicException,
			"%.300q is not a topic name: use 1 to 249 letters, digits, '.', '_' and '-', and not only \".\" or \"..\"", name)
	}
	return nil
}

func storageError(err error) error { return refuse.With(kerr.KafkaStorageError, "%w", err) }

// UnknownTopic returns the error for a topic that does not exist.
func UnknownTopic(name string) error {
	return refuse.With(kerr.UnknownTopicOrPartition, "topic %.300q does not exist", name)
}

// CreateTopics creates the topics that can be, with one write, and returns each topic or its error.
// A dry run checks the same and changes nothing.
func (s *Store) CreateTopics(specs []Spec, dryRun bool) ([]*Topic, []error) {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	topics, errs := make([]*Topic, len(specs)), make([]error, len(specs))
	var created []*Topic
	names, room := map[string]string{}, s.partitionRoom() // names holds those of this call, by CollisionKey
	for i, spec := range specs {
		key := CollisionKey(spec.Name)
		if topics[i], errs[i] = s.topicFor(spec, cmp.Or(s.catalog.names[key], names[key]), room); errs[i] == nil {
			created, names[key], room = append(created, topics[i]), spec.Name, room-int64(spec.Partitions)
		}
	}
	if dryRun || len(created) == 0 {
		return topics, errs
	}
	err := s.addTopics(created)
	for i := range topics {
		if err != nil && errs[i] == nil {
			topics[i], errs[i] = nil, err
		}
	}
	return topics, errs
}

// CollisionKey is the same for names that Kafka does not allow side by side.
func CollisionKey(name string) string { return strings.ReplaceAll(name, ".", "_") }

func (s *Store) topicFor(spec Spec, rival string, room int64) (*Topic, error) {
	if err := CheckName(spec.Name); err != nil {
		return nil, err
	}
	switch {
	case rival == spec.Name:
		return nil, refuse.With(kerr.TopicAlreadyExists, "Topic '%s' already exists.", spec.Name) // programs match this text
	case rival != "":
		return nil, refuse.With(kerr.InvalidTopicException, "topic %q collides with %q: Kafka treats '.' and '_' in names as one", spec.Name, rival)
	case spec.Partitions < 1:
		return nil, refuse.With(kerr.InvalidPartitions, "a topic needs at least 1 partition, not %d", spec.Partitions)
	case int64(spec.Partitions) > room && !spec.Internal:
		return nil, s.tooManyPartitions()
	}
	t, err := s.newTopic(spec.Name, newID(), spec.Partitions, spec.Overrides)
	if err != nil {
		return nil, refuse.With(kerr.InvalidConfig, "%w", err)
	}
	return t, nil
}

func (s *Store) partitionRoom() int64 { return s.Settings.MaxPartitions - s.catalog.partitions }

func (s *Store) tooManyPartitions() error {
	return refuse.With(kerr.PolicyViolation, "the broker would have more partitions than its max.partitions, %d", s.Settings.MaxPartitions)
}

func (s *Store) addTopics(topics []*Topic) error {
	changes, size := manifest.Changes{}, int64(0)
	for _, t := range topics {
		size += put(changes, t.document())
	}
	s.manifest.Expect(size)
	defer s.manifest.Expect(-size)
	err := s.manifest.Reserve()
	if err == nil {
		err = s.makeTopicDirs(topics)
	}
	if err == nil {
		err = s.commit(changes)
	}
	for _, t := range topics {
		if err == nil {
			s.catalog.set(t)
		} else if !disk.IsSyncFailure(err) {
			_ = s.Dir.Remove(t.shared.dir) // or else the next start does
		}
	}
	if err != nil {
		return storageError(err)
	}
	return nil
}

func (s *Store) makeTopicDirs(topics []*Topic) error {
	for _, t := range topics {
		if err := s.Dir.Mkdir(t.shared.dir); err != nil {
			return err
		}
	}
	return s.stopOnSyncFailure(s.Dir.SyncDir(logsDir))
}

// replaceTopic makes a topic's next version durable and then current.
func (s *Store) replaceTopic(t *Topic) error {
	if err := s.commit(changeOf(t.document())); err != nil {
		return storageError(err)
	}
	s.catalog.set(t)
	return nil
}

// GrowTopic raises a topic's number of partitions.
func (s *Store) GrowTopic(name string, partitions int32, dryRun bool) error {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	t := s.Topic(name)
	switch {
	case t == nil:
		return UnknownTopic(name)
	case int(partitions) <= len(t.Partitions):
		return refuse.With(kerr.InvalidPartitions, "topic %q has %d partitions, and their number can only grow", name, len(t.Partitions))
	case int64(partitions)-int64(len(t.Partitions)) > s.partitionRoom():
		return s.tooManyPartitions()
	case dryRun:
		return nil
	}
	return s.replaceTopic(s.grown(t, partitions))
}

// ConfigureTopic lets change edit a copy of the topic's overrides, and puts the result in force.
func (s *Store) ConfigureTopic(name string, change func(overrides map[string]string) error, dryRun bool) error {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	t := s.Topic(name)
	if t == nil {
		return UnknownTopic(name)
	}
	changed := *t
	changed.Overrides = map[string]string{}
	maps.Copy(changed.Overrides, t.Overrides)
	if err := change(changed.Overrides); err != nil {
		return err
	}
	resolved, err := s.Settings.TopicDefaults.Resolve(changed.Overrides)
	if err != nil {
		return refuse.With(kerr.InvalidConfig, "%w", err)
	}
	if dryRun {
		return nil
	}
	if err := s.replaceTopic(&changed); err != nil {
		return err
	}
	t.shared.settings.Store(&resolved)
	for _, p := range t.Partitions {
		p.lockAndReschedule()
	}
	return nil
}

// DeleteTopic deletes a topic and its records.
func (s *Store) DeleteTopic(id [16]byte) error {
	s.checkpointMu.Lock()
	defer s.checkpointMu.Unlock()
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	t := s.TopicByID(id)
	if t == nil {
		return refuse.With(kerr.UnknownTopicOrPartition, "the topic has been deleted already")
	}
	changes := manifest.Changes{t.document().key(): nil}
	for _, p := range t.Partitions {
		if p.savedSize > 0 {
			changes[partitionDocument{Topic: t.ID, Partition: p.index}.key()] = nil
		}
	}
	if err := s.commit(changes); err != nil {
		return storageError(err)
	}
	s.catalog.remove(t)
	for _, p := range t.Partitions {
		p.delete()
	}
	if err := s.Dir.Remove(t.shared.dir); err != nil {
		s.Logger.Warn("The files of a deleted topic stay until the next start", "topic", t.Name, "error", err)
	}
	return nil
}
