package server

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"example.com/tidemark/broker/internal/wire"
)

const (
	// A request of up to smallRequest bytes never waits. A connection has one at a time, so
	// max.connections bounds them.
	smallRequest = 16 << 10
	// maxOtherRequest bounds every request but Produce.
	maxOtherRequest = 8 << 20
	// decodedFactor is how many times its size such a request may take once it is decoded.
	decodedFactor = 32

	// Requests that cost up to ordinaryCost share a pool of their own, so that a few huge ones,
	// sent slowly, cannot hold up everyday producing.
	ordinaryCost = 4 << 20
	poolBytes    = 256 << 20

	// transferTimeout is the time that a client has to send a request that it has begun, and the
	// time that a request waits for memory.
	transferTimeout = 30 * time.Second
)

// budget bounds the memory that requests hold.
type budget struct{ ordinary, large *semaphore.Weighted }

func newBudget(maxRequestBytes int64) *budget {
	return &budget{semaphore.NewWeighted(poolBytes), semaphore.NewWeighted(max(poolBytes, maxRequestBytes))}
}

// take waits for a request's memory, and returns the function that gives it back.
func (b *budget) take(ctx context.Context, prefix wire.Prefix) (giveBack func(), err error) {
	cost, pool := prefix.Remaining, b.ordinary
	if cost <= smallRequest {
		return func() {}, nil
	}
	if prefix.Key != kmsg.Produce {
		cost *= decodedFactor
	}
	if cost > ordinaryCost {
		pool = b.large
	}
	if !pool.TryAcquire(cost) {
		ctx, cancel := context.WithTimeout(ctx, transferTimeout)
		defer cancel()
		if pool.Acquire(ctx, cost) != nil {
			return nil, errors.New("other requests have taken all the memory set aside for them")
		}
	}
	return func() { pool.Release(cost) }, nil
}
