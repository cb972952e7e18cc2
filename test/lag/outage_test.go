package lag_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestOneOfThreeNodesIsFrozenOrKilled(t *testing.T) {
	t.Parallel()
	// The long session keeps the node a leader, and listed, for all of each outage.
	c := harness.StartKafka(t, harness.Nodes(3), harness.Setting("broker.session.timeout.ms", "300000"))
	s := newScene(t, c, 3)

	groups := []string{"g0", "g1", "g2"} // one for each partition of the offsets topic
	for p, name := range groups {
		s.produce(int32(p), 10, 0)
		s.commit(name, 4, 4, 4)
	}
	healthy := func() error {
		if res := s.Runner.Run(t, "status", "--check"); res.Code != 0 {
			return fmt.Errorf("%s", res)
		}
		return nil
	}
	harness.Eventually(t, "a healthy cluster", healthy)
	topics, err := s.admin.ListTopics(t.Context(), s.name)
	s.check(err)
	const victim = 1 // the first bootstrap server

	expectPartial := func() {
		t.Helper()
		named := s.Start(t, append([]string{"status", "--check"}, groups...)...)
		all := s.report("status") // had it used up its timeout, no row would be known
		s.expectText(strings.Join(all.Errors, " "), "groups may be missing: broker 1")
		if len(all.Groups) != 2 {
			t.Fatalf("got %+v", all)
		}
		for _, g := range all.Groups {
			s.expect(g, "unknown [12,12,0]")
			for _, r := range g.Rows {
				if topics[s.name].Partitions[r.Partition].Leader != victim {
					s.expect(r, "ok [6,6,0]")
				} else if s.expect(r, "unknown [null,null,null]"); r.Error != nil {
					s.expectText(*r.Error, "broker 1")
				}
			}
		}
		s.expectText(named.Wait(t).String(), "exit code 3", "3 groups, 3 not ok", "Its commits could not be read: broker 1")
	}
	c.Node(victim).Freeze(t)
	expectPartial()
	c.Node(victim).Thaw(t)
	harness.Eventually(t, "recovery", healthy)
	c.Node(victim).Kill(t)
	expectPartial()
	s.Expect(t, 1, "group", "list")
}
