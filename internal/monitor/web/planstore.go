package web

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"example.com/tidemark/internal/change"
)

const (
	// planLifetime bounds how old a reviewed plan's picture of the log may be when it is applied.
	planLifetime = 15 * time.Minute
	maxPlans     = 64
)

// planStore keeps the plans that have been shown, so that what is applied is the very plan that was reviewed, once.
type planStore struct {
	mu     sync.Mutex
	plans  []*shownPlan // oldest first
	closed bool
	inUse  sync.WaitGroup
}

type shownPlan struct {
	id      string
	made    time.Time
	form    url.Values // that it was made from
	warning string

	// mu is held while it is applied, which holds up no other plan.
	mu   sync.Mutex
	plan *change.Plan
	// outcome is nil until it has been applied, or that was tried.
	outcome *change.Report
	changed bool
}

var errPlanGone = problem(http.StatusGone, "That plan is no longer kept",
	"If it was applied, its result is under Activity. Otherwise make a new plan from the group's page.")

func (store *planStore) add(shown *shownPlan) (id string) {
	store.mu.Lock()
	defer store.mu.Unlock()
	shown.id = rand.Text()
	store.plans = append(slices.Delete(store.plans, 0, max(0, len(store.plans)+1-maxPlans)), shown)
	return shown.id
}

func (store *planStore) with(id string, use func(*shownPlan) error) error {
	store.mu.Lock()
	i := slices.IndexFunc(store.plans, func(shown *shownPlan) bool { return shown.id == id })
	if i < 0 || store.closed {
		store.mu.Unlock()
		return errPlanGone
	}
	shown := store.plans[i]
	store.inUse.Add(1)
	store.mu.Unlock()

	defer store.inUse.Done()
	shown.mu.Lock()
	defer shown.mu.Unlock()
	return use(shown)
}

func (shown *shownPlan) expired(now time.Time) bool {
	return shown.outcome == nil && now.Sub(shown.made) > planLifetime
}

// close waits for the plans that are being applied, and lets no other begin.
func (store *planStore) close() {
	store.mu.Lock()
	store.closed = true
	store.mu.Unlock()
	store.inUse.Wait()
}
