package change

import (
	"errors"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/test/harness"
)

func withEachProtocol(t *testing.T, scenario func(*testing.T, *scene, []kgo.Opt)) {
	t.Parallel()
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, s *scene) { scenario(t, s, protocol) })
		})
	}
}

func TestActiveGroupIsRefused(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, s *scene, protocol []kgo.Opt) {
		s.group(0, "reset", "--topic", s.p0, "--to-offset", "1", "--execute")
		s.Commit(s.name+"-source", s.name, 0, at(9))
		memberID, _ := s.join(s.name, protocol).GroupMetadata()
		for _, args := range [][]string{
			{"reset", s.name, "--all-topics", "--to-latest"},
			{"skip", s.name, "--topic", s.p0},
			{"restore", harness.WriteFile(t, "offsets.csv", s.name+",0,8\n"), "--group", s.name, "--force"},
			{"copy", s.name + "-source", s.name},
			{"delete", s.name, s.name + "-source"},
			{"delete-offsets", s.name, "--topic", s.name},
			{"undo", s.name, "--force"},
		} {
			for _, flag := range []string{"--dry-run", "--execute"} {
				says(t, s.cli.Expect(t, 1, append(append([]string{"group"}, args...), flag)...), "is active", memberID, "worker-7")
			}
		}
		waiting := s.cli.Start(t, "group", "delete", s.name, "--wait", "--execute")
		waiting.Await(t, "waiting, because")
		says(t, waiting.Interrupt(t), "interrupted")
		s.expect(commits{s.p0: at(1)})
		s.Expect(s.name+"-source", commits{s.p0: at(9)})
		if n := len(s.History()); n != 1 {
			t.Errorf("the journal has %d entries", n)
		}
	})
}

func TestMemberJoinsBetweenPlanAndCommit(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, s *scene, protocol []kgo.Opt) {
		plan := s.MustPlan(s.name, change.Reset{Scope: change.Scope{Topics: []string{s.name}}, Mode: change.ToLatest()})

		// The latest moment: after the last check, with the commit on its way.
		join := sync.OnceFunc(func() { s.join(s.name, protocol) })
		s.Wire.OnWrite(func() changetest.Fate { join(); return changetest.Deliver })
		result, err := s.Apply(t.Context(), plan)
		if _, active := errors.AsType[*change.ActiveError](err); !active || result.Status != journal.Failed || !errors.Is(result.Outcomes[0].Err, kerr.UnknownMemberID) {
			t.Fatalf("got %+v, %v", result, err)
		}
		// Any earlier, and the check finds it.
		result, err = s.Apply(t.Context(), plan)
		if _, active := errors.AsType[*change.ActiveError](err); !active || result != nil {
			t.Fatalf("got %+v, %v", result, err)
		}
		s.expect(s.first)
		says(t, s.group(1, "undo"), "nothing to undo")
	})
}

// commitAndLeave is a consumer's orderly end.
func (s *scene) commitAndLeave(member *kgo.Client, offset int64) {
	s.t.Helper()
	s.Must(member.CommitRecords(s.t.Context(), &kgo.Record{Topic: s.name, Offset: offset - 1, LeaderEpoch: -1}))
	member.Close()
}

func TestWaitPlansFromTheLastCommit(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, s *scene, protocol []kgo.Opt) {
		member := s.join(s.name, protocol)
		reset := s.cli.Start(t, "group", "reset", s.name, "--all-topics", "--shift-by", "-1", "--wait", "--execute")
		reset.Await(t, "waiting, because")
		s.commitAndLeave(member, 8)
		says(t, reset.Wait(t), "Done:")
		s.expect(commits{s.p0: at(7)})
	})
}

func TestWaitingSkipSparesTheNextRecord(t *testing.T) {
	onBoth(t, func(t *testing.T, s *scene) {
		member := s.join(s.name, nil)
		skip := s.cli.Start(t, "group", "skip", s.name, "--topic", s.p0, "--wait", "--execute")
		skip.Await(t, "waiting, because")
		s.commitAndLeave(member, 5)
		says(t, skip.Wait(t), "at offset 5, not 4")
		if got := s.State(s.name)[s.p0].Offset; got != 5 {
			t.Fatalf("the group is at %d", got)
		}
	})
}

func TestOffsetsOfAnUnusedTopicGoWhileActive(t *testing.T) {
	withEachProtocol(t, func(t *testing.T, s *scene, protocol []kgo.Opt) {
		s.cluster.CreateTopic(t, s.name+"-next", 1)
		member := s.join(s.name+"-next", protocol)
		s.group(0, "delete-offsets", "--topic", s.name, "--execute")
		s.expect(commits{})
		member.Close()
		s.group(0, "undo", "--wait", "--execute")
		s.expect(s.first)
	})
}

// holdCommit leaves a commit in an open transaction, and returns its end.
func (s *scene) holdCommit(partition int32, offset int64) (commit func()) {
	s.t.Helper()
	ctx := s.t.Context()
	producer := s.cluster.Client(s.t, kgo.TransactionalID(s.name), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.TransactionTimeout(harness.Patience))
	s.Must(producer.BeginTransaction())
	s.Must(producer.ProduceSync(ctx, &kgo.Record{Topic: s.name, Partition: 2}).FirstErr())
	id, epoch, err := producer.ProducerID(ctx)
	s.Must(err)
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: s.name, ProducerID: id, ProducerEpoch: epoch, Group: s.name}).RequestWith(ctx, producer)
	s.Must(err)
	s.Must(kerr.ErrorForCode(added.ErrorCode))
	topics, err := s.Admin.ListTopics(ctx, s.name)
	s.Must(err)
	held, err := (&kmsg.TxnOffsetCommitRequest{
		TransactionalID: s.name, ProducerID: id, ProducerEpoch: epoch, Group: s.name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: s.name, TopicID: topics[s.name].ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: partition, Offset: offset, LeaderEpoch: -1},
		}}},
	}).RequestWith(ctx, producer)
	s.Must(err)
	s.Must(kerr.ErrorForCode(held.Topics[0].Partitions[0].ErrorCode))
	return func() { s.Must(producer.EndTransaction(ctx, kgo.TryCommit)) }
}

func TestPendingTransactionalCommitIsRefused(t *testing.T) {
	t.Parallel()
	for name, partition := range map[string]int32{"over a commit": 0, "first commit": 1} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, s *scene) {
				commit := s.holdCommit(partition, 8)
				reset := []string{"group", "reset", s.name, "--topic", s.p0 + ",1", "--to-earliest", "--execute"}
				says(t, s.cli.Expect(t, 1, reset...), "an open transaction holds a commit")
				waiting := s.cli.Start(t, append(reset, "--wait")...)
				waiting.Await(t, "waiting, because")
				commit()
				says(t, waiting.Wait(t), "Done:")
				s.first[change.Partition{Topic: s.name, ID: partition}.String()] = at(8)
				s.undo()
			})
		})
	}
}
