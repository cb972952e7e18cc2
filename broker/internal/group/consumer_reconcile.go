package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/broker/internal/group/record"
)

// claims is the partitions that a member says it has. Nil means that it did not say.
type claims []kmsg.ConsumerGroupHeartbeatRequestTopic

// mayInclude is false only if the member has said that it has no such partition.
func (c claims) mayInclude(match func(record.Partition) bool) bool {
	for _, t := range c {
		for _, index := range t.Partitions {
			if match(record.Partition{Topic: t.TopicID, Index: index}) {
				return true
			}
		}
	}
	return c == nil
}

// reconcile moves a member one step towards its target. It gives partitions up
// first, and gets each new one only when nobody else has it.
func (s *consumerStep) reconcile(id string, resubscribed bool, owned claims) {
	old := s.current(id)
	stays := s.reconciled(old) || old.Progress == record.Revoking && owned.mayInclude(old.Revoked.Has)
	if stays && !resubscribed {
		return
	}
	wanted := map[[16]byte]bool{}
	for _, t := range s.topicsOf(s.members[id]) {
		wanted[t.ID] = true
	}
	unwanted := func(p record.Partition) bool { return !wanted[p.Topic] }
	var next record.Current
	if stays {
		next = withoutUnwanted(old, unwanted, owned)
	} else {
		next = s.advance(id, slices.DeleteFunc(slices.Clone(s.target(id)), unwanted), owned)
	}
	if sameCurrent(next, old) {
		return
	}
	s.write(record.KindCurrent, id, &next)
	timers := memberTimers{session: s.timers[id].session}
	if next.Progress == record.Revoking {
		timers.revokeBy = s.now.Add(millis(s.members[id].RebalanceMillis))
	}
	s.timers[id] = timers
}

func sameCurrent(a, b record.Current) bool {
	return a.Epoch == b.Epoch && a.PreviousEpoch == b.PreviousEpoch && a.Progress == b.Progress &&
		maps.Equal(a.Assigned, b.Assigned) && maps.Equal(a.Revoked, b.Revoked)
}

func split(held record.Held, goes func(record.Partition) bool) (kept, gone record.Held) {
	kept, gone = record.Held{}, record.Held{}
	for p, epoch := range held {
		if goes(p) {
			gone[p] = epoch
		} else {
			kept[p] = epoch
		}
	}
	return kept, gone
}

// withoutUnwanted takes away the topics that a member has unsubscribed from,
// without waiting for a new target.
func withoutUnwanted(c record.Current, unwanted func(record.Partition) bool, owned claims) record.Current {
	kept, gone := split(c.Assigned, unwanted)
	if len(gone) == 0 {
		return c
	}
	c.PreviousEpoch, c.Assigned = c.Epoch, kept
	if maps.Copy(gone, c.Revoked); owned.mayInclude(gone.Has) {
		c.Progress, c.Revoked = record.Revoking, gone
	}
	return c
}

// advance revokes what is not in the sorted target, or else moves the member to
// the target's epoch with every partition that is free.
func (s *consumerStep) advance(id string, target []record.Partition, owned claims) record.Current {
	old := s.current(id)
	kept, gone := split(old.Assigned, func(p record.Partition) bool {
		_, found := slices.BinarySearchFunc(target, p, record.Partition.Compare)
		return !found
	})
	next := record.Current{Epoch: old.Epoch, PreviousEpoch: old.Epoch, Assigned: kept}
	if len(gone) > 0 && owned.mayInclude(gone.Has) {
		next.Progress, next.Revoked = record.Revoking, gone
		return next
	}
	next.Epoch = s.targetEpoch.Epoch
	for _, p := range target {
		switch {
		case kept.Has(p):
		case s.heldByOther(id, p):
			next.Progress = record.Awaiting
		default:
			kept[p] = next.Epoch
		}
	}
	return next
}

func (c *consumer) heldByOther(id string, p record.Partition) bool {
	for other, current := range c.currents {
		if other != id && (current.Assigned.Has(p) || current.Revoked.Has(p)) {
			return true
		}
	}
	return false
}
