package lag_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

// compacting rolls a segment when a record is an hour newer than its first, and
// cleans it at once.
var compacting = []string{"cleanup.policy=compact", "segment.ms=3600000", "min.cleanable.dirty.ratio=0"}

func TestHoursBehindRanksWorseThanManyRecordsBehind(t *testing.T) {
	onBoth(t, 2, nil, func(s *scene) {
		slow, busy := s.name+"-slow", s.name+"-busy"
		s.produce(0, 1080, 6*time.Hour)
		s.produce(1, 15_000, 45*time.Second)
		s.commit(slow, 0, 15_000)
		s.commit(busy, 1080, 0)
		for limit, verdict := range map[string]string{"1m": "ok", "10s": "stopped"} {
			groups := s.report("status", "--topic", s.name, "--window", "0", "--max-time-lag", limit).Groups
			if len(groups) != 2 || groups[0].Name != slow {
				s.Fatalf("got %+v", groups)
			}
			s.expect(groups[0], "stopped [1080,1080,0]")
			s.expectTimeLag(groups[0].figures, 6*time.Hour)
			s.expect(groups[1], verdict+" [15000,15000,0]")
		}
	})
}

func TestTwoGroupsOnOneTopic(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.produce(0, 10, 0)
		s.commit(s.name+"a", 7)
		s.commit(s.name+"b", 2)
		groups := s.report("group", "describe", s.name+"a", s.name+"b").Groups
		s.expect(groups[0], "ok [3,3,0]")
		s.expect(groups[1], "ok [8,8,0]")
	})
}

func TestLagIsNeverNegativeUnderSteadyWork(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.commit(s.name, 0)
		s.keepDoing(func() error {
			r, err := s.writer.ProduceSync(s.Context(), s.records(0, 1, 0)...).First()
			if err != nil {
				return err
			}
			return s.tryCommit(s.name, r.Offset+1)
		})
		for range 3 {
			if g := s.judgeWithSlowReplies(); *g.Lag < 0 || g.Verdict.String() != "ok" {
				s.Fatalf("lag %d, %s", *g.Lag, g.Verdict)
			}
		}
	})
}

func TestRecordsDeletedBeforeTheyWereRead(t *testing.T) {
	onBoth(t, 2, nil, func(s *scene) {
		s.produce(0, 1000, 0)
		s.commit(s.name, 100, 0)
		s.deleteBefore(0, 600)
		s.expect(s.describe(s.name), "data_lost [900,400,500]")
		s.expectText(s.Expect(s.T, 3, "status", s.name, "--check").Stdout,
			"500 offsets went unread", "tidemark group reset "+s.name+" --topic "+s.name+":0 --to-earliest")
	})
}

func TestRetentionIsCloseToTheOldestUnreadRecord(t *testing.T) {
	onBoth(t, 1, []string{"retention.ms=36000000"}, func(s *scene) {
		s.produce(0, 5, 8*time.Hour)
		s.commit(s.name, 1)
		g := s.describe(s.name)
		s.expect(g, "at_risk [4,4,0]")
		if at := g.Rows[0].LossAt; at == nil || !at.Equal(s.now.Add(2*time.Hour)) {
			s.Errorf("loss_at is %v, want 2 hours from %s", at, s.now)
		}
	})
}

func TestOnlyAMarkerOrAbortedRecordsAreLeft(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.begin(5, time.Hour)(kgo.TryCommit)
		s.commit(s.name, 5)
		s.expect(s.describe(s.name), "ok [1,0,0]")
		s.begin(20, time.Hour)(kgo.TryAbort)
		g := s.describe(s.name)
		s.expect(g, "ok [22,0,0]")
		s.expectTimeLag(g.figures, 0)
		s.OK(s.T, "group", "wait", s.name)
	})
}

func TestAnOldOpenTransaction(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.commit(s.name, 0)
		end := s.begin(50, time.Hour)
		s.expect(s.describe(s.name), "blocked [50,0,0]")
		s.expect(s.report("status", s.name, "--max-time-lag", "2h").Groups[0], "ok [50,0,0]")
		s.expectText(s.OK(s.T, "group", "peek", s.name, "--topic", s.name+":0").Stdout, "nothing to read until the transaction")

		wait := s.Start(s.T, "group", "wait", s.name, "--timeout", "3m")
		wait.Await(s.T, "waiting for 50 offsets")
		end(kgo.TryAbort)
		if res := wait.Wait(s.T); res.Code != 0 {
			s.Error(res)
		}
	})
}

