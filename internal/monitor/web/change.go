package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/present"
)

// changeView is the page with the forms that change a group.
type changeView struct {
	clock
	Name    string
	Members int
	// Form is what was filled in before, and Mistake why it gave no plan.
	Form    url.Values
	Mistake *failure
	// Scopes and Partitions are the choices of the reset and the skip form, which start on Scope and Partition.
	Scopes, Partitions []string
	Scope, Partition   string
	Changes            changeList
}

// writer returns who may be named in the journal, or why the request may change nothing.
func (s *site) writer(r *http.Request) (string, error) {
	if !s.AllowWrites {
		return "", problem(http.StatusForbidden, "Changes are switched off", "Start the monitor with --allow-writes, or use tidemark group reset.")
	}
	return s.visitor(r)
}

func (s *site) changePage(r *http.Request) (view, error) {
	if _, err := s.writer(r); err != nil {
		return view{}, err
	}
	return s.forms(r, nil), nil
}

// forms are filled in from the request.
func (s *site) forms(r *http.Request, mistake *failure) view {
	v := changeView{clock: s.clock(r), Name: r.Form.Get("name"), Form: r.Form, Mistake: mistake, Scope: r.Form.Get("scope"), Partition: r.Form.Get("partition")}
	if zone, known := visitorsZone(r.Form.Get("zone")); known {
		v.Zone = zone
	}
	if g := s.Monitor.Snapshot().Group(v.Name); g != nil {
		whole := g.WithRows()
		for i := range whole.Rows {
			v.Partitions = append(v.Partitions, present.RowName(&whole.Rows[i]))
		}
		v.Members, v.Scopes = len(g.Members), slices.Concat(g.Topics, v.Partitions)
		if worst := whole.Worst(); worst != nil {
			v.Partition = cmp.Or(v.Partition, present.RowName(worst))
		}
	}
	v.Scopes, v.Partitions = including(v.Scopes, v.Scope), including(v.Partitions, v.Partition)
	v.Changes = s.listChanges(r, &v.Name)
	page := view{template: "change.html", title: "Change " + v.Name, data: v}
	if mistake != nil {
		page.status = mistake.status
	}
	return page
}

// including keeps an earlier choice on offer, or the form would quietly fall back on another.
func including(choices []string, chosen string) []string {
	if chosen == "" || slices.Contains(choices, chosen) {
		return choices
	}
	return append([]string{chosen}, choices...)
}

func (s *site) makePlan(r *http.Request) (view, error) {
	if _, err := s.writer(r); err != nil {
		return view{}, err
	}
	id, err := s.plan(r)
	if err == nil {
		return view{redirect: s.link("/plan", "id", id)}, nil
	}
	if _, invalid := errors.AsType[change.InvalidError](err); invalid {
		err = badInput(err.Error())
	}
	mistake, ok := errors.AsType[*failure](err)
	if !ok {
		mistake = &failure{http.StatusBadGateway, "No plan could be made", err.Error()}
	}
	return s.forms(r, mistake), nil
}

func (s *site) plan(r *http.Request) (id string, err error) {
	f := form{Values: r.PostForm, now: s.Now(), history: s.Monitor}
	action, err := f.action()
	if err != nil {
		return "", err
	}
	err = s.WithEngine(r.Context(), func(engine *change.Engine) error {
		plans, err := engine.PlanAll(r.Context(), change.Request{Group: r.Form.Get("name"), Action: action, Notes: f.notes})
		if err != nil {
			return err
		}
		engine.Review(r.Context(), plans...)
		if record := plans[0].Skipped(); record != nil { // to plan again must not choose another record
			f.Set("offset", strconv.FormatInt(record.Offset, 10))
		}
		id = s.plans.add(&shownPlan{plan: plans[0], form: f.Values, warning: f.warning, made: s.Now()})
		return nil
	})
	return id, err
}
