package groupcoord

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// inBubble runs a test on simulated time, where sleeping costs nothing.
func inBubble(t *testing.T, test func(t *testing.T, f *fixture), adjust ...func(*Config)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, adjust...)) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestPartitionForIsJavasHash(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Settings.OffsetsPartitions = 50 })
	// The hashes are 0, 99162322, -2128682281, 1773134 and the least int32.
	for id, want := range map[string]int32{"": 0, "hello": 22, "hello-world": 31, "🌊": 34, "polygenelubricants": 0} {
		if got := f.PartitionFor(id); got != want {
			t.Errorf("PartitionFor(%q) = %d, want %d", id, got, want)
		}
	}
}

func TestNoReplyShowsWhatIsNotDurable(t *testing.T) {
	writes := map[string]func(f *fixture) int16{
		"commit":   func(f *fixture) int16 { return f.commit("g", 2) },
		"deletion": func(f *fixture) int16 { return f.deleteGroup("g") },
		"marker": func(f *fixture) int16 {
			if wait, err := f.EndTxn(0, Txn{ProducerID: 7}, true); err != nil || wait() != nil {
				return -1
			}
			return 0
		},
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, f *fixture) {
				wantCode(t, f.commit("other", 1), nil)
				wantCode(t, f.commitInTxn("g", 7, 1), nil)
				resume := f.disk.stall()
				written := inBackground(func() int16 { return write(f) })
				synctest.Wait()
				fetched := inBackground(func() int16 { return f.fetch("g").ErrorCode })
				listed := inBackground(func() int16 { return f.ListGroups(t.Context(), Client{}, &kmsg.ListGroupsRequest{}).ErrorCode })
				synctest.Wait()
				wantEqual(t, len(written)+len(fetched)+len(listed), 0)
				wantEqual(t, f.fetch("other").Offset, 1) // it shares the partition, but not the wait
				resume(nil)
				wantCode(t, <-written|<-fetched|<-listed, nil)
			})
		})
	}
}

func TestFollowersGetTheirAssignmentOnlyOnceItIsDurable(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		first := inBackground(func() *kmsg.JoinGroupResponse { return f.join("g") })
		synctest.Wait()
		follower, leader := f.join("g"), <-first
		synced := inBackground(func() int16 { return f.sync("g", follower) })
		synctest.Wait()
		resume := f.disk.stall()
		go f.sync("g", leader)
		synctest.Wait()
		wantEqual(t, len(synced), 0)
		resume(nil)
		wantCode(t, <-synced, nil)
	})
}

func TestACommitWhoseSyncFailsIsNeitherAcknowledgedNorShown(t *testing.T) {
	f := newFixture(t)
	f.disk.stall()(errors.New("input/output error"))
	wantCode(t, f.commit("g", 1), kerr.NotCoordinator)
	wantCode(t, f.fetch("g").ErrorCode, kerr.NotCoordinator)
	wantEqual(t, f.fetch("g").Offset, -1)
}

func TestAFullDiskChangesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		wantCode(t, f.commit("g", 1), nil)
		wantCode(t, f.commitInTxn("g", 7, 2), nil)
		member := f.join("live")
		f.disk.fail(errDiskFull)

		wantCode(t, f.commit("g", 3), kerr.NotCoordinator)
		wantCode(t, f.deleteGroup("g"), kerr.NotCoordinator)
		wantCode(t, f.join("new").ErrorCode, kerr.NotCoordinator)
		wantCode(t, f.sync("live", member), kerr.NotCoordinator)
		_, err := f.EndTxn(0, Txn{ProducerID: 7}, true)
		wantEqual(t, err, errDiskFull)
		pass(time.Minute) // the member's session ends, which cannot be written either
		wantEqual(t, f.fetch("g").Offset, 1)
		wantEqual(t, f.state("new"), "Dead")
		wantEqual(t, f.state("live"), "CompletingRebalance")

		f.disk.fail(nil)
		pass(retryDelay)
		wantEqual(t, f.state("live"), "Empty")
	})
}

func TestTheLogsRefusalOfATransactionReachesTheProducer(t *testing.T) {
	f := newFixture(t)
	f.disk.fail(fmt.Errorf("append: %w", kerr.InvalidProducerEpoch))
	wantCode(t, f.commitInTxn("g", 7, 1), kerr.InvalidProducerEpoch)
	f.disk.fail(kerr.KafkaStorageError)
	wantCode(t, f.commitInTxn("g", 7, 1), kerr.NotCoordinator)
}

