package store

import (
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"example.com/tidemark/broker/internal/disk"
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

// catalog is replaced whole at each change, so lookups take no lock.
type catalog struct {
	byName map[string]*Topic
	byID   map[[16]byte]*Topic
	sorted []*Topic
	// producerIDLimit is above every producer id ever given out.
	producerIDLimit int64
}

func newCatalog(byName map[string]*Topic, producerIDLimit int64) *catalog {
	c := &catalog{byName: byName, byID: make(map[[16]byte]*Topic, len(byName)), producerIDLimit: producerIDLimit}
	c.sorted = slices.SortedFunc(maps.Values(byName), func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range c.sorted {
		c.byID[t.ID] = t
	}
	return c
}

// Topic returns the named topic, or nil.
func (s *Store) Topic(name string) *Topic { return s.catalog.Load().byName[name] }

// TopicByID returns the topic with that id, or nil.
func (s *Store) TopicByID(id [16]byte) *Topic { return s.catalog.Load().byID[id] }

// Topics returns every topic, in name order. The slice is not to be changed.
func (s *Store) Topics() []*Topic { return s.catalog.Load().sorted }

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

type catalogDocument struct {
	ClusterID       string          `json:"cluster_id"`
	ProducerIDLimit int64           `json:"producer_id_limit"`
	Topics          []topicDocument `json:"topics,omitempty"`
}

type topicDocument struct {
	Name       string            `json:"name"`
	ID         hexID             `json:"id"`
	Partitions int32             `json:"partitions"`
	Overrides  map[string]string `json:"settings,omitempty"`
}

type hexID [16]byte

func (id hexID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

func (id *hexID) UnmarshalText(text []byte) error {
	if len(text) != 2*len(id) {
		return fmt.Errorf("%q is not a topic id", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

func (s *Store) loadCatalog() error {
	var document catalogDocument
	size, err := loadDocument(s.Dir, catalogFile, &document)
	if err != nil {
		return err
	}
	s.reserve.note(catalogFile, size)
	byName := map[string]*Topic{}
	for _, t := range document.Topics {
		if CheckName(t.Name) != nil || t.Partitions < 1 || t.Partitions > settings.MaxPartitionsLimit {
			return disk.Damage(s.Dir, catalogFile, 0, "it lists a topic %q of %d partitions", t.Name, t.Partitions)
		}
		if byName[t.Name], err = s.newTopic(t.Name, t.ID, t.Partitions, t.Overrides); err != nil {
			return fmt.Errorf("topic %s: %w", t.Name, err)
		}
	}
	s.clusterID, s.nextProducerID = document.ClusterID, document.ProducerIDLimit
	s.catalog.Store(newCatalog(byName, document.ProducerIDLimit))
	return nil
}

// publish makes a catalog durable and then current. The caller holds catalogMu.
func (s *Store) publish(c *catalog) error {
	document := catalogDocument{ClusterID: s.clusterID, ProducerIDLimit: c.producerIDLimit}
	for _, t := range c.sorted {
		document.Topics = append(document.Topics, topicDocument{t.Name, t.ID, int32(len(t.Partitions)), t.Overrides})
	}
	if err := s.Err(); err != nil {
		return storageError(err)
	}
	if err := s.stopOnSyncFailure(s.reserve.save(catalogFile, document)); err != nil {
		return storageError(err)
	}
	s.catalog.Store(c)
	return nil
}

// producerIDBlock is how many producer ids are set aside with one write.
const producerIDBlock = 1000

// NewProducerID returns an id that this directory has never given out.
func (s *Store) NewProducerID() (int64, error) {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	if c := *s.catalog.Load(); s.nextProducerID == c.producerIDLimit {
		c.producerIDLimit += producerIDBlock
		if err := s.publish(&c); err != nil {
			return 0, err
		}
	}
	s.nextProducerID++
	return s.nextProducerID - 1, nil
}
