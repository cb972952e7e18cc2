package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// firstEpoch is the epoch of a KIP-848 group before anybody has joined it.
const firstEpoch = 1

// consumer is a group under KIP-848: the latest value of each of its records,
// which are never changed in place, and its timers.
type consumer struct {
	epoch       *record.Epoch
	targetEpoch *record.TargetEpoch
	members     map[string]*record.Member // this and the next two by member id
	targets     map[string]*record.Target
	currents    map[string]*record.Current
	regexes     map[string]*record.Regex

	timers     map[string]memberTimers
	topicsSeen int64 // the Env.TopicsVersion that epoch and regexes reflect
}

type memberTimers struct {
	session  time.Time
	revokeBy time.Time
}

func newConsumer() *consumer {
	return &consumer{
		members: map[string]*record.Member{}, targets: map[string]*record.Target{},
		currents: map[string]*record.Current{}, regexes: map[string]*record.Regex{},
		timers: map[string]memberTimers{},
	}
}

func (c *consumer) apply(r record.Record) {
	switch r.Key.Kind {
	case record.KindEpoch:
		c.epoch, _ = r.Value.(*record.Epoch)
	case record.KindTargetEpoch:
		c.targetEpoch, _ = r.Value.(*record.TargetEpoch)
	case record.KindMember:
		setOrDelete(c.members, r)
	case record.KindTarget:
		setOrDelete(c.targets, r)
	case record.KindCurrent:
		setOrDelete(c.currents, r)
	case record.KindRegex:
		setOrDelete(c.regexes, r)
	}
}

func setOrDelete[V record.Value](values map[string]V, r record.Record) {
	if v, ok := r.Value.(V); ok {
		values[r.Key.Name] = v
	} else {
		delete(values, r.Key.Name)
	}
}

func (c *consumer) current(id string) record.Current {
	if current := c.currents[id]; current != nil {
		return *current
	}
	return record.Current{PreviousEpoch: -1}
}

func (c *consumer) target(id string) []record.Partition {
	if target := c.targets[id]; target != nil {
		return target.Partitions
	}
	return nil
}

// holder returns the id of the member with an instance id.
func (c *consumer) holder(instanceID *string) (id string, held bool) {
	if instanceID == nil {
		return "", false
	}
	for id, m := range c.members {
		if m.InstanceID != nil && *m.InstanceID == *instanceID {
			return id, true
		}
	}
	return "", false
}

// identify checks that the sender of a request is a member.
func (c *consumer) identify(id string, instanceID *string) *kerr.Error {
	switch holder, held := c.holder(instanceID); {
	case held && holder != id:
		return kerr.FencedInstanceID
	case c.members[id] == nil, instanceID != nil && !held:
		return kerr.UnknownMemberID
	}
	return nil
}

func (c *consumer) state() state {
	switch {
	case len(c.members) == 0:
		return stateEmpty
	case c.epoch.Epoch > c.targetEpoch.Epoch:
		return stateAssigning
	}
	for id := range c.members {
		if !c.reconciled(c.current(id)) {
			return stateReconciling
		}
	}
	return stateStable
}

func (c *consumer) reconciled(current record.Current) bool {
	return current.Progress == record.Settled && current.Epoch == c.targetEpoch.Epoch
}

func (c *consumer) resume(now time.Time, settings Settings) {
	if c.targetEpoch == nil {
		c.targetEpoch = &record.TargetEpoch{Epoch: firstEpoch}
	}
	for id, m := range c.members {
		t := memberTimers{session: now.Add(settings.ConsumerSessionTimeout)}
		if c.current(id).Progress == record.Revoking {
			t.revokeBy = now.Add(millis(m.RebalanceMillis))
		}
		c.timers[id] = t
	}
}

func (c *consumer) deadline() (next time.Time) {
	for _, t := range c.timers {
		next = Earlier(next, Earlier(t.session, t.revokeBy))
	}
	return next
}

// consumerStep is one operation at work on its own copy of a KIP-848 group.
type consumerStep struct {
	*consumer
	group  *Group
	now    time.Time
	change Change
}

// editConsumer starts an operation. Where there is no KIP-848 group it makes one,
// in place of any empty classic group.
func (g *Group) editConsumer(now time.Time) *consumerStep {
	s := &consumerStep{group: g, now: now}
	if c := g.consumer; c != nil {
		s.consumer = new(*c)
		s.members, s.targets, s.currents = maps.Clone(c.members), maps.Clone(c.targets), maps.Clone(c.currents)
		s.regexes, s.timers = maps.Clone(c.regexes), maps.Clone(c.timers)
	} else {
		s.consumer, s.change.Records = newConsumer(), g.rosterTombstones()
		s.write(record.KindEpoch, "", &record.Epoch{Epoch: firstEpoch})
		s.write(record.KindTargetEpoch, "", &record.TargetEpoch{Epoch: firstEpoch})
	}
	s.change.roster = &roster{consumer: s.consumer}
	return s
}

// write is the only way to change what is stored, so a replay arrives at the same state.
func (s *consumerStep) write(kind record.Kind, name string, value record.Value) {
	r := record.Record{Key: s.group.key(kind, name), Value: value}
	s.change.Records = append(s.change.Records, r)
	s.apply(r)
}

func (s *consumerStep) erase(id string) {
	s.write(record.KindCurrent, id, nil)
	s.write(record.KindTarget, id, nil)
	s.write(record.KindMember, id, nil)
	delete(s.timers, id)
}

// remove takes members out and starts a new epoch without them.
func (s *consumerStep) remove(ids ...string) {
	for _, id := range ids {
		s.erase(id)
	}
	s.dropUnusedRegexes()
	s.nextEpoch(s.hashTopics())
	if len(s.members) == 0 {
		s.write(record.KindTargetEpoch, "", &record.TargetEpoch{Epoch: s.epoch.Epoch})
	}
}

func (s *consumerStep) expire() {
	for _, id := range slices.Sorted(maps.Keys(s.timers)) {
		var reason string
		switch t := s.timers[id]; {
		case Passed(t.session, s.now):
			reason = "its session timed out"
		case Passed(t.revokeBy, s.now):
			reason = "it did not give up its partitions within the rebalance timeout"
		default:
			continue
		}
		s.change.Expelled = append(s.change.Expelled, Expulsion{id, reason})
		s.remove(id)
	}
}

// removeConsumers handles LeaveGroup, which operators send to remove members.
func (g *Group) removeConsumers(now time.Time, leavers []kmsg.LeaveGroupRequestMember) ([]*kerr.Error, Change) {
	errs := make([]*kerr.Error, len(leavers))
	var ids []string
	for i, l := range leavers {
		id := l.MemberID
		if id == "" {
			id, _ = g.consumer.holder(l.InstanceID)
		}
		if errs[i] = g.consumer.identify(id, l.InstanceID); errs[i] == nil && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return errs, Change{}
	}
	s := g.editConsumer(now)
	s.remove(ids...)
	return errs, s.change
}
