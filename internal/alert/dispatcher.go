// Package alert tells a webhook, Slack or Alertmanager what a monitor's snapshots
// show. News is on disk before it is sent, and stays there until it is accepted,
// so a restart neither loses nor repeats it.
package alert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/durable"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
)

const (
	stateVersion = 1

	firstRetry = time.Second
	lastRetry  = time.Minute
	// Alertmanager forgets alerts when it restarts, and wants them again and again.
	refreshEvery = time.Minute
	sendTimeout  = 10 * time.Second
)

// Options are what a Dispatcher needs beside its configuration.
type Options struct {
	Cluster   string // its name in alerts
	StateFile string
	Warn      func(format string, args ...any)
	Now       func() time.Time
}

// Dispatcher runs the routes.
type Dispatcher struct {
	Options
	dashboard string
	client    *http.Client

	mu       sync.Mutex
	couriers []*courier
	unsaved  bool
}

// courier is one route at work, so that a slow receiver delays no other.
type courier struct {
	machine
	wake     chan struct{}
	failures uint64
}

// stored is the state file.
type stored struct {
	Version int                 `json:"version"`
	Routes  map[string]*machine `json:"routes"`
}

// New takes up where the last run ended.
func New(config Config, opts Options) (*Dispatcher, error) {
	d := &Dispatcher{Options: opts, dashboard: config.dashboard, client: &http.Client{
		Timeout: sendTimeout,
		// A redirect would turn the POST into a GET, whose success delivers nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if config.Empty() {
		return d, nil
	}
	state, err := readState(opts.StateFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", opts.StateFile, err)
	}
	for _, r := range config.routes {
		c := &courier{machine: machine{Incidents: map[string]*incident{}}, wake: make(chan struct{}, 1)}
		if m := state.Routes[r.name]; m != nil {
			c.machine = *m
		}
		c.route = r
		d.couriers = append(d.couriers, c)
	}
	return d, nil
}

var errDamaged = errors.New("it is damaged; move it away, and alerts that are firing will be sent again")

func readState(path string) (state stored, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err != nil {
		return state, err
	}
	err = json.Unmarshal(data, &state)
	switch {
	case state.Version > stateVersion:
		return state, fmt.Errorf("its format is version %d, and this Tidemark reads version %d; upgrade Tidemark", state.Version, stateVersion)
	case err != nil || state.Version != stateVersion:
		return state, errDamaged
	}
	for _, m := range state.Routes {
		if m == nil || m.Incidents == nil {
			return state, errDamaged
		}
		for _, i := range m.Incidents {
			if i == nil || (i.Notice.Alert == groupAlert) != (i.Notice.Verdict != nil) {
				return state, errDamaged
			}
		}
	}
	return state, nil
}

// save is called with the lock held. If the disk fails, alerts still go out.
func (d *Dispatcher) save() {
	state := stored{Version: stateVersion, Routes: map[string]*machine{}}
	changed := d.unsaved
	for _, c := range d.couriers {
		state.Routes[c.route.name], changed, c.changed = &c.machine, changed || c.changed, false
	}
	if !changed {
		return
	}
	data, err := json.Marshal(state)
	if err == nil {
		err = durable.Replace(d.StateFile, data)
	}
	if err != nil && !d.unsaved {
		d.Warn("alerts may be repeated after a restart: %v", err)
	}
	d.unsaved = err != nil
}

// Source is a monitor.
type Source interface {
	Snapshot() *monitor.Snapshot
	Next(context.Context, *monitor.Snapshot) (*monitor.Snapshot, error)
}

// Run follows the source until ctx ends.
func (d *Dispatcher) Run(ctx context.Context, source Source) {
	var wg sync.WaitGroup
	for _, c := range d.couriers {
		wg.Go(func() { d.deliver(ctx, c) })
	}
	for s, err := source.Snapshot(), error(nil); err == nil; s, err = source.Next(ctx, s) {
		if s.Seq > 0 {
			d.step(s)
		}
	}
	wg.Wait()
	d.client.CloseIdleConnections()
}

func (d *Dispatcher) step(s *monitor.Snapshot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.couriers {
		if c.step(s); len(c.Outbox) > 0 {
			select {
			case c.wake <- struct{}{}:
			default:
			}
		}
	}
	d.save()
}

func (d *Dispatcher) deliver(ctx context.Context, c *courier) {
	for retry := time.Duration(0); ; {
		wait, wake := refreshEvery, c.wake
		if err := d.flush(ctx, c); err != nil {
			if retry == 0 {
				d.Warn("cannot deliver alerts to route %q, and will keep trying: %v", c.route.name, err)
			}
			retry = min(max(2*retry, firstRetry), lastRetry)
			wait, wake = max(retry, retryAfter(err)), nil
		} else {
			retry = 0
		}
		select {
		case <-time.After(wait):
		case <-wake:
		case <-ctx.Done():
			return
		}
	}
}

// flush sends the outbox in order, and then what Alertmanager must hear again.
func (d *Dispatcher) flush(ctx context.Context, c *courier) error {
	for ctx.Err() == nil {
		batch, queued := d.nextBatch(c)
		if len(batch) == 0 {
			return nil
		}
		// A request that is under way may finish, or a restart would repeat it.
		err := d.send(context.WithoutCancel(ctx), c.route, batch)
		if d.settle(c, queued, err); err != nil && !rejected(err) {
			return err
		} else if err != nil {
			d.Warn("route %q will never accept %s, now dropped: %v", c.route.name, text.Plural(len(batch), "alert"), err)
		}
		if queued == 0 {
			break
		}
	}
	return nil
}

// nextBatch also says how many of its notices are from the outbox.
func (d *Dispatcher) nextBatch(c *courier) (batch []notice, queued int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(c.Outbox) == 0 && c.route.kind == alertmanager {
		return c.active(), 0
	}
	if excess := len(c.Outbox) - mostWaiting; excess > 0 {
		d.Warn("route %q has too many alerts waiting: the oldest %d are dropped", c.route.name, excess)
		c.Outbox = c.Outbox[excess:]
	}
	queued = min(len(c.Outbox), batchSizes[c.route.kind])
	return slices.Clone(c.Outbox[:queued]), queued
}

func (d *Dispatcher) settle(c *courier, queued int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		c.failures++
	}
	if queued > 0 && (err == nil || rejected(err)) {
		c.Outbox, c.changed = slices.Delete(c.Outbox, 0, queued), true
		d.save()
	}
}

// Delivery is how one route is doing.
type Delivery struct {
	Route    string
	Waiting  int
	Failures uint64
}

// Deliveries returns the state of each route.
func (d *Dispatcher) Deliveries() []Delivery {
	d.mu.Lock()
	defer d.mu.Unlock()
	deliveries := make([]Delivery, len(d.couriers))
	for i, c := range d.couriers {
		deliveries[i] = Delivery{c.route.name, len(c.Outbox), c.failures}
	}
	return deliveries
}
