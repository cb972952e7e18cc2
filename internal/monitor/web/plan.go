package web

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
)

const (
	// planLifetime bounds how old a reviewed plan's picture of the log may be when it is applied.
	planLifetime = 15 * time.Minute
	maxPlans     = 64
)

// planStore keeps the plans that have been shown, so that what is applied is the very plan that
// was reviewed, once. Its lock is held while one is applied.
type planStore struct {
	mu     sync.Mutex
	plans  []*shownPlan // oldest first
	closed bool
}

type shownPlan struct {
	id   string
	made time.Time
	plan *change.Plan
	// outcome is nil until it has been applied, or that was tried.
	outcome *change.Report
	changed bool
}

var errPlanGone = problem(http.StatusGone, "That plan has expired", "Nothing was changed by this request. Make a new plan from the group's page.")

func (store *planStore) add(plan *change.Plan, now time.Time) (id string) {
	store.mu.Lock()
	defer store.mu.Unlock()
	shown := &shownPlan{id: rand.Text(), made: now, plan: plan}
	store.plans = append(slices.Delete(store.plans, 0, max(0, len(store.plans)+1-maxPlans)), shown)
	return shown.id
}

func (store *planStore) with(id string, now time.Time, use func(*shownPlan) error) error {
	store.mu.Lock()
	defer store.mu.Unlock()
	for _, shown := range store.plans {
		if shown.id == id && !store.closed && (shown.outcome != nil || now.Sub(shown.made) <= planLifetime) {
			return use(shown)
		}
	}
	return errPlanGone
}

// close waits for a plan that is being applied, and lets no other begin.
func (store *planStore) close() {
	store.mu.Lock()
	defer store.mu.Unlock()
	store.closed = true
}

// planView is the page of a plan, before or after it is applied.
type planView struct {
	change.Report
	PlanID          string
	Tried, Undoable bool
	// Forceable is set if only the plan's risks stand in its way.
	Forceable bool
	Record    string
}

func (s *site) planPage(r *http.Request) (view, error) {
	if _, err := s.writer(r); err != nil {
		return view{}, err
	}
	var skipped *kgo.Record
	v := planView{PlanID: r.Form.Get("id")}
	err := s.plans.with(v.PlanID, s.Now(), func(shown *shownPlan) error {
		if v.Tried = shown.outcome != nil; v.Tried {
			v.Report, v.Undoable = *shown.outcome, shown.changed
			return nil
		}
		refusal := shown.plan.Refusal()
		v.Report = shown.plan.Report(nil, refusal)
		_, v.Forceable = errors.AsType[*change.RiskError](refusal)
		skipped = shown.plan.Skipped()
		return nil
	})
	v.Record = s.showRecord(r.Context(), skipped)
	return view{template: "plan.html", title: "Plan for " + v.Group, data: v}, err
}

func (s *site) applyPlan(r *http.Request) (view, error) {
	user, err := s.writer(r)
	if err != nil {
		return view{}, err
	}
	id := r.PostForm.Get("id")
	err = s.plans.with(id, s.Now(), func(shown *shownPlan) error {
		if shown.outcome != nil {
			return nil // a second click
		}
		// A closed tab must not cut a change in half. The engine has its own timeouts.
		ctx := context.WithoutCancel(r.Context())
		return s.WithEngine(ctx, func(engine *change.Engine) error {
			if engine.User = user; r.PostForm.Get("force") == "true" {
				shown.plan = shown.plan.WithRisksAccepted()
			}
			shown.plan = shown.plan.WithReason(strings.TrimSpace(r.PostForm.Get("reason")))
			result, err := engine.Apply(ctx, shown.plan)
			shown.outcome, shown.changed = new(shown.plan.Report(result, err)), result != nil && result.Changed
			return nil
		})
	})
	if err == nil {
		_, _ = s.Monitor.SampleNow(r.Context()) // only so that the next page is fresh
	}
	return view{redirect: s.link("/plan", "id", id)}, err
}
