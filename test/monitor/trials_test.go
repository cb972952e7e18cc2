package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/test/harness"
)

const (
	trials        = 50
	trialInterval = 2 * time.Second
	// A trial's log ends a little past the trim, so that earliest and latest differ.
	trimmedTo, trialRecords = 1000, 1300
	// The first records of each log are in small batches.
	batchRecords, smallRecords = 5, 400
)

// reader is a running consumer that holds one small batch at a time, and so notices a trim at once.
type reader struct {
	name string
	poll int          // the most records at a time
	at   atomic.Int64 // its commit
	// pause is the time that a batch takes, and after runs after each commit.
	pause atomic.Int64
	after func(commit int64)
}

func (r *reader) run(ctx context.Context, client *kgo.Client) {
	for ctx.Err() == nil {
		records := client.PollRecords(ctx, r.poll).Records()
		select {
		case <-time.After(time.Duration(r.pause.Load())):
		case <-ctx.Done():
		}
		if len(records) > 0 && client.CommitRecords(ctx, records...) == nil {
			if r.at.Store(records[len(records)-1].Offset + 1); r.after != nil {
				r.after(r.at.Load())
			}
		}
	}
}

// trialRun is 50 consumers that fall off their logs and 50 that are healthy, side by side under one monitor.
type trialRun struct {
	*stage
	admin    *kadm.Client
	producer *kgo.Client
	running  sync.WaitGroup
}

func (r *trialRun) write(n int, topics ...string) {
	records := make([]*kgo.Record, n*len(topics))
	for i := range records {
		records[i] = &kgo.Record{Topic: topics[i%len(topics)], Value: make([]byte, 100)}
	}
	if err := r.producer.ProduceSync(context.WithoutCancel(r.t.Context()), records...).FirstErr(); err != nil {
		r.t.Error(err)
	}
}

func (r *trialRun) start(ctx context.Context, consumer *reader, pause time.Duration, options ...kgo.Opt) {
	consumer.pause.Store(int64(pause))
	client := r.c.Client(r.t, append([]kgo.Opt{
		kgo.ConsumerGroup(consumer.name), kgo.ConsumeTopics(consumer.name), kgo.DisableAutoCommit(),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxPartitionBytes(1),
	}, options...)...)
	r.running.Go(func() { consumer.run(ctx, client) })
}

// startControl starts a healthy consumer whose log start also passes its last seen commit between samples.
func (r *trialRun) startControl(ctx context.Context, i int, consumer *reader) {
	name := consumer.name
	switch i % 3 {
	case 0: // It has a backlog, and purges behind each commit, as Kafka Streams does.
		consumer.after = func(commit int64) { trim(r.t, r.admin, name, commit) }
		r.start(ctx, consumer, time.Second)
	case 1: // It has a backlog, and its log is trimmed a little way behind it.
		consumer.after = func(commit int64) { trim(r.t, r.admin, name, max(commit-batchRecords, 0)) }
		r.start(ctx, consumer, 500*time.Millisecond)
	case 2: // It keeps up with a short log, through trickles and bursts.
		round := i
		consumer.after = func(commit int64) {
			trim(r.t, r.admin, name, commit)
			round++
			r.write([]int{2, 2, 2, 2, 2, 2, 400}[round%7], name)
		}
		r.start(ctx, consumer, 500*time.Millisecond, kgo.FetchMaxPartitionBytes(1<<20))
	}
}

func TestTheLiveLossIsAlwaysFoundAndHealthyGroupsRaiseNothing(t *testing.T) {
	harness.OnBoth(t, func(t *testing.T, c *harness.Cluster) {
		r := &trialRun{stage: newStage(t, c, "", "--interval", trialInterval.String()), admin: c.Admin(t)}
		r.producer = c.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(120*batchRecords+61), kgo.MaxBufferedRecords(1<<20))
		losers, controls, names := make([]*reader, trials), make([]*reader, trials), []string(nil)
		for i := range trials {
			losers[i], controls[i] = &reader{name: fmt.Sprint(r.name, "-trial-", i), poll: batchRecords}, &reader{name: fmt.Sprint(r.name, "-control-", i), poll: trialRecords}
			names = append(names, losers[i].name, controls[i].name)
		}
		created, err := r.admin.CreateTopics(harness.Context(t), 1, 1, nil, names...)
		must(t, err)
		must(t, created.Error())
		r.write(smallRecords, names...)
		r.producer = c.Client(t)
		r.write(trialRecords-smallRecords, names...)

		ctx, stop := context.WithCancel(t.Context())
		defer r.running.Wait()
		defer stop()
		for i := range trials {
			r.start(ctx, losers[i], time.Second, policy([]string{"earliest", "latest"}[i%2]))
			r.startControl(ctx, i, controls[i])
		}
		harness.Eventually(t, "every consumer to commit", func() error {
			if slices.ContainsFunc(slices.Concat(losers, controls), func(consumer *reader) bool { return consumer.at.Load() == 0 }) {
				return errors.New("some have not")
			}
			return nil
		})
		r.samples(3)
		var trimming sync.WaitGroup
		stood := make([]int64, trials)
		ticks := time.NewTicker(trialInterval / trials)
		defer ticks.Stop()
		for i, loser := range losers {
			<-ticks.C
			stood[i] = loser.at.Load()
			trimming.Go(func() { r.overtake(loser) })
		}
		trimming.Wait()
		r.samples(2)
		r.judge(losers, stood)
	})
}

// overtake trims a consumer's log, and has it hurry through what it holds, so that a sample
// often finds it already past the new log start.
func (r *trialRun) overtake(loser *reader) {
	trim(r.t, r.admin, loser.name, trimmedTo)
	usual := loser.pause.Swap(int64(50 * time.Millisecond))
	defer loser.pause.Store(usual)
	for ticks, deadline := time.Tick(250*time.Millisecond), time.Now().Add(harness.Patience); loser.at.Load() <= trimmedTo; <-ticks {
		if r.write(1, loser.name); time.Now().After(deadline) { // one that went to the end has nothing else to commit
			r.t.Errorf("%s did not read on", loser.name)
			return
		}
	}
}

func (r *trialRun) judge(losers []*reader, stood []int64) {
	kinds, alerted := map[string]int{}, map[string]bool{}
	for _, n := range slices.Concat(r.sent("firing", "records_skipped"), r.sent("firing", "group")) {
		if alerted[n.Group] = true; strings.Contains(n.Group, "-control-") {
			r.t.Errorf("false alarm: %+v", n)
		}
	}
	for i, loser := range losers {
		found := slices.DeleteFunc(r.events(loser.name), func(e event) bool { return !strings.HasSuffix(e.Kind, "lost") })
		// It may still commit the batches that it holds, so what it lost begins a little later.
		if len(found) != 1 || found[0].Partitions[0].To != trimmedTo || found[0].Partitions[0].From > stood[i]+4*batchRecords || !alerted[loser.name] {
			r.t.Errorf("trial %d stood at %d: %v; alerted: %t", i, stood[i], r.events(loser.name), alerted[loser.name])
			continue
		}
		kinds[found[0].Kind]++
	}
	for _, e := range r.events("") {
		if strings.Contains(e.Group, "-control-") {
			r.t.Errorf("%s: %s: %s", e.Group, e, e.Summary)
		}
	}
	if r.t.Logf("found: %v", kinds); kinds["maybe_lost"] == 0 {
		r.t.Error("every loss was seen at a sample, so none was found between two")
	}
}
