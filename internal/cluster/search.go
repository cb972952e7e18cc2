package cluster

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	// A search reads a batch, perhaps from disk, on one of the broker's few request threads.
	// Small requests keep it from holding that thread for long.
	searchesPerRequest = 500
	searchesInFlight   = 4
)

// Search asks for a partition's first record at or after a time, in Unix milliseconds.
type Search struct {
	Partition Partition
	Time      int64
}

// Search makes searches below the high watermark, any number for each partition. A Value's
// Offset is negative where no record is that late.
func (c *Cluster) Search(ctx context.Context, searches []Search) map[Search]Result[Mark] {
	route := func(ctx context.Context, searches []Search, afresh bool) answers[Search, int32] {
		partitions := make([]Partition, len(searches))
		for i, s := range searches {
			partitions[i] = s.Partition
		}
		leaders, out := c.leaders(ctx, partitions, afresh), make(answers[Search, int32], len(searches))
		for _, s := range searches {
			out[s] = leaders[s.Partition]
		}
		return out
	}
	return scatter(ctx, c, searches, route, func(ctx context.Context, broker int32, searches []Search, out answers[Search, Mark]) error {
		var mu sync.Mutex
		var requests errgroup.Group
		requests.SetLimit(searchesInFlight)
		for _, times := range packSearches(searches) {
			requests.Go(func() error {
				marks, err := c.listOffsetsAt(ctx, broker, times)
				mu.Lock()
				defer mu.Unlock()
				for p, mark := range marks {
					out[Search{p, times[p]}] = mark
				}
				return err
			})
		}
		return requests.Wait()
	})
}

// packSearches shares searches out over requests, each of which may name a partition once.
func packSearches(searches []Search) (requests []map[Partition]int64) {
	slices.SortFunc(searches, func(a, b Search) int { return a.Partition.Compare(b.Partition) })
	open := 0 // the requests before it are full
	for _, s := range searches {
		for open < len(requests) && len(requests[open]) == searchesPerRequest {
			open++
		}
		at := slices.IndexFunc(requests[open:], func(times map[Partition]int64) bool {
			_, named := times[s.Partition]
			return !named && len(times) < searchesPerRequest
		})
		if at < 0 {
			at, requests = len(requests)-open, append(requests, make(map[Partition]int64, min(len(searches), searchesPerRequest)))
		}
		requests[open+at][s.Partition] = s.Time
	}
	return requests
}

func (c *Cluster) listOffsetsAt(ctx context.Context, broker int32, times map[Partition]int64) (answers[Partition, Mark], error) {
	partitions := make([]Partition, 0, len(times))
	for p := range times {
		partitions = append(partitions, p)
	}
	req := offsetsRequest(partitions, readUncommitted, func(p Partition) int64 { return times[p] })
	resp, err := send[*kmsg.ListOffsetsResponse](ctx, c, broker, upTo{req, 7})
	if err != nil {
		return nil, err
	}
	return marksFrom(resp, partitions), nil
}
