package group

import (
	"fmt"
	"hash/fnv"
	"maps"
	"regexp"
	"slices"
	"time"

	"example.com/tidemark/broker/internal/group/assign"
	"example.com/tidemark/broker/internal/group/record"
)

var assignors = map[string]assign.Assignor{"uniform": assign.Uniform, "range": assign.Range}

// assignor names the assignor that most members ask for, or uniform on a tie.
func (c *consumer) assignor() string {
	votes := map[string]int{}
	for _, m := range c.members {
		votes[orEmpty(m.Assignor)]++
	}
	if votes["range"] > votes["uniform"] {
		return "range"
	}
	return "uniform"
}

// subscribed returns the names of all topics that some member wants.
func (c *consumer) subscribed() map[string]bool {
	names := map[string]bool{}
	for _, m := range c.members {
		for _, name := range m.Topics {
			names[name] = true
		}
	}
	for _, regex := range c.regexes {
		for _, name := range regex.Topics {
			names[name] = true
		}
	}
	return names
}

// topicsOf returns the topics that m wants and that exist.
func (s *consumerStep) topicsOf(m *record.Member) []Topic {
	names := m.Topics
	if regex := s.regexes[m.Regex]; regex != nil {
		names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, regex.Topics))))
	}
	return s.existing(names)
}

func (s *consumerStep) existing(names []string) []Topic {
	topics := make([]Topic, 0, len(names))
	for _, name := range names {
		if topic, ok := s.group.env.Topics.ByName(name); ok {
			topics = append(topics, topic)
		}
	}
	return topics
}

// followTopics starts a new epoch if told to, or if a subscribed topic has
// appeared, grown or gone.
func (s *consumerStep) followTopics(newEpoch bool) {
	version := s.group.env.TopicsVersion()
	if !newEpoch && version == s.topicsSeen {
		return
	}
	s.dropUnusedRegexes()
	for _, expression := range s.regexesInUse() {
		old := s.regexes[expression]
		if old != nil && version == s.topicsSeen {
			continue
		}
		if names := s.matching(expression); old == nil || !slices.Equal(names, old.Topics) {
			s.write(record.KindRegex, expression, &record.Regex{Topics: names, ResolvedAt: s.now.UnixMilli()})
			newEpoch = true
		}
	}
	s.topicsSeen = version
	if hash := s.hashTopics(); newEpoch || hash != s.epoch.TopicsHash {
		s.nextEpoch(hash)
	}
}

func (s *consumerStep) nextEpoch(topicsHash int64) {
	s.write(record.KindEpoch, "", &record.Epoch{Epoch: s.epoch.Epoch + 1, TopicsHash: topicsHash})
}

// hashTopics is stored with the epoch, so that a restart notices changes too. It is 0 for no topics.
func (s *consumerStep) hashTopics() int64 {
	topics := s.existing(slices.Sorted(maps.Keys(s.subscribed())))
	if len(topics) == 0 {
		return 0
	}
	hash := fnv.New64a()
	for _, t := range topics {
		_, _ = fmt.Fprintf(hash, "%x %d;", t.ID, t.Partitions)
	}
	return int64(hash.Sum64())
}

func (c *consumer) regexesInUse() []string {
	used := map[string]bool{}
	for _, m := range c.members {
		used[m.Regex] = true
	}
	delete(used, "")
	return slices.Sorted(maps.Keys(used))
}

func (s *consumerStep) dropUnusedRegexes() {
	used := s.regexesInUse()
	for _, expression := range slices.Sorted(maps.Keys(s.regexes)) {
		if !slices.Contains(used, expression) {
			s.write(record.KindRegex, expression, nil)
		}
	}
}

// matching lists the topics whose whole name matches an expression.
func (s *consumerStep) matching(expression string) (names []string) {
	regex, err := regexp.Compile(expression)
	if err != nil {
		return nil
	}
	regex.Longest()
	for _, t := range s.group.env.Topics.All() {
		if regex.FindString(t.Name) == t.Name {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return names
}

// assignIfDue computes the targets of a new epoch. The interval between two
// computations lets one of them serve a burst of joins.
func (s *consumerStep) assignIfDue() {
	interval := s.group.env.Settings.ConsumerAssignmentInterval
	since := s.now.Sub(time.UnixMilli(s.targetEpoch.ComputedAt))
	// A clock that was set back must not hold assignments up.
	if s.targetEpoch.Epoch >= s.epoch.Epoch || since >= 0 && since < interval {
		return
	}
	var members []assign.Member
	for _, id := range slices.Sorted(maps.Keys(s.members)) {
		m := s.members[id]
		members = append(members, assign.Member{ID: id, InstanceID: m.InstanceID, Topics: s.topicsOf(m), Previous: s.target(id)})
	}
	targets := assignors[s.assignor()](members)
	for _, m := range members {
		if s.targets[m.ID] == nil || !slices.Equal(targets[m.ID], m.Previous) {
			s.write(record.KindTarget, m.ID, &record.Target{Partitions: targets[m.ID]})
		}
	}
	s.write(record.KindTargetEpoch, "", &record.TargetEpoch{Epoch: s.epoch.Epoch, ComputedAt: s.now.UnixMilli()})
}
