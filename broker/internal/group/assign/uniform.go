package assign

import (
	"cmp"
	"maps"
	"slices"

	"example.com/tidemark/broker/internal/group/record"
)

// Uniform evens out the number of partitions for each member: nobody ends with a
// partition that one of its subscribers with two fewer could take. Among members
// with one subscription, it moves as few partitions as that allows.
func Uniform(members []Member) map[string][]record.Partition {
	shares := make([]*share, len(members))
	for i, m := range members {
		shares[i] = &share{Member: m, held: map[[16]byte][]int32{}}
	}
	slices.SortFunc(shares, func(a, b *share) int { return cmp.Compare(a.ID, b.ID) })
	handOut(shares, keepPrevious(shares))
	for moved := true; moved; {
		moved = moveOne(shares)
	}
	result := map[string][]record.Partition{}
	for _, s := range shares {
		for topic, indexes := range s.held {
			for _, index := range indexes {
				result[s.ID] = append(result[s.ID], record.Partition{Topic: topic, Index: index})
			}
		}
		slices.SortFunc(result[s.ID], record.Partition.Compare)
	}
	return result
}

// share is what one member has been given so far.
type share struct {
	Member
	held map[[16]byte][]int32
	load int
}

func byLoad(a, b *share) int { return cmp.Compare(a.load, b.load) }

func (s *share) take(p record.Partition) {
	s.held[p.Topic] = append(s.held[p.Topic], p.Index)
	s.load++
}

func (s *share) release(topic [16]byte) record.Partition {
	last := len(s.held[topic]) - 1
	p := record.Partition{Topic: topic, Index: s.held[topic][last]}
	s.held[topic] = s.held[topic][:last]
	s.load--
	return p
}

// keepPrevious leaves each member what it had and still subscribes to.
func keepPrevious(shares []*share) (kept map[record.Partition]bool) {
	kept = map[record.Partition]bool{}
	for _, s := range shares {
		sizes := make(map[[16]byte]int32, len(s.Topics))
		for _, t := range s.Topics {
			sizes[t.ID] = t.Partitions
		}
		for _, p := range s.Previous {
			if p.Index < sizes[p.Topic] && !kept[p] {
				kept[p] = true
				s.take(p)
			}
		}
	}
	return kept
}

// handOut gives each free partition to its subscriber with the fewest. Topics
// with few subscribers go first, because they leave the least choice.
func handOut(shares []*share, kept map[record.Partition]bool) {
	subscribers := map[Topic][]*share{}
	for _, s := range shares {
		for _, t := range s.Topics {
			subscribers[t] = append(subscribers[t], s)
		}
	}
	topics := slices.SortedFunc(maps.Keys(subscribers), func(a, b Topic) int {
		return cmp.Or(cmp.Compare(len(subscribers[a]), len(subscribers[b])), cmp.Compare(a.Name, b.Name))
	})
	for _, t := range topics {
		for index := range t.Partitions {
			if p := (record.Partition{Topic: t.ID, Index: index}); !kept[p] {
				slices.MinFunc(subscribers[t], byLoad).take(p)
			}
		}
	}
}

// moveOne moves a partition from the fullest member that can pass one on, to the
// emptiest that can take it. Each move lowers the sum of the squared loads, so
// the moves come to an end.
func moveOne(shares []*share) bool {
	slices.SortStableFunc(shares, byLoad)
	for _, giver := range slices.Backward(shares) {
		for _, taker := range shares {
			if giver.load-taker.load < 2 {
				break
			}
			if topic, ok := topicToMove(giver, taker); ok {
				taker.take(giver.release(topic))
				return true
			}
		}
	}
	return false
}

// topicToMove picks the topic that the two share least evenly.
func topicToMove(giver, taker *share) (topic [16]byte, ok bool) {
	widest := 0
	for _, t := range taker.Topics {
		has := len(giver.held[t.ID])
		if gap := has - len(taker.held[t.ID]); has > 0 && (!ok || gap > widest) {
			topic, widest, ok = t.ID, gap, true
		}
	}
	return topic, ok
}