func TestTimersRunByThemselves(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		wantCode(t, f.commit("g", 1), nil)
		start := time.Now()
		wantCode(t, f.sync("g", f.join("g")), nil)
		wantEqual(t, time.Since(start), 3*time.Second)
		f.restart()
		pass(10*time.Second - time.Millisecond)
		wantEqual(t, f.state("g"), "Stable")
		pass(time.Millisecond)
		wantEqual(t, f.state("g"), "Empty")
		pass(7*24*time.Hour - time.Minute)
		wantEqual(t, f.fetch("g").Offset, 1)
		pass(11 * time.Minute)
		wantEqual(t, f.state("g"), "Dead")
	})
}

func TestAJumpOfTheClockCostsALiveMemberItsSessionButNotItsOffsets(t *testing.T) {
	var skew atomic.Int64
	inBubble(t, func(t *testing.T, f *fixture) {
		wantCode(t, f.commit("idle", 1)|f.commit("live", 1), nil)
		wantCode(t, f.sync("live", f.join("live")), nil)
		skew.Store(int64(8 * 24 * time.Hour))
		f.Tick()
		wantEqual(t, f.fetch("idle").Offset, -1)
		wantEqual(t, f.fetch("live").Offset, 1)
		wantEqual(t, f.state("live"), "Empty")
	}, func(c *Config) { c.Now = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) } })
}

func TestWaitingRequestsEndWithTheirConnectionOrTheCoordinator(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		ctx, hangUp := context.WithCancel(t.Context())
		dropped := inBackground(func() int16 { return f.JoinGroup(ctx, Client{}, joinRequest("g")).ErrorCode })
		patient := inBackground(func() int16 { return f.join("g").ErrorCode })
		synctest.Wait()
		hangUp()
		wantCode(t, <-dropped, kerr.NotCoordinator)
		f.Close()
		wantCode(t, <-patient, kerr.NotCoordinator)
		wantEqual(t, len(f.shards[0].parked), 0)
		wantCode(t, f.commit("g", 1), kerr.NotCoordinator)
		wantCode(t, f.fetch("g").ErrorCode, kerr.NotCoordinator)
	})
}

func TestTransactionsSpanGroupsAndRestarts(t *testing.T) {
	f := newFixture(t)
	end := func(producer int64, committed bool) {
		if wait, err := f.EndTxn(0, Txn{ProducerID: producer}, committed); err != nil || wait() != nil {
			t.Fatalf("EndTxn: %v", err)
		}
	}
	wantCode(t, f.commitInTxn("a", 7, 1)|f.commitInTxn("b", 7, 2)|f.commitInTxn("b", 8, 3), nil)
	f.restart()
	wantEqual(t, f.fetch("a").Offset, -1)
	end(8, false)
	end(7, true)
	end(8, true)
	for range 2 {
		wantEqual(t, f.fetch("a").Offset, 1)
		wantEqual(t, f.fetch("b").Offset, 2)
		f.restart()
	}
}

func TestCommitsOfADeletedTopicNeverReturn(t *testing.T) {
	afterDeletion := map[string]func(f *fixture){
		"in order": func(f *fixture) { wantEqual(f.tb, f.DropCommits("orders"), nil) },
		"crash":    (*fixture).restart,
		"full disk": func(f *fixture) {
			f.disk.fail(errDiskFull)
			wantEqual(f.tb, f.DropCommits("orders") != nil, true)
			f.restart()
			f.disk.fail(nil)
			pass(retryDelay)
		},
	}
	for name, next := range afterDeletion {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, f *fixture) {
				wantCode(t, f.commit("g", 1), nil)
				f.topics.Delete("orders")
				next(f)
				f.topics.Set("orders", 1)
				f.restart()
				wantEqual(t, f.fetch("g").Offset, -1)
			})
		})
	}
}

func TestTheLimitOnGroups(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Settings.MaxGroups = 2 })
	wantCode(t, f.commit("a", 1), nil)
	wantEqual(t, f.fetch("only-read").Offset, -1)
	wantCode(t, f.commit("b", 1), nil)
	f.restart()
	wantCode(t, f.commit("c", 1), kerr.PolicyViolation)
	wantCode(t, f.join("c").ErrorCode, kerr.PolicyViolation)
	wantCode(t, f.commit("a", 2), nil)
	wantCode(t, f.deleteGroup("b"), nil)
	wantCode(t, f.commit("c", 1), nil)
}

