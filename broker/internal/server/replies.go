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
	// A reply of up to smallReply bytes never waits for memory. max.connections bounds those.
	smallReply = 16 << 10
	// Replies of up to ordinaryReply bytes have a pool of their own, so that a few huge ones cannot hold up fetching.
	ordinaryReply                     = 1 << 20
	ordinaryReplyPool, largeReplyPool = 64 << 20, 128 << 20

	// maxBuilders is how many listings are put together at a time. Only then is their size known.
	maxBuilders = 8

	// A client that reads nothing for stallTimeout is dropped if others wait for its reply's memory.
	stallTimeout = 2 * time.Second
	stallCheck   = stallTimeout / 8
)

var (
	errStalled       = errors.New("the client stopped reading a large reply, and others were waiting for its memory")
	errNoReplyMemory = errors.New("other replies have taken all the memory set aside for them")
)

// replyBudget bounds the memory that replies hold until their clients have read them.
type replyBudget struct {
	ordinary, large *replyPool
	// Metadata has builders of its own, because the other listings may wait for the disk.
	metadataBuilders, otherBuilders *semaphore.Weighted
}

func newReplyBudget() *replyBudget {
	return &replyBudget{
		newReplyPool(ordinaryReplyPool), newReplyPool(largeReplyPool), semaphore.NewWeighted(maxBuilders), semaphore.NewWeighted(maxBuilders),
	}
}

type replyPool struct {
	bytes *semaphore.Weighted

	mu        sync.Mutex
	holders   map[*conn]int // with their number of replies
	checkedAt time.Time
}

func newReplyPool(size int64) *replyPool {
	return &replyPool{bytes: semaphore.NewWeighted(size), holders: map[*conn]int{}}
}

// replyShare is one reply's memory. The zero value is that of a small reply.
type replyShare struct {
	pool   *replyPool
	holder *conn
	bytes  int64
}

// replyCost caps a size at that of the pool, so that an even larger reply goes out alone.
func replyCost(size int64) int64 { return min(size, largeReplyPool) }

func (s replyShare) covers(size int64) bool { return replyCost(size) <= max(s.bytes, smallReply) }

func (s replyShare) release() {
	if s.pool == nil {
		return
	}
	s.pool.mu.Lock()
	if s.pool.holders[s.holder]--; s.pool.holders[s.holder] == 0 {
		delete(s.pool.holders, s.holder)
	}
	s.pool.mu.Unlock()
	s.pool.bytes.Release(s.bytes)
}

func (b *replyBudget) poolFor(size int64) *replyPool {
	if size > ordinaryReply {
		return b.large
	}
	return b.ordinary
}

func (p *replyPool) grant(c *conn, size int64) replyShare {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holders[c]++
	return replyShare{p, c, replyCost(size)}
}

// tryTake returns a reply's memory if it is free now.
func (b *replyBudget) tryTake(c *conn, size int64) (replyShare, bool) {
	if size <= smallReply {
		return replyShare{}, true
	}
	p := b.poolFor(size)
	if !p.bytes.TryAcquire(replyCost(size)) {
		return replyShare{}, false
	}
	return p.grant(c, size), true
}

// take waits for a reply's memory.
func (b *replyBudget) take(c *conn, size int64) (replyShare, error) {
	if taken, free := b.tryTake(c, size); free {
		return taken, nil
	}
	p := b.poolFor(size)
	ctx, cancel := context.WithTimeout(c.ctx, transferTimeout)
	defer cancel()
	c.workers.Go(func() { p.dropStalledUntil(ctx) })
	if p.bytes.Acquire(ctx, replyCost(size)) != nil {
		return replyShare{}, errNoReplyMemory
	}
	return p.grant(c, size), nil
}

func (p *replyPool) dropStalledUntil(ctx context.Context) {
	for ticks := time.Tick(stallCheck); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			p.dropStalled(time.Now())
		}
	}
}

func (p *replyPool) dropStalled(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.checkedAt) < stallCheck {
		return // another waiter has just looked
	}
	p.checkedAt = now
	for c := range p.holders {
		if c.blockedFor(now) >= stallTimeout {
			c.hangUp(errStalled)
		}
	}
}

// isListing reports whether a request's reply can be far larger than the request, and can be made
// a second time with no further effect.
func isListing(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.MetadataRequest, *kmsg.DescribeConfigsRequest, *kmsg.DescribeLogDirsRequest,
		*kmsg.ListGroupsRequest, *kmsg.DescribeGroupsRequest, *kmsg.ConsumerGroupDescribeRequest, *kmsg.OffsetFetchRequest,
		*kmsg.DescribeProducersRequest, *kmsg.ListTransactionsRequest, *kmsg.DescribeTransactionsRequest:
		return true
	case *kmsg.CreateTopicsRequest:
		return req.ValidateOnly
	}
	return false
}

// encodeListing builds and encodes a listing, and keeps nothing of it but the bytes.
func (c *conn) encodeListing(prefix wire.Prefix, build func() (kmsg.Response, error)) (*wire.Buffer, error) {
	builders := c.replies.otherBuilders
	if prefix.Key == kmsg.Metadata {
		builders = c.replies.metadataBuilders
	}
	if err := builders.Acquire(c.ctx, 1); err != nil {
		return nil, err
	}
	defer builders.Release(1)
	resp, err := build()
	if err != nil {
		return nil, err
	}
	return wire.EncodeResponse(prefix.CorrelationID, resp), nil
}

// encodeInBudget returns a reply together with its memory. If it has to wait for that, it drops the
// reply meanwhile and calls encode again.
func (c *conn) encodeInBudget(encode func() (*wire.Buffer, error)) (*wire.Buffer, replyShare, error) {
	var held replyShare
	for {
		frame, err := encode()
		if err != nil {
			held.release()
			return nil, replyShare{}, err
		}
		size := int64(cap(frame.Bytes))
		if held.covers(size) {
			return frame, held, nil
		}
		held.release()
		if taken, free := c.replies.tryTake(c, size); free {
			return frame, taken, nil
		}
		frame.Return()
		if held, err = c.replies.take(c, size); err != nil {
			return nil, replyShare{}, err
		}
	}
}
