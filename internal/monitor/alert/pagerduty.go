package alert

import (
	"context"
	"time"

	"example.com/tidemark/internal/text"
)

// Of PagerDuty's Events API v2.
const (
	pagerDutyURL     = "https://events.pagerduty.com/v2/enqueue"
	routingKeyLength = 32
	longestSummary   = 1024
	// longestDetail keeps an event under the limit of 512 KB, however its text is escaped.
	longestDetail = 8000
)

type pagerDutyEvent struct {
	RoutingKey string            `json:"routing_key"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
	Client     string            `json:"client,omitempty"`
	Links      []pagerDutyLink   `json:"links,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string            `json:"summary"`
	Source    string            `json:"source"`
	Severity  string            `json:"severity"`
	Timestamp time.Time         `json:"timestamp"`
	Component string            `json:"component,omitempty"`
	Class     string            `json:"class"`
	Details   map[string]string `json:"custom_details"`
}

type pagerDutyLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

// tellPagerDuty replaces a warning that turns critical with a new alert, since
// a trigger for one that is open only adds to its log, and pages nobody.
func (d *Dispatcher) tellPagerDuty(ctx context.Context, r *route, n notice) error {
	event := func(action, severity string) pagerDutyEvent {
		return pagerDutyEvent{RoutingKey: r.token, Action: action, DedupKey: "tidemark-" + n.ID + "-" + severity}
	}
	if n.Status == resolved {
		_, err := d.post(ctx, r, event("resolve", n.Severity))
		return err
	}
	trigger := event("trigger", n.Severity)
	trigger.Client, trigger.Payload = "Tidemark", d.pagerDutyPayload(r, n)
	if link := d.link(n); link != "" && len(link) <= longestDetail {
		trigger.Links = []pagerDutyLink{{link, "Open the dashboard"}}
	}
	_, err := d.post(ctx, r, trigger)
	if before, _ := n.milder(); err == nil && before.Severity != n.Severity {
		_, err = d.post(ctx, r, event("resolve", before.Severity))
	}
	return err
}

func (d *Dispatcher) pagerDutyPayload(r *route, n notice) *pagerDutyPayload {
	cluster := text.Shorten(text.Safe(d.Cluster), 200)
	p := &pagerDutyPayload{
		Summary: firstRunes("["+cluster+"] "+text.Shorten(n.Summary, 400), longestSummary), Source: cluster,
		Severity: n.Severity, Timestamp: n.StartedAt, Class: n.trouble(), Details: d.labels(r, n),
	}
	if n.Group != nil {
		p.Component = text.Shorten(text.Safe(*n.Group), 200)
	}
	p.Details["reason"] = n.Reason
	for name, value := range p.Details {
		p.Details[name] = firstRunes(value, longestDetail)
	}
	return p
}