func TestNamesTooLongForARecordAreRefused(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("x", 32768)
	wantCode(t, f.commit(long, 1), kerr.InvalidGroupID)
	wantCode(t, f.JoinGroup(t.Context(), Client{ID: long[30:]}, joinRequest("g")).ErrorCode, kerr.InvalidRequest)
	wantCode(t, f.ConsumerGroupHeartbeat(t.Context(), Client{}, &kmsg.ConsumerGroupHeartbeatRequest{
		Group: "g", MemberID: long, SubscribedTopicNames: []string{}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).ErrorCode, kerr.InvalidRequest)
	wantCode(t, f.commit(long[1:], 1), nil)
	f.restart()
	wantEqual(t, f.fetch(long[1:]).Offset, 1)
}

func TestRepeatsCannotBlowAReplyUp(t *testing.T) {
	f := newFixture(t)
	req := commitRequest("g", 1, 1)
	req.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4096))
	f.OffsetCommit(t.Context(), Client{}, req)
	fetched := f.OffsetFetch(t.Context(), Client{}, &kmsg.OffsetFetchRequest{
		Version: 8, Groups: slices.Repeat([]kmsg.OffsetFetchRequestGroup{{Group: "g"}}, 26_000),
	}).Groups
	wantCode(t, fetched[25_000].ErrorCode, nil)
	wantCode(t, fetched[25_999].ErrorCode, kerr.InvalidRequest)
	described := f.DescribeGroups(t.Context(), Client{}, &kmsg.DescribeGroupsRequest{Groups: []string{"g", "h", "g"}})
	wantEqual(t, len(described.Groups), 2)
}

func TestUnusedMemberIDsAreLimited(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Settings.MaxUnusedIDs = 3 })
	req := joinRequest("g")
	req.Version, req.SessionTimeoutMillis = 9, 1_800_000
	for range 3 {
		wantCode(t, f.JoinGroup(t.Context(), Client{}, req).ErrorCode, kerr.MemberIDRequired)
	}
	wantCode(t, f.JoinGroup(t.Context(), Client{}, req).ErrorCode, kerr.GroupMaxSizeReached)
}

func TestOpenRefusesALogThatItCannotTrust(t *testing.T) {
	f := newFixture(t)
	wantCode(t, f.commit("a", 1), nil)
	f.Close()
	wantRefusal := func(want string) {
		t.Helper()
		if _, err := Open(f.config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	f.config.Settings.OffsetsPartitions = 2
	wantRefusal("offsets.topic.num.partitions must not change")
	f.config.Settings.OffsetsPartitions = 1
	f.disk.entries[0][0].Record.Value[1] = 5
	wantRefusal(`partition 0: offset 0: group "a": record of kind 1 has version 5`)
}

func TestConcurrentCommitsAreReadBackAndReplayed(t *testing.T) {
	f := newFixture(t, func(c *Config) { c.Settings.OffsetsPartitions = 3 })
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			id := fmt.Sprint("g", n)
			for offset := range int64(100) {
				if code, got := f.commit(id, offset), f.fetch(id).Offset; code != 0 || got != offset {
					t.Errorf("%s: committed %d with error %d, and read %d", id, offset, code, got)
				}
				f.Tick()
			}
		})
	}
	wg.Wait()
	f.restart()
	for n := range 8 {
		wantEqual(t, f.fetch(fmt.Sprint("g", n)).Offset, 99)
	}
}

type discardLog struct{ *memoryLog }

func (discardLog) Append(int32, *Txn, []Record) (int64, func() error, error) { return 0, nil, nil }

func BenchmarkCommit12Partitions(b *testing.B) {
	f := newFixture(b, func(c *Config) { c.Log = discardLog{&memoryLog{}} })
	req := commitRequest("billing", 12, 1)
	b.ReportAllocs()
	for b.Loop() {
		f.OffsetCommit(b.Context(), Client{}, req)
	}
}

func BenchmarkOpen1000GroupsWith100000Commits(b *testing.B) {
	f := newFixture(b, func(c *Config) { c.Settings.OffsetsPartitions = 50 })
	f.topics.Set("orders", 100)
	for n := range 1000 {
		f.OffsetCommit(b.Context(), Client{}, commitRequest(fmt.Sprint("group-", n), 100, 1))
	}
	b.ReportAllocs()
	for b.Loop() {
		f.restart()
	}
}
