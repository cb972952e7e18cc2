package change

import (
	"fmt"
	"maps"
	"slices"

	"example.com/tidemark/internal/cluster"
)

// snapshot is all that planning and checking know of a cluster.
type snapshot struct {
	clusterID string
	group     groupState
	topics    map[string]topicState // those that exist
	logs      map[Partition]Log
	logErrors map[Partition]error
}

func newSnapshot() *snapshot {
	return &snapshot{topics: map[string]topicState{}, logs: map[Partition]Log{}, logErrors: map[Partition]error{}}
}

// of returns the snapshot for one group. It shares the topics and the logs.
func (s *snapshot) of(g groupState) *snapshot {
	own := *s
	own.group = g
	return &own
}

type groupState struct {
	name                    string
	exists                  bool
	groupType, protocolType string
	active                  *ActiveError            // nil if the group is empty
	inUse                   func(topic string) bool // by a member; set with active
	commits                 map[Partition]*cluster.Commit
	pending                 map[Partition]bool  // an open transaction hides the commit
	lags                    map[Partition]int64 // Kafka's own, of a share group
}

type topicState struct {
	id         string // empty on brokers that have no topic ids
	partitions int32
}

func sortedSet(partitions []Partition) []Partition {
	return slices.Compact(slices.SortedFunc(slices.Values(partitions), Partition.Compare))
}

// committed returns the partitions that have a commit, settled or not.
func (g groupState) committed() []Partition {
	return sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(g.commits)), maps.Keys(g.pending)))
}

// busy returns why these partitions of the group cannot be changed now.
func (g groupState) busy(partitions []Partition) error {
	if g.active != nil {
		return g.active
	}
	return g.unsettled(partitions)
}

func (g groupState) unsettled(partitions []Partition) error {
	for _, p := range partitions {
		if g.pending[p] {
			return fmt.Errorf("%w of group %q on %s", ErrPending, g.name, p)
		}
	}
	return nil
}

func (s *snapshot) has(p Partition) bool {
	return p.ID >= 0 && p.ID < s.topics[p.Topic].partitions
}

func (s *snapshot) missing(p Partition) error {
	topic, ok := s.topics[p.Topic]
	if !ok {
		return fmt.Errorf("topic %q %w", p.Topic, ErrNoPartition)
	}
	return fmt.Errorf("partition %s %w: the topic's last is %d", p, ErrNoPartition, topic.partitions-1)
}

// recreated reports whether the topic is another than the one that had this id.
func (s *snapshot) recreated(topic, id string) bool {
	now := s.topics[topic].id
	return id != "" && now != "" && now != id
}

// step starts a step that leaves p with no commit.
func (s *snapshot) step(p Partition) Step {
	step := Step{Partition: p, TopicID: s.topics[p.Topic].id, Old: s.group.commits[p]}
	if log, ok := s.logs[p]; ok {
		step.Log = &log
		if kafkaLag, told := s.group.lags[p]; told {
			step.acknowledged = cluster.Acknowledged(step.Old.Offset, kafkaLag, log.End)
		}
	}
	return step
}

// boundedStep is step for a change that cannot be planned without the log's range.
func (s *snapshot) boundedStep(p Partition) (Step, error) {
	step := s.step(p)
	if step.Log == nil {
		return Step{}, fmt.Errorf("reading the offsets of %s: %w", p, s.logErrors[p])
	}
	return step, nil
}

func (s *snapshot) newPlan(r Request, action, summary string) *Plan {
	return &Plan{request: r, action: action, summary: summary, clusterID: s.clusterID, found: s.group, riskListed: map[string]bool{}}
}

func (p *Plan) sorted() *Plan {
	slices.SortFunc(p.steps, func(a, b Step) int { return a.Compare(b.Partition) })
	return p
}

// Scope chooses partitions.
type Scope struct {
	Committed  bool     // each partition on which the group has a commit
	Topics     []string // each partition of these
	Partitions []Partition
}

// Includes reports whether p is in the scope, taking it to have a commit.
func (sc Scope) Includes(p Partition) bool {
	return sc.Committed || slices.Contains(sc.Topics, p.Topic) || slices.Contains(sc.Partitions, p)
}

// resolve returns the partitions in scope that exist, and an error if the
// scope names one that does not.
func (s *snapshot) resolve(scope Scope) (partitions []Partition, err error) {
	named := slices.Clone(scope.Partitions)
	for _, topic := range scope.Topics {
		for n := range max(s.topics[topic].partitions, 1) {
			named = append(named, Partition{Topic: topic, ID: n})
		}
	}
	for _, p := range named {
		if s.has(p) {
			partitions = append(partitions, p)
		} else if err == nil {
			err = s.missing(p)
		}
	}
	if scope.Committed {
		partitions = append(partitions, slices.DeleteFunc(s.group.committed(), func(p Partition) bool { return !s.has(p) })...)
	}
	return sortedSet(partitions), err
}
