package store

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/tidemark/broker/internal/disk"
	"example.com/tidemark/broker/internal/manifest"
	"example.com/tidemark/broker/internal/producer"
	"example.com/tidemark/broker/internal/segment"
)

// document is an entry of the manifest, whose value is JSON.
type document interface{ key() string }

type clusterDocument struct {
	ClusterID string `json:"cluster_id"`
	// ProducerIDLimit is above every producer id ever given out.
	ProducerIDLimit int64 `json:"producer_id_limit"`
}

type walDocument struct {
	// Generation is the first that may hold what the partitions' documents lack, or 0 before there is one.
	Generation int64 `json:"generation"`
}

type topicDocument struct {
	Name       string            `json:"name"`
	ID         hexID             `json:"id"`
	Partitions int32             `json:"partitions"`
	Overrides  map[string]string `json:"settings,omitempty"`
}

// partitionDocument describes what is durable of a log. One that was never written to has none.
type partitionDocument struct {
	Topic      hexID           `json:"topic"`
	Partition  int32           `json:"partition"`
	Start      int64           `json:"start"`
	Next       int64           `json:"next"`
	Segments   []segment.Info  `json:"segments,omitempty"`
	Producers  producer.State  `json:"producers,omitzero"`
	Compaction compactionState `json:"compaction,omitzero"`
}

func (clusterDocument) key() string { return "cluster" }
func (walDocument) key() string     { return "wal" }
func (d topicDocument) key() string { return fmt.Sprintf("topic/%x", d.ID[:]) }

func (d partitionDocument) key() string {
	return fmt.Sprintf("partition/%x/%d", d.Topic[:], d.Partition)
}

// maxDocumentSize is no less than the size of the log's entry in the manifest, whatever its numbers.
func (log *logState) maxDocumentSize() int64 {
	const fixed, perSegment, perProducer, perOpen, perAborted, perGrace = 320, 264, 640, 44, 128, 64
	return int64(fixed + perSegment*len(log.segments) + perGrace*len(log.compaction.Graces) +
		perProducer*len(log.producers.Producers) + perOpen*len(log.producers.Open) + perAborted*len(log.producers.Aborted))
}

// put adds d to changes, and returns the size of its entry.
func put(changes manifest.Changes, d document) int64 {
	value, err := json.Marshal(d)
	if err != nil {
		panic(err) // documents hold only numbers and strings
	}
	key := d.key()
	changes[key] = value
	return manifest.EntrySize(key, value)
}

func changeOf(d document) manifest.Changes {
	changes := manifest.Changes{}
	put(changes, d)
	return changes
}

// commit makes changes durable.
func (s *Store) commit(changes manifest.Changes) error {
	// Without this lock a second commit could start between a failed sync and the stop of the store.
	s.commitMu.Lock()
	defer s.commitMu.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	return s.stopOnSyncFailure(s.manifest.Commit(changes))
}

// documents is all that a manifest holds.
type documents struct {
	cluster    clusterDocument
	wal        walDocument
	topics     []topicDocument
	partitions []sizedPartition
}

type sizedPartition struct {
	partitionDocument
	size int64
}

func readDocuments(dir disk.FS, m *manifest.Manifest) (all documents, err error) {
	for key, value := range m.All() {
		var target document
		switch kind, _, _ := strings.Cut(key, "/"); kind {
		case "cluster":
			target = &all.cluster
		case "wal":
			target = &all.wal
		case "topic":
			all.topics = append(all.topics, topicDocument{})
			target = &all.topics[len(all.topics)-1]
		case "partition":
			all.partitions = append(all.partitions, sizedPartition{size: manifest.EntrySize(key, value)})
			target = &all.partitions[len(all.partitions)-1].partitionDocument
		default:
			return all, manifestDamage(dir, "it holds an unknown entry %q", key)
		}
		if err := json.Unmarshal(value, target); err != nil {
			return all, manifestDamage(dir, "entry %s: %v", key, err)
		}
	}
	return all, nil
}

func manifestDamage(dir disk.FS, format string, args ...any) error {
	return disk.Damage(dir, "manifest.*", 0, format, args...)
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
