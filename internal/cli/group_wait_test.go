package cli_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWaitEndsAtWhatExistedAtTheCall(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, 0)
	e.commit("g", 4)
	wait := e.Start(t, "group", "wait", "g", "--timeout", "2m")
	wait.Await(t, "waiting for 6 offsets on 1 partition")
	e.produce(0, 10, 0)
	e.produce(1, 10, 0)
	e.commit("g", 10)
	if res := wait.Wait(t); res.Code != 0 || res.Stdout != "g has caught up on 3 partitions.\n" {
		t.Error(res)
	}
}

func TestWaitTimesOutSayingWhatIsLeft(t *testing.T) {
	e := newEstate(t)
	for partition := range int32(3) {
		e.produce(partition, 10, 0)
	}
	e.commit("g", 9, 500)
	e.expectExactly(e.Expect(t, 3, "group", "wait", "g", "--timeout", "4s").Stdout, `PARTITION  COMMITTED  TARGET  NOT DONE BECAUSE
orders:0           9      10  records are unread
orders:1         500      10  the commit is past the end of the log
orders:2           -      10  it holds records, and has no commit
`)
	e.expectText(e.Expect(t, 1, "group", "wait", "misspelt").Stderr, "does not exist")
}

func TestWaitDoesNotTakeDeletedRecordsForReadOnes(t *testing.T) {
	e := newEstate(t)
	e.produce(0, 10, 0)
	e.commit("g", 4)
	wait := e.Start(t, "group", "wait", "g", "--timeout", "4s")
	wait.Await(t, "waiting")
	e.check(e.fake.DeleteRecords("orders", 0, 10))
	e.expectText(wait.Wait(t).String(), "exit code 3", "deleted before the group read them")
}

func TestWaitIsNotDoneWhileItCannotTellWhatAGroupReads(t *testing.T) {
	e := newEstate(t)
	e.commit("PreparingRebalance", 0)
	e.populate(func(g *kmsg.DescribeGroupsResponseGroup) {
		g.State, g.Members[0].ProtocolMetadata, g.Members[0].MemberAssignment = g.Group, nil, nil
	})
	for group, want := range map[string]string{"Stable": "no commits, assignments or subscriptions", "PreparingRebalance": "rebalancing"} {
		wait := e.Start(t, "group", "wait", group, "--timeout", "2m")
		wait.Await(t, want)
		e.expectText(wait.Interrupt(t).String(), "exit code 1", "interrupted")
	}
}
