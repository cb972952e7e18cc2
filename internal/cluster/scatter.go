package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// A leader or coordinator that has moved is looked for this many times.
	maxTries   = 4
	firstPause = 100 * time.Millisecond
	maxPause   = time.Second
)

var errLeftOut = errors.New("the broker left it out of its answer")

// answers holds a Result for each key.
type answers[K comparable, V any] = map[K]Result[V]

// router finds the broker for each key; afresh, not from memory, if told so.
type router[K comparable] func(ctx context.Context, keys []K, afresh bool) answers[K, int32]

// asker puts one batch to one broker. Its error stands for each key that it
// did not answer.
type asker[K comparable, V any] func(ctx context.Context, broker int32, keys []K, out answers[K, V]) error

// scatter sends each key to its broker, all brokers at once, and follows
// leaders and coordinators that move.
func scatter[K comparable, V any](ctx context.Context, c *Cluster, keys []K, route router[K], ask asker[K, V]) answers[K, V] {
	out := make(answers[K, V], len(keys))
	keys = distinct(keys)
	giveUp := time.Now().Add(c.opts.RequestTimeout)
	for try, pause := 1, firstPause; len(keys) > 0; try, pause = try+1, min(2*pause, maxPause) {
		scatterOnce(ctx, route(ctx, keys, try > 1), ask, out)
		keys = slices.DeleteFunc(keys, func(k K) bool { return !worthRetrying(out[k].Err, try) })
		if len(keys) == 0 || time.Until(giveUp) < pause {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return out
		}
	}
	return out
}

func scatterOnce[K comparable, V any](ctx context.Context, routes answers[K, int32], ask asker[K, V], out answers[K, V]) {
	batches := map[int32][]K{}
	for key, route := range routes {
		if route.Err != nil {
			out[key] = Result[V]{Err: route.Err}
		} else {
			batches[route.Value] = append(batches[route.Value], key)
		}
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for broker, keys := range batches {
		wg.Go(func() {
			got := make(answers[K, V], len(keys))
			err := ask(ctx, broker, keys, got)
			mu.Lock()
			defer mu.Unlock()
			fillGaps(got, keys, err)
			for _, key := range keys {
				out[key] = got[key]
			}
		})
	}
	wg.Wait()
}

// fillGaps gives err, or else errLeftOut, to each key with no answer.
func fillGaps[K comparable, V any](out answers[K, V], keys []K, err error) answers[K, V] {
	if err == nil {
		err = errLeftOut
	}
	for _, key := range keys {
		if _, ok := out[key]; !ok {
			out[key] = Result[V]{Err: err}
		}
	}
	return out
}

func worthRetrying(err error, try int) bool {
	if err == nil {
		return false
	}
	if _, unreachable := errors.AsType[*BrokerError](err); unreachable {
		return try == 1 // another broker may have taken over
	}
	if errors.Is(err, kerr.CoordinatorLoadInProgress) || errors.Is(err, kerr.OffsetNotAvailable) {
		return true // these pass by themselves
	}
	return try < maxTries && (kerr.IsRetriable(err) || errors.Is(err, errLeftOut) || errors.Is(err, errNoRecords))
}

func distinct[K comparable](keys []K) []K {
	seen := make(map[K]bool, len(keys))
	return slices.DeleteFunc(slices.Clone(keys), func(k K) bool {
		repeat := seen[k]
		seen[k] = true
		return repeat
	})
}

// inBatches splits a broker's groups so that each reply stays modest and the
// number of requests does not grow with the number of groups.
func inBatches[V any](ask asker[string, V]) asker[string, V] {
	const smallest, most = 1000, 2
	return func(ctx context.Context, broker int32, groups []string, out answers[string, V]) error {
		for batch := range slices.Chunk(groups, max(smallest, (len(groups)+most-1)/most)) {
			if err := ask(ctx, broker, batch, out); err != nil {
				return err
			}
		}
		return nil
	}
}

// byTopic groups partition numbers as requests want them.
func byTopic(partitions []Partition) map[string][]int32 {
	out := map[string][]int32{}
	for _, p := range partitions {
		out[p.Topic] = append(out[p.Topic], p.ID)
	}
	return out
}
