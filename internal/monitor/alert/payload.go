package alert

import (
	"math"
	"net/url"
	"strings"
)

// The kinds of receiver.
const (
	webhook      = "webhook"
	slack        = "slack"
	alertmanager = "alertmanager"
	pagerDuty    = "pagerduty"
)

var (
	kinds = []string{webhook, slack, alertmanager, pagerDuty}
	// batchSizes is how many notices one request may tell of. Slack gets a summary of any number.
	batchSizes = map[string]int{webhook: 100, slack: math.MaxInt, alertmanager: 100, pagerDuty: 1}
)

// link leads to the page that shows a notice's subject; it may be empty.
func (d *Dispatcher) link(n notice) string {
	path, query := "/", url.Values{}
	if d.OneOfSeveral {
		query.Set("cluster", d.Cluster)
	}
	if n.Group != nil {
		path = "/group"
		query.Set("name", *n.Group)
	}
	if d.dashboard == "" || len(query) == 0 {
		return d.dashboard
	}
	return strings.TrimRight(d.dashboard, "/") + path + "?" + query.Encode()
}

func (d *Dispatcher) webhookPayload(r *route, notices []notice) any {
	type linked struct {
		notice
		URL *string `json:"url"`
	}
	alerts := make([]linked, len(notices))
	for i, n := range notices {
		n.Confirms = false // its severity says so
		if alerts[i].notice = n; d.dashboard != "" {
			alerts[i].URL = new(d.link(n))
		}
	}
	return map[string]any{"version": 1, "cluster": d.Cluster, "route": r.name, "labels": r.labels, "alerts": alerts}
}

// trouble is the verdict, or else the kind of alert.
func (n notice) trouble() string {
	if n.Verdict != nil {
		return n.Verdict.String()
	}
	return n.Alert
}

// firstRunes cuts a text to a receiver's limit.
func firstRunes(s string, limit int) string {
	runes := []rune(s)
	return string(runes[:min(len(runes), limit)])
}
