package lag_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/lag/collect"
	"example.com/tidemark/test/harness"
)

// afterReply is a hook that runs between a reply's arrival and its use.
type afterReply func(key kmsg.Key)

func (f afterReply) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	f(kmsg.Key(key))
}

// judge judges the groups on the scene's topic as the commands do, through a
// client that the test can watch.
func (s *scene) judge(groups []string, budget int64, hook afterReply) lag.Report {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), harness.Patience)
	defer cancel()
	client := s.cluster.Client(s.T, kgo.WithHooks(hook), kgo.RequestTimeoutOverhead(harness.Patience))
	s.check(client.Ping(ctx))
	collector := collect.Collector{Groups: groups, Topics: []string{s.name}, Budget: budget, MaxTimeLag: time.Minute, Now: s.Now}
	snapshot, err := collector.Collect(ctx, cluster.New(client, cluster.Options{RequestTimeout: harness.Patience}), collect.Known{})
	s.check(err)
	judge := lag.Judge{Rules: lag.Rules{MaxTimeLag: time.Minute}}
	return judge.Evaluate(snapshot)
}

// judgeWithSlowReplies leaves the group time to commit between any two reads.
func (s *scene) judgeWithSlowReplies() lag.Group {
	s.Helper()
	var haveCommits atomic.Bool
	return s.judge([]string{s.name}, collect.DefaultBudget, func(key kmsg.Key) {
		if key == kmsg.ListOffsets && !haveCommits.Load() {
			s.Error("log ends were read before commits")
		}
		time.Sleep(20 * time.Millisecond)
		if key == kmsg.OffsetFetch {
			haveCommits.Store(true)
		}
	}).Groups[0]
}

func TestRequestsForAHundredThousandRows(t *testing.T) {
	const groups, partitions = 1250, 80
	onBoth(t, partitions, nil, func(s *scene) {
		for p := range int32(partitions) {
			s.produce(p, 10, 0)
		}
		s.commit(s.name+"0", 0) // waits for the coordinator
		var commits errgroup.Group
		commits.SetLimit(32)
		for i := range groups {
			commits.Go(func() error {
				return s.tryCommit(fmt.Sprint(s.name, i), slices.Repeat([]int64{int64(i % 10)}, partitions)...)
			})
		}
		s.check(commits.Wait())

		var mu sync.Mutex
		requests, total := map[string]int{}, 0
		report := s.judge(nil, collect.DefaultBudget, func(key kmsg.Key) {
			mu.Lock()
			defer mu.Unlock()
			if requests[key.Name()]++; key != kmsg.Fetch {
				total++
			}
		})
		var rows, unread int64
		for _, g := range report.Groups {
			rows, unread = rows+int64(len(g.Rows)), unread+*g.Unread
		}
		mu.Lock()
		defer mu.Unlock()
		s.Logf("%d requests besides fetches: %v", total, requests)
		if rows != 100_000 || unread != 550_000 || total > 30 {
			s.Errorf("%d rows with %d unread took %d requests", rows, unread, total)
		}
	})
}

func TestPastTheBudgetFiguresAreBoundsAndEstimates(t *testing.T) {
	onBoth(t, 1, nil, func(s *scene) {
		// Batches of 50 KB that do not compress: one for each of 20 hours, then a burst.
		random := rand.NewChaCha8([32]byte{})
		for i := range 32 {
			r := s.records(0, 1, max(time.Duration(20-i)*time.Hour, 30*time.Second))[0]
			r.Value = make([]byte, 50_000)
			_, err := random.Read(r.Value)
			s.check(err)
			s.send(s.writer, r)
		}
		names := []string{s.name + "a", s.name + "b", s.name + "c"}
		for i, offset := range []int64{0, 10, 21} {
			s.commit(names[i], offset)
		}
		groups := s.judge(names, 1000, func(kmsg.Key) {}).Groups
		for i, want := range []string{"stopped 32 false 20h0m0s true", "stopped 22 false 10h0m0s false", "ok 11 false 0s false"} {
			g := groups[i]
			if got := fmt.Sprint(g.Verdict, *g.Unread, g.UnreadExact, g.TimeLag.Duration().Round(2*time.Hour), g.TimeLagExact); got != want {
				s.Errorf("%s: got %s, want %s", g.Name, got, want)
			}
		}
		for _, g := range s.judge(names, cluster.NoBudget, func(kmsg.Key) {}).Groups {
			if !g.UnreadExact || !g.TimeLagExact {
				s.Errorf("with no budget: %+v", g)
			}
		}
	})
}
