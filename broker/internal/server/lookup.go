package server

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/broker/internal/batch"
	"example.com/tidemark/broker/internal/refuse"
	"example.com/tidemark/broker/internal/store"
)

var (
	errUnknownTopicID   = refuse.With(kerr.UnknownTopicID, "no topic has that id")
	errUnknownPartition = refuse.With(kerr.UnknownTopicOrPartition, "there is no such topic or partition")
)

func (s *Server) findTopic(name string, id [16]byte, byID bool) (*store.Topic, error) {
	if byID {
		if topic := s.Store.TopicByID(id); topic != nil {
			return topic, nil
		}
		return nil, errUnknownTopicID
	}
	if topic := s.Store.Topic(name); topic != nil {
		return topic, nil
	}
	return nil, store.UnknownTopic(name)
}

// partitionOf takes a nil topic for one that does not exist.
func partitionOf(topic *store.Topic, index int32) (*store.Partition, error) {
	if p := topic.Partition(index); p != nil {
		return p, nil
	}
	return nil, errUnknownPartition
}

// ledPartition also checks the leader epoch that the client knows, which is -1 if it knows none.
func ledPartition(topic *store.Topic, index, leaderEpoch int32) (*store.Partition, error) {
	p, err := partitionOf(topic, index)
	switch {
	case err != nil:
		return nil, err
	case leaderEpoch > batch.LeaderEpoch:
		return nil, kerr.UnknownLeaderEpoch
	case leaderEpoch < -1:
		return nil, kerr.FencedLeaderEpoch
	}
	return p, nil
}

// repeated returns the keys that more than one of the items has.
func repeated[T any, K comparable](items []T, key func(T) K) map[K]bool {
	seen := make(map[K]bool, len(items))
	for _, item := range items {
		_, before := seen[key(item)]
		seen[key(item)] = before
	}
	return seen
}
