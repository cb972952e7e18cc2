package group_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"example.com/tidemark/broker/internal/group"
)

// history is a world that gets random commands, and shows them all on failure.
type history struct {
	*world
	t     *testing.T
	rng   *rand.Rand
	lines []string
}

func (h *history) Fatalf(format string, args ...any) {
	h.t.Fatalf("%s\n%s", strings.Join(h.lines, "\n"), fmt.Sprintf(format, args...))
}

// run replaces each {a|b} in a template with one of the choices, and runs the result.
func (h *history) run(template string) []string {
	line := ""
	for i, part := range strings.FieldsFunc(template, func(r rune) bool { return r == '{' || r == '}' }) {
		if i%2 == 1 {
			choices := strings.Split(part, "|")
			part = choices[h.rng.IntN(len(choices))]
		}
		line += part
	}
	h.lines = append(h.lines, line)
	return h.do(line)
}

var (
	anyCommands = []string{
		"commit {a|b|admin} {orders|refunds}:{0|1}@{1|2|3|4|5} {||retention=1m|metadata=x}",
		"commit admin {orders|refunds}:{0|1}@{6|7|8|9} txn={1|2}", "end {1|2} {commit|abort}",
		"delete", "delete-offsets {orders|refunds}", "sweep", "topic {refunds|extra} {0|6}",
		"wait {1s|3s|3s|8s|50s}", "leave {a|b|c|s}", "restart",
	}
	classicCommands = []string{
		"join {a|b|c} {v=3|v=9} {|||id=|topics=refunds} protocols={range|range,sticky|sticky,range|sticky}",
		"join s instance=i {v=5|v=9} {|id=}", "sync {a|b|c|s}", "sync {a|b|c|s}", "heartbeat {a|b|c|s}",
	}
	consumerCommands = []string{
		"beat {a|b|c} {||silent}", "beat {a|b|c} {topics=orders|topics=orders,refunds|regex=.*r.*|regex=|assignor=range}",
		"beat {a|b|c} epoch={0|0|-1}", "beat {s|t} instance=i {|epoch=0|epoch=-2}",
	}
)

func forSeeds(t *testing.T, commands []string, afterEach, atEnd func(h *history)) {
	for seed := range uint64(40) {
		h := &history{t: t, rng: rand.New(rand.NewPCG(seed, 0)), lines: []string{fmt.Sprint("== seed ", seed)}}
		h.world = newWorld(h)
		h.run("set retention=1m assignment-interval={0s|1s} max-size={2|9|9}")
		for range 80 {
			h.run(commands[h.rng.IntN(len(commands))])
			afterEach(h)
		}
		atEnd(h)
	}
}

func nothing(*history) {}

func visibleState(g *group.Group) []string {
	var f group.Fetch
	f.MemberEpoch = -1
	plain := showOffsets(g, f)
	f.RequireStable = true
	return append([]string{plain, showOffsets(g, f)}, showGroup(g)...)
}

func TestReplayOfAnyCompactedPrefixGivesTheSameGroup(t *testing.T) {
	forSeeds(t, slices.Concat(anyCommands, classicCommands, consumerCommands), func(h *history) {
		whole, live := visibleState(h.replay(h.log)), visibleState(h.group)
		compacted := visibleState(h.replay(h.compacted(h.rng.IntN(len(h.log)+1), h.rng.IntN(2) == 0)))
		if diff := cmp.Diff(whole, compacted); diff != "" {
			h.Fatalf("(-whole +compacted):\n%s", diff)
		}
		// A classic group is stored only when it becomes stable or empty.
		if row := h.group.Listing(); row.GroupType == "classic" && row.GroupState != "Stable" {
			whole, live = whole[:2], live[:2]
		}
		if diff := cmp.Diff(live, whole); diff != "" {
			h.Fatalf("(-live +replayed):\n%s", diff)
		}
	}, nothing)
}

func TestAChangeThatIsNotWrittenLeavesNoTrace(t *testing.T) {
	commands := slices.Concat(classicCommands, consumerCommands, []string{"leave {a|b|c|s}", "delete", "sweep", anyCommands[0]})
	forSeeds(t, slices.Concat(anyCommands, commands), func(h *history) {
		before := visibleState(h.group)
		if said := h.run(commands[h.rng.IntN(len(commands))] + " disk=full"); !slices.Contains(said, "not written") {
			return
		}
		if diff := cmp.Diff(before, visibleState(h.group)); diff != "" {
			h.Fatalf("(-before +after):\n%s", diff)
		}
	}, nothing)
}

func TestEveryRequestIsAnsweredAndSilentGroupsEmpty(t *testing.T) {
	forSeeds(t, slices.Concat(anyCommands, classicCommands, classicCommands, consumerCommands), nothing, func(h *history) {
		h.run("wait 1h")
		if state := h.group.Listing().GroupState; len(h.waiting) > 0 || state != "Empty" && state != "Dead" {
			h.Fatalf("%d requests wait, and the group is %s", len(h.waiting), state)
		}
	})
}

// owners maps each partition of a KIP-848 group to its one owner.
func (h *history) owners() map[string]string {
	owners := map[string]string{}
	for _, m := range h.group.DescribeConsumer().Members {
		for _, t := range m.Assignment.TopicPartitions {
			for _, p := range t.Partitions {
				name := fmt.Sprint(t.Topic, ":", p)
				if other, taken := owners[name]; taken {
					h.Fatalf("%s belongs to both %s and %s", name, other, m.MemberID)
				}
				owners[name] = m.MemberID
			}
		}
	}
	return owners
}

func TestPartitionsNeverHaveTwoOwnersAndEndWithOne(t *testing.T) {
	commands := slices.Concat(anyCommands, consumerCommands, consumerCommands, consumerCommands)
	forSeeds(t, commands, func(h *history) { h.owners() }, func(h *history) {
		for range 20 { // long enough for a static member that is away to time out
			h.run("wait 3s")
			h.run("beat a epoch=0 topics=orders")
			for _, name := range []string{"b", "c", "s", "t"} {
				if h.clients[name] != nil && h.clients[name].generation > 0 {
					h.run("beat " + name)
				}
			}
		}
		if len(h.group.DescribeConsumer().Members) < h.env.Settings.ConsumerMaxSize {
			owners := h.owners()
			if state := h.group.Listing().GroupState; state != "Stable" || owners["orders:0"] == "" || owners["orders:3"] == "" {
				h.Fatalf("the group is %s, with owners %v", state, owners)
			}
		}
	})
}
