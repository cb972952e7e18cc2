package alert

import (
	"context"
	"slices"
	"time"

	"example.com/tidemark/internal/text"
)

const (
	firstRetry = time.Second
	lastRetry  = time.Minute

	// mostWaiting bounds a route's outbox while its receiver is failing.
	mostWaiting = 50_000
	// While more than longOutbox notices wait, progress is saved only every saveEvery,
	// since each save writes them all.
	longOutbox = 100
	saveEvery  = 5 * time.Second
)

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
func (d *Dispatcher) flush(ctx context.Context, w *routeWorker) (err error) {
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if err != nil {
			d.trim(w)
		}
		d.save()
	}()
	for ctx.Err() == nil {
		notices, reminders := d.due(w)
		if err := d.sendAll(ctx, w, notices, reminders); err != nil || reminders || len(notices) == 0 {
			return err
		}
	}
	return nil
}

// due returns the outbox, or if that is empty the reminders that the receiver needs.
func (d *Dispatcher) due(w *routeWorker) (notices []notice, reminders bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(w.Outbox) == 0 && w.route.kind == alertmanager {
		return w.active(), true
	}
	return slices.Clone(w.Outbox), false
}

// sendAll sends in batches. It halves one whose content is refused, so that a limit
// on size costs no notice, and a bad notice costs no other.
func (d *Dispatcher) sendAll(ctx context.Context, w *routeWorker, notices []notice, reminders bool) error {
	var refusal error
	refused := 0
	for size := batchSizes[w.route.kind]; len(notices) > 0 && ctx.Err() == nil; {
		batch := notices[:min(len(notices), size)]
		// A request that is under way may finish, or a restart would repeat it.
		err := d.send(context.WithoutCancel(ctx), w.route, batch)
		if rejected(err) && len(batch) > 1 {
			size = len(batch) / 2
			continue
		}
		if d.settle(w, len(batch), reminders, err); rejected(err) {
			refused, refusal = refused+1, err
		} else if err != nil {
			d.warnOfRefused(w, refused, refusal)
			return err
		}
		if notices = notices[len(batch):]; err == nil && refused > 0 {
			size = min(2*len(batch), batchSizes[w.route.kind]) // or one bad notice would leave the rest to go one by one
		}
	}
	d.warnOfRefused(w, refused, refusal)
	return nil
}

func (d *Dispatcher) warnOfRefused(w *routeWorker, n int, why error) {
	if n > 0 {
		d.Warn("route %q will never accept %s, now dropped: %v", w.route.name, text.Plural(n, "alert"), why)
	}
}

// settle records how the sending of the next n notices went.
func (d *Dispatcher) settle(w *routeWorker, n int, reminders bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		w.failures++
	}
	if rejected(err) {
		w.dropped += uint64(n)
	} else if err != nil {
		return
	}
	if reminders {
		return
	}
	if w.Outbox, w.changed = w.Outbox[n:], true; len(w.Outbox) == 0 {
		w.Outbox = []notice{} // lets go of a storm's memory
	}
	if len(w.Outbox) <= longOutbox || d.Now().Sub(d.savedAt).Abs() >= saveEvery {
		d.save()
	}
}

// trim is called with the lock held.
func (d *Dispatcher) trim(w *routeWorker) {
	if excess := len(w.Outbox) - mostWaiting; excess > 0 {
		d.Warn("route %q has too many alerts waiting: the oldest %d are dropped", w.route.name, excess)
		w.Outbox, w.changed = w.Outbox[excess:], true
		w.dropped += uint64(excess)
	}
}
