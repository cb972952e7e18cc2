package store

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/tidemark/broker/internal/settings"
)

// Topic is a topic as it stood when it was looked up. It is not to be changed.
type Topic struct {
	Name       string
	ID         [16]byte
	Overrides  map[string]string
	Partitions []*Partition

	shared *topicState
}

// topicState is what a topic's partitions share for its whole life.
type topicState struct {
	name     string
	id       [16]byte
	dir      string
	settings atomic.Pointer[settings.Topic]
}

// Settings returns the settings in force.
func (t *Topic) Settings() *settings.Topic { return t.shared.settings.Load() }

// Partition returns one of the topic's partitions. It returns nil if that, or the topic, does not exist.
func (t *Topic) Partition(index int32) *Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// The id keeps apart two topics of one name, and names that differ only in case.
var topicDirPattern = regexp.MustCompile(`^[a-zA-Z0-9._-]+-[0-9a-f]{32}$`)

func (s *Store) newTopic(name string, id [16]byte, partitions int32, overrides map[string]string) (*Topic, error) {
	resolved, err := s.Settings.TopicDefaults.Resolve(overrides)
	if err != nil {
		return nil, err
	}
	shared := &topicState{name: name, id: id, dir: path.Join(logsDir, fmt.Sprintf("%.200s-%x", name, id))}
	shared.settings.Store(&resolved)
	return s.grown(&Topic{Name: name, ID: id, Overrides: overrides, shared: shared}, partitions), nil
}

func (s *Store) grown(t *Topic, partitions int32) *Topic {
	grown := *t
	grown.Partitions = slices.Clip(t.Partitions)
	for index := int32(len(t.Partitions)); index < partitions; index++ {
		grown.Partitions = append(grown.Partitions, &Partition{store: s, topic: t.shared, index: index})
	}
	return &grown
}

// catalog is the topics that exist. A change to it needs catalogMu as well as its own lock, which is
// never held during a sync.
type catalog struct {
	mu      sync.RWMutex
	byName  map[string]*Topic
	byID    map[[16]byte]*Topic
	sorted  []*Topic // nil until it is needed
	version int64    // counts the changes

	// These are read under catalogMu alone.
	names      map[string]string // by CollisionKey
	partitions int64
}

func newCatalog() *catalog {
	return &catalog{byName: map[string]*Topic{}, byID: map[[16]byte]*Topic{}, names: map[string]string{}}
}

// set adds a topic, or replaces it with its next version.
func (c *catalog) set(t *Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.byName[t.Name]; old != nil {
		c.partitions -= int64(len(old.Partitions))
	}
	c.partitions += int64(len(t.Partitions))
	c.byName[t.Name], c.byID[t.ID], c.names[CollisionKey(t.Name)], c.sorted = t, t, t.Name, nil
	c.version++
}

func (c *catalog) remove(t *Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partitions, c.sorted = c.partitions-int64(len(t.Partitions)), nil
	c.version++
	delete(c.byName, t.Name)
	delete(c.byID, t.ID)
	delete(c.names, CollisionKey(t.Name))
}

// Topic returns the named topic, or nil.
func (s *Store) Topic(name string) *Topic {
	s.catalog.mu.RLock()
	defer s.catalog.mu.RUnlock()
	return s.catalog.byName[name]
}

// TopicByID returns the topic with that id, or nil.
func (s *Store) TopicByID(id [16]byte) *Topic {
	s.catalog.mu.RLock()
	defer s.catalog.mu.RUnlock()
	return s.catalog.byID[id]
}

// Topics returns every topic, in name order. The slice is not to be changed.
func (s *Store) Topics() []*Topic {
	c := s.catalog
	c.mu.RLock()
	sorted, version := c.sorted, c.version
	if sorted != nil {
		c.mu.RUnlock()
		return sorted
	}
	sorted = slices.Collect(maps.Values(c.byName))
	c.mu.RUnlock()
	slices.SortFunc(sorted, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) }) // with no lock, so that lookups go on
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.version == version {
		c.sorted = sorted
	}
	return sorted
}

// Partitions yields every partition of every topic.
func (s *Store) Partitions(yield func(*Partition) bool) {
	for _, t := range s.Topics() {
		for _, p := range t.Partitions {
			if !yield(p) {
				return
			}
		}
	}
}

func (t *Topic) document() topicDocument {
	return topicDocument{t.Name, t.ID, int32(len(t.Partitions)), t.Overrides}
}

func (s *Store) loadCatalog(all documents) error {
	for _, saved := range all.topics {
		if CheckName(saved.Name) != nil || saved.Partitions < 1 || saved.Partitions > settings.MaxPartitionsLimit {
			return manifestDamage(s.Dir, "it lists a topic %q of %d partitions", saved.Name, saved.Partitions)
		}
		t, err := s.newTopic(saved.Name, saved.ID, saved.Partitions, saved.Overrides)
		if err != nil {
			return fmt.Errorf("topic %s: %w", saved.Name, err)
		}
		s.catalog.set(t)
	}
	s.clusterID, s.nextProducerID, s.producerIDLimit = all.cluster.ClusterID, all.cluster.ProducerIDLimit, all.cluster.ProducerIDLimit
	return nil
}

// producerIDBlock is how many producer ids are set aside with one write.
const producerIDBlock = 1000

// NewProducerID returns an id that this directory has never given out.
func (s *Store) NewProducerID() (int64, error) {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	if s.nextProducerID == s.producerIDLimit {
		if err := s.commit(changeOf(clusterDocument{s.clusterID, s.producerIDLimit + producerIDBlock})); err != nil {
			return 0, storageError(err)
		}
		s.producerIDLimit += producerIDBlock
	}
	s.nextProducerID++
	return s.nextProducerID - 1, nil
}
