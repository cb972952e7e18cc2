package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/inflate"
)

const (
	// backlogLimit is the weight of waiting batches at which no more are taken
	// from franz-go, which itself holds one fetch for each broker.
	backlogLimit = 1 << 20
	// throttleAfter is how long a backlog may keep idle workers from other partitions.
	throttleAfter = 250 * time.Millisecond
	// retryDelay is the pause after a failure that would otherwise repeat at once.
	retryDelay = time.Second
)

// fetchLoop moves fetches from franz-go to the partitions' queues. It alone
// moves franz-go's positions, between polls, so no fetch straddles a seek.
func (s *session) fetchLoop() {
	paused := make(map[TopicPartition]bool)
	for !s.ended() {
		s.updateFetching(paused)
		ctx, cancel := context.WithCancel(s.ctx)
		if s.awaitRoom(cancel) {
			fetches := s.client.PollFetches(ctx)
			if !errors.Is(fetches.Err0(), context.Canceled) { // an interrupted poll took nothing
				s.memory.polled(s.client, fetches)
			}
			s.ingest(fetches)
			s.client.AllowRebalance()
		}
		cancel()
	}
}

// requestFetchUpdate makes fetchLoop tell franz-go of changed positions and pauses. It needs c.mu.
func (s *session) requestFetchUpdate() {
	s.fetchUpdateDue = true
	if s.cancelPoll != nil {
		s.cancelPoll()
	}
	wake(s.fetcher)
}

// refill is called when p begins a batch, which shrinks the backlog. It needs c.mu.
func (s *session) refill(p *partition) {
	if p.throttled && p.unstarted == 0 {
		p.throttled = false
		s.requestFetchUpdate()
	}
	if s.backlogged {
		wake(s.fetcher)
	}
}

// fetchUpdate is what franz-go must be told to bring it in line with the partitions.
type fetchUpdate struct {
	moves         map[string]map[int32]mark
	pause, resume map[string][]int32
}

// updateFetching updates franz-go, and paused, which holds what is paused there.
func (s *session) updateFetching(paused map[TopicPartition]bool) {
	s.updatingFetch.Lock()
	defer s.updatingFetch.Unlock()
	next, due := s.pendingUpdate(paused)
	if !due {
		return
	}
	s.client.PauseFetchPartitions(next.pause)
	if s.c.cfg.Group == "" {
		// SetOffsets reaches only the partitions that are already being read.
		for topic, moves := range next.moves {
			starts := make(map[int32]kgo.Offset)
			for partition, to := range moves {
				starts[partition] = kgo.NewOffset().At(to.Offset)
			}
			s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts})
		}
	}
	s.client.SetOffsets(next.moves)
	s.client.ResumeFetchPartitions(next.resume)
}

func (s *session) pendingUpdate(paused map[TopicPartition]bool) (fetchUpdate, bool) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if !s.fetchUpdateDue {
		return fetchUpdate{}, false
	}
	s.fetchUpdateDue = false
	next := fetchUpdate{make(map[string]map[int32]mark), make(map[string][]int32), make(map[string][]int32)}
	for tp, p := range s.c.partitions {
		if p.phase == moving {
			p.phase = fetching
			put(next.moves, tp, mark{Epoch: -1, Offset: p.fetched})
		}
		switch wanted := p.wanted(); {
		case wanted && paused[tp]:
			delete(paused, tp)
			next.resume[tp.Topic] = append(next.resume[tp.Topic], tp.Partition)
		case !wanted && !paused[tp]:
			paused[tp] = true
			next.pause[tp.Topic] = append(next.pause[tp.Topic], tp.Partition)
		}
	}
	return next, true
}

func put[T any](byTopic map[string]map[int32]T, tp TopicPartition, v T) {
	if byTopic[tp.Topic] == nil {
		byTopic[tp.Topic] = make(map[int32]T)
	}
	byTopic[tp.Topic][tp.Partition] = v
}

// awaitRoom waits until the backlog allows another fetch. It reports false if
// something else must be done first. cancel will interrupt the poll to come.
func (s *session) awaitRoom(cancel context.CancelFunc) bool {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	for began := time.Now(); !s.fetchUpdateDue && !s.ended(); {
		backlog := 0
		for _, p := range c.partitions {
			if !p.paused && !p.throttled {
				backlog += p.unstarted
			}
		}
		if s.backlogged = backlog >= backlogLimit; !s.backlogged {
			s.cancelPoll = cancel
			return true
		}
		if time.Since(began) >= throttleAfter && c.run != nil && c.run.idle > 0 {
			s.throttle()
		}
		c.unlocked(func() { s.sleep(throttleAfter, s.fetcher) })
	}
	return false
}

// throttle pauses the partitions that hold the backlog, if that lets others be
// fetched. It is a last resort: franz-go drops what it has fetched for them.
func (s *session) throttle() {
	starved := false
	for _, p := range s.c.partitions {
		starved = starved || p.wanted() && p.queue.len() == 0
	}
	if !starved {
		return
	}
	for _, p := range s.c.partitions {
		p.throttled = p.unstarted > 0
	}
	s.requestFetchUpdate()
}

// arrival is one partition's share of a fetch.
type arrival struct {
	TopicPartition
	batch  *batch // nil if nothing was read
	bounds bounds
	err    error
}

func (s *session) ingest(fetches kgo.Fetches) {
	// The work for each record is done before the lock is taken.
	var arrivals []arrival
	level := s.isolationLevel()
	fetches.EachPartition(func(fp kgo.FetchTopicPartition) {
		arrivals = append(arrivals, arrival{
			TopicPartition{fp.Topic, fp.Partition}, newBatch(fp.Records),
			newBounds(fp.LogStartOffset, fp.LastStableOffset, fp.HighWatermark, level), fp.Err,
		})
	})
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.cancelPoll = nil
	if s.ended() {
		return
	}
	for _, a := range arrivals {
		p := s.c.partitions[a.TopicPartition]
		if p != nil && p.phase == fetching && !p.released && a.batch != nil {
			p.bounds, p.failures = p.bounds.widen(a.bounds), failureRun{}
			p.enqueue(a.batch)
			p.enqueueEOF(a.bounds)
		}
		switch {
		case a.err == nil || errors.Is(a.err, context.Canceled):
		case errors.Is(a.err, inflate.ErrSpent): // franz-go fetches it again
		case a.Topic == "":
			s.c.postProblem(a.err)
		case p != nil && !p.released:
			s.fetchFailed(p, s.memory.explain(a.err))
		}
	}
}

// newBatch wraps the records that are not transaction markers.
func newBatch(fetched []*kgo.Record) *batch {
	if len(fetched) == 0 {
		return nil
	}
	b := &batch{records: make([]Record, 0, len(fetched)), end: markAfter(fetched[len(fetched)-1])}
	for _, r := range fetched {
		if !r.Attrs.IsControl() {
			b.records = append(b.records, Record{r, b})
			b.bytes += len(r.Key) + len(r.Value)
		}
	}
	return b
}
