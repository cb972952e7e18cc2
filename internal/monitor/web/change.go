package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/change"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/when"
)

const shownChanges = 20

// changeView is the page with the forms that change a group.
type changeView struct {
	Name       string
	Now        time.Time
	Members    int
	Topics     []string
	Partitions []string
	Partition  string // the one that the skip form starts on
	Changes    []pastChange
	Faults     []error // why the changes may not be all
}

type pastChange struct {
	journal.Entry
	UndoneBy int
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
	snapshot := s.Monitor.Snapshot()
	v := changeView{Name: r.Form.Get("name"), Now: s.Now()}
	if g := snapshot.Group(v.Name); g != nil {
		whole := g.WithRows()
		v.Members, v.Topics = len(g.Members), g.Topics
		for _, row := range whole.Rows {
			v.Partitions = append(v.Partitions, partitionName(row))
		}
		if worst := whole.Worst(); worst != nil {
			v.Partition = partitionName(*worst)
		}
	}
	history, err := s.history(r.Context(), snapshot.Reachable)
	if v.Faults = history.PassedOver; err != nil {
		v.Faults = append(v.Faults, err)
	}
	for _, u := range history.Unreadable {
		v.Faults = append(v.Faults, u.Err)
	}
	undoneBy := history.UndoneBy()
	for _, e := range slices.Backward(history.Entries) {
		if string(e.Group) == v.Name && e.ClusterID == snapshot.ClusterID && len(v.Changes) < shownChanges {
			v.Changes = append(v.Changes, pastChange{e, undoneBy[e.ID]})
		}
	}
	return view{template: "change.html", title: "Change " + v.Name, data: v}, nil
}

// history falls back on this machine's journal while the cluster cannot be reached.
func (s *site) history(ctx context.Context, reachable bool) (h journal.History, err error) {
	unreached := errors.New("the monitor cannot reach the cluster")
	if reachable {
		unreached = s.WithEngine(ctx, func(engine *change.Engine) error {
			h, err = engine.History(ctx)
			return nil
		})
	}
	if unreached == nil {
		return h, err
	}
	h, err = s.Journal.Read()
	return h, cmp.Or(err, fmt.Errorf("only the changes made from this machine are listed: %w", unreached))
}

func partitionName(r lag.Row) string { return r.Topic + ":" + strconv.Itoa(int(r.Partition)) }

func (s *site) makePlan(r *http.Request) (view, error) {
	if _, err := s.writer(r); err != nil {
		return view{}, err
	}
	action, err := parseAction(r.PostForm.Get, s.Now())
	if err != nil {
		return view{}, err
	}
	var id string
	err = s.WithEngine(r.Context(), func(engine *change.Engine) error {
		plans, err := engine.PlanAll(r.Context(), change.Request{Group: r.Form.Get("name"), Action: action})
		if err == nil {
			engine.Review(r.Context(), plans...)
			id = s.plans.add(plans[0], s.Now())
		}
		return err
	})
	if _, invalid := errors.AsType[change.InvalidError](err); invalid {
		err = badInput(err.Error())
	}
	return view{redirect: s.link("/plan", "id", id)}, err
}

func parseAction(field func(string) string, now time.Time) (change.Action, error) {
	switch field("action") {
	case "reset":
		scope, err := parseScope(field("scope"))
		if err != nil {
			return nil, err
		}
		mode, err := parseMode(field("mode"), strings.TrimSpace(field("value")), now)
		return change.Reset{Scope: scope, Mode: mode}, err
	case "skip":
		partition, err := parsePartition(field("partition"))
		return change.Skip{Partition: partition, DeadLetter: strings.TrimSpace(field("dead-letter"))}, err
	case "delete":
		return change.Delete{}, nil
	case "undo":
		id, err := strconv.Atoi(field("id"))
		if err != nil || id < 1 {
			return nil, badInput("Name the change to undo by its number.")
		}
		return change.Undo{ID: id}, nil
	}
	return nil, badInput("Choose reset, skip, delete or undo.")
}

// parseScope reads a topic or one partition. Nothing means all that the group has commits on.
func parseScope(name string) (change.Scope, error) {
	if name == "" {
		return change.Scope{Committed: true}, nil
	}
	if !strings.Contains(name, ":") {
		return change.Scope{Topics: []string{name}}, nil
	}
	partition, err := parsePartition(name)
	return change.Scope{Partitions: []change.Partition{partition}}, err
}

func parseMode(mode, value string, now time.Time) (change.Mode, error) {
	switch mode {
	case "earliest", "latest":
		if value != "" {
			return change.Mode{}, badInput("The " + mode + " offset takes no value. Clear it, or choose a time, an offset or a shift.")
		}
		if mode == "latest" {
			return change.ToLatest(), nil
		}
		return change.ToEarliest(), nil
	case "time":
		at, err := when.Parse(value, now, time.UTC)
		if err != nil {
			return change.Mode{}, badInput(err.Error())
		}
		return change.ToTime(at.Truncate(time.Millisecond)), nil
	case "offset", "shift":
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return change.Mode{}, badInput("An offset is a whole number, such as 4500, and a shift may be negative, such as -100.")
		}
		if mode == "shift" {
			return change.ShiftBy(n), nil
		}
		return change.ToOffset(n), nil
	}
	return change.Mode{}, badInput("Choose where the reset goes.")
}
