package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errUnsupported means that the broker does not have the API at all.
var errUnsupported = errors.New("the broker does not support the request")

// BrokerError says that a broker could not be reached, or did not answer.
type BrokerError struct {
	Broker int32
	Err    error
}

func (e *BrokerError) Error() string { return fmt.Sprintf("broker %d: %v", e.Broker, e.Err) }
func (e *BrokerError) Unwrap() error { return e.Err }

// outage is a broker's failure, remembered so that only one read waits for it.
type outage struct {
	err     error
	probing bool
}

// upTo caps a request's version, to stay with those that name topics.
type upTo struct {
	kmsg.Request
	version int16
}

func (r upTo) MaxVersion() int16 { return r.version }

// send asks one broker.
func send[R kmsg.Response](ctx context.Context, c *Cluster, broker int32, req kmsg.Request) (R, error) {
	var none R
	if err := c.knownOutage(broker); err != nil {
		return none, err
	}
	if err := c.discover(ctx); err != nil {
		return none, err
	}
	resp, err := c.request(ctx, c.client.Broker(int(broker)), req)
	switch {
	case err == nil:
		c.noteThrottle(broker, resp)
		return resp.(R), nil
	case errors.Is(err, errUnsupported):
		return none, err
	}
	err = &BrokerError{Broker: broker, Err: err}
	if ctx.Err() == nil {
		c.mu.Lock()
		c.outages[broker] = &outage{err: err}
		c.mu.Unlock()
	}
	return none, err
}

// request makes a second try on a new connection, unless time ran out.
func (c *Cluster) request(ctx context.Context, broker kmsg.Requestor, req kmsg.Request) (kmsg.Response, error) {
	patient, cancel := context.WithTimeout(ctx, c.opts.RequestTimeout)
	defer cancel()
	resp, err := broker.Request(patient, req)
	if err != nil && patient.Err() == nil {
		resp, err = broker.Request(patient, req)
	}
	switch {
	case err == nil:
		return resp, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case patient.Err() != nil:
		return nil, fmt.Errorf("no answer within %s", c.opts.RequestTimeout.Round(time.Millisecond))
	case unsupported(err):
		return nil, fmt.Errorf("%w: %s", errUnsupported, kmsg.NameForKey(req.Key()))
	}
	return nil, c.opts.Explain(err)
}

// unsupported matches by text, as kgo does not export these two errors.
func unsupported(err error) bool {
	return strings.Contains(err.Error(), "broker is too old") || strings.Contains(err.Error(), "request key is unknown")
}

// knownOutage returns the broker's last failure, if it has not answered since,
// and looks for its recovery in the background.
func (c *Cluster) knownOutage(broker int32) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	o := c.outages[broker]
	if o == nil {
		return nil
	}
	if !o.probing {
		o.probing = true
		go c.probe(broker, o)
	}
	return o.err
}

func (c *Cluster) probe(broker int32, o *outage) {
	_, err := c.request(c.client.Context(), c.client.Broker(int(broker)), brokersRequest())
	if err != nil {
		c.client.ForceMetadataRefresh() // it may come back at another address
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	o.probing = false
	if err == nil {
		delete(c.outages, broker)
	}
}

func brokersRequest() kmsg.Request {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
}

// discover has the client learn the brokers' addresses. Left to itself it asks one
// seed, and if that is frozen, requests to all the others wait for it.
func (c *Cluster) discover(ctx context.Context) error {
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if len(c.client.DiscoveredBrokers()) > 0 {
		return nil
	}
	// The client takes its seeds in turn.
	_, _, err := firstAnswer(ctx, c, slices.Repeat([]*kgo.Client{c.client}, len(c.client.SeedBrokers())), brokersRequest)
	return err
}

// sendAny asks whichever broker answers, starting with the last that did.
func sendAny[R kmsg.Response](ctx context.Context, c *Cluster, build func() kmsg.Request) (R, error) {
	candidates := slices.Concat(c.client.SeedBrokers(), c.client.DiscoveredBrokers())
	if last := c.responsive.Load(); last != nil {
		candidates = slices.DeleteFunc(candidates, func(b *kgo.Broker) bool { return *b == *last })
		candidates = slices.Insert(candidates, 0, last)
	}
	resp, from, err := firstAnswer(ctx, c, candidates, build)
	if err != nil {
		var none R
		return none, err
	}
	c.responsive.Store(from)
	return resp.(R), nil
}

// firstAnswer asks the candidates in order. When one is slow, the next is asked
// as well, so that a frozen broker costs a moment and not a deadline.
func firstAnswer[C kmsg.Requestor](ctx context.Context, c *Cluster, candidates []C, build func() kmsg.Request) (_ kmsg.Response, from C, firstErr error) {
	type answer struct {
		from C
		resp kmsg.Response
		err  error
	}
	answers := make(chan answer, len(candidates))
	for asked, failed := 0, 0; failed < len(candidates); {
		var impatient <-chan time.Time
		if asked < len(candidates) {
			candidate, req := candidates[asked], build()
			go func() {
				resp, err := c.request(ctx, candidate, req)
				answers <- answer{candidate, resp, err}
			}()
			asked++
			impatient = time.After(min(time.Second, c.opts.RequestTimeout/8))
		}
		select {
		case <-impatient:
		case a := <-answers:
			if a.err == nil {
				return a.resp, a.from, nil
			}
			failed++
			firstErr = cmp.Or(firstErr, a.err)
		}
	}
	return nil, from, firstErr
}
