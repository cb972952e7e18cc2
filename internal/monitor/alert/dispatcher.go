// Package alert tells a webhook, Slack or Alertmanager what a monitor's snapshots
// show. A notice is on disk before it is sent, and stays there until it is accepted,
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

	"example.com/tidemark/internal/files"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const (
	stateVersion = 1

	firstRetry = time.Second
	lastRetry  = time.Minute
	// Alertmanager forgets alerts when it restarts, and so must be sent them repeatedly.
	refreshEvery = time.Minute
	sendTimeout  = 10 * time.Second
)

// Options are what a Dispatcher needs beside its configuration.
type Options struct {
	Cluster string // its name in alerts
	// OneOfSeveral makes links to the dashboard choose the cluster.
	OneOfSeveral bool
	StateFile    string
	// TakeBack, if set, returns the command that takes an event back. It is given dashboard_url, which may be empty.
	TakeBack func(e timeline.Event, dashboard string) string
	Warn     func(format string, args ...any)
	Now      func() time.Time
}

// Dispatcher runs the routes.
type Dispatcher struct {
	Options
	dashboard string
	client    *http.Client

	mu      sync.Mutex
	workers []*routeWorker
	unsaved bool
}

// routeWorker sends for one route, so that a slow receiver delays no other.
type routeWorker struct {
	machine
	wake     chan struct{}
	failures uint64
}

// stored is the state file.
type stored struct {
	Version int                 `json:"version"`
	Routes  map[string]*machine `json:"routes"`
}

// New loads the incidents and outboxes that the last run saved.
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
		w := &routeWorker{machine: machine{Incidents: map[string]*incident{}}, wake: make(chan struct{}, 1)}
		if m := state.Routes[r.name]; m != nil {
			w.machine = *m
		}
		w.route = new(*r) // the routes are shared by all clusters
		if opts.TakeBack != nil {
			w.route.takeBack = func(e timeline.Event) string { return opts.TakeBack(e, config.dashboard) }
		}
		d.workers = append(d.workers, w)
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
	for _, w := range d.workers {
		state.Routes[w.route.name], changed, w.changed = &w.machine, changed || w.changed, false
	}
	if !changed {
		return
	}
	data, err := json.Marshal(state)
	if err == nil {
		err = files.Replace(d.StateFile, data)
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
	for _, w := range d.workers {
		wg.Go(func() { d.deliver(ctx, w) })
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
	for _, w := range d.workers {
		if w.step(s); len(w.Outbox) > 0 {
			select {
			case w.wake <- struct{}{}:
			default:
			}
		}
	}
	d.save()
}

func (d *Dispatcher) deliver(ctx context.Context, w *routeWorker) {
	for retry := time.Duration(0); ; {
		wait, wake := refreshEvery, w.wake
		if err := d.flush(ctx, w); err != nil {
			if retry == 0 {
				d.Warn("cannot deliver alerts to route %q, and will keep trying: %v", w.route.name, err)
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

// flush sends the outbox in order, and then repeats the firing alerts to Alertmanager.
func (d *Dispatcher) flush(ctx context.Context, w *routeWorker) error {
	for ctx.Err() == nil {
		batch, queued := d.nextBatch(w)
		if len(batch) == 0 {
			return nil
		}
		// A request that is under way may finish, or a restart would repeat it.
		err := d.send(context.WithoutCancel(ctx), w.route, batch)
		if d.settle(w, queued, err); err != nil && !rejected(err) {
			return err
		} else if err != nil {
			d.Warn("route %q will never accept %s, now dropped: %v", w.route.name, text.Plural(len(batch), "alert"), err)
		}
		if queued == 0 {
			break
		}
	}
	return nil
}

// nextBatch also says how many of its notices are from the outbox.
func (d *Dispatcher) nextBatch(w *routeWorker) (batch []notice, queued int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(w.Outbox) == 0 && w.route.kind == alertmanager {
		return w.active(), 0
	}
	if excess := len(w.Outbox) - mostWaiting; excess > 0 {
		d.Warn("route %q has too many alerts waiting: the oldest %d are dropped", w.route.name, excess)
		w.Outbox = w.Outbox[excess:]
	}
	queued = min(len(w.Outbox), batchSizes[w.route.kind])
	return slices.Clone(w.Outbox[:queued]), queued
}

func (d *Dispatcher) settle(w *routeWorker, queued int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		w.failures++
	}
	if queued > 0 && (err == nil || rejected(err)) {
		w.Outbox, w.changed = slices.Delete(w.Outbox, 0, queued), true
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
	deliveries := make([]Delivery, len(d.workers))
	for i, w := range d.workers {
		deliveries[i] = Delivery{w.route.name, len(w.Outbox), w.failures}
	}
	return deliveries
}
