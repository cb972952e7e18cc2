// Package grouptest holds what the tests of groups and of their coordinator share.
package grouptest

import (
	"slices"
	"sync"

	"example.com/tidemark/broker/internal/group"
)

// Topics is a group.Topics that a test changes. The zero value has no topics.
type Topics struct {
	mu      sync.RWMutex
	topics  []group.Topic
	changes int64
}

// Set creates a topic with a new id, or resizes it if it exists.
func (ts *Topics) Set(name string, partitions int32) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.changes++
	if i := slices.IndexFunc(ts.topics, named(name)); i >= 0 {
		ts.topics[i].Partitions = partitions
		return
	}
	id := [16]byte{byte(ts.changes >> 8), byte(ts.changes)}
	ts.topics = append(ts.topics, group.Topic{Name: name, ID: id, Partitions: partitions})
}

// Delete removes a topic.
func (ts *Topics) Delete(name string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.changes++
	ts.topics = slices.DeleteFunc(ts.topics, named(name))
}

// Version serves as group.Env.TopicsVersion.
func (ts *Topics) Version() int64 {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	return ts.changes + 1
}

// ByName implements group.Topics.
func (ts *Topics) ByName(name string) (group.Topic, bool) { return ts.find(named(name)) }

// ByID implements group.Topics.
func (ts *Topics) ByID(id [16]byte) (group.Topic, bool) {
	return ts.find(func(t group.Topic) bool { return t.ID == id })
}

// All implements group.Topics.
func (ts *Topics) All() []group.Topic {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	return slices.Clone(ts.topics)
}

func (ts *Topics) find(match func(group.Topic) bool) (group.Topic, bool) {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	if i := slices.IndexFunc(ts.topics, match); i >= 0 {
		return ts.topics[i], true
	}
	return group.Topic{}, false
}

func named(name string) func(group.Topic) bool {
	return func(t group.Topic) bool { return t.Name == name }
}
