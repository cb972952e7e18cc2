// Package alert tells a webhook, Slack, PagerDuty or Alertmanager what a monitor's
// snapshots show. A notice is on disk before it is sent, and stays there until it is accepted,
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
	"sync"
	"time"

	"example.com/tidemark/internal/files"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

const stateVersion = 1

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
	savedAt time.Time
}

// routeWorker sends for one route, so that a slow receiver delays no other.
type routeWorker struct {
	machine
	wake     chan struct{}
	failures uint64
	dropped  uint64
}

// stored is the state file.
type stored struct {
	Version int                 `json:"version"`
	Routes  map[string]*machine `json:"routes"`
}

// New loads the incidents and outboxes that the last run saved.
func New(config Config, opts Options) (*Dispatcher, error) {
	d := &Dispatcher{Options: opts, dashboard: config.dashboard, client: newClient()}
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
			delete(state.Routes, r.name)
		}
		w.route = new(*r) // the routes are shared by all clusters
		if opts.TakeBack != nil {
			w.route.takeBack = func(e timeline.Event) string { return opts.TakeBack(e, config.dashboard) }
		}
		d.workers = append(d.workers, w)
	}
	for name, gone := range state.Routes {
		if len(gone.Outbox) > 0 {
			d.Warn("route %q no longer exists, so what it had yet to deliver is dropped: %s", name, text.Plural(len(gone.Outbox), "alert"))
		}
		if n := len(gone.active()); n > 0 {
			d.Warn("route %q no longer exists, so its receiver will not be told of the end of %s", name, text.Plural(n, "alert"))
		}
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
	d.unsaved, d.savedAt = err != nil, d.Now()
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

// Delivery is how one route is doing.
type Delivery struct {
	Route    string
	Waiting  int
	Failures uint64
	Dropped  uint64 // notices that will never be delivered
}

// Deliveries returns the state of each route.
func (d *Dispatcher) Deliveries() []Delivery {
	d.mu.Lock()
	defer d.mu.Unlock()
	deliveries := make([]Delivery, len(d.workers))
	for i, w := range d.workers {
		deliveries[i] = Delivery{w.route.name, len(w.Outbox), w.failures, w.dropped}
	}
	return deliveries
}
