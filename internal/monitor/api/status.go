package api

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/present"
	"example.com/tidemark/internal/text"
	"example.com/tidemark/internal/timeline"
)

// Status is a monitor's verdicts, worst first.
type Status struct {
	Groups []lag.Group `json:"groups"`
	StatusNotes
}

// StatusNotes is all of a Status but its groups.
type StatusNotes struct {
	// Advice is for each of the groups. The monitor words it, as it rests on more than their JSON.
	Advice [][]Step `json:"advice"`
	// Skips are the groups' losses and skips of the last day, oldest first.
	Skips     []timeline.Event `json:"skips"`
	Reachable bool             `json:"reachable"`
	Complete  bool             `json:"complete"`
	ReadAt    *time.Time       `json:"read_at"`
	Errors    []string         `json:"errors"`
}

// Step is present.Step as it travels.
type Step struct {
	Why     string `json:"why"`
	Command string `json:"command"`
	Entry   string `json:"entry,omitempty"`
}

// Status returns the verdicts on some groups, or on all, with commands that reach the target.
// It leaves out a named group that the monitor does not have.
func (c *Client) Status(ctx context.Context, groups []string, target present.Target) (*Status, error) {
	// The user's flags stay on this machine: the monitor writes a stand-in, which is replaced here.
	standIn := present.Target{Bootstrap: rand.Text()}
	query := url.Values{"bootstrap_server": {standIn.Bootstrap}, "name": groups}
	if len(query.Encode()) > longestQuery {
		query.Del("name")
	}
	var all Status
	if err := c.get(ctx, "/api/v1/status", query, &all); err != nil {
		return nil, err
	}
	if len(all.Advice) != len(all.Groups) {
		return nil, c.unreadable(errors.New("its advice is not for its groups"))
	}
	for _, steps := range all.Advice {
		for i, step := range steps {
			steps[i].Command, steps[i].Entry = text.SafeLines(strings.ReplaceAll(step.Command, flagsOf(standIn), flagsOf(target))), text.SafeLines(step.Entry)
		}
	}
	all.Pick(func(name string) bool { return len(groups) == 0 || slices.Contains(groups, name) })
	return &all, nil
}

// Pick drops all that is about other groups.
func (s *Status) Pick(wanted func(group string) bool) {
	kept := 0
	for i := range s.Groups {
		if wanted(s.Groups[i].Name) {
			s.Groups[kept], s.Advice[kept], kept = s.Groups[i], s.Advice[i], kept+1
		}
	}
	s.Groups, s.Advice = s.Groups[:kept], s.Advice[:kept]
	s.Skips = slices.DeleteFunc(s.Skips, func(e timeline.Event) bool { return !wanted(e.Group) })
}

// flagsOf returns the words that a target adds to a command, after a space.
func flagsOf(t present.Target) string { return strings.TrimPrefix(t.Command("x", nil), "tidemark x") }