func TestACompactedTopic(t *testing.T) {
	onBoth(t, 1, compacting, func(s *scene) {
		records := s.records(0, 999, 2*time.Hour)
		for i, r := range records {
			r.Key = []byte(strconv.Itoa(i % 109))
		}
		s.send(s.writer, records...)
		s.send(s.writer, &kgo.Record{Topic: s.name, Key: []byte("last"), Value: []byte("v"), Timestamp: s.now})
		s.commit(s.name, 0)
		harness.EventuallyEqual(s.T, "compaction", "stopped [1000,110,0]", func() string { return s.describe(s.name).String() })
		if r := s.describe(s.name).Rows[0]; !r.UnreadExact || r.LossAt != nil {
			s.Errorf("got %+v", r)
		}
		s.expectText(s.OK(s.T, "group", "peek", s.name, "--topic", s.name+":0").Stdout, "Offset 890")
	})
}

func TestPartitionsThatWereNeverCommitted(t *testing.T) {
	onBoth(t, 3, nil, func(s *scene) {
		for p := range int32(3) {
			s.produce(p, 10, 0)
		}
		s.commit(s.name, 4)
		g := s.describe(s.name)
		s.expect(g, "uncommitted [6,26,0]")
		for i, want := range []string{"ok [6,6,0]", "uncommitted [null,10,0]", "uncommitted [null,10,0]"} {
			s.expect(g.Rows[i], want)
		}
		if r := g.Rows[1]; r.Committed != nil || r.TimeLag != nil || r.LossAt != nil {
			s.Errorf("got %+v", r)
		}
	})
}

func TestACommitPastTheEnd(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.produce(0, 10, 0)
		s.commit(s.name, 500)
		s.expect(s.describe(s.name), "past_end [-490,0,0]")
	})
}

func TestAMemberThatCommitsTheSameOffsetIsStuck(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.produce(0, 100, time.Hour)
		member := s.join(s.name)
		s.check(s.commitAs(member, 42))
		s.keepDoing(func() error { return s.commitAs(member, 42) })
		s.expect(s.report("status", s.name, "--window", "300ms").Groups[0], "stuck [58,58,0]")
		s.expect(s.report("status", s.name, "--window", "0").Groups[0], "behind [58,58,0]")
	})
}

func TestABurstAfterAnIdleHour(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		s.produce(0, 10, time.Hour)
		s.commit(s.name, 10)
		s.expectTimeLag(s.describe(s.name).figures, 0)
		s.produce(0, 500, 30*time.Second)
		g := s.describe(s.name)
		s.expect(g, "ok [500,500,0]")
		s.expectTimeLag(g.figures, 30*time.Second)
	})
}

func TestTimestampsThatAreMissingOrInTheFuture(t *testing.T) {
	onBoth(t, 2, nil, func(s *scene) {
		s.send(s.writer, &kgo.Record{Topic: s.name, Timestamp: time.UnixMilli(-1)})
		s.produce(1, 1, -30*time.Minute)
		s.commit(s.name, 0, 0)
		rows := s.describe(s.name).Rows
		if r := rows[0]; r.TimeLag != nil || r.LossAt != nil || r.Error == nil || *r.Unread != 1 {
			s.Errorf("with no timestamp: %+v", r)
		}
		s.expectTimeLag(rows[1].figures, 0)
	})
}

func TestGroupsOfBothProtocols(t *testing.T) {
	onBoth(t, 2, nil, func(s *scene) {
		s.produce(0, 10, 0)
		for kind, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
			name := s.name + kind
			s.check(s.commitAs(s.join(name, opts...), 4))
			want := fmt.Sprintf("%s Stable 1 ok [6,6,0]", kind)
			harness.EventuallyEqual(s.T, "a stable group", want, func() string {
				g := s.describe(name)
				return fmt.Sprintf("%s %s %d %s", g.Type, g.State, len(g.Members), g)
			})
			g := s.describe(name)
			if m, owner := g.Members[0], g.Rows[1].MemberID; m.ClientID != "worker" || owner == nil || *owner != m.ID || g.ExpireAt != nil {
				s.Errorf("got %+v", g)
			}
			s.expectText(s.OK(s.T, "group", "list").Stdout, name+" "+kind+" Stable consumer")
		}
	})
}
