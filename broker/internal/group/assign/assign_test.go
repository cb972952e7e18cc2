package assign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/broker/internal/group/record"
)

func topic(n byte, partitions int32) Topic {
	return Topic{Name: fmt.Sprint("t", n), ID: [16]byte{n}, Partitions: partitions}
}

func partitions(t Topic, indexes ...int32) (list []record.Partition) {
	for _, index := range indexes {
		list = append(list, record.Partition{Topic: t.ID, Index: index})
	}
	return list
}

func TestRangePutsStaticMembersFirstAndAlignsTopics(t *testing.T) {
	x, y, z := topic(1, 5), topic(2, 5), topic(3, 1)
	got := Range([]Member{
		{ID: "a", Topics: []Topic{x, y, z}},
		{ID: "b", InstanceID: new("2"), Topics: []Topic{x, y}},
		{ID: "c", InstanceID: new("1"), Topics: []Topic{x, y}},
		{ID: "d", Topics: []Topic{z}},
	})
	want := map[string][]record.Partition{
		"c": slices.Concat(partitions(x, 0, 1), partitions(y, 0, 1)),
		"b": slices.Concat(partitions(x, 2, 3), partitions(y, 2, 3)),
		"a": slices.Concat(partitions(x, 4), partitions(y, 4), partitions(z, 0)),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// evolve calls check on each assignment as members come and go and topics grow.
func evolve(assignor Assignor, sameTopics bool, check func(seed uint64, members []Member, result map[string][]record.Partition)) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		topics := []Topic{topic(1, 1+rng.Int32N(12)), topic(2, 1+rng.Int32N(12)), topic(3, 1+rng.Int32N(3))}
		var previous map[string][]record.Partition
		for range 8 {
			topics[rng.IntN(3)].Partitions += rng.Int32N(2)
			var members []Member
			for _, n := range rng.Perm(7)[:1+rng.IntN(7)] {
				id := fmt.Sprint("m", n)
				subscribed := slices.DeleteFunc(slices.Clone(topics), func(Topic) bool { return !sameTopics && rng.IntN(2) == 0 })
				members = append(members, Member{ID: id, Topics: subscribed, Previous: previous[id]})
			}
			previous = assignor(members)
			check(seed, members, previous)
		}
	}
}

func subscribes(m Member, p record.Partition) bool {
	return slices.ContainsFunc(m.Topics, func(t Topic) bool { return t.ID == p.Topic && p.Index < t.Partitions })
}

func TestEveryPartitionGoesToOneSubscriber(t *testing.T) {
	for name, assignor := range map[string]Assignor{"uniform": Uniform, "range": Range} {
		evolve(assignor, false, func(seed uint64, members []Member, result map[string][]record.Partition) {
			want, got := map[record.Partition]int{}, map[record.Partition]int{}
			for _, m := range members {
				for _, topic := range m.Topics {
					for index := range topic.Partitions {
						want[record.Partition{Topic: topic.ID, Index: index}] = 1
					}
				}
				for _, p := range result[m.ID] {
					if got[p]++; !subscribes(m, p) {
						t.Fatalf("%s, seed %d: %s got %v without subscribing", name, seed, m.ID, p)
					}
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s, seed %d: owners (-want +got):\n%s", name, seed, diff)
			}
		})
	}
}

func TestUniformIsBalancedAndThenStaysPut(t *testing.T) {
	evolve(Uniform, false, func(seed uint64, members []Member, result map[string][]record.Partition) {
		for i, poor := range members {
			for rich, held := range result {
				if len(held) >= len(result[poor.ID])+2 && slices.ContainsFunc(held, func(p record.Partition) bool { return subscribes(poor, p) }) {
					t.Fatalf("seed %d: %s could take from %s in %v", seed, poor.ID, rich, result)
				}
			}
			members[i].Previous = result[poor.ID]
		}
		if diff := cmp.Diff(result, Uniform(members)); diff != "" {
			t.Fatalf("seed %d: a second run moved partitions:\n%s", seed, diff)
		}
	})
}

func TestUniformMovesTheFewestPartitions(t *testing.T) {
	evolve(Uniform, true, func(seed uint64, members []Member, result map[string][]record.Partition) {
		total, kept := 0, 0
		for _, m := range members {
			total += len(result[m.ID])
			for _, p := range m.Previous {
				if slices.Contains(result[m.ID], p) {
					kept++
				}
			}
		}
		// Everybody can keep a fair share, and some of those with more can keep one extra.
		fair, extras, most := total/len(members), total%len(members), 0
		for _, m := range members {
			most += min(len(m.Previous), fair)
			if len(m.Previous) > fair && extras > 0 {
				most, extras = most+1, extras-1
			}
		}
		if kept != most {
			t.Fatalf("seed %d: %d partitions stayed where %d could have", seed, kept, most)
		}
	})
}

func BenchmarkUniformWhen999JoinOneThatHas10000Partitions(b *testing.B) {
	var topics []Topic
	for n := range byte(100) {
		topics = append(topics, topic(n, 100))
	}
	members := []Member{{ID: "first", Topics: topics}}
	members[0].Previous = Uniform(members)["first"]
	for n := range 999 {
		members = append(members, Member{ID: fmt.Sprint(n), Topics: topics})
	}
	for b.Loop() {
		Uniform(members)
	}
}
