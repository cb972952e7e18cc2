package api

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"time"

	"example.com/tidemark/internal/cluster"
	"example.com/tidemark/internal/timeline"
)

// longestQuery keeps a request within what proxies accept, unless one name is longer.
const longestQuery = 4000

// Replay implements timeline.Source.
func (c *Client) Replay(ctx context.Context, groups []string, visit func(*timeline.Record)) map[string]cluster.Result[timeline.Coverage] {
	out := make(map[string]cluster.Result[timeline.Coverage], len(groups))
	for rest := slices.Compact(slices.Sorted(slices.Values(groups))); len(rest) > 0; {
		n := 1
		for size := len(url.QueryEscape(rest[0])); n < min(len(rest), MostGroups); n++ {
			if size += len("&name=" + url.QueryEscape(rest[n])); size > longestQuery {
				break
			}
		}
		if err := c.replay(ctx, rest[:n], visit, out); err != nil {
			for _, group := range rest {
				out[group] = cluster.Result[timeline.Coverage]{Err: err}
			}
			break
		}
		rest = rest[n:]
	}
	return out
}

func (c *Client) replay(ctx context.Context, groups []string, visit func(*timeline.Record), out map[string]cluster.Result[timeline.Coverage]) error {
	body, err := c.open(ctx, "/api/v1/commits", url.Values{"name": groups})
	if err != nil {
		return err
	}
	defer body.Close()
	for lines, awaited := json.NewDecoder(body), len(groups); awaited > 0; {
		var line Line
		switch err = lines.Decode(&line); {
		case err != nil:
		case line.Change != nil:
			err = line.Change.replay(visit)
		case line.Coverage != nil:
			out[string(line.Coverage.Group)] = line.Coverage.result(c.String())
			awaited--
		}
		if err != nil {
			return c.unreadable(err)
		}
	}
	return nil
}

// EventQuery picks events.
type EventQuery struct {
	Group *string         // all groups, deleted ones too, if nil
	Since time.Time       // all that are kept, if zero
	Kinds []timeline.Kind // all if empty
}

// Events returns every event that the query picks, newest first, and the monitor's
// remarks on what may be missing.
func (c *Client) Events(ctx context.Context, q EventQuery) (events []timeline.Event, remarks []string, err error) {
	query := url.Values{"limit": {"1000"}}
	if q.Group != nil {
		query.Set("name", *q.Group)
	}
	if !q.Since.IsZero() {
		query.Set("since", timeline.Stamp(q.Since))
	}
	for _, kind := range q.Kinds {
		query.Add("kind", string(kind))
	}
	for events, remarks = []timeline.Event{}, []string{}; ; {
		var page Events
		if err := c.get(ctx, "/api/v1/events", query, &page); err != nil {
			return nil, nil, err
		}
		for _, remark := range page.Errors {
			if !slices.Contains(remarks, remark) {
				remarks = append(remarks, remark)
			}
		}
		if events = append(events, page.Events...); page.Next == "" || page.Next == query.Get("before") {
			return events, remarks, nil
		}
		query.Set("before", page.Next)
	}
}

// LastRebalances returns when the monitor last saw each group's members change.
func (c *Client) LastRebalances(ctx context.Context) (map[string]time.Time, error) {
	events, _, err := c.Events(ctx, EventQuery{Kinds: []timeline.Kind{timeline.Rebalance}})
	last := map[string]time.Time{}
	for _, e := range slices.Backward(events) {
		last[e.Group] = e.Time
	}
	return last, err
}
