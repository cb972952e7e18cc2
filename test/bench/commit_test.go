package bench

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tidemark/test/bench/load"
	"example.com/tidemark/test/bench/measure"
)

const commitRate measure.Metric = "commits/s"

func BenchmarkCommit(b *testing.B) {
	var contenders []contender
	for _, s := range []*server{newTidemark(b), newKafka(b), newSyncedKfake(b)} {
		committers := newCommitters(b, s.start(b), 64)
		contenders = append(contenders, s.contender(func(s *server) figures { return commitFor(b, s, committers, 3*time.Second) }))
	}
	table := compare(b, contenders...)
	atLeast("commits to unsynced Kafka's", table.Ratio(commitRate, tidemark, apacheKafka), 1)
	atLeast("commits to synced kfake's", table.Ratio(commitRate, tidemark, syncedKfake), 30)
}

// committer is a group that commits again as soon as it has its answer.
type committer struct {
	load.Group
	link   *load.Link
	offset int64
}

func newCommitters(t testing.TB, s *server, groups int) (all []*committer) {
	topic := s.newTopic(t, load.Shape{Partitions: 12}, nil)
	for i := range groups {
		c := &committer{Group: load.Group{Name: fmt.Sprint("group-", i), Topics: []string{topic.Name}, Partitions: topic.Partitions}, link: s.dial(t)}
		check(t, load.Retry(func() error { return c.Commit(c.link, 0) }))
		all = append(all, c)
	}
	return all
}

func commitFor(t testing.TB, s *server, committers []*committer, length time.Duration) figures {
	syscall.Sync()
	var commits int64
	started := time.Now()
	cost := spent(t, s.process.PID(), func() {
		var committing errgroup.Group
		for _, c := range committers {
			commits -= c.offset
			committing.Go(func() (err error) {
				for err == nil && time.Since(started) < length {
					c.offset++
					err = c.Commit(c.link, c.offset)
				}
				return err
			})
		}
		check(t, committing.Wait())
	})
	took := time.Since(started)
	for _, c := range committers {
		commits += c.offset
		check(t, c.CheckCommits(c.link, c.offset))
	}
	s.awaitIdle(t)
	return figures{
		figure(commitRate, float64(commits)/took.Seconds()),
		figure("CPU µs/commit", float64(cost.CPU.Microseconds())/float64(commits)), mebibytes(peakMemory, cost.Peak),
	}
}
