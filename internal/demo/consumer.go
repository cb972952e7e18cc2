package demo

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/consumer"
)

const (
	// Like a real service, a consumer retries a bad record, then crashes, and is restarted. The
	// gap leaves the group empty, which "group skip --wait" needs.
	retryFor     = time.Minute
	restartAfter = 4 * time.Second
	// heartbeat is short, so that a rebalance is quick.
	heartbeat    = 500 * time.Millisecond
	closeTimeout = 5 * time.Second
)

// supervisor runs one scenario's consumer while it is switched on.
type supervisor struct {
	scenario
	addr     string
	on       atomic.Bool
	requests chan switchRequest
}

type switchRequest struct {
	on   bool
	done chan struct{}
}

func newSupervisor(s scenario, addr string) *supervisor {
	v := &supervisor{scenario: s, addr: addr, requests: make(chan switchRequest)}
	v.on.Store(!s.stopped)
	return v
}

func (v *supervisor) set(ctx context.Context, on bool) error {
	request := switchRequest{on, make(chan struct{})}
	select {
	case v.requests <- request:
		<-request.done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (v *supervisor) run(ctx context.Context) {
	for ctx.Err() == nil {
		life, end := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			for v.on.Load() && v.consume(life) != nil && pause(life, restartAfter) {
			}
		}()
		request := switchRequest{done: make(chan struct{})}
		select {
		case request = <-v.requests:
		case <-ctx.Done():
		}
		end()
		<-ended
		v.on.Store(request.on)
		close(request.done)
	}
}

// consume returns nil once ctx has ended, or the error that crashed the consumer.
func (v *supervisor) consume(ctx context.Context) error {
	switch {
	case v.checkpointEvery > 0:
		return v.checkpoint(ctx)
	case v.dropOutAfter > 0:
		return v.storm(ctx)
	}
	return v.consumeAs(ctx, v.group+"-1")
}

func (v *supervisor) consumeAs(ctx context.Context, clientID string) error {
	c, err := consumer.New(consumer.Config{
		Group: v.group, Topics: []string{v.topic}, Workers: int(v.partitions), AutoCommitInterval: 500 * time.Millisecond, HeartbeatInterval: heartbeat,
		OnEvent: func(consumer.Event) {}, // warnings would clutter the demo's terminal
	}, kgo.SeedBrokers(v.addr), kgo.ClientID(clientID))
	if err != nil {
		return err
	}
	err = c.Run(ctx, v.handle)
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	return errors.Join(err, c.Close(closing))
}

func (v *supervisor) handle(ctx context.Context, r *consumer.Record) error {
	if !json.Valid(r.Value) {
		pause(ctx, retryFor)
		return errors.New("the record is not JSON")
	}
	if v.workTime > 0 && !pause(ctx, v.workTime) {
		return ctx.Err()
	}
	return nil
}
