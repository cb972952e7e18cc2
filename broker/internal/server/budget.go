package server

import (
	"context"
	"errors"
	"sync"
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
type budget struct{ ordinary, large *pool }

func newBudget(maxRequestBytes int64) *budget {
	return &budget{newPool(poolBytes), newPool(max(poolBytes, maxRequestBytes))}
}

// share is one request's memory.
type share struct {
	giveBack func()
	// wanted is closed when requests have to wait for memory, so a long poll should end.
	wanted <-chan struct{}
}

// take waits for a request's memory.
func (b *budget) take(ctx context.Context, prefix wire.Prefix) (share, error) {
	cost := prefix.Remaining
	if cost <= smallRequest {
		return share{giveBack: func() {}}, nil
	}
	if prefix.Key != kmsg.Produce {
		cost *= decodedFactor
	}
	if cost > ordinaryCost {
		return b.large.take(ctx, cost)
	}
	return b.ordinary.take(ctx, cost)
}

type pool struct {
	bytes *semaphore.Weighted

	mu     sync.Mutex
	wanted chan struct{} // of the shares given out since a request last had to wait
}

func newPool(size int64) *pool {
	return &pool{bytes: semaphore.NewWeighted(size), wanted: make(chan struct{})}
}

func (p *pool) take(ctx context.Context, cost int64) (share, error) {
	p.mu.Lock()
	taken, free := share{func() { p.bytes.Release(cost) }, p.wanted}, p.bytes.TryAcquire(cost)
	if !free {
		close(p.wanted)
		p.wanted = make(chan struct{})
	}
	p.mu.Unlock()
	if free {
		return taken, nil
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	if p.bytes.Acquire(ctx, cost) != nil {
		return share{}, errors.New("other requests have taken all the memory set aside for them")
	}
	return taken, nil
}
