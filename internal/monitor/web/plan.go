package web

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/text"
)

// planView is the page of a plan, before or after it is applied.
type planView struct {
	change.Report
	clock
	PlanID, Warning string
	// Cautions are what must be read now: a plan's risks and warnings, or those that came of applying it.
	Cautions        []string
	Tried, Undoable bool
	// Forceable is set if only the plan's risks stand in its way.
	Forceable bool
	Record    string
	// Entry is the change in the journal, once it is there.
	Entry *pastChange
	// Again is the form that plans anew, if this plan has come to nothing. Edit leads to that form, filled in.
	Again url.Values
	Edit  string
}

func (s *site) planPage(r *http.Request) (view, error) {
	if _, err := s.writer(r); err != nil {
		return view{}, err
	}
	var skipped *kgo.Record
	status, v := http.StatusOK, planView{clock: s.clock(r), PlanID: r.Form.Get("id")}
	err := s.plans.with(v.PlanID, func(shown *shownPlan) error {
		switch v.Tried = shown.outcome != nil; {
		case v.Tried:
			v.Report, v.Undoable = *shown.outcome, shown.changed
		case shown.expired(v.Now):
			status, v.Report = http.StatusGone, shown.plan.Report(nil, errors.New("it has expired, being more than "+text.Duration(planLifetime)+" old"))
		default:
			refusal := shown.plan.Refusal()
			v.Report, v.Warning, skipped = shown.plan.Report(nil, refusal), shown.warning, shown.plan.Skipped()
			_, v.Forceable = errors.AsType[*change.RiskError](refusal)
		}
		v.takeCautions(shown.plan)
		if v.Error != nil && !v.Forceable && !v.Undoable {
			v.Again = shown.form
		}
		if action := shown.form.Get("action"); !v.Tried && (action == "reset" || action == "skip") {
			v.Edit = s.editLink(v.Group, shown.form)
		}
		return nil
	})
	if err != nil && r.Form.Has("change") {
		return s.resultPage(r)
	}
	if v.ID != nil {
		written, _ := s.Journal.Read() // it adds only who and when
		v.Entry = findChange(pastChanges(written, v.ClusterID), v.Group, *v.ID)
		v.Undoable = v.Undoable && (v.Entry == nil || v.Entry.Undoable())
	}
	v.Record = s.showRecord(r.Context(), skipped)
	return view{template: "plan.html", title: "Plan for " + v.Group, data: v, status: status}, err
}

// takeCautions moves them out of the report's notes.
func (v *planView) takeCautions(plan *change.Plan) {
	if v.Tried {
		planned := plan.Report(nil, nil).Notes
		v.Cautions, v.Notes = v.Notes[len(planned):], slices.Concat(v.Risks, planned)
		return
	}
	v.Cautions = slices.Concat(v.Risks, plan.Warnings())
	v.Notes = slices.DeleteFunc(v.Notes, func(note string) bool { return slices.Contains(v.Cautions, note) })
}

func (s *site) editLink(group string, form url.Values) string {
	query := maps.Clone(form)
	if query.Set("name", group); s.key() != "" {
		query.Set("cluster", s.key())
	}
	return s.address("/change", query)
}

func findChange(changes []pastChange, group string, id int) *pastChange {
	if i := slices.IndexFunc(changes, func(c pastChange) bool { return c.ID == id && c.Name == group }); i >= 0 {
		return &changes[i]
	}
	return nil
}

// resultPage shows a change from the journal, which outlasts its plan and the process.
func (s *site) resultPage(r *http.Request) (view, error) {
	id, _ := strconv.Atoi(r.Form.Get("change"))
	changes, faults := s.changes(r.Context())
	c := findChange(changes, r.Form.Get("name"), id)
	if c == nil && len(faults) > 0 {
		return view{}, problem(http.StatusBadGateway, "That change cannot be read", errors.Join(faults...).Error())
	} else if c == nil {
		return view{}, problem(http.StatusNotFound, "The journal has no such change", "")
	}
	v := planView{clock: s.clock(r), Tried: true, Undoable: c.Undoable(), Entry: c, Report: change.Report{
		ID: &c.ID, Group: c.Name, Cluster: s.Target.Cluster, Action: c.Action, Summary: c.Summary, Reason: c.Reason, Status: c.Status,
	}}
	for _, p := range c.Partitions {
		v.Partitions = append(v.Partitions, change.PartitionReport{Move: change.PastMove(p), Status: p.Status})
	}
	return view{template: "plan.html", title: "Change to " + v.Group, data: v}, nil
}

func (s *site) applyPlan(r *http.Request) (view, error) {
	user, err := s.writer(r)
	if err != nil {
		return view{}, err
	}
	id := r.PostForm.Get("id")
	var outcome *change.Report
	err = s.plans.with(id, func(shown *shownPlan) error {
		if outcome = shown.outcome; outcome != nil || shown.expired(s.Now()) {
			return nil // a second click, or too late: the plan's page tells
		}
		// A closed tab must not cut a change in half. The engine has its own timeouts.
		ctx := context.WithoutCancel(r.Context())
		return s.WithEngine(ctx, func(engine *change.Engine) error {
			if engine.User = user; r.PostForm.Get("force") == "true" {
				shown.plan = shown.plan.WithRisksAccepted()
			}
			shown.plan = shown.plan.WithReason(strings.TrimSpace(r.PostForm.Get("reason")))
			result, err := engine.Apply(ctx, shown.plan)
			outcome = new(shown.plan.Report(result, err))
			shown.outcome, shown.changed = outcome, result != nil && result.Changed
			return nil
		})
	})
	if outcome == nil || outcome.ID == nil {
		return view{redirect: s.link("/plan", "id", id)}, err
	}
	_, _ = s.Monitor.SampleNow(r.Context()) // only so that the next page is fresh
	return view{redirect: s.link("/plan", "id", id, "name", outcome.Group, "change", strconv.Itoa(*outcome.ID))}, nil
}
