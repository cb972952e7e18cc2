package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/text"
)

// AlreadyShared is the status of a Sharing that finds the topic there.
const AlreadyShared journal.Status = "exists"

// Sharing is the plan to create the shared journal's topic, and what became of it.
type Sharing struct {
	Cluster           string            `json:"cluster,omitempty"` // its name in tidemark.yaml
	ClusterID         string            `json:"cluster_id"`
	Topic             string            `json:"topic"`
	Status            journal.Status    `json:"status"`
	ReplicationFactor *int16            `json:"replication_factor"` // null for a topic that exists
	Settings          map[string]string `json:"settings"`
	Notes             []string          `json:"notes"`
}

// sharedSettings keep every entry, and date each by one clock.
var sharedSettings = cluster.Config{
	"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "message.timestamp.type": "LogAppendTime",
}

// PlanSharing works out what Share would do.
func (e *Engine) PlanSharing(ctx context.Context) (*Sharing, error) {
	m, err := e.metadata(ctx, []string{journal.TopicName})
	if err != nil {
		return nil, err
	}
	s := &Sharing{Cluster: e.Cluster.Name(), ClusterID: m.ClusterID, Topic: journal.TopicName, Status: Planned, Notes: []string{}}
	switch err := m.Topics[s.Topic].Err; {
	case err == nil:
		return s, e.describeShared(ctx, s)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return nil, fmt.Errorf("this login may not describe topic %s, so its changes stay on this machine whether the topic exists or not: "+
			"it needs the Describe, Read and Write permissions, and Create to make the topic", s.Topic)
	case !errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, fmt.Errorf("topic %s: %w", s.Topic, err)
	}
	s.ReplicationFactor, s.Settings = new(int16(min(3, len(m.Brokers)))), maps.Clone(sharedSettings)
	s.Notes = append(s.Notes, "From then on, every change to a group is recorded in the topic first, and is refused if that fails.",
		"With ACLs, those who change groups need Describe, Read and Write on it. A login that may not describe it cannot see it, "+
			"and keeps its changes on its own machine.")
	h, _ := e.History(ctx) // It only adds a note.
	if earlier := slices.DeleteFunc(h.Entries, func(e journal.Entry) bool { return e.ClusterID != s.ClusterID }); len(earlier) > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("This machine's journal has %s to this cluster. Those keep their ids, and can be seen and undone only here.",
			text.Plural(len(earlier), "earlier change")))
	}
	return s, e.writable(ctx)
}

// describeShared fails if the topic cannot be read, as every change then would.
func (e *Engine) describeShared(ctx context.Context, s *Sharing) error {
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	names := slices.Sorted(maps.Keys(sharedSettings))
	s.Status, s.Settings = AlreadyShared, e.Cluster.TopicConfigs(ctx, []string{s.Topic}, names...)[s.Topic].Value
	for _, name := range names {
		if value, known := s.Settings[name]; known && value != sharedSettings[name] {
			s.Notes = append(s.Notes, fmt.Sprintf("Its %s is %s, where Tidemark would set %s.", name, value, sharedSettings[name]))
		}
	}
	_, _, err := e.sharedHistory(ctx)
	return err
}

// Share creates the topic, unless the plan found it there, and sets the plan's status.
func (e *Engine) Share(ctx context.Context, s *Sharing) error {
	if s.Status != Planned {
		return nil
	}
	ctx, cancel := e.bounded(ctx)
	defer cancel()
	topic := cluster.NewTopic{Name: s.Topic, Partitions: 1, ReplicationFactor: *s.ReplicationFactor, Settings: map[string]*string{}, IfNotExists: true}
	for name, value := range s.Settings {
		topic.Settings[name] = &value
	}
	if _, _, err := e.Cluster.CreateTopic(ctx, topic); err != nil {
		return err
	}
	s.Status = journal.Done
	return nil
}
